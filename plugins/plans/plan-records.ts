import * as z from "zod";
import type { ContentCopy, Store } from "#kernel";
import { AUTONOMY_TIERS, type RunControls, type Tasks } from "#plugins/agents";

// The cascade takes a plan away with its task, as when a conversation is removed.
export const PLANS_MIGRATION = `
  CREATE TABLE plans (
    run TEXT PRIMARY KEY, task TEXT NOT NULL REFERENCES tasks (id) ON DELETE CASCADE, state TEXT NOT NULL
  ) STRICT;
  CREATE INDEX plans_by_task ON plans (task);`;

const TASKS_AT_ONCE = 100;

const stepSchema = z.object({
  goal: z.string(),
  tool: z.string(),
  arguments: z.unknown().describe("Null until they are worked out, just before the step runs."),
  state: z
    .enum(["pending", "started", "ok", "failed", "refused", "skipped", "already_done"])
    .describe("A started step runs or waits. If its task has ended, it may or may not have taken effect."),
  problem: z.string().optional(),
});

export const verdictSchema = z.object({
  verdict: z.enum(["passed", "failed", "unverified"]),
  reason: z.string(),
});

const planSchema = z.object({
  approval: z.enum(["not_needed", "pending", "approved", "revised", "refused", "expired"]),
  steps: z.array(stepSchema),
  verification: verdictSchema.optional(),
});

export const runStateSchema = z.object({
  agent: z.string(),
  within: z.string().optional().describe("For a nested run, the calls that led to it."),
  autonomy: z.enum(AUTONOMY_TIERS),
  plans: z.array(planSchema).describe("Oldest first."),
});

export type Step = z.output<typeof stepSchema>;
export type Verdict = z.output<typeof verdictSchema>;
export type Plan = z.output<typeof planSchema>;

export interface RunState extends z.output<typeof runStateSchema> {
  /** The last answer that the critic turned down. It stands, marked, if no better one comes. */
  rejected?: { answer: string; reason: string; plan: number };
}

export interface PlanRecords {
  read(run: string): RunState | undefined;
  /** Rides with the next commit, so a wait is never stored without the state that it resumes from. */
  save(controls: RunControls, state: RunState): void;
  ofTask(task: string): RunState[];
  readonly copies: ContentCopy;
}

export function createPlanRecords(store: Store, tasks: Tasks): PlanRecords {
  const { database } = store;
  const select = database.prepare<[string], string>("SELECT state FROM plans WHERE run = ?").pluck();
  const selectOfTask = database
    .prepare<[string], string>("SELECT state FROM plans WHERE task = ? ORDER BY rowid")
    .pluck();
  const selectTasks = database
    .prepare<[object], string>(`
      SELECT DISTINCT task FROM plans WHERE task > :after AND (:task IS NULL OR task = :task)
      ORDER BY task LIMIT ${TASKS_AT_ONCE}`)
    .pluck();
  const upsert = database.prepare(
    "INSERT INTO plans VALUES (?, ?, ?) ON CONFLICT (run) DO UPDATE SET state = excluded.state",
  );
  const erase = database.prepare("DELETE FROM plans WHERE task = ?");

  return {
    read(run) {
      const state = select.get(run);
      return state && JSON.parse(state);
    },
    save({ key, task }, state) {
      const text = JSON.stringify(state);
      store.defer(() => upsert.run(key, task, text));
    },
    ofTask: (task) => selectOfTask.all(task).map((state) => JSON.parse(state)),
    copies: {
      name: "plans",
      eraseSome({ task = null, before = "~" }, after = "") {
        const ids = selectTasks.all({ task, after });
        for (const id of ids) {
          const { endedAt } = tasks.get(id);
          if (endedAt && endedAt < before) erase.run(id);
        }
        return ids.at(-1);
      },
    },
  };
}
