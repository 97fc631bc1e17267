import { resolve } from "node:path";
import { type Command, Option } from "commander";
import { ApolliaError } from "../kernel/errors.ts";
import type { CommandDescription, FieldDescription } from "../kernel/operation-commands.ts";
import { expandTilde } from "../kernel/paths.ts";
import { invoke } from "./invoke.ts";
import type { Session } from "./session.ts";
import type { Input } from "./socket.ts";

const kebab = (name: string): string => name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);

function help({ description, choices, default: fallback, type }: FieldDescription): string {
  const showsDefault = fallback !== undefined && type !== "boolean" && type !== "array";
  return [description, choices && `One of: ${choices.join(", ")}.`, showsDefault && `Default: ${fallback}.`]
    .filter(Boolean)
    .join(" ");
}

function toOption(field: FieldDescription): Option {
  const flag = `--${kebab(field.name)}`;
  if (field.source === "stdin")
    return new Option(`${flag}-stdin`, `Read from standard input: ${help(field)}`);
  if (field.type === "boolean") return new Option(flag, help(field));
  if (field.source === "whole" || field.source === "paths") {
    return new Option(`${flag} <${field.source === "paths" ? "path" : "text"}>`, help(field))
      .makeOptionMandatory(field.required)
      .argParser((text: string, before: string[] = []) => [...before, text]);
  }
  const placeholder = field.source ?? { array: "a,b", integer: "n", number: "n" }[field.type] ?? "text";
  const option = new Option(`${flag} <${placeholder}>`, help(field)).makeOptionMandatory(field.required);
  return field.type === "array"
    ? option.argParser((text: string, before: string[] = []) => [
        ...before,
        ...text.split(",").flatMap((item) => item.trim() || []),
      ])
    : option.argParser((text: string, before?: string) => {
        if (before === undefined) return text;
        throw new ApolliaError("invalid_input", `${flag} takes one value. Run the command once for each.`);
      });
}

async function readStdin(): Promise<string> {
  const { decodeText } = await import("../kernel/text.ts");
  return (await decodeText(Buffer.concat(await process.stdin.toArray())))?.text.trim() ?? "";
}

async function readSecret(session: Session, name: string): Promise<string> {
  if (session.interactive) return (await import("./prompts.ts")).askSecret(`Enter the ${name}`);
  return readStdin();
}

/** Values stay as typed: the operation's schema reads and checks them, the same way for every caller. */
async function gatherInput(
  session: Session,
  description: CommandDescription,
  command: Command,
): Promise<Input> {
  const input: Input = {};
  for (const { name, source } of description.fields) {
    const position = description.arguments?.indexOf(name) ?? -1;
    const typed: unknown = position >= 0 ? command.processedArgs[position] : command.getOptionValue(name);
    if (source === "yes") input[name] = session.yes;
    else if (source === "cwd") input[name] = process.cwd();
    else if (source === "stdin")
      input[name] = command.getOptionValue(`${name}Stdin`) && (await readSecret(session, name));
    else if (source === "dash" && typed === "-") input[name] = await readStdin();
    else if (source === "paths")
      input[name] = (typed as string[] | undefined)?.map((path) => path && resolve(expandTilde(path)));
    // An empty path, as from an unset variable, must not turn into the current folder.
    else input[name] = source === "path" && typed ? resolve(expandTilde(String(typed))) : typed;
    if (input[name] === undefined) delete input[name];
  }
  return input;
}

/** Gives `command` the arguments, options and action of an operation. */
export function bindOperation(session: Session, command: Command, description: CommandDescription): void {
  const { fields, follows } = description;
  // A command waits for its task unless told otherwise, where the API does the opposite.
  const detachable = follows !== undefined && fields.some(({ name }) => name === "wait");
  command.description(description.summary);

  for (const name of description.arguments ?? []) {
    const field = fields.find((candidate) => candidate.name === name);
    const shown = field?.type === "array" ? `${name}...` : name;
    if (field) command.argument(field.required ? `<${shown}>` : `[${shown}]`, help(field));
  }
  for (const field of fields) {
    const implied = field.source === "yes" || field.source === "cwd" || (detachable && field.name === "wait");
    if (!implied && !description.arguments?.includes(field.name)) command.addOption(toOption(field));
  }
  if (detachable) command.option("--detach", "Print its id, and do not wait for it.");

  command.action(async () => {
    const input = await gatherInput(session, description, command);
    if (!follows) return invoke(session, description, input);
    if (command.getOptionValue("detach")) return invoke(session, { ...description, say: "{id}" }, input);
    const follow =
      follows === "task"
        ? (await import("./follow-task.ts")).followTask
        : (await import("./follow-batch.ts")).followBatch;
    await follow(session, description, detachable ? { ...input, wait: true } : input, detachable);
  });
}
