import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { ApolliaError, toApolliaError, workerModule } from "#kernel";
import type { Documents } from "#plugins/documents";
import type { Cell, Column, Tables } from "../index.ts";
import type { WriteJob } from "./job.ts";
import { type Row, writeSpool } from "./spool.ts";

const FORMATS = ["xlsx", "xls", "xlsb", "ods", "csv", "tsv"];

function checkColumns(columns: Column[]): void {
  const ranks = columns.flatMap(({ at }) => at ?? []);
  if (new Set(ranks).size < ranks.length || ranks.some((at) => !Number.isInteger(at) || at < 1))
    throw new ApolliaError("invalid_input", "Give each column to replace a rank of its own, from 1.");
}

function* numberRows(rows: Iterable<Cell[]>): Generator<Row> {
  let row = 1;
  for (const cells of rows) yield { row: ++row, cells };
}

export function createTables(documents: Documents): Tables {
  async function write(
    target: string,
    signal: AbortSignal,
    prepare: (scratch: string) => Promise<WriteJob>,
  ): Promise<string> {
    let scratch: string | undefined;
    try {
      await writeFile(target, "", { flag: "wx" });
      scratch = await mkdtemp(join(dirname(target), ".apollia-"));
      const job = await prepare(scratch);
      let extension = "";
      for await (const value of documents.work<string>(workerModule("xlsx", "write"), job, signal))
        extension = value;
      return extension;
    } catch (error) {
      throw signal.aborted ? signal.reason : toApolliaError(error);
    } finally {
      if (scratch) await rm(scratch, { recursive: true, force: true, maxRetries: 5 });
    }
  }

  return {
    async addColumns({ source, sheet, headerRow, columns, rows }, target, signal) {
      checkColumns(columns);
      const format = await documents.formatOf(source, signal).catch((error: unknown) => {
        throw signal.aborted ? signal.reason : toApolliaError(error);
      });
      if (!FORMATS.includes(format)) {
        throw new ApolliaError(
          "document_unsupported",
          "Columns can be added only to a workbook, a .csv or a .tsv file. Export the results instead.",
        );
      }
      const extension = await write(target, signal, async (scratch) => {
        const spool = await writeSpool(
          join(scratch, "rows"),
          rows,
          { headerRow, width: columns.length },
          signal,
        );
        return { kind: "add", format, source, sheet, headerRow, columns, spool, target, scratch };
      });
      return { extension, patched: format === "xlsx" };
    },
    async create({ format, sheet, headers, rows }, target, signal) {
      await write(target, signal, async (scratch) => {
        const shape = { headerRow: 1, width: headers.length };
        const spool = await writeSpool(join(scratch, "rows"), numberRows(rows), shape, signal);
        return { kind: "create", format, sheet, headers, spool, target, scratch };
      });
    },
  };
}
