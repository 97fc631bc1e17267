import { createReadStream, existsSync } from "node:fs";
import { extname } from "node:path";
import * as z from "zod";
import {
  ApolliaError,
  confirmationField,
  defineOperation,
  fileWritten,
  matchReserved,
  type Operation,
  pathField,
  replaceFile,
  resolveRealPath,
} from "#kernel";
import type { BatchRecord } from "./batch-records.ts";
import { batchSchema } from "./index.ts";
import { ITEM_STATUSES, type Item } from "./item-records.ts";
import { batchId } from "./operations.ts";
import { evidenceName, foldName, parseValue } from "./outputs.ts";
import type { Parts } from "./parts.ts";
import { withScratchFile, writeResults } from "./result-files.ts";
import { inputIndexes, itemTable, noteOf } from "./result-rows.ts";
import type { Runner } from "./runner.ts";
import { WORDING } from "./wording.ts";

const FORMATS = ["xlsx", "csv", "json"] as const;

const itemSchema = z.object({
  item: z.string().describe("The row's number, or the file's name."),
  position: z.int(),
  status: z.enum(ITEM_STATUSES),
  input: z.record(z.string(), z.string()),
  answer: z.record(z.string(), z.union([z.string(), z.number(), z.boolean(), z.null()])).nullable(),
  note: z.string().nullable().describe("Why it is flagged, failed or held."),
  error: z.object({ code: z.string(), message: z.string() }).nullable(),
  task: z.string().nullable(),
});

function presenter(batch: BatchRecord): (item: Item) => z.output<typeof itemSchema> {
  const inputs = inputIndexes(batch);
  return (item) => ({
    item: item.name,
    position: item.position,
    status: item.status,
    input: Object.fromEntries(inputs.map((index) => [batch.layout.fields[index], item.values[index] ?? ""])),
    answer: item.result.answer ?? null,
    note: noteOf(item) || null,
    error: item.result.error ?? null,
    task: item.task,
  });
}

async function* asJson(batch: BatchRecord, items: Iterable<Item>): AsyncGenerator<string> {
  const present = presenter(batch);
  let [text, separator] = ["[", "\n"];
  for (const item of items) {
    text += separator + JSON.stringify(present(item));
    separator = ",\n";
    if (text.length < 2 ** 16) continue;
    yield text;
    text = "";
  }
  yield `${text}\n]\n`;
}

function correctItem({ id, terms }: BatchRecord, item: Item, name: string, typed: string): Item {
  const output = terms.outputs.find((each) => foldName(each.name) === foldName(name));
  if (!output)
    throw new ApolliaError(
      "invalid_input",
      `The outputs are: ${terms.outputs.map((each) => each.name).join(", ")}.`,
    );
  if (item.status === "running" || item.status === "pending")
    throw new ApolliaError(
      "batch_state",
      `That item has not been run yet. See: apollia-os batch status ${id}`,
    );
  const unanswered = terms.outputs.map((each) => ({ output: each.name, reason: "It was not answered." }));
  const { answer: before, flags: raised = before ? [] : unanswered } = item.result;
  const answer = {
    ...before,
    [output.name]: parseValue(output, typed),
    ...(terms.evidence && { [evidenceName(output)]: null }),
  };
  const flags = raised.filter((flag) => flag.output !== output.name);
  const changed = terms.evidence ? [output.name, evidenceName(output)] : [output.name];
  const corrected = [...new Set([...(item.result.corrected ?? []), ...changed])];
  const replaced = Object.fromEntries(changed.map((header) => [header, before?.[header] ?? null]));
  const superseded = [...(item.result.superseded ?? []), replaced];
  return {
    ...item,
    correctedHere: true,
    status: flags.length > 0 ? "flagged" : "completed",
    result: { answer, flags, corrected, superseded },
  };
}

