import { statSync } from "node:fs";
import { copyFile, stat } from "node:fs/promises";
import { basename, extname, isAbsolute, join } from "node:path";
import { ApolliaError, resolveRealPath } from "#kernel";
import type { Documents, RowBlock } from "#plugins/documents";
import { hashFile } from "./file-hash.ts";
import { findHeader, HEADER_SEARCH_ROWS, isSubHeader, joinHeaders } from "./header-row.ts";
import type { BatchSource, SourceRequest } from "./index.ts";
import { readColumns, type TableColumns } from "./table-columns.ts";

import { countDataRows, FOOTER_SEARCH_ROWS } from "./table-end.ts";

const LARGEST_TABLE = 2 ** 30;

export function claimPath(source: string, kind: "isFile" | "isDirectory"): string | undefined {
  const fits = isAbsolute(source) && statSync(source, { throwIfNoEntry: false })?.[kind]();
  return fits ? resolveRealPath(source) : undefined;
}

/** Everything later reads this copy, so that nothing done to the original meanwhile can misplace an answer. */
async function takeSnapshot({ source, folder }: SourceRequest): Promise<string> {
  const snapshot = join(folder, `snapshot${extname(source)}`);
  const before = await stat(source);
  if (before.size > LARGEST_TABLE)
    throw new ApolliaError("document_too_large", "A table can be 1 GiB at most. Split it.");
  await copyFile(source, snapshot);
  const after = await stat(source);
  if (after.mtimeMs === before.mtimeMs && after.size === before.size) return snapshot;
  throw new ApolliaError("file_changed", `${source} is being written. Try again once it is saved.`);
}

function chooseHeader(rows: RowBlock[], wanted: number | undefined): RowBlock | undefined {
  const header =
    wanted === undefined
      ? findHeader(rows.slice(0, HEADER_SEARCH_ROWS))
      : rows.find(({ row }) => row === wanted);
  const above = wanted && rows.find(({ row }) => row === wanted - 1);
  if (header && above && isSubHeader(above, header)) return joinHeaders(above, header);
  if (header || wanted === 0) return header;
  throw new ApolliaError(
    "table_invalid",
    wanted === undefined
      ? "No row looks like a header. Name it with --header-row N, or pass --header-row 0 if there is none."
      : `Row ${wanted} is empty, so it is not the header. The first row with a value is ${rows[0]?.row}.`,
  );
}

/** The rows of a workbook's sheet, or of a CSV file. */
export function tableSource(documents: Documents): BatchSource {
  /** The sheet asked for, or else the first that has a value. What else it learns goes in `seen`. */
  async function* readSheet(
    path: string,
    request: SourceRequest,
    seen: { sheets: string[]; gaps: string[] },
    signal: AbortSignal,
  ): AsyncGenerator<RowBlock[]> {
    let first: RowBlock | undefined;
    for await (const blocks of documents.read(path, { sheet: request.sheet }, signal)) {
      if (
        blocks.some(({ kind }) => kind === "text") ||
        (blocks[0]?.kind === "outline" && !blocks[0].sheets)
      ) {
        throw new ApolliaError(
          "invalid_input",
          `${basename(request.source)} is not a workbook or a CSV file. To run over documents, name their folder.`,
        );
      }
      for (const block of blocks) {
        if (block.kind === "outline") seen.sheets = block.sheets ?? [];
        if (block.kind === "unread") seen.gaps.push(block.reason);
      }
      const rows = blocks.filter((block) => block.kind === "row");
      first ??= rows[0];
      yield rows.filter(({ sheet }) => sheet === first?.sheet);
      if (rows.some(({ sheet }) => sheet !== first?.sheet)) return;
    }
  }

  return {
    name: "table",
    claim: (source) => claimPath(source, "isFile"),
    async list(request, take, signal) {
      const snapshot = await takeSnapshot(request);
      const seen = { sheets: [] as string[], gaps: [] as string[] };
      const { lastRow = Number.POSITIVE_INFINITY } = request;
      let tail: RowBlock[] = [];
      const top: RowBlock[] = [];
      let table: TableColumns | undefined;
      let [headerRow, count] = [0, 0];

      async function takeRows(rows: RowBlock[]): Promise<TableColumns> {
        if (!table) {
          const header = chooseHeader(rows, request.headerRow);
          headerRow = header?.row ?? 0;
          table = readColumns(header, request);
        }
        tail = tail.concat(rows.filter(({ row }) => row > headerRow && row <= lastRow));
        await takeItems(table, tail.splice(0, tail.length - FOOTER_SEARCH_ROWS));
        return table;
      }

      async function takeItems({ toItem }: TableColumns, rows: RowBlock[]): Promise<void> {
        const items = rows.flatMap((row) => toItem(row) ?? []);
        count += items.length;
        await take(items);
      }

      for await (const rows of readSheet(snapshot, request, seen, signal)) {
        if (table) await takeRows(rows);
        else if (
          top.push(...rows) >= HEADER_SEARCH_ROWS &&
          (top.at(-1)?.row ?? 0) >= (request.headerRow ?? 0)
        )
          await takeRows(top);
      }
      const { sheets, gaps } = seen;
      const sheet = top[0]?.sheet;
      const place = (sheet ?? request.sheet) ? `The sheet "${sheet ?? request.sheet}"` : "The file";
      const others = sheets.length > 1 ? ` The sheets are: ${sheets.join(", ")}. Choose with --sheet.` : "";
      if (top.length === 0) throw new ApolliaError("table_invalid", `${place} is empty.${others}`);
      table ??= await takeRows(top);
      await takeItems(table, tail.splice(0, request.lastRow ? tail.length : countDataRows(tail)));
      const footer = tail[0]
        ? [
            `From row ${tail[0].row} it looks like a total or a footer, which is left out. To take it in, add --last-row ${tail.at(-1)?.row}.`,
          ]
        : [];
      const { columns, ...fields } = table.conclude();
      if (count === 0)
        throw new ApolliaError(
          "table_invalid",
          `${place} has no row to work on under row ${headerRow}.${others}`,
        );

      const renamed = columns.flatMap(({ header, at }, index) =>
        at || header === request.headers[index]
          ? []
          : [`"${request.headers[index]}" already holds values, so answers go under "${header}".`],
      );
      const heading = headerRow ? `its header in row ${headerRow}` : "no header";
      return {
        noun: "row",
        ...fields,
        stem: request.source.slice(0, request.source.length - extname(request.source).length),
        table: { snapshot, hash: await hashFile(snapshot), sheet, headerRow, columns },
        notes: [`${place} has ${heading}.${request.sheet ? "" : others}`, ...footer, ...gaps, ...renamed],
      };
    },
    async *read({ values }, { layout: { fields, shown = [] } }) {
      const lines = shown.flatMap((index) =>
        values[index]?.trim() ? [`${fields[index]}: ${values[index].trim()}`] : [],
      );
      yield { text: lines.join("\n") };
    },
  };
}
