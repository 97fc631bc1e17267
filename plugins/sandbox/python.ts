import { existsSync } from "node:fs";
import { mkdir, rm } from "node:fs/promises";
import { delimiter, dirname, join } from "node:path";
import * as z from "zod";
import {
  ApolliaError,
  type Egress,
  findProgram,
  parseJson,
  readOptionalText,
  replaceFile,
  resolveRealPath,
  spawnBound,
  takeTurns,
  untilAborted,
} from "#kernel";
import type { PythonEnvironments, VirtualEnvironment } from "./index.ts";

const SETUP_MS = 60_000;
const INSTALL_MS = 30 * 60_000;

const interpreterSchema = z.object({ program: z.string(), prefix: z.string(), version: z.string() });
type Interpreter = z.output<typeof interpreterSchema>;

// What the PATH holds is often a shim or another virtual environment, so the interpreter says where it really is.
const DESCRIBE = `import json, os, sys, venv
assert sys.version_info >= (3, 9)
real = os.path.realpath
print(json.dumps({"program": real(getattr(sys, "_base_executable", sys.executable)), "prefix": real(sys.base_prefix), "version": sys.version.split()[0]}))`;

async function run(
  [program, ...args]: [string, ...string[]],
  env: NodeJS.ProcessEnv,
  signal: AbortSignal,
  cwd?: string,
): Promise<{ success: boolean; output: string }> {
  const child = spawnBound(program, args, env, cwd);
  const { success, how } = await untilAborted(child.ended, signal)
    .catch(() => ({ success: false, how: "it was stopped before its end" }))
    .finally(child.kill);
  return { success, output: success ? child.output() : `${child.output().trim().slice(-800)} (${how})` };
}

/** The first Python of the PATH that runs and is recent enough. */
export async function findPython(env: NodeJS.ProcessEnv): Promise<Interpreter> {
  const folders = (env.PATH ?? env.Path ?? "").split(delimiter);
  const candidates = ["python3", "python"].flatMap((name) =>
    folders.flatMap((folder) => findProgram(name, [folder]) ?? []),
  );
  for (const candidate of candidates) {
    const { output } = await run([candidate, "-I", "-c", DESCRIBE], env, AbortSignal.timeout(SETUP_MS));
    const { data } = interpreterSchema.safeParse(parseJson(/^\{.*\}/m.exec(output)?.[0] ?? ""));
    if (data) return data;
  }
  throw new ApolliaError(
    "python_missing",
    "Python 3.9 or later is not on the PATH. Install it, then restart the runtime with: apollia-os stop",
  );
}

const pythonOf = (folder: string): string =>
  join(folder, process.platform === "win32" ? "Scripts/python.exe" : "bin/python");

export function createPythonEnvironments(env: NodeJS.ProcessEnv, egress: Egress): PythonEnvironments {
  const turns = new Map<string, ReturnType<typeof takeTurns>>();
  function inTurn<T>(folder: string, work: (realFolder: string) => Promise<T>): Promise<T> {
    const real = resolveRealPath(folder);
    const turn = turns.get(real) ?? takeTurns();
    turns.set(real, turn);
    return turn(() => work(real));
  }
  const erase = (folder: string): Promise<void> => rm(folder, { recursive: true, force: true });

  async function make(folder: string): Promise<Interpreter> {
    // Written last, so that an environment cut short is made again.
    const record = join(folder, "interpreter.json");
    const { data: known } = interpreterSchema.safeParse(parseJson((await readOptionalText(record)) ?? ""));
    if (known && existsSync(known.program) && existsSync(pythonOf(folder))) return known;

    const interpreter = await findPython(env);
    await erase(folder);
    await mkdir(dirname(folder), { recursive: true });
    // A copy of pip takes seconds, and Debian ships it apart. The interpreter's own pip does the installing.
    const { success, output } = await run(
      [interpreter.program, "-I", "-m", "venv", "--without-pip", folder],
      env,
      AbortSignal.timeout(SETUP_MS),
    );
    if (!success) throw new ApolliaError("python_failed", `Python made no virtual environment: ${output}`);
    await replaceFile(record, JSON.stringify(interpreter));
    return interpreter;
  }

  async function prepare(folder: string): Promise<VirtualEnvironment> {
    const { program, prefix } = await make(folder);
    // Not the whole prefix, which can be ~/.local.
    const parts = ["bin", "lib", "lib64"].map((part) => join(prefix, part));
    return { python: pythonOf(folder), programFolders: [folder, ...parts, program] };
  }

  return {
    prepare: (folder) => inTurn(folder, prepare),
    remove: (folder) => inTurn(folder, erase),
    async install(folder, requirements, signal) {
      egress.assertNetworkAllowed("Installing Python packages");
      await inTurn(folder, async (real) => {
        const { program } = await make(real);
        const pip = ["-m", "pip", "--python", pythonOf(real), "--no-input", "--disable-pip-version-check"];
        const { success, output } = await run(
          [program, ...pip, "install", "--quiet", "--", ...requirements],
          env,
          AbortSignal.any([signal, AbortSignal.timeout(INSTALL_MS)]),
          real,
        );
        if (success) return;
        throw new ApolliaError(
          "python_failed",
          `pip did not install them: ${output}\nCheck the names, and that ${program} has pip 22.3 or later.`,
        );
      });
    },
  };
}
