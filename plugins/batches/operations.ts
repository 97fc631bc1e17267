import * as z from "zod";
import { ApolliaError, defineOperation, fromCommand, type Operation, type OperationCall } from "#kernel";
import { followBatch } from "./following.ts";
import { type Batch, batchSchema } from "./index.ts";
import { briefItems, readItem, roomFor } from "./item-run.ts";
import type { Parts } from "./parts.ts";
import { announcePlan, discardBatch, draftBatch, listItems, toolsThatAsk } from "./preparation.ts";
import { requestSchema } from "./request.ts";
import type { Runner } from "./runner.ts";

export const batchId = z.string().describe("The batch's id.");
const byId = z.strictObject({ id: batchId });
const wait = z.boolean().default(false).describe("Answer only once the batch has ended or paused.");

export function batchOperations(parts: Parts, runner: Runner): Operation[] {
  const { batches, items } = parts;
  const followIf = (waits: boolean, batch: Batch, call: OperationCall): Batch | Promise<Batch> =>
    waits ? followBatch(parts, runner, { id: batch.id }, call) : batch;

  function rearm(id: string, { item: names, held }: { item: string[]; held: boolean }): void {
    for (const item of names.map((name) => items.named(id, name)))
      if (item.status !== "running")
        items.set(id, { ...item, status: "pending", task: null, correctedHere: false, result: {} });
    if (names.length > 0) return;
    const count = items.rearm(id, "failed") + (held ? items.rearm(id, "held") : 0);
    if (count + items.counts(id).pending > 0) return;
    throw new ApolliaError(
      "batch_state",
      "No item has failed. Name one with --item, or add --held for those held for review.",
    );
  }

  return [
    defineOperation({
      name: "batch.run",
      summary:
        "Run an agent over every row of a table or every file of a folder, and write its answers back.",
      route: "POST /batches",
      input: requestSchema.extend({ wait }),
      output: batchSchema,
      command: { arguments: ["agent", "source"], follows: "batch" },
      async handler({ wait, ...request }, call) {
        const draft = draftBatch(parts, request);
        return followIf(
          wait,
          await runner.start(draft, call.signal, (batch) => announcePlan(parts, batch, call)),
          call,
        );
      },
    }),
    defineOperation({
      name: "batch.preview",
      summary: "Show what a batch would do, and what the model would read. It runs nothing.",
      route: "POST /batches/preview",
      input: requestSchema,
      output: z.object({
        total: z.int(),
        reused: z.int().describe("Items that an earlier batch has answered."),
        notes: z.array(z.string()),
        asks: z.array(z.string()).describe("The tools that would ask."),
        instruction: z.string(),
        firstItem: z.string(),
      }),
      command: { arguments: ["agent", "source"] },
      async handler(request, { signal }) {
        const batch = await listItems(parts, draftBatch(parts, request), signal);
        try {
          const { instruction } = briefItems(batch);
          const [first] = items.page(batch.id, { limit: 1 });
          const room = roomFor(parts, batch.agent, instruction);
          const read =
            first &&
            (await readItem(parts, batch, first, room, signal).catch(({ message }: Error) => ({
              text: `[${message}]`,
            })));
          const { total, reused } = runner.view(batch.id);
          return {
            total,
            reused,
            notes: batch.layout.notes,
            asks: toolsThatAsk(parts, batch),
            instruction,
            firstItem: read?.text ?? "",
          };
        } finally {
          await discardBatch(parts, batch.id);
        }
      },
    }),
    defineOperation({
      name: "batch.list",
      summary: "List batches, newest first.",
      route: "GET /batches",
      input: z.strictObject({ limit: z.int().min(1).max(10_000).default(100).describe("How many at most.") }),
      output: z.array(batchSchema),
      command: {
        columns: ["id", "agent", "status", "total", "completed", "failed", "source"],
        empty: "No batches.",
      },
      handler: ({ limit }) => batches.list(limit).map(({ id }) => runner.view(id)),
    }),
    defineOperation({
      name: "batch.status",
      summary: "Show a batch.",
      route: "GET /batches/{id}",
      input: byId,
      output: batchSchema,
      command: { arguments: ["id"] },
      handler: ({ id }) => runner.view(id),
    }),
    defineOperation({
      name: "batch.wait",
      summary: "Wait for a batch to end or pause.",
      route: "GET /batches/{id}/result",
      input: byId.extend({
        timeout: z
          .number()
          .positive()
          .max(1_000_000)
          .optional()
          .describe("Seconds before giving up. The batch goes on."),
      }),
      output: batchSchema,
      command: { arguments: ["id"], follows: "batch" },
      handler: (input, call) => followBatch(parts, runner, input, call),
    }),
    defineOperation({
      name: "batch.pause",
      summary: "Start no more items. Those under way finish.",
      route: "POST /batches/{id}/pause",
      input: byId,
      output: batchSchema,
      command: { arguments: ["id"], say: "{id} is {status}." },
      handler: ({ id }) => runner.pause(id),
    }),
    defineOperation({
      name: "batch.resume",
      summary: "Go on with the items that have not run.",
      route: "POST /batches/{id}/resume",
      input: byId,
      output: batchSchema,
      command: { arguments: ["id"], say: "{id} is {status}. Follow it with: apollia-os batch wait {id}" },
      handler: ({ id }) => runner.resume(id),
    }),
    defineOperation({
      name: "batch.stop",
      summary: "End a batch and its items under way. Its answers are kept.",
      route: "POST /batches/{id}/stop",
      input: byId,
      output: batchSchema,
      command: {
        arguments: ["id"],
        say: "{id} is {status}, with {completed} of {total} answered. To get them, run: apollia-os batch write {id}",
      },
      handler: ({ id }) => runner.stop(id),
    }),
    defineOperation({
      name: "batch.retry",
      summary: "Run the failed items again, and any that have not run.",
      route: "POST /batches/{id}/retry",
      input: byId.extend({
        item: z
          .array(z.string())
          .max(1000)
          .default([])
          .meta({
            description: "Run this row or file again instead, whatever its state. Repeat it for each.",
            ...fromCommand("whole"),
          }),
        held: z
          .boolean()
          .default(false)
          .describe("Also run those held for review, which may repeat what they did."),
        wait,
      }),
      output: batchSchema,
      command: { arguments: ["id"], follows: "batch" },
      handler: async ({ id, wait, ...choice }, call) =>
        followIf(wait, await runner.resume(id, () => rearm(id, choice)), call),
    }),
    defineOperation({
      name: "batch.remove",
      summary: "Forget a batch's answers and its snapshot. Its result files, tasks and journal entries stay.",
      route: "DELETE /batches/{id}",
      input: byId,
      output: z.object({ id: z.string() }),
      command: { arguments: ["id"], say: "Removed {id}." },
      handler: ({ id }) => runner.remove(id).then(() => ({ id })),
    }),
  ];
}
