import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Uint8ArrayReader, Uint8ArrayWriter, ZipReader } from "@zip.js/zip.js";
import { documentsService } from "#plugins/documents";
import { tablesService } from "#plugins/xlsx";
import { boot } from "./boot.ts";
import { tempFolder } from "./files.ts";

/** Each part of a zip file, one character a byte, with its checksum checked. */
export async function unzip(path) {
  const options = { useWebWorkers: false, checkSignature: true };
  const parts = {};
  for (const entry of await new ZipReader(new Uint8ArrayReader(readFileSync(path)), options).getEntries())
    if (!entry.directory)
      parts[entry.filename] = Buffer.from(await entry.getData(new Uint8ArrayWriter())).toString("latin1");
  return parts;
}

export async function bootTables() {
  const apollia = await boot();
  const [tables, documents] = [apollia.get(tablesService), apollia.get(documentsService)];
  const { signal } = new AbortController();
  return {
    tables,
    documents,
    signal,
    /** Writes into a folder of its own. */
    async add(source, addition, name = "out.xlsx") {
      const target = join(tempFolder(), name);
      return { target, ...(await tables.addColumns({ source, headerRow: 1, ...addition }, target, signal)) };
    },
    async cells(path) {
      const found = [];
      for await (const blocks of documents.read(path, {}, signal))
        for (const { kind, sheet, row, cells, columns } of blocks)
          if (kind === "row")
            found.push(...cells.map((text, index) => ({ sheet, row, column: columns[index], text })));
      return found;
    },
  };
}
