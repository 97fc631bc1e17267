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

/** Under merged headers, a second row names only the columns of each group: two or more, of which the first is headed. */
export function isSubHeader(top: RowBlock, under: RowBlock): boolean {
  const isSubOnly = (column: number): boolean =>
    under.columns.includes(column) && !top.columns.includes(column);
  const isGrouped = (column: number): boolean =>
    top.columns.includes(column) ? isSubOnly(column + 1) : under.columns.includes(column - 1);
  const spansBoth = top.columns.some((column) => !under.columns.includes(column));
  return under.row === top.row + 1 && couldHead(under) && spansBoth && under.columns.every(isGrouped);
}

export function joinHeaders(top: RowBlock, under: RowBlock): RowBlock {
  const columns = [...new Set([...top.columns, ...under.columns])].sort((first, second) => first - second);
  const groupOf = (column: number): string | undefined =>
    top.cells[top.columns.findLastIndex((start) => start <= column)];
  const cells = columns.map((column) =>
    [groupOf(column), under.cells[under.columns.indexOf(column)]].filter(Boolean).join(" "),
  );
  return { ...under, columns, cells };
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
    if (couldHead(row)) return next && isSubHeader(row, next) ? joinHeaders(row, next) : row;
    if (row.cells.length >= width && !/:\s*$/.test(row.cells[0] ?? "")) return undefined;
  }
  return undefined;
}
