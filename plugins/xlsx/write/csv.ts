import { open } from "node:fs/promises";
import type { DecodedText } from "#kernel/lean";
import { readCsvFile } from "../csv-file.ts";
import { findDialect, NO_SEPARATOR } from "../csv-separator.ts";
import type { Cell } from "../index.ts";
import { plainText } from "./cells.ts";
import { type CsvRecord, splitRecords } from "./csv-records.ts";
import type { AddJob, CreateJob, Progress } from "./job.ts";
import { rankColumns } from "./layout.ts";
import { type Row, readWithHeader } from "./spool.ts";

/** Starts what it gives with the encoding's mark, if it has one. */
type Encode = DecodedText["encode"];

interface Style {
  separator: string;
  decimalComma: boolean;
}

const CHUNK = 2 ** 16;
const withMark: Encode = (text) => Buffer.from(`\ufeff${text}`);
/** Some spreadsheets trim a field before they look at it. */
const FORMULA_START = /^(?:[\t\r]|\s*[=+\-@])/;
/** Three digits after a mark may be thousands, so they prove nothing. */
const DECIMAL = /^"?[-+]?\d(?:[\d\s]*|[\d.]*(?=,)|[\d,]*(?=\.))([.,])(?:\d\d?|\d{4,})\s?[%€$£]?"?$/;
const LONGEST_NUMBER = 40;
const CONTROL_PICTURES = 0x2400;

const quote = (text: string): string => `"${text.replaceAll('"', '""')}"`;

function spellField(cell: Cell, { separator, decimalComma }: Style): string {
  let text = plainText(cell);
  if (typeof cell === "number") text = decimalComma ? text.replace(".", ",") : text;
  else {
    // A control character would make the whole file pass for binary.
    text = text.replace(/[^\t\n\r -\uffff]/g, (control) =>
      String.fromCharCode(CONTROL_PICTURES + control.charCodeAt(0)),
    );
    if (FORMULA_START.test(text)) text = `'${text}`;
    if (/[",;\t\r\n]/.test(text)) return quote(text);
  }
  return text.includes(separator) ? quote(text) : text;
}

async function writeLines(
  target: string,
  lines: Iterable<string>,
  encode: Encode,
  progress: Progress,
): Promise<void> {
  const file = await open(target, "r+");
  try {
    const mark = encode("");
    await file.writeFile(mark);
    let chunk = "";
    for (const line of lines) {
      chunk += line;
      if (chunk.length < CHUNK) continue;
      progress();
      await file.writeFile(encode(chunk).subarray(mark.length));
      chunk = "";
    }
    await file.writeFile(encode(chunk).subarray(mark.length));
  } finally {
    await file.close();
  }
}

export async function createCsv({ headers, spool, target }: CreateJob, progress: Progress): Promise<void> {
  const style = { separator: ",", decimalComma: false };
  function* lines(): Generator<string> {
    for (const { cells } of readWithHeader(spool, { row: 1, cells: headers }))
      yield `${headers.map((_, index) => spellField(cells[index] ?? null, style)).join(",")}\r\n`;
  }
  await writeLines(target, lines(), withMark, progress);
}

/** `commas` is by how many the decimal commas outnumber the points. */
function survey(records: Iterable<CsvRecord>): {
  last: number;
  commas: number;
  newline: string;
  endsLine: boolean;
} {
  let [last, commas, newline, endsLine] = [0, 0, "", true];
  for (const { fields, ending } of records) {
    last = Math.max(last, fields.findLastIndex((field) => field !== "" && field !== '""') + 1);
    for (const field of fields) {
      const mark = field.length < LONGEST_NUMBER ? DECIMAL.exec(field)?.[1] : undefined;
      if (mark) commas += mark === "," ? 1 : -1;
    }
    newline ||= ending;
    endsLine = ending !== "";
  }
  return { last, commas, newline: newline || "\r\n", endsLine };
}

/** A file in ASCII names no encoding, and Excel would misread an accent added without a mark. */
function chooseEncoding({ encoding, encode }: DecodedText, rows: Iterable<Row>, style: Style): Encode {
  if (/^utf/i.test(encoding)) return encode;
  const isKept = (character: string): boolean =>
    !/ascii/i.test(encoding) && character !== "\ufffd" && encode(character)[0] !== "?".charCodeAt(0);
  const seen = new Set<string>();
  for (const { cells } of rows)
    for (const cell of cells)
      for (const character of spellField(cell ?? null, style).match(/\P{ASCII}/gu) ?? []) {
        if (!seen.has(character) && !isKept(character)) return withMark;
        seen.add(character);
      }
  return encode;
}

export async function patchCsv(job: AddJob, progress: Progress): Promise<void> {
  const decoded = await readCsvFile(job.source);
  const { text } = decoded;
  const { separator: found, preamble } = findDialect(text, job.format);
  const records = (): Generator<CsvRecord> => splitRecords(text, preamble.length, found);
  const { last, commas, newline, endsLine } = survey(records());
  const forOneColumn = job.format === "tsv" ? "\t" : text.includes(",") ? ";" : ",";
  const separator = found === NO_SEPARATOR ? forOneColumn : found;
  // Where no number tells, semicolons do: they are the separator of locales with a decimal comma.
  const style = { separator, decimalComma: commas > 0 || (commas === 0 && found === ";") };
  const ranks = rankColumns(job.columns, last);
  const width = Math.max(last, ...ranks);
  const header = {
    row: job.headerRow,
    cells: job.columns.map(({ header, at }) => (at ? undefined : header)),
  };

  function spellRecord(stored: string[], cells: Row["cells"] = []): string {
    if (cells.length === 0 && stored.length === 1 && stored[0] === "") return "";
    // The values of a single column had no separator to be quoted against.
    const fields =
      found === separator
        ? stored
        : stored.map((field) => (field.includes(separator) && field[0] !== '"' ? quote(field) : field));
    while (fields.length < width) fields.push("");
    for (const [index, cell] of cells.entries())
      if (cell !== undefined) fields[(ranks[index] as number) - 1] = spellField(cell, style);
    return fields.join(separator);
  }

  function* lines(): Generator<string> {
    yield preamble === text && /[^\r\n]$/.test(text) ? preamble + newline : preamble;
    const stored = records();
    let row = 0;
    const lastRow = Math.max(job.headerRow, job.spool.lastRow);
    function takeLine(cells?: Row["cells"]): string {
      const { fields, ending }: CsvRecord = stored.next().value ?? { fields: [""], ending: "" };
      row += 1;
      return spellRecord(fields, cells) + (ending || (row < lastRow || endsLine ? newline : ""));
    }
    for (const written of readWithHeader(job.spool, header)) {
      while (row + 1 < written.row) yield takeLine();
      yield takeLine(written.cells);
    }
    for (const { fields, ending } of stored) yield spellRecord(fields) + ending;
  }

  await writeLines(
    job.target,
    lines(),
    chooseEncoding(decoded, readWithHeader(job.spool, header), style),
    progress,
  );
}
