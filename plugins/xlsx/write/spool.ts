import { closeSync, openSync, readSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { StringDecoder } from "node:string_decoder";
import { ApolliaError } from "#kernel/lean";
import type { Cell } from "../index.ts";

export interface Row {
  row: number;
  cells: (Cell | undefined)[];
}

/** Rows on their way to a worker, as JSON lines, and what a writer must know of them before it starts. */
export interface Spool {
  path: string;
  /** Both 0 when there is no row. */
  firstRow: number;
  lastRow: number;
  hasDates: boolean;
  /** The length of each column's longest value. */
  lengths: number[];
}

const CHUNK = 2 ** 16;
/** JSON has no `undefined`. */
const UNTOUCHED: never[] = [];

export async function writeSpool(
  path: string,
  rows: Iterable<Row>,
  { headerRow, width }: { headerRow: number; width: number },
  signal: AbortSignal,
): Promise<Spool> {
  const spool: Spool = { path, firstRow: 0, lastRow: 0, hasDates: false, lengths: Array(width).fill(0) };

  function store(cell: Cell | undefined, index: number): unknown {
    if (cell === undefined) return UNTOUCHED;
    if (cell === null) return null;
    spool.hasDates ||= typeof cell === "object";
    const text = typeof cell === "object" ? cell.date : String(cell);
    spool.lengths[index] = Math.max(spool.lengths[index] ?? 0, text.length);
    return typeof cell === "number" && !Number.isFinite(cell) ? text : cell;
  }

  function* chunks(): Generator<string> {
    let chunk = "";
    for (const { row, cells } of rows) {
      if (!Number.isSafeInteger(row) || row <= (spool.lastRow || headerRow) || cells.length > width) {
        throw new ApolliaError(
          "invalid_input",
          `Row ${row} cannot be written. Give rows in ascending order, below the header, with one cell for each column.`,
        );
      }
      spool.firstRow ||= row;
      spool.lastRow = row;
      chunk += `${JSON.stringify([row, Array.from(cells, store)])}\n`;
      if (chunk.length < CHUNK) continue;
      yield chunk;
      signal.throwIfAborted();
      chunk = "";
    }
    yield chunk;
  }

  await writeFile(path, chunks());
  return spool;
}

/** Blocks as it reads, so it is for workers. */
export function* readSpool({ path }: Spool): Generator<Row, undefined> {
  const [file, buffer, decoder] = [openSync(path, "r"), Buffer.allocUnsafe(CHUNK), new StringDecoder()];
  try {
    let held = "";
    for (let size = readSync(file, buffer); size > 0; size = readSync(file, buffer)) {
      const lines = decoder.write(buffer.subarray(0, size)).split("\n");
      lines[0] = held + lines[0];
      held = lines.pop() as string;
      for (const line of lines) {
        const [row, stored]: [number, (Cell | never[])[]] = JSON.parse(line);
        yield { row, cells: stored.map((cell) => (Array.isArray(cell) ? undefined : cell)) };
      }
    }
  } finally {
    closeSync(file);
  }
}

/** The spooled rows, after the header if the table has one. */
export function* readWithHeader(spool: Spool, header: Row): Generator<Row, undefined> {
  if (header.row > 0) yield header;
  yield* readSpool(spool);
}
