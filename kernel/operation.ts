import { isAbsolute } from "node:path";
import * as z from "zod";
import { toApolliaError } from "./errors.ts";
import { parseInput } from "./validation.ts";

export interface Progress {
  label: string;
  done: number;
  total: number;
  unit: "bytes" | "items";
  detail?: string;
}

/** An operation's line to its caller. What it reports reaches callers that asked for an event stream. */
export interface OperationCall {
  /** Aborts when the caller goes away. */
  readonly signal: AbortSignal;
  /** False when nobody listens, so reports need not be prepared. */
  readonly streaming: boolean;
  notice(message: string): void;
  progress(progress: Progress): void;
  emit(name: string, data: unknown): void;
}

/** How an operation reads as a command. Input fields that are not `arguments` become options. */
export interface CommandHints {
  /** The command's words, when they are not the operation's name. */
  words?: string;
  /** Input fields given by position, in order. */
  arguments?: string[];
  /** What to print on success, with `{field}` standing for a field of the output. */
  say?: string;
  /** The output is meant to be saved, so it is JSON even without `--json`. */
  json?: boolean;
  /** For a list: the fields to tabulate, and what to print when it is empty. */
  columns?: string[];
  empty?: string;
  /** The output is a task or a batch, whose questions are asked and whose end decides the exit code. */
  follows?: "task" | "batch";
  /** The command never starts a runtime for this operation. */
  neverStarts?: boolean;
}

/**
 * A result too large to hold, written piece by piece in the form that the caller wants. If it fails
 * on the way, the JSON is closed with an `error` field before the iteration throws, so it is still one value.
 */
export class Streamed {
  constructor(readonly pieces: (form: "json" | "text") => AsyncIterable<string>) {}
}

type Result<Output> = NoInfer<Output> | Streamed | Promise<NoInfer<Output> | Streamed>;

interface Description<Input, Output> {
  /** `noun.verb`, or a bare verb. */
  readonly name: string;
  readonly summary: string;
  /** Under /api/v1. Each `{field}` comes from the input; the rest travels as the query (GET, DELETE) or the body. */
  readonly route: `${"GET" | "POST" | "PUT" | "PATCH" | "DELETE"} /${string}`;
  readonly input: z.ZodType<Input>;
  readonly output: z.ZodType<Output>;
  /** false: no command of its own. */
  readonly command: CommandHints | false;
}

/** Written once. The route, the OpenAPI entry, the command and the reference page all come from it. */
export interface Operation<Input = unknown, Output = unknown> extends Description<Input, Output> {
  /** Set by the kernel on operations that the command line also runs by itself. */
  readonly standalone?: boolean;
  handler(input: Input, call: OperationCall): Result<Output>;
}

/** An operation that needs only `context`, so the command line runs it without a runtime. */
export interface OperationOver<Context, Input = unknown, Output = unknown>
  extends Description<Input, Output> {
  handler(input: Input, call: OperationCall, context: Context): Result<Output>;
}

export function defineOperation<Input, Output>(operation: Operation<Input, Output>): Operation {
  return operation;
}

/**
 * How the command line fills a field that is not typed as it is.
 * `path`: resolved from the current folder. `stdin`: read from standard input after `--FIELD-stdin`.
 * `whole`: a list whose items may hold commas, so each takes an option of its own. `paths`: such a list, of paths.
 * `dash`: read from standard input when given as `-`. `cwd`: the current folder. `yes`: the global `--yes`, or the answer to a confirmation.
 */
export type CommandSource = "path" | "stdin" | "whole" | "paths" | "dash" | "cwd" | "yes";

export const fromCommand = (source: CommandSource): { "x-command": CommandSource } => ({
  "x-command": source,
});

/** The runtime's current folder means nothing to its callers, so paths arrive absolute. */
export function pathField(description: string): z.ZodString {
  return z
    .string()
    .refine((path) => isAbsolute(path) && !path.includes("\0"), "give an absolute path")
    .meta({ description, ...fromCommand("path") });
}

export const confirmationField = z
  .boolean()
  .default(false)
  .meta({ description: "Go ahead without asking.", ...fromCommand("yes") });

export const nameField = z.string().regex(/^[a-z0-9_-]{1,64}$/, "use 1 to 64 of a-z, 0-9, _ and -");

export const noInput = z.strictObject({});

/** Validates the input, runs the handler, and lets out only what the output schema describes. */
export async function runOperation(
  operation: Operation,
  input: unknown,
  call: OperationCall,
): Promise<unknown> {
  try {
    const output = await operation.handler(parseInput(operation.input, input), call);
    return output instanceof Streamed ? output : operation.output.parse(output);
  } catch (error) {
    throw toApolliaError(error);
  }
}
