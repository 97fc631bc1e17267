import type { BatchRecord } from "./batch-records.ts";
import type { Item } from "./item-records.ts";
import { headersOf, readsAs } from "./outputs.ts";
import type { Parts } from "./parts.ts";

/** The batches whose answers may stand in this one's source, oldest first. */
export function earlierWriters({ batches }: Parts, { id, source, origin }: BatchRecord): BatchRecord[] {
  const writers = batches.writersOf(source).some((writer) => writer.id < id)
    ? batches.writersFrom(origin)
    : [];
  return writers.filter((writer) => writer.id < id);
}

const WRITERS_CONSULTED = 10;

function isModelsAnswer(
  { result: { answer, superseded = [], corrected = [] } }: Item,
  header: string,
  text: string,
): boolean {
  const own = corrected.includes(header) ? [] : [answer];
  return [...own, ...superseded].some((values) => readsAs(text, values?.[header] ?? null));
}

/**
 * Tells, for each answer cell of an item, whether it must stay as it is. A cell is replaced only if it is empty, if the
 * person has corrected it in this batch, or if it still holds what a model answered for that row.
 */
export function guardExistingCells(parts: Parts, batch: BatchRecord): (item: Item) => boolean[] {
  const { store, items } = parts;
  const headers = headersOf(batch.terms.outputs, batch.terms.evidence);
  const columns = batch.layout.table?.columns ?? [];
  const writers = earlierWriters(parts, batch).slice(-WRITERS_CONSULTED);

  function flag({ name }: Item, output: string): void {
    const reason = "Its cell holds another value, which was left as it is. Empty the cell to have it filled.";
    store.defer(() => {
      const { result, ...item } = items.named(batch.id, name);
      const flags = result.flags ?? [];
      if (!result.answer || flags.some((known) => known.output === output && known.reason === reason)) return;
      items.set(batch.id, {
        ...item,
        status: "flagged",
        result: { ...result, flags: [...flags, { output, reason }] },
      });
    });
  }

  return (item) => {
    const texts = columns.map(({ at = 0 }) => item.values[at - 1]?.trim() ?? "");
    if (!texts.some(Boolean)) return [];
    const same = writers.flatMap(({ id }) => items.find(id, "digest", item.digest) ?? []);
    // A row that has changed can only be told by its place.
    const here = writers.flatMap(({ id }) => items.find(id, "name", item.name) ?? []);
    const before = same.length > 0 ? same : here;
    return headers.map((header, index) => {
      const text = texts[index];
      if (!text || (item.correctedHere && item.result.corrected?.includes(header))) return false;
      if (before.some((earlier) => isModelsAnswer(earlier, header, text))) return false;
      const isDoubtful = same.length === 0 || here.some((earlier) => isModelsAnswer(earlier, header, text));
      if (isDoubtful && !readsAs(text, item.result.answer?.[header] ?? null)) flag(item, header);
      return true;
    });
  };
}
