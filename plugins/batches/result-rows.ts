import type { Addition, Cell } from "#plugins/xlsx";
import { describeFlags } from "./answers.ts";
import type { BatchRecord } from "./batch-records.ts";
import type { Item } from "./item-records.ts";
import { headersOf } from "./outputs.ts";
import type { Wording } from "./wording.ts";

/** Gives an item's answer as cells, one for each header. */
function answerCells({ terms }: BatchRecord, { yes, no }: Wording): (item: Item) => Cell[] {
  const headers = headersOf(terms.outputs, terms.evidence);
  const dates = new Set(terms.outputs.flatMap(({ name, type }) => (type === "date" ? [name] : [])));
  return ({ result: { answer } }) =>
    headers.map((header) => {
      const value = answer?.[header] ?? null;
      if (typeof value === "boolean") return value ? yes : no;
      return typeof value === "string" && dates.has(header) ? { date: value } : value;
    });
}

/** The runtime places each answer, by the row that its item was read from. */
export function* addedRows(
  batch: BatchRecord,
  items: Iterable<Item>,
  wording: Wording,
  keptOf: (item: Item) => boolean[],
): Addition["rows"] {
  const cellsOf = answerCells(batch, wording);
  for (const item of items) {
    if (item.status === "pending" || item.status === "running") continue;
    const kept = keptOf(item);
    yield {
      row: Number(item.name),
      cells: cellsOf(item).map((cell, index) => (kept[index] ? undefined : cell)),
    };
  }
}

export const noteOf = ({ result: { error, flags = [] } }: Item): string =>
  error?.message ?? describeFlags(flags);

/** The indexes of the source's fields that an export repeats: all but those that answers replace. */
export function inputIndexes({ layout: { fields, table } }: BatchRecord): number[] {
  return fields.flatMap((_field, index) =>
    table?.columns.some(({ at }) => at === index + 1) ? [] : [index],
  );
}

/** Only text that is exactly how a number prints, so that 007 and 1.50 stay as they are. */
const asCell = (text: string | undefined): Cell =>
  text && /^-?[\d.]{1,15}$/.test(text) && String(Number(text)) === text ? Number(text) : text || null;

/** A table of its own, with one row for each item. */
export function itemTable(
  batch: BatchRecord,
  items: Iterable<Item>,
  wording: Wording,
): { headers: string[]; rows: Iterable<Cell[]> } {
  const { layout, terms } = batch;
  const cellsOf = answerCells(batch, wording);
  const inputs = inputIndexes(batch);
  const noun = layout.noun === "row" || layout.noun === "file" ? layout.noun : "item";
  function* rows(): Generator<Cell[]> {
    for (const item of items) {
      const name = layout.table ? Number(item.name) : item.name;
      yield [
        name,
        ...inputs.map((index) => asCell(item.values[index])),
        ...cellsOf(item),
        item.status,
        noteOf(item) || null,
      ];
    }
  }
  const answers =
    layout.table?.columns.map(({ header }) => header) ?? headersOf(terms.outputs, terms.evidence);
  const headers = [
    wording[noun],
    ...inputs.map((index) => layout.fields[index] ?? ""),
    ...answers,
    wording.status,
    wording.note,
  ];
  return { headers, rows: rows() };
}
