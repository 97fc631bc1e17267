import { readFile, stat } from "node:fs/promises";
import { buffer } from "node:stream/consumers";
import * as sheetjs from "@e965/xlsx";
import * as codePages from "@e965/xlsx/dist/cpexcel.full.mjs";
import { messageOf } from "#kernel/lean";
import type { Archive, ReadJob, WorkerTools } from "#plugins/documents";
import { damaged, needsPassword, tooLarge } from "./problems.ts";

// Excel 95 files hold their text in a code page.
sheetjs.set_cptable(codePages);

/** SheetJS holds a whole workbook in memory, at many times this size. */
const LARGEST_CONTENT = 256 * 2 ** 20;
const OPTIONS: sheetjs.ParsingOptions = {
  dense: true,
  cellNF: true,
  cellText: false,
  cellHTML: false,
  cellFormula: false,
};
export const ERRORS: Record<number, string> = {
  0: "#NULL!",
  7: "#DIV/0!",
  15: "#VALUE!",
  23: "#REF!",
  29: "#NAME?",
  36: "#NUM!",
  42: "#N/A",
  43: "#GETTING_DATA",
};
const PARTS_READ = /^(?!xl\/(media|embeddings|model|pivotCache|calcChain|vbaProject)).*\.(bin|xml|rels)$/i;

/** Inflates the parts without keeping them, so that too large a file costs no memory. */
async function checkSize(archive: Archive, parts: string[]): Promise<void> {
  let size = 0;
  for (const part of parts) {
    for await (const chunk of archive.bytes(part)) {
      size += chunk.length;
      if (size > LARGEST_CONTENT)
        throw tooLarge("over 256 MiB of content once unpacked", "Save it as .xlsx.");
    }
  }
}

async function openXlsb(path: string, tools: WorkerTools): Promise<sheetjs.WorkBook> {
  const archive = await tools.openArchive(path, { entries: 10_000, inflatedBytes: 2 * LARGEST_CONTENT });
  const parts = archive.names.filter((name) => PARTS_READ.test(name));
  await checkSize(archive, parts);

  // SheetJS gets the checked parts and never the zip, whose declared sizes it would trust.
  const container = sheetjs.CFB.utils.cfb_new();
  for (const part of parts)
    sheetjs.CFB.utils.cfb_add(container, part, await buffer(archive.bytes(part)), { unsafe: true });
  const { parse_zip } = sheetjs as unknown as {
    parse_zip(zip: unknown, options: sheetjs.ParsingOptions): sheetjs.WorkBook;
  };
  return parse_zip(container, { ...OPTIONS });
}

async function openXls(path: string): Promise<sheetjs.WorkBook> {
  if ((await stat(path)).size > LARGEST_CONTENT) throw tooLarge("over 256 MiB", "Save it as .xlsx.");
  const bytes = await readFile(path);
  try {
    return sheetjs.read(bytes, { ...OPTIONS });
  } catch (error) {
    throw /password|encryption/i.test(messageOf(error)) ? needsPassword() : error;
  }
}

export interface SheetjsWorkbook {
  sheets: string[];
  date1904: boolean;
  /** Its arrays are sparse. */
  gridOf(sheet: string): sheetjs.CellObject[][];
}

/** Reads an .xls or .xlsb workbook, whole. */
export async function openWithSheetjs(
  { path, format }: ReadJob,
  tools: WorkerTools,
): Promise<SheetjsWorkbook> {
  const workbook = await (format === "xls" ? openXls(path) : openXlsb(path, tools));
  if (workbook.SheetNames.length === 0) throw damaged("it lists no sheet");
  return {
    sheets: workbook.SheetNames.filter((name) => workbook.Sheets[name]?.["!type"] !== "chart"),
    date1904: Boolean(workbook.Workbook?.WBProps?.date1904),
    gridOf(name) {
      // SheetJS leaves out, without a word, a sheet that it fails to parse.
      const sheet = workbook.Sheets[name];
      if (!sheet) throw damaged(`its sheet "${name}" cannot be read`);
      return sheet["!data"] ?? [];
    },
  };
}
