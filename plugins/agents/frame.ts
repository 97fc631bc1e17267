import type { Approvals, Budget, Events, Extensions, Gate, Journal, Permissions, Store, Tool } from "#kernel";
import type { Model, Models } from "#plugins/models";
import type { ConversationRecords } from "./conversation-records.ts";
import type { Briefing, ProfileSummary, SourceKind } from "./index.ts";
import type { Messages } from "./messages.ts";
import type { Planner, RunOutcome } from "./planning.ts";
import type { Sheets } from "./sheets.ts";
import type { TaskRecord } from "./task-records.ts";

export interface RunParts {
  store: Store;
  journal: Journal;
  events: Events;
  gate: Gate;
  approvals: Approvals;
  permissions: Permissions;
  models: Models;
  tools: Extensions<Tool>;
  sourceKinds: Extensions<SourceKind>;
  briefings: Extensions<Briefing>;
  planners: Extensions<Planner>;
  profiles: Extensions<ProfileSummary>;
  sheets: Sheets;
  messages: Messages;
  conversations: ConversationRecords;
}

/**
 * One agent's run within a task. A nested run has its own agent and history, and shares all else: the task, and so its
 * budget, grants, marks, questions and undo, and the model slot that it holds.
 */
export interface Frame {
  task: TaskRecord;
  budget: Budget;
  agent: string;
  model: Model;
  /** Where its messages are kept. */
  thread: string;
  /** The calls that led to a nested run, outermost first. */
  within?: string;
  /** 1 for the task's own agent. */
  depth: number;
  run(frame: Frame): Promise<RunOutcome>;
}
