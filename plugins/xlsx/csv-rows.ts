import Papa from "papaparse";
import { ApolliaError } from "#kernel/lean";
import type { RowBlock } from "#plugins/documents";
import { findDialect } from "./csv-separator.ts";
import { tooLarge } from "./problems.ts";

const WINDOW = 2 ** 15;
const LONGEST_ROW = 2 ** 24;

export function badQuote(text: string, offset: number): ApolliaError {
  let line = 1;
  for (let end = text.indexOf("\n"); end >= 0 && end < offset; end = text.indexOf("\n", end + 1)) line += 1;
  return new ApolliaError(
    "document_damaged",
    `A quote opens a value on line ${line} and does not close at its end. Close it, or put the value in quotes and double those inside.`,
  );
}

function toBlock(fields: string[], row: number): RowBlock {
  const block: RowBlock = { kind: "row", row, cells: [], columns: [] };
  for (const [index, field] of fields.entries()) {
    if (field === "") continue;
    block.cells.push(field);
    block.columns.push(index + 1);
  }
  return block;
}

/** Rows are numbered as a spreadsheet shows them: a blank line counts, and a `sep=` line or a break in a value does not. */
export function* readCsvRows(source: string, format: string): Generator<RowBlock[]> {
  // One file can mix line endings, and papaparse takes only one.
  const text = source.replace(/\r\n?/g, "\n");
  const { separator: delimiter, preamble } = findDialect(text, format);
  let [start, row, window] = [preamble.length, 0, WINDOW];
  while (start < text.length) {
    const end = text.indexOf("\n", start + window) + 1 || text.length;
    if (end - start > 2 * LONGEST_ROW) throw tooLarge("a row of over 16 million characters");
    // Short of the file's end, a row that the window cuts is left for the next one.
    const parser = new Papa.Parser({ delimiter, newline: "\n" });
    const cutShort = end < text.length && window < LONGEST_ROW;
    const { data, errors, meta }: Papa.ParseResult<string[]> = parser.parse(
      text.slice(start, end),
      0,
      cutShort,
    );
    if (errors[0]) throw badQuote(text, start + (errors[0].index ?? 0));
    if (!cutShort && end < text.length) throw tooLarge("a row of over 16 million characters");
    yield data
      .map((fields) => toBlock(fields, ++row))
      .filter(({ cells }) => cells.some((cell) => cell.trim() !== ""));
    window = data.length === 0 ? window * 2 : WINDOW;
    start = cutShort ? start + meta.cursor : end;
  }
}
