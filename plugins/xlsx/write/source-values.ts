import type { CellObject } from "@e965/xlsx";
import type { ReadJob, WorkerTools } from "#plugins/documents";
import { type OdsStyles, odsCellText } from "../ods-cells.ts";
import { readOds } from "../ods-workbook.ts";
import { type Attributes, attributeOf } from "../xml.ts";
import { serialOf, type Value } from "./cells.ts";

/** A cell's value, and its number format unless that is the general one. */
export type TypedValue = [value: Value, code?: string];

export interface ValueRow {
  sheet: string;
  row: number;
  columns: number[];
  values: TypedValue[];
}

/** A workbook that cannot be patched, with the types that its reader's text leaves out. */
export interface SourceValues {
  sheets: string[];
  date1904: boolean;
  /** Sheet after sheet. */
  rows: AsyncGenerator<ValueRow>;
}

const SECONDS_A_DAY = 86_400;
const EXCEL_ERROR = /^#(NULL!|DIV\/0!|VALUE!|REF!|NAME\?|NUM!|N\/A)$/;
const asError = (text: string): TypedValue => [EXCEL_ERROR.test(text) ? { error: text } : text];

/** From the reader's spelling of a day, a time of day, both, or a duration. */
function parseMoment(text: string): TypedValue | undefined {
  const match =
    /^()(-?)PT(\d+)H(\d+)M([\d.]+)S$/.exec(text) ??
    /^(\d{4}-\d\d-\d\d)?()(?:T?(\d\d):(\d\d):([\d.]+))?$/.exec(text);
  if (!match) return undefined;
  const [, date, minus, hours, minutes = 0, seconds = "0"] = match;
  const day = date ? serialOf(date, false) : 0;
  if (day === undefined) return [text];
  const time = (Number(hours ?? 0) * 3600 + Number(minutes) * 60 + Number(seconds)) / SECONDS_A_DAY;
  const clock = `${text.includes("P") ? "[h]" : "hh"}:mm:ss${seconds.includes(".") ? ".000" : ""}`;
  return [minus ? -time : day + time, [date && "yyyy-mm-dd", hours && clock].filter(Boolean).join(" ")];
}

function typeOdsCell(attributes: Attributes, text: string): TypedValue {
  if (attributes["calcext:value-type"] === "error") return asError(text);
  const type = attributeOf(attributes, "value-type") ?? "";
  if (type === "boolean") return [text === "TRUE"];
  if (!/^(date|time|float|percentage|currency)$/.test(type)) return [text];
  const moment = parseMoment(text);
  if (moment) return moment;
  const number = Number(attributeOf(attributes, "value") ?? text);
  if (!Number.isFinite(number)) return [text];
  if (/^0\d+$/.test(text)) return [number, "0".repeat(text.length)];
  return type === "percentage" ? [number, "0.00%"] : [number];
}

async function openOds(job: ReadJob, tools: WorkerTools): Promise<SourceValues> {
  // The reader lays out rows of text, so values go through it as JSON.
  const batches = readOds(job, tools, (attributes: Attributes, shown: string, styles: OdsStyles) => {
    const text = odsCellText(attributes, shown, styles);
    return text && JSON.stringify(typeOdsCell(attributes, text));
  });
  const [outline] = (await batches.next()).value;
  async function* rows(): AsyncGenerator<ValueRow> {
    for await (const blocks of batches)
      for (const block of blocks) {
        if (block.kind !== "row") continue;
        const { sheet = "", row, columns, cells } = block;
        yield { sheet, row, columns, values: cells.map((cell) => JSON.parse(cell)) };
      }
  }
  return { sheets: outline.sheets, date1904: false, rows: rows() };
}

async function openBinary(job: ReadJob, tools: WorkerTools): Promise<SourceValues> {
  const { ERRORS, openWithSheetjs } = await import("../sheetjs-workbook.ts");
  const { sheets, date1904, gridOf } = await openWithSheetjs(job, tools);

  function typeCell({ t: type, v: value, z: code }: CellObject): TypedValue {
    if (value === undefined || value === null) return [null];
    if (type === "b") return [Boolean(value)];
    if (type === "e") return asError(ERRORS[Number(value)] ?? "#N/A");
    if (typeof value !== "number") return [String(value)];
    if (!Number.isFinite(value)) return asError("#NUM!");
    return typeof code === "string" && code !== "General" ? [value, code] : [value];
  }

  async function* rows(): AsyncGenerator<ValueRow> {
    for (const sheet of sheets)
      for (const [index, cells] of Object.entries(gridOf(sheet))) {
        const columns = Object.keys(cells).map((column) => Number(column) + 1);
        yield { sheet, row: Number(index) + 1, columns, values: Object.values(cells).map(typeCell) };
      }
  }
  return { sheets, date1904, rows: rows() };
}

export const openValues = (job: ReadJob, tools: WorkerTools): Promise<SourceValues> =>
  job.format === "ods" ? openOds(job, tools) : openBinary(job, tools);
