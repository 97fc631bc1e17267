import { ApolliaError } from "#kernel/lean";
import type { UnreadBlock } from "#plugins/documents";
import { columnName } from "./column-name.ts";

export const damaged = (problem: string): ApolliaError =>
  new ApolliaError(
    "document_damaged",
    `The workbook is damaged (${problem}). Open it in its program and save it again, or get a whole copy.`,
  );

export const tooLarge = (problem: string, advice = "Split it."): ApolliaError =>
  new ApolliaError("document_too_large", `The file has ${problem}, which is the limit. ${advice}`);

export const needsPassword = (): ApolliaError =>
  new ApolliaError(
    "document_password",
    "The workbook needs a password. Open it in its program, and save a copy without one.",
  );

/** A sheet's formulas that were saved without a result, as programs that do not calculate leave them. */
export interface Uncalculated {
  count: number;
  /** Where the first one stands. */
  row: number;
  column: number;
}

export function reportUncalculated(sheet: string, { count, row, column }: Uncalculated): UnreadBlock {
  const formulas =
    count === 1 ? "1 formula with no saved result, in" : `${count} formulas with no saved result, from`;
  return {
    kind: "unread",
    code: "no_text",
    reason: `Sheet "${sheet}" has ${formulas} ${columnName(column)}${row}. Open the workbook in Excel or LibreOffice, and save it again.`,
  };
}
