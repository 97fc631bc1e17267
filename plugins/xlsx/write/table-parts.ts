import { damaged } from "../problems.ts";
import { decodeEscapes } from "../xml.ts";
import { createNamer } from "./cells.ts";
import { growFilterAndSort } from "./filters.ts";
import {
  attribute,
  escapeAttribute,
  findElement,
  findElements,
  replaceElements,
  spell,
  withAttributes,
} from "./markup.ts";
import { overlap, parseRange, type Range, spellRange } from "./ranges.ts";

/** What Excel calls a table: a range with named columns, described in a part of its own. */
export interface Table {
  part: string;
  xml: string;
  range: Range;
  hasHeader: boolean;
  totalsRow?: number;
  /** Fed by a query or an XML map, whose own parts list its columns. */
  bound: boolean;
}

export const LONGEST_NAME = 255;

export function parseTable(part: string, xml: string): Table {
  const tag = findElement(xml, "table")?.tag ?? "";
  const range = parseRange(attribute(tag, "ref"));
  if (!range) throw damaged("a table has no range");
  return {
    part,
    xml,
    range,
    hasHeader: attribute(tag, "headerRowCount") !== "0",
    totalsRow: Number(attribute(tag, "totalsRowCount")) > 0 ? range.bottom : undefined,
    bound: (attribute(tag, "tableType") ?? "worksheet") !== "worksheet",
  };
}

/** Only a table that touches the new columns, and whose header is the one written, can take them. */
export const canGrow = ({ range, hasHeader, bound }: Table, added: Range, headerRow: number): boolean =>
  !bound &&
  added.left <= added.right &&
  range.right === added.left - 1 &&
  (hasHeader ? range.top === headerRow : overlap({ ...range, right: added.right }, added));

/** Gives the grown table, and the names that its new header cells must hold exactly. */
export function growTable(table: Table, headers: string[]): { table: Table; names: string[] } {
  const columns = [...findElements(table.xml, "tableColumn")].map(({ tag }) => tag);
  const taken = columns.map((tag) => decodeEscapes(attribute(tag, "name") ?? ""));
  const nameColumn = createNamer(taken, LONGEST_NAME);
  const names = headers.map((header) => nameColumn(header.trim() === "" ? "Column" : header));
  const lastId = Math.max(0, ...columns.map((tag) => Number(attribute(tag, "id")) || 0));
  const range = { ...table.range, right: table.range.right + names.length };

  let xml = growFilterAndSort(table.xml, table.range.right, range.right);
  xml = replaceElements(xml, "table", ({ tag, content }) =>
    spell(withAttributes(tag, { ref: spellRange(range) }), content),
  );
  xml = replaceElements(xml, "tableColumns", ({ tag, content, prefix }) => {
    const added = names.map(
      (name, index) => `<${prefix}tableColumn id="${lastId + index + 1}" name="${escapeAttribute(name)}"/>`,
    );
    return spell(withAttributes(tag, { count: columns.length + names.length }), content + added.join(""));
  });
  return { table: { ...table, xml, range }, names };
}

/** A table repeats the text of its totals row, here by column. */
export function labelTotals({ xml, range }: Table, labels: Map<number, string>): string {
  let column = range.left - 1;
  return replaceElements(xml, "tableColumn", ({ tag, content }) => {
    const label = labels.get(++column);
    if (label === undefined) return undefined;
    return spell(withAttributes(tag, { totalsRowLabel: escapeAttribute(label) || undefined }), content);
  });
}
