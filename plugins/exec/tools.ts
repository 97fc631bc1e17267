import { delimiter } from "node:path";
import * as z from "zod";
import {
  ApolliaError,
  defineTool,
  findProgram,
  type Permissions,
  type Policy,
  type Tool,
  type ToolScope,
} from "#kernel";
import type { Launch, Reach, Sandbox, VirtualEnvironment } from "#plugins/sandbox";
import { isSimpleCommand } from "./simple-command.ts";
import { supervise } from "./supervise.ts";

interface ToolParts {
  sandbox: Sandbox;
  permissions: Permissions;
  policy: Policy;
  env: NodeJS.ProcessEnv;
  seconds: number;
  environmentOf(agent: string): Promise<VirtualEnvironment>;
}

/** A command is one argument of the shell's, and Linux caps each at 128 KiB. */
const LONGEST_COMMAND = 30_000;
const LONGEST_CODE = 200_000;

/** Files that an agent wrote must not pass for a bare repository, whose config would name programs for git to run. */
const GIT_SETTINGS = {
  GIT_CONFIG_COUNT: "2",
  GIT_CONFIG_KEY_0: "safe.bareRepository",
  GIT_CONFIG_VALUE_0: "explicit",
  GIT_CONFIG_KEY_1: "core.fsmonitor",
  GIT_CONFIG_VALUE_1: "false",
};

const source = (longest: number): z.ZodString =>
  z
    .string()
    .min(1)
    .max(longest)
    .refine((text) => !text.includes("\0"), "remove the null character");

function findBash(env: NodeJS.ProcessEnv): string | undefined {
  if (process.platform !== "win32") return findProgram("bash", ["/bin", "/usr/bin", "/usr/local/bin"]);
  const folders = [`${env.ProgramFiles}\\Git\\bin`, ...(env.PATH ?? env.Path ?? "").split(delimiter)];
  const shell = findProgram("bash", folders);
  if (shell) return shell;
  throw new ApolliaError("tool_refused", "bash is not installed. The person can install Git for Windows.");
}

export function execTools({ sandbox, permissions, policy, env, seconds, environmentOf }: ToolParts): Tool[] {
  function reachOf({ agent, folders }: ToolScope): Reach {
    const deniedTo = (name: string): string[] =>
      permissions
        .rulesFor(agent, { name })
        .filter(({ effect }) => effect === "deny")
        .flatMap(({ prefix }) => prefix ?? folders.map(({ path }) => path));
    const mayWrite = !policy.rules?.families.deny.includes("write_or_delete");
    return {
      folders: folders.map(({ path, write }) => ({ path, write: write && mayWrite })),
      hidden: deniedTo("file_read"),
      readOnly: ["file_write", "file_edit"].flatMap(deniedTo),
    };
  }

  function describeEffect(scope: ToolScope): string {
    const status = sandbox.status();
    if (!status.works)
      return `There is no sandbox here (${status.reason}), so this can read and change all your files, Apollia's own included, and use the network.`;
    const folders = sandbox.preview(reachOf(scope));
    const list = (write: boolean): string =>
      folders.flatMap((folder) => (folder.write === write ? folder.path : [])).join(", ");
    const changes = list(true) ? `can change ${list(true)}, with no undo` : "can change none of your files";
    return `This runs in a sandbox with no network. It ${changes}.${list(false) && ` It can read ${list(false)}.`}`;
  }

  async function execute(launch: Omit<Launch, "folders">, input: string, scope: ToolScope): Promise<string> {
    scope.signal.throwIfAborted();
    const child = await sandbox.spawn({ ...launch, ...reachOf(scope), variables: GIT_SETTINGS });
    return supervise(child, input, seconds, scope);
  }

  return [
    defineTool({
      name: "bash_executor",
      description: "Run a shell command in the first granted folder. No network, and no state between calls.",
      family: "execute_code",
      input: z.strictObject({ command: source(LONGEST_COMMAND) }),
      subjectKind: "command",
      subject: ({ command }, scope) => ({
        kind: "command",
        value: command,
        simple: sandbox.status().works && isSimpleCommand(command),
        effect: describeEffect(scope),
        unconfined: !sandbox.status().works,
      }),
      async run({ command }, _subject, scope) {
        const bash = findBash(env);
        // Without --norc, bash reads its start-up files when its input is a socket, as Node's pipes are.
        const args = [...(bash ? ["--norc"] : []), "-c", "--", command];
        return execute({ program: bash ?? "/bin/sh", args }, "", scope);
      },
    }),
    defineTool({
      name: "python_executor",
      description:
        "Run Python code in the first granted folder, and get what it prints. No network, and no state between calls.",
      family: "execute_code",
      input: z.strictObject({ code: source(LONGEST_CODE) }),
      subjectKind: "text",
      subject: ({ code }, scope) => ({
        kind: "text",
        value: code,
        effect: describeEffect(scope),
        unconfined: !sandbox.status().works,
      }),
      async run({ code }, _subject, scope) {
        const { python, programFolders } = await environmentOf(scope.agent);
        // -I: a json.py in the working folder must not stand in for the module that the approved code names.
        const args = ["-I", "-B", "-u", "-X", "utf8", "-"];
        return execute({ program: python, args, programFolders }, code, scope);
      },
    }),
  ];
}
