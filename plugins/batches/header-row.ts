import type { RowBlock } from "#plugins/documents";

/** The header is looked for among this many rows that are not empty. */
export const HEADER_SEARCH_ROWS = 40;

const isLabel = (cell: string): boolean => /\p{L}/u.test(cell) && !/^\d{4}-\d\d-\d\d/.test(cell);
/** Years and months head the columns of many tables. */
const isPeriod = (cell: string): boolean => /^(19|20)\d\d(-\d\d(-01)?)?$/.test(cell);

function couldHead({ cells }: RowBlock): boolean {
  const fitting = cells.filter((cell) => isLabel(cell) || isPeriod(cell)).length;
  // "Client:" introduces the value beside it, as in the block above an export.
  return (
    cells.some(isLabel) &&
    fitting > cells.length * 0.6 &&
    !(cells.length === 2 && /:\s*$/.test(cells[0] ?? ""))
  );
}

/** How many cells the table's fuller rows have. A lone wide row, as with a note beside it, does not count. */
function usualWidth(rows: RowBlock[]): number {
  const widths = rows.map(({ cells }) => cells.length).sort((first, second) => second - first);
  return widths[widths.length > 4 ? 1 : 0] ?? 0;
}

/**
 * The first row that is made of labels and is about as wide as the table. Titles, and the names of groups of
 * columns, are narrower than the row of labels that follows them. Undefined when the table starts with its data.
 */
export function findHeader(rows: RowBlock[]): RowBlock | undefined {
  const width = usualWidth(rows);
  const start = rows.findIndex(({ cells }) => cells.length > width / 2);
  for (const [index, row] of rows.entries()) {
    if (index < start) continue;
    const [next, after] = [rows[index + 1], rows[index + 2]];
    const apart =
      next !== undefined && after !== undefined && next.row > row.row + 1 && after.row === next.row + 1;
    // Above a gap stands a title, unless it is as wide as a table of several columns.
    if (apart && (width === 1 || row.cells.length < next.cells.length)) continue;
    if (couldHead(row)) return row;
    if (row.cells.length >= width && !/:\s*$/.test(row.cells[0] ?? "")) return undefined;
  }
  return undefined;
}

/** A column's name in a spreadsheet: A for 1, AA for 27. */
export function columnLetters(column: number): string {
  const before = column > 26 ? columnLetters(Math.floor((column - 1) / 26)) : "";
  return before + String.fromCharCode(65 + ((column - 1) % 26));
}
