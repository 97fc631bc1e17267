import { existsSync, readFileSync } from "node:fs";
import { Command } from "commander";
import { codeOf } from "../kernel/errors.ts";
import type { CommandDescription } from "../kernel/operation-commands.ts";
import { PRODUCT, VERSION } from "../kernel/version.ts";
import { callRuntime } from "./client.ts";
import generated from "./commands.generated.json";
import { bindOperation } from "./operation-command.ts";
import type { Session } from "./session.ts";

export function buildProgram(session: Session, descriptions: readonly CommandDescription[]): Command {
  const program = new Command(PRODUCT)
    .description("Run AI agents on your own files, with a model on your own machine.")
    .version(session.json ? JSON.stringify({ version: VERSION }) : VERSION, "--version", "Print the version.")
    .option("--json", "Print one JSON value on stdout.")
    .option("--yes", "Answer confirmations with yes. It never answers an approval.")
    .configureHelp({ sortSubcommands: true, showGlobalOptions: true })
    .configureOutput({ outputError: () => {} })
    .exitOverride()
    .hook("preAction", () => {
      session.json = program.getOptionValue("json") === true;
      session.yes = program.getOptionValue("yes") === true;
    });

  program
    .command("start")
    .description("Start the runtime, and keep it running.")
    .option("--port <n>", "The API's TCP port. 0 takes a free one.")
    .option("--detach", "Run it in the background.")
    .action(async (options) => (await import("./lifecycle.ts")).start(session, options));
  program
    .command("stop")
    .description("Stop the runtime. Running tasks fail as interrupted; queued and waiting ones are kept.")
    .action(async () => (await import("./lifecycle.ts")).stop(session));
  program
    .command("chat")
    .description("Talk to an agent. The conversation is stored.")
    .argument("[agent]", "By default, apollia.")
    .option("--resume <id>", "Go on with a stored conversation.")
    .option("--without-profile", "Tell the built-in assistant nothing of your profile.")
    .option("--without-recall", "Tell it nothing of earlier conversations, and later ones nothing of this.")
    .action(async (agent, options) => (await import("./chat.ts")).chat(session, agent, options));

  for (const description of descriptions) {
    let command = program;
    for (const word of description.words.split(" ")) {
      const parent = command;
      command = parent.commands.find((known) => known.name() === word) ?? parent.command(word);
      if (parent !== program) parent.summary(parent.commands.map((verb) => verb.name()).join(", "));
    }
    bindOperation(session, command, description);
  }
  return program;
}

/** A command that this build does not know may come from an outside plugin, which only the runtime has loaded. */
async function outsideCommands(session: Session): Promise<CommandDescription[] | undefined> {
  const { config } = session.home;
  if (!existsSync(config) || !/\bextra\s*=\s*\[\s*[^\]\s]/.test(readFileSync(config, "utf8")))
    return undefined;
  return callRuntime(session, { route: "GET /commands" }, {});
}

export async function runProgram(session: Session, args: string[]): Promise<void> {
  try {
    await buildProgram(session, generated as CommandDescription[]).parseAsync(args, { from: "user" });
  } catch (error) {
    const descriptions =
      codeOf(error) === "commander.unknownCommand" ? await outsideCommands(session) : undefined;
    if (!descriptions) throw error;
    await buildProgram(session, descriptions).parseAsync(args, { from: "user" });
  }
}
