import type { AddJob } from "./job.ts";
import { attribute, findElements, findTag } from "./markup.ts";
import { checkFits, overlap, parseRange, type Range } from "./ranges.ts";
import { boundOf, cellsOf, splitSheet } from "./sheet-pieces.ts";

/** Where the columns go in a sheet. */
export interface Layout {
  /** The rank of each of the job's columns. */
  ranks: number[];
  /** The new columns, over the rows written. With none, `right` is below `left`. */
  added: Range;
  /** The last row that the sheet will have. */
  bottom: number;
}

function holdsSomething(cell: string): boolean {
  if (findTag(cell, "f")) return true;
  return [...findElements(cell, "v|t")].some(({ content }) => content !== "");
}

async function survey(
  xml: AsyncIterable<string>,
): Promise<{ right: number; bottom: number; merges: Range[] }> {
  let [right, bottom] = [0, 0];
  const merges: Range[] = [];
  for await (const piece of splitSheet(xml)) {
    if (piece.kind === "tail") {
      for (const { tag } of findElements(piece.text, "mergeCell")) {
        const merge = parseRange(attribute(tag, "ref"));
        if (merge) merges.push(merge);
      }
    }
    if (piece.kind !== "rows") continue;
    for (const row of piece.rows) {
      bottom = row.number;
      if (boundOf(row) <= right) continue;
      for (const { column, content } of cellsOf(row))
        if (column > right && content !== "" && holdsSomething(content)) right = column;
    }
  }
  return { right, bottom, merges };
}

/** Ranks for the columns of a table whose last one is `last`. */
export function rankColumns(columns: AddJob["columns"], last: number): number[] {
  let rank = columns.reduce((furthest, { at = 0 }) => Math.max(furthest, at), last);
  return columns.map(({ at }) => at ?? ++rank);
}

export async function findLayout(xml: AsyncIterable<string>, job: AddJob, tables: Range[]): Promise<Layout> {
  const { columns, headerRow, spool } = job;
  const { right, bottom, merges } = await survey(xml);
  const rows = { top: headerRow || spool.firstRow || 1, bottom: Math.max(headerRow, spool.lastRow, 1) };
  const count = columns.filter(({ at }) => at === undefined).length;
  const after = (last: number): Range => ({ ...rows, left: last + 1, right: last + count });

  let added = after(
    Math.max(right, ...tables.map((table) => table.right), ...columns.map(({ at = 0 }) => at)),
  );
  // A table that grows takes all its rows along, and can hold no merge.
  const grown = tables.filter((table) => overlap(table, { ...added, left: added.left - 1 }));
  const top = Math.min(rows.top, ...grown.map((table) => table.top));
  const lowest = Math.max(rows.bottom, ...grown.map((table) => table.bottom));
  for (const merge of merges.sort((one, other) => one.left - other.left))
    if (count > 0 && overlap(merge, { ...added, top, bottom: lowest })) added = after(merge.right);
  checkFits(added.right, added.bottom);
  return { ranks: rankColumns(columns, added.left - 1), added, bottom: Math.max(bottom, rows.bottom) };
}
