import { columnName } from "../column-name.ts";
import type { Cell } from "../index.ts";
import type { NumberFormat } from "../number-format.ts";
import { cutText, plainText, serialOf, spellCell } from "./cells.ts";
import type { Layout } from "./layout.ts";
import { attribute, findElements, findTag, spell, withAttributes } from "./markup.ts";
import { parseRange } from "./ranges.ts";
import { boundOf, cellsOf, type SheetRow } from "./sheet-pieces.ts";
import type { Row } from "./spool.ts";
import { LONGEST_NAME, type Table } from "./table-parts.ts";

export interface RowSettings extends Layout {
  headerRow: number;
  formats: NumberFormat[];
  dateStyle: number;
  date1904: boolean;
  tables: Table[];
}

export interface RowPatcher {
  /** Takes each of the sheet's rows in turn, with the cells to write in it if there are any. */
  patch(row: SheetRow, cells?: Row["cells"]): string;
  /** What it wrote in the totals row of tables, by column. */
  totals: Map<Table, Map<number, string>>;
}

export function createRowPatcher(settings: RowSettings): RowPatcher {
  const { ranks, added, headerRow, formats, dateStyle, date1904, tables } = settings;
  const columns = ranks
    .map((rank, index) => ({ rank, index, letters: columnName(rank), formulaUntil: 0 }))
    .sort((one, other) => one.rank - other.rank);
  type Column = (typeof columns)[number];
  const [first, last] = [columns[0]?.rank ?? 1, columns.at(-1)?.rank ?? 1];
  const totals = new Map(
    tables.filter(({ totalsRow }) => totalsRow).map((table) => [table, new Map<number, string>()]),
  );
  const totalsRows = new Set(tables.map(({ totalsRow }) => totalsRow));
  const kindOf = (style: number): string => formats[style]?.kind ?? "plain";
  const numberStyle = Math.max(
    0,
    formats.findIndex(({ kind }) => kind === "plain"),
  );

  /** A totals row holds formulas and text only. */
  function asLabel(cell: Cell, row: number, rank: number): Cell {
    for (const [{ totalsRow, range }, labels] of totals) {
      if (totalsRow !== row || rank < range.left || rank > range.right) continue;
      const label = cutText(plainText(cell), LONGEST_NAME);
      labels.set(rank, label);
      return label;
    }
    return cell;
  }

  /** A cell keeps its style, unless that would show a number as a date or a date as a number. */
  function write(
    { number, prefix }: SheetRow,
    { letters, rank }: Column,
    given: Cell,
    style: number,
  ): string {
    const cell = totalsRows.has(number) ? asLabel(given, number, rank) : given;
    const reference = letters + number;
    if (typeof cell === "number")
      return spellCell(reference, cell, kindOf(style) === "plain" ? style : numberStyle, prefix);
    if (cell === null || typeof cell !== "object") return spellCell(reference, cell, style, prefix);
    const serial = serialOf(cell.date, date1904);
    if (serial === undefined) return spellCell(reference, cell.date, style, prefix);
    return spellCell(reference, serial, kindOf(style) === "date" ? style : dateStyle, prefix);
  }

  /** Only the first cell of an array formula holds it. */
  function noteArrays(content: string): void {
    for (const { tag } of findElements(content, "f")) {
      const range = attribute(tag, "t") === "shared" ? undefined : parseRange(attribute(tag, "ref"));
      for (const column of columns)
        if (range && range.left <= column.rank && column.rank <= range.right)
          column.formulaUntil = range.bottom;
    }
  }

  function append(row: SheetRow, cells: Row["cells"]): string {
    let { content } = row;
    for (const column of columns) {
      const cell = cells[column.index] ?? null;
      if (cell !== null && row.number > column.formulaUntil) content += write(row, column, cell, 0);
    }
    return content;
  }

  function merge(row: SheetRow, cells: Row["cells"]): string {
    const stored = cellsOf(row);
    const byColumn = new Map(stored.map((cell) => [cell.column, cell]));
    const styleOf = (tag = ""): number => Number(attribute(tag, "s")) || 0;
    const texts = new Map(
      stored.map(({ column, tag, content, text }) => [
        column,
        attribute(tag, "r")
          ? text
          : spell(withAttributes(tag, { r: columnName(column) + row.number }), content),
      ]),
    );
    for (const column of columns) {
      const [cell, old] = [cells[column.index], byColumn.get(column.rank)];
      if (cell === undefined || (cell === null && !old)) continue;
      if (row.number <= column.formulaUntil || (old && findTag(old.content, "f"))) continue;
      const model = row.number === headerRow ? stored.findLast((other) => other.column < added.left) : old;
      texts.set(column.rank, write(row, column, cell, styleOf(model?.tag)));
    }
    const ordered = [...texts].sort(([one], [other]) => one - other).map(([, text]) => text);
    return ordered.join("") + row.content.slice(stored.at(-1)?.end ?? 0);
  }

  function widen(tag: string): string {
    const spans = attribute(tag, "spans")?.match(/\d+/g)?.map(Number);
    return spans
      ? withAttributes(tag, { spans: `${Math.min(first, ...spans)}:${Math.max(last, ...spans)}` })
      : tag;
  }

  return {
    totals,
    patch(row, cells) {
      if (first < added.left && /["'](?:array|dataTable)["']/.test(row.content)) noteArrays(row.content);
      if (!cells) return row.text;
      const onlyAppends = row.number !== headerRow && boundOf(row) < first && !row.content.includes("extLst");
      const tag = attribute(row.tag, "r") ? row.tag : withAttributes(row.tag, { r: row.number });
      return spell(widen(tag), onlyAppends ? append(row, cells) : merge(row, cells));
    },
  };
}
