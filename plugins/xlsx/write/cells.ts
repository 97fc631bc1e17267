import { DAY, EPOCH_1900, EPOCH_1904, FALSE_LEAP_DAY } from "../cell-text.ts";
import type { Cell } from "../index.ts";
import { escapeText } from "./markup.ts";

/** What a cell holds once a date has become a number. */
export type Value = string | number | boolean | { error: string } | null;

/** Excel calls a workbook damaged if a cell holds more. */
const LONGEST_CELL = 32_767;

/** Cuts with an ellipsis, and never inside a character. */
export const cutText = (text: string, length: number): string =>
  text.length <= length ? text : `${text.slice(0, length - 1).replace(/[\ud800-\udbff]$/, "")}…`;

/** Gives undefined for what is not a day, or is one before the workbook's calendar starts. */
export function serialOf(date: string, date1904: boolean): number | undefined {
  const time = /^\d{4}-\d\d-\d\d$/.test(date) ? Date.parse(date) : Number.NaN;
  if (Number.isNaN(time) || new Date(time).getUTCDate() !== Number(date.slice(8))) return undefined;
  const days = time / DAY - (date1904 ? EPOCH_1904 : EPOCH_1900);
  const serial = date1904 || days > FALSE_LEAP_DAY ? days : days - 1;
  return serial >= (date1904 ? 0 : 1) ? serial : undefined;
}

export function plainText(cell: Cell): string {
  if (typeof cell === "boolean") return cell ? "TRUE" : "FALSE";
  return typeof cell === "object" ? (cell?.date ?? "") : String(cell);
}

/** `prefix` is that of the sheet's namespace. */
export function spellCell(reference: string, value: Value, style: number, prefix = ""): string {
  const open = `<${prefix}c r="${reference}"${style ? ` s="${style}"` : ""}`;
  if (value === null || value === "") return `${open}/>`;
  if (typeof value === "string") {
    const text = `<${prefix}t xml:space="preserve">${escapeText(cutText(value, LONGEST_CELL))}</${prefix}t>`;
    return `${open} t="inlineStr"><${prefix}is>${text}</${prefix}is></${prefix}c>`;
  }
  const [type, stored] =
    typeof value === "object"
      ? [' t="e"', value.error]
      : [typeof value === "boolean" ? ' t="b"' : "", Number(value)];
  return `${open}${type}><${prefix}v>${stored}</${prefix}v></${prefix}c>`;
}

/** In characters, with room for a filter's button. */
export const widthFor = (header: string, longest: number): number =>
  Math.min(60, Math.max(10, header.length + 4, longest + 2));

/** Makes names differ whatever their case, as those of sheets and of a table's columns must. */
export function createNamer(taken: string[], length: number): (wanted: string) => string {
  const used = new Set(taken.map((name) => name.toLowerCase()));
  return (wanted) => {
    let name = cutText(wanted, length);
    for (let count = 2; used.has(name.toLowerCase()); count++)
      name = `${cutText(wanted, length - ` ${count}`.length)} ${count}`;
    used.add(name.toLowerCase());
    return name;
  };
}
