import type * as z from "zod";
import { ApolliaError } from "../errors.ts";

export const FAMILIES = [
  "read",
  "read_personal",
  "write_or_delete",
  "send_external",
  "execute_code",
  "exempt",
  "unclassified",
] as const;
export type Family = (typeof FAMILIES)[number];

/** The families that a standing consent or a run grant can cover. */
export const CONSENTABLE = ["read_personal", "write_or_delete", "send_external"] as const satisfies Family[];

export const isSensitive = (family: Family): boolean => family !== "read" && family !== "exempt";

export const changesSomething = (family: Family): boolean =>
  isSensitive(family) && family !== "read_personal";

/** A call's first argument in the form that rules are matched against. */
export type Subject = (
  | { kind: "path" | "text" }
  /** `bare`: a GET that sends nothing but this address. */
  | { kind: "url"; bare: boolean }
  /** `simple`: an allow rule may waive the question. */
  | { kind: "command"; simple: boolean }
) & {
  value: string;
  /** What the person should know before answering, as a sentence. If it changes meanwhile, they are asked again. */
  effect?: string;
  /** Code that would run with no sandbox, and so beyond the reach of grants and rules. */
  unconfined?: boolean;
};

export interface FolderGrant {
  path: string;
  write: boolean;
}

/** All that a tool learns about the run that called it. */
export interface ToolScope {
  readonly agent: string;
  readonly task: string;
  readonly batch?: string;
  /** For a nested run, the calls that led to it. With `task`, it tells one run from every other. */
  readonly within?: string;
  /** What the run's marks are kept under. See `Permissions.marks`. */
  readonly thread: string;
  readonly call: string;
  /** What the person wrote back, for a tool that is a question. */
  readonly answer?: string;
  readonly signal: AbortSignal;
  /** In the order they were granted: the first anchors relative paths. */
  readonly folders: readonly FolderGrant[];
  /** The names ticked on the agent's sheet. */
  readonly sources: readonly string[];
  /** The gate cuts a longer result. A tool that can page should stop before it. */
  readonly resultLimit: number;
  /** True for a resolved path that a deny rule hides from this tool. */
  isHidden(path: string): boolean;
}

export interface Tool<Input = unknown> {
  readonly name: string;
  /** Sent to the model at every step, so it stays short. */
  readonly description: string;
  readonly family: Family;
  readonly input: z.ZodType<Input>;
  /** What a rule's prefix means for this tool. */
  readonly subjectKind: Subject["kind"];
  /** Given to an agent created without a list of tools. */
  readonly standard?: boolean;
  /**
   * The one mark that its results set, or none. Left out, they set both. A tool that hands back marks
   * of its own, such as those of a note, says `nothing` and adds them itself.
   */
  readonly brings?: "untrusted" | "private" | "acknowledgement" | "nothing";
  /** Its arguments leave the machine. Every `send_external` tool is a way out, whatever it says. */
  readonly wayOut?: boolean;
  /** `task undo` can take back what it changes. */
  readonly undoable?: boolean;
  /** The mailbox, account or server that it talks to. What was read there may go back there. */
  readonly connection?: string;
  /** It can only refuse for an agent that has no folder. */
  readonly needsFolder?: boolean;
  /** No rule, consent or grant replaces the person's answer. */
  readonly alwaysAsks?: boolean;
  /** Tools whose deny rules bind this one too, because it would reach the same data. */
  readonly alsoDeniedBy?: readonly string[];
  /** Its subject is put to the person, and it runs once they have answered. */
  readonly isQuestion?: boolean;
  /** Only on a tool that runs a nested agent: whether this call is one that threw a `Suspension`. */
  hasBegun?(call: string): boolean;
  /** Replaces `description` where that depends on the agent. It must be the same from one run to the next. */
  describeFor?(agent: string): string;
  /** Normalises the first argument, and changes nothing. Throwing `tool_refused` refuses the call before anyone is asked. */
  subject(input: Input, scope: ToolScope): Subject;
  /** Acts on `subject`, which is what the gate decided on. A throw becomes a result that the model reads. */
  run(input: Input, subject: Subject, scope: ToolScope): Promise<string>;
}

/** Such a call runs by itself, and a run that is stopped gives it a moment to end. */
export const runsAlone = (tool: Tool): boolean => isSensitive(tool.family) || tool.hasBegun !== undefined;

/** Infers the input's type from its schema. */
export function defineTool<Input>(tool: Tool<Input>): Tool {
  return tool;
}

/** Throws unless each is a family, or a tool of a family, that a run can be granted ahead. */
export function checkGrants(grants: readonly string[], tools: { get(name: string): Tool | undefined }): void {
  for (const grant of grants) {
    const tool = tools.get(grant);
    const family = tool?.family ?? (grant as Family);
    if (!tool?.alwaysAsks && (!isSensitive(family) || CONSENTABLE.some((known) => known === family)))
      continue;
    throw new ApolliaError(
      "invalid_input",
      `"${grant}" cannot be granted ahead. Name one of the families ${CONSENTABLE.join(", ")}, or a tool in one.`,
    );
  }
}

/** Model APIs accept only these characters in a tool's name. */
export const wireName = (name: string): string => name.replace(/[^A-Za-z0-9_-]/g, "_").slice(0, 64);
