import { setImmediate as breathe } from "node:timers/promises";
import * as z from "zod";
import {
  ApolliaError,
  changesSomething,
  codeOf,
  confirmationField,
  defineOperation,
  type Extensions,
  type Family,
  type Operation,
  type Tool,
} from "#kernel";
import type { Agents, WorkKind } from "#plugins/agents";
import type { History } from "./history.ts";
import { type Action, MOST_LISTED, type Outcome, undoRun } from "./undo.ts";
import { ACTIONS } from "./undo-file.ts";
import { paged, type Run } from "./undo-records.ts";

interface Parts {
  history: History;
  agents: Agents;
  tools: Extensions<Tool>;
  workKinds: Extensions<WorkKind>;
}

const resultSchema = z.object({
  id: z.string(),
  ok: z.boolean().describe("False when an undo left a file as it is. A dry run gives true."),
  summary: z.string(),
  counts: z.record(z.enum(ACTIONS), z.int()),
  files: z
    .array(z.object({ path: z.string(), action: z.enum(ACTIONS), reason: z.string().optional() }))
    .describe(`The first ${MOST_LISTED} of each action. The journal names them all.`),
  folders: z.int().describe("How many were removed or, in a dry run, will be if they end up empty."),
  irreversible: z.record(z.string(), z.int()).describe("The calls that cannot be taken back, by tool."),
});

const HEADINGS: Record<Action, [planned: string, done: string]> = {
  restore: ["To restore", "Restored"],
  remove: ["To remove", "Removed"],
  unchanged: ["Already as before", "Already as before"],
  leave: ["To leave alone", "Left alone"],
  expired: ["Cannot be restored", "Not restored"],
};
const MOST_SHOWN = 20;

function summarise(outcome: Outcome, irreversible: Record<string, number>, isPlan: boolean): string {
  const lines = ACTIONS.flatMap((action) => {
    const count = outcome.counts[action];
    if (count === 0) return [];
    const files = outcome.files.filter((file) => file.action === action);
    // Those that stay are the ones that the person has to look at.
    const shown = files[0]?.reason ? files : files.slice(0, MOST_SHOWN);
    return [
      `${HEADINGS[action][isPlan ? 0 : 1]} (${count}):`,
      ...shown.map(({ path, reason }) => `  ${path}${reason ? `: ${reason}` : ""}`),
      ...(count > shown.length ? [`  and ${count - shown.length} more`] : []),
    ];
  });
  if (outcome.folders > 0)
    lines.push(
      `${isPlan ? "Folders to remove if they end up empty" : "Folders removed"}: ${outcome.folders}.`,
    );
  if (lines.length === 0) lines.push("There is no file to undo.");
  const calls = Object.entries(irreversible).map(([tool, count]) => `${tool} (${count})`);
  if (calls.length > 0) lines.push(`Undo cannot take back its calls to: ${calls.join(", ")}.`);
  return lines.join("\n");
}

export function undoOperations({ history, agents, tools, workKinds }: Parts): Operation[] {
  const callsStarted = history.store.database.prepare<[string], { tool: string; family: Family }>(
    `SELECT body ->> 'tool' AS tool, body ->> 'family' AS family FROM journal
     WHERE body ->> 'task' = ? AND body ->> 'kind' = 'tool.started'`,
  );

  async function countIrreversible({ kind, id }: Run): Promise<Record<string, number>> {
    const counts = new Map<string, number>();
    let seen = 0;
    for (const task of kind === "task" ? [id] : paged((last) => agents.itemTasks(id, last))) {
      for (const { tool, family } of callsStarted.all(task))
        if (changesSomething(family) && !tools.get(tool)?.undoable)
          counts.set(tool, (counts.get(tool) ?? 0) + 1);
      if (++seen % 500 === 0) await breathe();
    }
    return Object.fromEntries(counts);
  }

  /** Undefined for a run that is not known, or no longer. */
  function stateOf({ kind, id }: Run): ReturnType<WorkKind["stateOf"]> | undefined {
    try {
      return workKinds.get(kind === "task" ? "agent" : kind)?.stateOf(id);
    } catch (error) {
      if (codeOf(error) === "not_found") return undefined;
      throw error;
    }
  }

  function checkEnded(run: Run): void {
    const state = stateOf(run);
    if (!state || state.ended) return;
    throw new ApolliaError(
      "still_running",
      `${run.id} is ${state.status}. Wait for its end, or run: apollia-os ${run.kind} cancel ${run.id}`,
    );
  }

  function findRun(id: string): Run {
    const runs = (["task", "batch"] as const).map((kind) => ({ kind, id }));
    // Deleting a conversation or a batch leaves its files, so they can still be undone.
    const run = runs.find(stateOf) ?? runs.find((gone) => history.records.of(gone).hasFiles());
    if (run) return run;
    throw new ApolliaError("not_found", `There is no task or batch ${id}. Run: apollia-os task list`);
  }

  const undo = (noun: string, plural: string): Operation =>
    defineOperation({
      name: `${noun}.undo`,
      summary: "Put back the files that a task or a batch wrote, except those changed since.",
      route: `POST /${plural}/{id}/undo`,
      input: z.strictObject({
        id: z.string().max(200).describe("The id of a task or a batch."),
        dryRun: z.boolean().default(false).describe("Give the plan, and change nothing."),
        yes: confirmationField,
      }),
      output: resultSchema,
      command: { arguments: ["id"], say: "{summary}" },
      async handler({ id, dryRun, yes }, { signal }) {
        const run = findRun(id);
        // A batch can be started again while it is being undone.
        function checkpoint(): void {
          signal.throwIfAborted();
          checkEnded(run);
        }
        checkpoint();
        const irreversible = await countIrreversible(run);
        if (dryRun || !yes) {
          const plan = await undoRun(history, run, "plan", checkpoint);
          const summary = summarise(plan, irreversible, true);
          if (dryRun) return { ...plan, id, ok: true, summary, irreversible };
          if (plan.changesDisk)
            throw new ApolliaError("confirmation_required", `${summary}\nNothing has been changed yet.`);
        }
        const done = await undoRun(history, run, yes ? "apply" : "record", checkpoint);
        const ok = done.counts.leave + done.counts.expired === 0;
        return { ...done, id, ok, summary: summarise(done, irreversible, false), irreversible };
      },
    });
  return [undo("task", "tasks"), undo("batch", "batches")];
}
