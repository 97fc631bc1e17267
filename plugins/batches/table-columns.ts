import { ApolliaError } from "#kernel";
import type { RowBlock } from "#plugins/documents";
import { columnName } from "#plugins/xlsx";
import type { SourceItem, SourceRequest, TablePlace } from "./index.ts";
import { foldName } from "./outputs.ts";

/** Learns a table's columns from its header and then from each row. */
export interface TableColumns {
  /** Undefined for a row that has nothing to show the model. */
  toItem(row: RowBlock): SourceItem | undefined;
  /** Once every row was seen. */
  conclude(): { fields: string[]; shown: number[]; columns: TablePlace["columns"] };
}

export function spreadCells({ cells, columns }: RowBlock): string[] {
  const values = Array.from({ length: columns.at(-1) ?? 0 }, () => "");
  for (const [index, column] of columns.entries()) values[column - 1] = cells[index] ?? "";
  return values;
}

export function readColumns(header: RowBlock | undefined, request: SourceRequest): TableColumns {
  const headers = header ? spreadCells(header).map((cell) => cell.trim().replace(/\s+/g, " ")) : [];
  const folded = headers.map(foldName);
  const counts = new Map<string, number>();
  for (const name of folded) counts.set(name, (counts.get(name) ?? 0) + 1);
  const filled = new Set<number>();

  /** A header row that the person named is taken as it is. One that was only found may be the wrong row. */
  function doubt(problem: string): void {
    if (request.headerRow !== undefined || request.columns) return;
    throw new ApolliaError(
      "table_invalid",
      `Row ${header?.row} looks like the header, but ${problem}. Correct the file, or name the header row with --header-row ${header?.row} (0 for none): such columns then go by their letter.`,
    );
  }

  function nameOf(index: number): string {
    const letters = columnName(index + 1);
    if (!headers[index]) return `Column ${letters}`;
    return counts.get(folded[index] ?? "") === 1 ? headers[index] : `${headers[index]} (column ${letters})`;
  }

  function findColumn(name: string): number {
    const index = folded.indexOf(foldName(name));
    const letters = name.trim().toUpperCase();
    if (index >= 0 && name.trim()) return index;
    if (/^[A-Z]{1,2}$/.test(letters))
      return [...letters].reduce((sum, at) => sum * 26 + at.charCodeAt(0) - 64, 0) - 1;
    throw new ApolliaError(
      "invalid_input",
      `columns: there is no column "${name}". The headers are: ${headers.filter(Boolean).join(", ") || "none"}.`,
    );
  }

  const repeated = headers.find((name, index) => name && counts.get(folded[index] ?? "") !== 1);
  if (repeated) doubt(`"${repeated}" heads more than one column`);
  const own = new Set(Object.values(request.written).map((name) => folded.indexOf(foldName(name))));
  const chosen = request.columns && new Set(request.columns.map(findColumn));
  const isShown = (index: number): boolean => !own.has(index) && (chosen?.has(index) ?? true);

  /** An answer goes under its own header if that column is empty or an earlier batch's, and else in a new one. */
  function placeColumns(): TablePlace["columns"] {
    const taken = new Set([...folded, ...request.headers.map(foldName)]);
    return request.headers.map((name) => {
      const earlier = Object.hasOwn(request.written, name) ? request.written[name] : undefined;
      const index = [earlier ?? name, name]
        .map((each) => folded.indexOf(foldName(each)))
        .find((at) => at >= 0);
      if (index === undefined) return { header: name };
      if (own.has(index) || !filled.has(index)) return { header: headers[index] ?? name, at: index + 1 };
      let count = 2;
      while (taken.has(foldName(`${name} (${count})`))) count += 1;
      taken.add(foldName(`${name} (${count})`));
      return { header: `${name} (${count})` };
    });
  }

  return {
    toItem(row) {
      const seen: string[] = [];
      for (const [position, column] of row.columns.entries()) {
        const [index, cell] = [column - 1, row.cells[position]?.trim()];
        if (!cell) continue;
        if (header && !headers[index])
          doubt(`column ${columnName(column)} has no header, and a value in row ${row.row}`);
        filled.add(index);
        if (isShown(index)) seen.push(nameOf(index), cell);
      }
      if (seen.length === 0) return undefined;
      return {
        name: String(row.row),
        fingerprint: JSON.stringify([row.sheet, seen]),
        values: spreadCells(row),
      };
    },
    conclude() {
      const indexes = Array.from(
        { length: Math.max(headers.length - 1, ...filled) + 1 },
        (_, index) => index,
      );
      return { fields: indexes.map(nameOf), shown: indexes.filter(isShown), columns: placeColumns() };
    },
  };
}
