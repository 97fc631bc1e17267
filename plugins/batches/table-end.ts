import type { RowBlock } from "#plugins/documents";

/** A total and its footer are looked for among this many last rows. */
export const FOOTER_SEARCH_ROWS = 6;

const TOTAL = /^(grand |sous-|sub-?)?(totals?|totaux|somme|sum)( (g[ée]n[ée]ral|ht|ttc))?\s*:?$/i;

const isTotal = ({ cells: [first = "", ...rest] }: RowBlock): boolean =>
  TOTAL.test(first.trim()) && rest.every((cell) => !/\p{L}{4}/u.test(cell));

/** How many of a table's last rows are its data. The others are a total, or lone remarks under a gap. */
export function countDataRows(rows: RowBlock[]): number {
  const isWide = rows.some(({ cells }) => cells.length > 1);
  const end = rows.findIndex((row, index) => {
    const above = rows[index - 1];
    if (!above || !rows.slice(index + 1).every((below) => below.cells.length === 1 || isTotal(below)))
      return false;
    return isTotal(row) || (isWide && row.cells.length === 1 && row.row > above.row + 1);
  });
  return end < 0 ? rows.length : end;
}
