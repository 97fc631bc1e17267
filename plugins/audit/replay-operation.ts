import { setImmediate as breathe } from "node:timers/promises";
import * as z from "zod";
import { ApolliaError, chainHash, type Database, defineStandalone, EMPTY_HEAD, sha256 } from "#kernel";
import { watchErasures } from "./erasures.ts";
import { type Captured, type Finding, replayTask, stepSchema, verdictSchema } from "./replay.ts";
import { type StoredEntry, withJournal } from "./stored-journal.ts";

const TASKS_AT_A_TIME = 100;

/** Reads a task's entries, each checked against the hash before it and against its content. */
function captureReader(database: Database): (task: string) => Iterable<Captured> {
  const isErased = watchErasures(database);
  const select = database.prepare<[string], StoredEntry & { previous: string | null }>(`
    SELECT body, hash, content, (SELECT hash FROM journal AS earlier WHERE earlier.seq = journal.seq - 1) AS previous
    FROM journal WHERE body ->> 'task' = ? ORDER BY seq`);

  return function* (task) {
    for (const { body, hash, content, previous } of select.iterate(task)) {
      const entry: Captured & { content?: string } = JSON.parse(body);
      const fault = (verdict: Finding["verdict"], problem: string): Captured => ({
        ...entry,
        fault: { verdict, reason: `Entry ${entry.seq} ${problem}.` },
      });
      if (chainHash(previous ?? EMPTY_HEAD.hash, body) !== hash)
        yield fault("divergent", "was altered, or the entry before it was");
      else if (content !== null && sha256(content) !== entry.content)
        yield fault("divergent", "holds content that was altered");
      else if (content !== null || entry.content === undefined)
        yield { ...entry, captured: content ?? undefined };
      else if (isErased(entry)) yield fault("incomplete", "had its content erased");
      else yield fault("divergent", "lost its content, and no erasure accounts for that");
    }
  };
}

const outputSchema = z.object({
  verdict: verdictSchema,
  reason: z.string(),
  steps: z.array(stepSchema).optional().describe("For a task: each reply, with its calls."),
  tasks: z
    .record(verdictSchema, z.int())
    .optional()
    .describe("For a batch: how many tasks got each verdict."),
});
type Replayed = z.output<typeof outputSchema>;

async function replayBatch(
  database: Database,
  batch: string,
  signal: AbortSignal,
): Promise<Replayed | undefined> {
  const read = captureReader(database);
  const ids = database.prepare<[string], string>(`
    SELECT body ->> 'task' FROM journal WHERE body ->> 'batch' = ? AND body ->> 'kind' = 'task.created' ORDER BY seq`);
  const tasks = { identical: 0, divergent: 0, incomplete: 0 };
  const reasons: Partial<Record<Finding["verdict"], string>> = {};
  let count = 0;
  for (const task of ids.pluck().iterate(batch)) {
    const { verdict, reason } = replayTask(read(task));
    tasks[verdict] += 1;
    reasons[verdict] ??= verdict === "identical" ? reason : `${task}: ${reason}`;
    if (++count % TASKS_AT_A_TIME === 0) await breathe();
    signal.throwIfAborted();
  }
  const verdict = (["divergent", "incomplete", "identical"] as const).find((worst) => tasks[worst] > 0);
  return verdict && { verdict, reason: reasons[verdict] ?? "", tasks };
}

export const replayOperation = defineStandalone({
  name: "audit.replay",
  summary: "Walk what the journal captured of a task, and say whether it holds together. Nothing is run.",
  route: "POST /audit/replay/{id}",
  input: z.strictObject({
    id: z.string().max(200).describe("A task, or a batch for all of its items."),
    content: z.boolean().default(false).describe("Add the replies, arguments and results to each step."),
  }),
  output: outputSchema,
  command: { arguments: ["id"] },
  async handler({ id, content }, call, { home }) {
    const replayed = await withJournal(home, async (database): Promise<Replayed | undefined> => {
      const isTask = database.prepare("SELECT 1 FROM journal WHERE body ->> 'task' = ?").get(id);
      return isTask ? replayTask(captureReader(database)(id)) : replayBatch(database, id, call.signal);
    });
    if (!replayed) {
      throw new ApolliaError(
        "not_found",
        `The journal has no task ${id}, nor a task of such a batch. See: apollia-os task list`,
      );
    }
    if (content) return replayed;
    const steps = replayed.steps?.map(({ seq, within, calls }) => ({
      seq,
      within,
      calls: calls.map(({ id, tool, status, by }) => ({ id, tool, status, by })),
    }));
    return { ...replayed, steps };
  },
});
