import { defineService } from "#kernel";

export { columnName } from "./column-name.ts";

/** A string is always written as text, whatever it starts with. `date` is YYYY-MM-DD. null is an empty cell. */
export type Cell = string | number | boolean | { date: string } | null;

export interface Column {
  header: string;
  /** The rank, from 1, of a column that exists and has this header. Without it, the column is added after the last. */
  at?: number;
}

export interface Addition {
  /** The table to start from, which is only read. */
  source: string;
  /** As its reader names it. A CSV has none. */
  sheet?: string;
  /** 0 when the table has no header, and then gets none. */
  headerRow: number;
  columns: Column[];
  /**
   * In ascending order of row, numbered as the reader numbers them, with one cell for each column.
   * A cell that is undefined, like a row that is not listed, stays as it is.
   */
  rows: Iterable<{ row: number; cells: (Cell | undefined)[] }>;
}

/** Both methods create `target`, which must not exist, and take their rows a few at a time. The caller removes it after a failure. */
export interface Tables {
  /** Gives the extension that fits what it wrote, and whether that is the source patched, with all else kept. */
  addColumns(
    addition: Addition,
    target: string,
    signal: AbortSignal,
  ): Promise<{ extension: string; patched: boolean }>;
  create(
    table: { format: "xlsx" | "csv"; sheet: string; headers: string[]; rows: Iterable<Cell[]> },
    target: string,
    signal: AbortSignal,
  ): Promise<void>;
}

export const tablesService = defineService<Tables>("tables");
