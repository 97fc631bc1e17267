import { ApolliaError, bothMarks, type ErrorCode } from "#kernel";
import { type Brief, estimateTokens } from "#plugins/agents";
import type { BatchRecord } from "./batch-records.ts";
import type { Item } from "./item-records.ts";
import { roomFor } from "./item-run.ts";
import type { Output, Value } from "./outputs.ts";
import type { Parts } from "./parts.ts";

export const SUMMARY_BRIEFING = "batch summary";

export function briefSummary({ terms }: BatchRecord): Brief {
  return {
    instruction: `Each item of a table was given this instruction: ${terms.instruction}\nThe message holds the answers, with totals that are exact. Now: ${terms.summary}`,
    withoutTools: true,
  };
}

/** Models cannot count, so the runtime does. */
function tally({ name, type }: Output): { add(value: Value): void; describe(): string } {
  const counts = new Map<Value, number>();
  let [known, unknown, sum] = [0, 0, 0];
  let [least, most]: Value[] = [];
  return {
    add(value) {
      if (value === null) return void unknown++;
      known += 1;
      if (type === "choice" || type === "yes-no") counts.set(value, (counts.get(value) ?? 0) + 1);
      if (typeof value === "number") sum += value;
      if (least == null || value < least) least = value;
      if (most == null || value > most) most = value;
    },
    describe() {
      const round = (value: number): number => Number(value.toPrecision(14));
      const figures = [...counts]
        .sort((first, second) => second[1] - first[1])
        .map(([value, count]) => `${value} ${count}`);
      if (known > 0 && (type === "number" || type === "date")) figures.push(`from ${least} to ${most}`);
      if (known > 0 && type === "number")
        figures.push(`sum ${round(sum)}`, `mean ${Number((sum / known).toFixed(4))}`);
      return `${name}: ${[`${known} answered`, ...figures, `unknown ${unknown}`].join(", ")}`;
    },
  };
}

/** Totals over every answer, then as many answers as fit in `room` tokens. */
export function describeTable(
  { terms: { outputs }, layout }: BatchRecord,
  items: Iterable<Item>,
  room: number,
): string {
  const tallies = outputs.map(tally);
  const lines: string[] = [];
  let [total, answered, left] = [0, 0, room * 0.75];
  for (const { name, result } of items) {
    total += 1;
    if (!result.answer) continue;
    answered += 1;
    const values = outputs.map((output) => result.answer?.[output.name] ?? null);
    for (const [index, value] of values.entries()) tallies[index]?.add(value);
    if (left <= 0) continue;
    const line = [name, ...values].map((value) => String(value ?? "?").replace(/\s+/g, " ")).join(" | ");
    left -= estimateTokens(line) + 1;
    if (left > 0) lines.push(line);
  }
  const heading = lines.length < answered ? `The first ${lines.length} answers only:` : "All the answers:";
  return [
    `${answered} of ${total} ${layout.noun}s were answered.`,
    ...tallies.map(({ describe }) => describe()),
    `\n${heading}\n${[layout.noun, ...outputs.map(({ name }) => name)].join(" | ")}`,
    ...lines,
  ].join("\n");
}

/** One last run, without tools. After a restart, one that had ended well is not run again. */
export async function sumUp(parts: Parts, batch: BatchRecord): Promise<string | null> {
  const { agents, batches, items } = parts;
  const { id, agent, summaryTask } = batch;
  let task = summaryTask ? await agents.tasks.ended(summaryTask) : undefined;
  if (task?.status !== "completed") {
    const message = describeTable(
      batch,
      items.all(id),
      roomFor(parts, agent, briefSummary(batch).instruction),
    );
    const request = {
      agent,
      message,
      foreign: { marks: bothMarks(batch.source) },
      batch: id,
      briefing: SUMMARY_BRIEFING,
      grants: [],
      limit: {},
      requireTool: false,
    };
    const started = await agents.tasks.start(request, (task) => batches.update(id, { summaryTask: task }));
    task = await agents.tasks.ended(started.id);
  }
  if (task.error)
    throw new ApolliaError(task.error.code as ErrorCode, `The summary failed. ${task.error.message}`);
  return task.output;
}
