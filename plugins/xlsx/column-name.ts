/** A column's name in a spreadsheet: A for 1, AA for 27. */
export function columnName(column: number): string {
  return column < 1
    ? ""
    : columnName(Math.floor((column - 1) / 26)) + String.fromCharCode(65 + ((column - 1) % 26));
}
