import { columnName } from "../column-name.ts";
import { tooLarge } from "../problems.ts";
import { columnOf } from "../sheet-rows.ts";

export interface Range {
  left: number;
  top: number;
  right: number;
  bottom: number;
}

export const [LAST_COLUMN, LAST_ROW] = [16_384, 1_048_576];

export function checkFits(column: number, row: number): void {
  if (column > LAST_COLUMN) throw tooLarge("no room within 16,384 columns", "Export the results as CSV.");
  if (row > LAST_ROW) throw tooLarge("no room within 1,048,576 rows", "Export the results as CSV.");
}

export function parseRange(reference = ""): Range | undefined {
  const match = /^([A-Z]{1,3})(\d*)(?::([A-Z]{1,3})(\d*))?$/i.exec(reference.replaceAll("$", ""));
  if (!match) return undefined;
  const [, left = "", top, right = left, bottom = top] = match;
  return {
    left: columnOf(left),
    top: Number(top || 1),
    right: columnOf(right),
    bottom: Number(bottom || LAST_ROW),
  };
}

export const spellRange = ({ left, top, right, bottom }: Range, anchor = ""): string =>
  `${anchor}${columnName(left)}${anchor}${top}:${anchor}${columnName(right)}${anchor}${bottom}`;

export const overlap = (one: Range, other: Range): boolean =>
  one.left <= other.right && other.left <= one.right && one.top <= other.bottom && other.top <= one.bottom;
