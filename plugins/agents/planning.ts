import type * as z from "zod";
import {
  type Answer,
  defineExtensionPoint,
  type Question,
  type Settled,
  type Tool,
  type ToolResult,
} from "#kernel";
import type { Sheet } from "./index.ts";

/** A wait ends the present stretch of a run. Once it is over, the run is started again and goes on from what it stored. */
export type Wait = { questions: Question[] };
export type RunOutcome = { output: string } | Wait;

/** What a planner can do with a run. Each model call spends a step of the task's one budget, and each tool call passes the gate. */
export interface RunControls {
  /** Names this run, nested or not, across its waits. It starts with `task`. */
  readonly key: string;
  readonly task: string;
  /** For a nested run, the calls that led to it. */
  readonly within?: string;
  readonly signal: AbortSignal;
  /** The task asks that its first step be a tool call. */
  readonly requireTool: boolean;
  /** This stretch follows a wait inside `act` or `proceed`. */
  readonly hasOpenCall: boolean;
  /** With the tier that holds for this message. */
  readonly sheet: Sheet;
  readonly message: string;
  /** By the name that the model sees. */
  readonly tools: ReadonlyMap<string, Tool>;
  /** Asks the model about the history so far. The exchange is journaled, and does not join the history. */
  consult<T>(
    purpose: string,
    request: string,
    schema: z.ZodType<T>,
  ): Promise<{ value: T } | { misfit: string }>;
  /** Like `consult`, for a reply in prose. */
  draft(request: string): Promise<string>;
  /** Whether results of this run had to be taken out of what the model reads. */
  hasLostResults(): boolean;
  /** Ends the run with this text, which joins the history as the model's answer. */
  conclude(text: string): RunOutcome;
  /** Adds a call to the history, as if the model had made it, and runs it. */
  act(name: string, input: unknown): Promise<ToolResult | Wait>;
  /** After a wait inside `act`: finishes that call. */
  resumeAct(): Promise<ToolResult | Wait>;
  /** Adds a remark to the history, which the model reads next. */
  note(text: string): void;
  /** The ordinary loop, from the history so far, until the model answers. */
  proceed(): Promise<RunOutcome>;
  /** Tells those who follow the task. */
  notice(text: string): void;
  /** A question of kind `plan`, to return in a `Wait`. `name` is unique within the run. */
  ask(name: string, shown: { reason: string; arguments: unknown; answers: Answer[] }): Question;
  /** The answer to that question, once. */
  takeAnswer(name: string): Settled | undefined;
}

/** Runs the agents whose `planning` is not `never`, except as the items of a batch. */
export interface Planner {
  readonly name: string;
  /** A run that has a plan stays with its planner, even if the sheet changes during a wait. */
  hasPlan(key: string): boolean;
  run(controls: RunControls): Promise<RunOutcome>;
}

export const plannersPoint = defineExtensionPoint<Planner>("planners");
