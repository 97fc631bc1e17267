import * as z from "zod";
import {
  type Allowance,
  type ApolliaError,
  defineEvent,
  defineExtensionPoint,
  defineService,
  type Marks,
  type Tool,
} from "#kernel";
import { type Model, samplingSchema } from "#plugins/models";

export { type Planner, plannersPoint, type RunControls, type RunOutcome, type Wait } from "./planning.ts";
export { estimateTokens } from "./token-estimate.ts";
export { resolveTarget } from "./work-ids.ts";

export const AUTONOMY_TIERS = ["assisted", "supervised", "bounded_autonomous", "long_autonomous"] as const;

/** What a sheet says. Each field has a default from the agent's author, which the person can override. */
export const sheetFieldsSchema = z.object({
  name: z.string().min(1).max(200),
  mission: z.string().trim().min(1, "say what the agent is for").max(100_000),
  access: z.array(z.string()).max(500),
  sources: z.array(z.string()).max(500),
  planning: z.enum(["never", "auto", "always"]),
  autonomy: z.enum(AUTONOMY_TIERS),
  model: z.string().nullable(),
  ...samplingSchema.shape,
});
export type SheetFields = z.output<typeof sheetFieldsSchema>;

export const sheetSchema = z.object({
  id: z.string(),
  ...sheetFieldsSchema.shape,
  enabled: z.boolean(),
  builtIn: z.boolean(),
  folders: z.array(z.object({ path: z.string(), write: z.boolean() })),
  defaults: sheetFieldsSchema,
  overrides: sheetFieldsSchema.partial(),
});
export type Sheet = z.output<typeof sheetSchema>;

export const TASK_STATUSES = ["queued", "running", "waiting", "completed", "failed", "canceled"] as const;

export const usageSchema = z
  .object({ promptTokens: z.int(), cachedTokens: z.int(), completionTokens: z.int() })
  .describe(
    "As the model's server counts. Cached tokens are the prompt tokens that it did not evaluate again.",
  );

export const taskSchema = z.object({
  id: z.string(),
  agent: z.string(),
  status: z.enum(TASK_STATUSES),
  output: z.string().nullable(),
  error: z.object({ code: z.string(), message: z.string() }).nullable(),
  steps: z.int(),
  toolCalls: z.int(),
  usage: usageSchema,
  title: z.string().describe("The start of the message."),
  conversation: z.string().nullable(),
  batch: z.string().nullable().describe("The batch that it is an item of."),
  createdAt: z.string(),
  endedAt: z.string().nullable(),
});
export type Task = z.output<typeof taskSchema>;

export interface TaskRequest {
  agent: string;
  message: string;
  /** Present when the message holds text that the person did not write: its marks, and the part that they did write. */
  foreign?: { marks: Marks; ownWords?: string };
  conversation?: string;
  batch?: string;
  /** The name of the `Briefing` that tells what its batch asks. */
  briefing?: string;
  /** Tools and families that this run may use without asking. */
  grants: string[];
  /** Can only lower the ceiling. */
  limit: Partial<Allowance>;
  /** Makes the first step a tool call. */
  requireTool: boolean;
  autonomy?: SheetFields["autonomy"];
}

export interface Tasks {
  /** Resolves once the task is stored. `alongside` is a store change that commits with it. */
  start(request: TaskRequest, alongside?: (task: string) => void): Promise<Task>;
  get(id: string): Task;
  /** The message that a task outside any conversation was given. */
  messageOf(id: string): string;
  /** Resolves with the task once it has ended. */
  ended(id: string): Promise<Task>;
  /** Ends a task that has not ended, with `reason` as its error. */
  stop(id: string, reason: ApolliaError): Promise<Task>;
}

export interface Agents {
  /** Throws `agent_not_found`. */
  sheet(id: string): Sheet;
  /** Its sheet, then those of the agents that it can call, at any depth. */
  teamOf(id: string): Sheet[];
  /** The tools that a briefed run of this agent is offered. */
  usableTools(id: string): Tool[];
  /** Throws if the agent is disabled or its model is missing. */
  modelOf(id: string): Model;
  readonly tasks: Tasks;
  /** A page of the ids of a batch's tasks, newest first. The last one is the `before` of the next page. */
  itemTasks(batch: string, before?: string): string[];
  /** Unticks a source on every sheet, so that a later one of the same name is not granted by accident. */
  forgetSource(name: string): Promise<void>;
}

