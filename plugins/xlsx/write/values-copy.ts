import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { WorkerTools } from "#plugins/documents";
import { columnName } from "../column-name.ts";
import { damaged } from "../problems.ts";
import { FIRST_FORMAT_STYLE } from "./cell-styles.ts";
import { spellCell } from "./cells.ts";
import type { AddJob, Progress } from "./job.ts";
import { type NewWorkbook, nameSheets, spellSheet, writeWorkbook } from "./new-workbook.ts";
import { findSheet } from "./patch-workbook.ts";
import { checkFits } from "./ranges.ts";
import { openValues, type ValueRow } from "./source-values.ts";
import { createPacker } from "./zip.ts";

/** Wide enough for a date and its time, which Excel would otherwise show as ####. */
const SETTINGS = '<sheetFormatPr defaultColWidth="19" defaultRowHeight="15"/>';

/** Copies the values of an .xls, .xlsb or .ods workbook into a temporary .xlsx, and gives the job's place in that. */
export async function copyValues(
  job: AddJob,
  tools: WorkerTools,
  progress: Progress,
): Promise<{ source: string; sheet?: string }> {
  const { sheets, date1904, rows } = await openValues({ path: job.source, format: job.format }, tools);
  const names = nameSheets(sheets);
  const sheet = names[findSheet(sheets, job.sheet)];
  const styles = new Map<string, number>();

  function styleOf(code: string | undefined): number {
    if (code && !styles.has(code)) styles.set(code, FIRST_FORMAT_STYLE + styles.size);
    return styles.get(code ?? "") ?? 0;
  }

  function spellRow({ row, columns, values }: ValueRow): string {
    checkFits(columns.at(-1) ?? 1, row);
    const cells = values.map(([value, code], index) =>
      spellCell(columnName(columns[index] as number) + row, value, styleOf(code)),
    );
    return `<row r="${row}">${cells.join("")}</row>`;
  }

  let next = await rows.next();
  async function* rowsOf(name: string): AsyncGenerator<string> {
    for (; !next.done && next.value.sheet === name; next = await rows.next()) yield spellRow(next.value);
  }

  const packer = createPacker(job.scratch, progress);
  const copies: NewWorkbook["sheets"] = [];
  if (new Set(sheets).size < sheets.length) throw damaged("two of its sheets have the same name");
  for (const [index, name] of sheets.entries())
    copies.push({
      name: names[index] as string,
      part: await packer.pack(spellSheet(SETTINGS, rowsOf(name))),
    });
  const source = join(job.scratch, "values.xlsx");
  await writeFile(source, "");
  await writeWorkbook(source, { sheets: copies, codes: [...styles.keys()], date1904 }, packer);
  return { source, sheet };
}