export function itemOperations(parts: Parts, runner: Runner): Operation[] {
  const { home, store, journal, batches, items, tables } = parts;

  function checkTarget({ source }: BatchRecord, typed: string, confirmed: boolean): string {
    const path = resolveRealPath(typed);
    if (path === source || matchReserved(home)(path))
      throw new ApolliaError(
        "invalid_input",
        "output: that is the batch's own source, or is in the data folder. Choose another file.",
      );
    if (existsSync(path) && !confirmed)
      throw new ApolliaError("confirmation_required", `${typed} exists, and will be replaced.`);
    return path;
  }

  return [
    defineOperation({
      name: "batch.items",
      summary: "List a batch's items with their answers.",
      route: "GET /batches/{id}/items",
      input: z.strictObject({
        id: batchId,
        status: z.enum(ITEM_STATUSES).optional().describe("Only those in this state."),
        after: z.int().min(0).optional().describe("Only those past this position."),
        limit: z.int().min(1).max(10_000).default(100).describe("How many at most."),
      }),
      output: z.array(itemSchema),
      command: { arguments: ["id"], columns: ["item", "status", "answer", "note"], empty: "No such item." },
      handler: ({ id, ...filter }) => items.page(id, filter).map(presenter(batches.get(id))),
    }),
    defineOperation({
      name: "batch.correct",
      summary: "Correct one answer. Later batches on the same item keep it.",
      route: "POST /batches/{id}/corrections",
      input: z.strictObject({
        id: batchId,
        item: z.string().describe("The row's number, or the file's name."),
        output: z.string().describe("The output's name."),
        value: z.string().max(1_000_000).describe("The right answer. An empty one empties the cell."),
      }),
      output: itemSchema.extend({ id: z.string() }),
      command: {
        arguments: ["id", "item", "output", "value"],
        say: "Corrected. To get a file with it, run: apollia-os batch write {id}",
      },
      handler: ({ id, item, output, value }) =>
        store.commit(
          () => {
            const batch = batches.get(id);
            const corrected = correctItem(batch, items.named(id, item), output, value);
            items.set(id, corrected);
            for (const later of batches.withRecipe(batch.recipe).filter((other) => other.id > id)) {
              const twin = items.find(later.id, "digest", corrected.digest);
              if (twin?.result.answer) items.set(later.id, correctItem(later, twin, output, value));
            }
            journal.append(
              "batch.corrected",
              { batch: id, position: corrected.position },
              JSON.stringify({ item, output, value }),
            );
            return { id, ...presenter(batch)(corrected) };
          },
          { durable: true },
        ),
    }),
    defineOperation({
      name: "batch.write",
      summary: "Write the answers so far into a new copy of the source.",
      route: "POST /batches/{id}/write",
      input: z.strictObject({
        id: batchId,
        inPlace: z
          .boolean()
          .default(false)
          .describe("Into the .xlsx or .xlsm file itself, after a dated backup."),
        folder: pathField("Where to put the copy. By default, beside the source.").optional(),
      }),
      output: batchSchema,
      command: { arguments: ["id"], say: "Results: {resultFile}" },
      handler: ({ id, ...target }, call) =>
        runner.inTurn(id, async () => {
          await writeResults(parts, id, { ...target, final: false }, call.signal);
          return runner.view(id);
        }),
    }),
    defineOperation({
      name: "batch.export",
      summary: "Export a batch, with one row for each item: its input, answer, state and note.",
      route: "POST /batches/{id}/export",
      input: z.strictObject({
        id: batchId,
        format: z.enum(FORMATS).optional().describe("By default, the file's extension."),
        output: pathField("The file to write."),
        yes: confirmationField,
      }),
      output: z.object({ output: z.string(), items: z.int() }),
      command: { arguments: ["id"], say: "Exported {items} items to {output}." },
      async handler(
        { id, output, yes, format = FORMATS.find((each) => extname(output).toLowerCase() === `.${each}`) },
        call,
      ) {
        const batch = batches.get(id);
        if (!format) throw new ApolliaError("invalid_input", `format: give one of ${FORMATS.join(", ")}.`);
        const path = checkTarget(batch, output, yes);
        const wording = WORDING[parts.language()];
        if (format === "json") await replaceFile(path, asJson(batch, items.all(id)));
        else {
          await withScratchFile(parts, id, async (built) => {
            await tables.create(
              { format, sheet: wording.results, ...itemTable(batch, items.all(id), wording) },
              built,
              call.signal,
            );
            await replaceFile(path, createReadStream(built));
          });
        }
        parts.events.emit(fileWritten, { path });
        return { output, items: runner.view(id).total };
      },
    }),
  ];
}
