import type * as sheetjs from "@e965/xlsx";
import type { Block, ReadTask, RowBlock } from "#plugins/documents";
import { booleanText, numberText } from "./cell-text.ts";
import { type NumberFormat, parseNumberFormat } from "./number-format.ts";
import { ERRORS, openWithSheetjs } from "./sheetjs-workbook.ts";

const BATCH_CELLS = 2000;

function createCellReader(date1904: boolean): (cell: sheetjs.CellObject) => string {
  const formats = new Map<unknown, NumberFormat>();
  return ({ t: type, v: value, z: code }) => {
    if (value === undefined || value === null) return "";
    if (type === "b") return booleanText(Boolean(value));
    if (type === "e") return ERRORS[Number(value)] ?? "#N/A";
    if (typeof value !== "number") return String(value);
    const format = formats.get(code) ?? parseNumberFormat(String(code ?? ""));
    formats.set(code, format);
    return numberText(value, format, date1904);
  };
}

function* readRows(sheet: string, grid: sheetjs.CellObject[][], date1904: boolean): Generator<Block[]> {
  const textOf = createCellReader(date1904);
  let blocks: RowBlock[] = [];
  let size = 0;
  // The arrays are sparse, so they are walked by their keys.
  for (const [index, stored] of Object.entries(grid)) {
    const block: RowBlock = { kind: "row", sheet, row: Number(index) + 1, cells: [], columns: [] };
    for (const [column, cell] of Object.entries(stored)) {
      const text = textOf(cell);
      if (text === "") continue;
      block.cells.push(text);
      block.columns.push(Number(column) + 1);
    }
    if (block.cells.length > 0) blocks.push(block);
    size += block.cells.length;
    if (size < BATCH_CELLS) continue;
    yield blocks;
    [blocks, size] = [[], 0];
  }
  yield blocks;
}

const readWithSheetjs: ReadTask = async function* (job, tools) {
  const { sheets, date1904, gridOf } = await openWithSheetjs(job, tools);
  yield [{ kind: "outline", sheets }];
  for (const name of sheets)
    if (job.sheet === undefined || name === job.sheet) yield* readRows(name, gridOf(name), date1904);
};
export default readWithSheetjs;
