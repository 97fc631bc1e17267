import { badQuote } from "../csv-rows.ts";

/** A row as the file spells it, quotes and line ending included. papaparse gives only the values. */
export interface CsvRecord {
  fields: string[];
  ending: string;
}

/** Cuts where the reader does: a quote counts only at a field's start, and spaces may follow the one that closes. */
export function* splitRecords(text: string, start: number, separator: string): Generator<CsvRecord> {
  const boundary = new RegExp(
    `\\u${separator.charCodeAt(0).toString(16).padStart(4, "0")}|\\r\\n?|\\n|$`,
    "g",
  );
  let fields: string[] = [];
  for (let position = start; position < text.length || fields.length > 0; ) {
    let closed = position;
    while (text[closed] === '"') {
      closed = text.indexOf('"', closed + 1) + 1;
      if (closed === 0) throw badQuote(text, position);
    }
    boundary.lastIndex = closed;
    const { 0: ending, index } = boundary.exec(text) as RegExpExecArray;
    if (closed > position && text.slice(closed, index).trim() !== "") throw badQuote(text, position);
    fields.push(text.slice(position, index));
    position = index + ending.length;
    if (ending === separator) continue;
    yield { fields, ending };
    fields = [];
  }
}
