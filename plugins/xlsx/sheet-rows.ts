import { clip } from "#kernel/lean";
import type { RowBlock } from "#plugins/documents";
import { booleanText, isoText, isTidyNumber, numberText } from "./cell-text.ts";
import { type NumberFormat, PLAIN } from "./number-format.ts";
import { damaged, tooLarge, type Uncalculated } from "./problems.ts";
import type { SharedStrings } from "./shared-strings.ts";
import { decodeEscapes } from "./xml.ts";

/** What a sheet's cells refer to. */
export interface WorkbookTables {
  strings: SharedStrings;
  formats: NumberFormat[];
  date1904: boolean;
}

/** A cell as stored. `value` is undefined when it has none, which differs from an empty text. */
export interface StoredCell {
  reference?: string;
  style?: string;
  type?: string;
  formula: boolean;
  value?: string;
}

export interface SheetRows {
  addRow(rank: string | undefined, cells: StoredCell[]): void;
  /** Whether enough has gathered to be worth sending. */
  isFull(): boolean;
  take(): RowBlock[];
  uncalculated(): Uncalculated | undefined;
}

export const MOST_COLUMNS = 18_278;
/** Small batches die young, in both threads. */
const BATCH_WEIGHT = 25_000;
const CELL_WEIGHT = 16;
/** A few bytes can name one long shared string many times. */
const HEAVIEST_BATCH = 64_000_000;

export function columnOf(reference: string): number {
  let column = 0;
  for (let index = 0; index < reference.length; index++) {
    const letter = (reference.charCodeAt(index) | 32) - 96;
    if (letter < 1 || letter > 26) break;
    column = column * 26 + letter;
  }
  if (column < 1 || column > MOST_COLUMNS) throw damaged(`a cell is placed at "${clip(reference, 20)}"`);
  return column;
}

/** `Number`, at a fraction of its cost for plain digits. */
function parseIndex(digits: string): number {
  let index = 0;
  for (let position = 0; position < digits.length; position++) {
    const digit = digits.charCodeAt(position) - 48;
    if (digit < 0 || digit > 9) return Number(digits);
    index = index * 10 + digit;
  }
  return index;
}

function textOf({ type, style, value }: StoredCell, { strings, formats, date1904 }: WorkbookTables): string {
  if (!value) return "";
  if (type === "inlineStr" || type === "e") return value;
  if (type === "str") return decodeEscapes(value);
  if (type === "s") {
    const text = strings.at(parseIndex(value));
    if (text === undefined) throw damaged("a cell's text is missing");
    return text;
  }
  if (type === "b") return booleanText(/1|true/i.test(value));
  const format = formats[style ? parseIndex(style) : 0] ?? PLAIN;
  if (type === "d") return isoText(value.trim(), format);
  if (format.kind === "plain" && isTidyNumber(value)) return value;
  const number = Number(value);
  if (number === 0 && value.trim() === "") return "";
  return Number.isNaN(number) ? value : numberText(number, format, date1904);
}

function sortCells(block: RowBlock): void {
  const pairs = block.columns.map((column, index) => ({ column, text: block.cells[index] as string }));
  pairs.sort((left, right) => left.column - right.column);
  block.cells = pairs.map(({ text }) => text);
  block.columns = pairs.map(({ column }) => column);
}

/** Turns stored cells into rows of text. A row or a cell that does not give its place follows the one before. */
export function createSheetRows(sheet: string, tables: WorkbookTables): SheetRows {
  let blocks: RowBlock[] = [];
  let [row, weight] = [0, 0];
  let uncalculated: Uncalculated | undefined;
  return {
    addRow(rank, stored) {
      row = Number(rank ?? stored[0]?.reference?.match(/\d+/)?.[0] ?? row + 1);
      if (!Number.isSafeInteger(row) || row < 1)
        throw damaged(`a row is numbered "${clip(rank ?? "0", 20)}"`);
      const block: RowBlock = { kind: "row", sheet, row, cells: [], columns: [] };
      let column = 0;
      let ordered = true;
      for (const cell of stored) {
        const next = cell.reference ? columnOf(cell.reference) : column + 1;
        ordered &&= next > column;
        column = next;
        const text = textOf(cell, tables);
        if (text !== "") {
          block.cells.push(text);
          block.columns.push(column);
          weight += text.length + CELL_WEIGHT;
        } else if (cell.formula && (cell.value === undefined || (cell.type ?? "n") === "n")) {
          uncalculated ??= { count: 0, row, column };
          uncalculated.count += 1;
        }
      }
      if (weight > HEAVIEST_BATCH)
        throw tooLarge("over 64 million characters in a few rows", "Shorten them.");
      if (!ordered) sortCells(block);
      if (block.cells.length > 0) blocks.push(block);
    },
    isFull: () => weight >= BATCH_WEIGHT,
    take() {
      const taken = blocks;
      [blocks, weight] = [[], 0];
      return taken;
    },
    uncalculated: () => uncalculated,
  };
}