/** Something that a sheet's `sources` can name. Ticking one is the only way to get its tools, whatever `access` lists. */
export interface SourceKind {
  readonly name: string;
  readonly tools: readonly string[];
  /** The names that can be ticked. */
  list(): string[];
}

/** What many runs have in common. It goes before each one's message, where the engine's cache keeps it. */
export interface Brief {
  instruction: string;
  /** Follows the message, so it is evaluated for every run, and stays short. */
  closing?: string;
  /** The task's output is then JSON that fits it. */
  schema?: z.ZodType;
  withoutTools: boolean;
}

export interface Briefing {
  readonly name: string;
  briefOf(batch: string): Brief;
}

/** What the built-in assistant is told of the person, in the conversations where that is switched on. */
export interface ProfileSummary {
  readonly name: string;
  /** Undefined while the profile is empty. */
  read(): string | undefined;
}

export interface AttachmentReader {
  readonly name: string;
  /** A document's text, piece by piece. */
  read(file: string, agent: string, signal: AbortSignal): AsyncIterable<string>;
}

/** What a plugin keeps for an agent, and deletes with it. */
export interface Belongings {
  /** A plural noun. */
  readonly name: string;
  count(agent: string): number;
}

export const belongingsPoint = defineExtensionPoint<Belongings>("agents' belongings");
export const profilesPoint = defineExtensionPoint<ProfileSummary>("profile summaries");
export const attachmentReadersPoint = defineExtensionPoint<AttachmentReader>("attachment readers");
export const briefingsPoint = defineExtensionPoint<Briefing>("briefings");
export const sourceKindsPoint = defineExtensionPoint<SourceKind>("source kinds");

/** What an outside event hands to the work that it starts. */
export interface Occasion {
  /** The person's own words. An agent needs them; a batch has its instruction. */
  message?: string;
  /** A file that has arrived. A batch takes it as its source. */
  file?: string;
  /** What a caller sent, which a stranger may have written. */
  payload?: string;
  grants: string[];
}

/** A sort of work that can be started by a full id, such as `agent:apollia`, whose first part is this name. */
export interface WorkKind {
  readonly name: string;
  /** What can be started now. Each id is the part after the colon. */
  list(): { id: string; description: string }[];
  /** Throws if `start` could not take this id, this message or these grants. */
  check(id: string, occasion: Occasion): void;
  /** Gives the id of the run, once it is stored. */
  start(id: string, occasion: Occasion): Promise<string>;
  stateOf(run: string): { status: string; ended: boolean };
}

export const workKindsPoint = defineExtensionPoint<WorkKind>("work kinds");

/** A task outside any conversation or batch, or a whole batch, has ended. `kind` names its `WorkKind`. */
export const workEnded = defineEvent<{ kind: string; run: string; agent: string; status: string }>(
  "work.ended",
);

export const agentsService = defineService<Agents>("agents");

export const agentRemoved = defineEvent<{ agent: string }>("agent.removed");
export const taskChanged = defineEvent<Task & { task: string }>("task.changed");
export const taskDelta = defineEvent<{ task: string; kind: "text" | "reasoning" | "notice"; text: string }>(
  "task.delta",
);

/** `within` names a nested run: the `TURN:CALL` of each call that led to it, joined by slashes. */
type InRun = { task: string; within?: string };

export const taskCalled = defineEvent<InRun & { call: string; tool: string; arguments: string }>(
  "task.called",
);
export const taskResult = defineEvent<InRun & { call: string; status: string; preview: string }>(
  "task.result",
);
/** When a model call has ended, with its usage or its error's code. `startedAt` is in milliseconds since the epoch. */
export const modelCalled = defineEvent<
  InRun & { agent: string; model: string; startedAt: number; usage?: Task["usage"]; error?: string }
>("model.called");
