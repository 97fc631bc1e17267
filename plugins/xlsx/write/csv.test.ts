import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import iconv from "iconv-lite";
import { describe, expect, it } from "vitest";
import { bootTables, tempFolder } from "#testing";
import { readCsvRows } from "../csv-rows.ts";
import { splitRecords } from "./csv-records.ts";

const latin = (text) => iconv.encode(text, "windows-1252");
const wide = (text) => iconv.encode(text, "utf-16be", { addBOM: true });

describe("writing CSV", () => {
  it.each([
    [
      "keeps fields and endings",
      'a,"b"\r\n"1\n2"\n\n3,4',
      ["x", undefined, "y"],
      'a,"b",N\r\n"1\n2",,x\n,,\n3,4,y',
    ],
    [
      "defuses formulas",
      "a,b\n",
      ["=1", "-2", -2, "\t@", " +1"],
      "a,b,N\n,,'=1\n,,'-2\n,,-2\n,,\"'\t@\"\n,,' +1\n",
    ],
    ["follows a decimal comma", "a;b\n1,5;2\n", [2.5], "a;b;N\n1,5;2;2,5\n"],
    ["follows a decimal point", "a;b\n1.5;2\n", [2.5], "a;b;N\n1.5;2;2.5\n"],
    ["skips a sep= line", "sep=|\na|b\n1|2\n", ["x|y"], 'sep=|\na|b|N\n1|2|"x|y"\n'],
    ["fills empty columns", "a,b,,\n1,2,,\n", [true], "a,b,N,\n1,2,TRUE,\n"],
    [
      "splits one column safely",
      "a\nYes, sir; no\n",
      [{ date: "2024-01-02" }],
      'a;N\n"Yes, sir; no";2024-01-02\n',
    ],
    ["keeps Windows-1252", latin("été;b\nçà;2\n"), ["œ€"], latin("été;b;N\nçà;2;œ€\n")],
    ["leaves Windows-1252", latin("été;b\nçà;2\n"), ["ł"], "\ufeffété;b;N\nçà;2;ł\n"],
    ["marks a first accent", "a,b\n1,2\n", ["é\0"], "\ufeffa,b,N\n1,2,é␀\n"],
    [
      "keeps UTF-16",
      wide("a\tb\n1\t2\n"),
      ["ł".repeat(70_000), 1],
      wide(`a\tb\tN\n1\t2\t${"ł".repeat(70_000)}\n\t\t1\n`),
    ],
  ])("%s", async (_, content, cells, expected) => {
    const { add } = await bootTables();
    const rows = cells.map((cell, index) => ({ row: index + 2, cells: [cell] }));
    const source = join(tempFolder({ "in.csv": content }), "in.csv");
    const { target, ...result } = await add(source, { columns: [{ header: "N" }], rows }, "out");
    expect(result).toEqual({ extension: "csv", patched: false });
    expect(readFileSync(target, "latin1")).toBe(Buffer.from(expected).toString("latin1"));
  });

  it("replaces in a column, and adds no header where there is none", async () => {
    const { add } = await bootTables();
    const source = join(tempFolder({ "in.tsv": "1\t2\n3\t4\n" }), "in.tsv");
    const columns = [{ header: "N" }, { header: "", at: 1 }];
    const { target } = await add(source, { headerRow: 0, columns, rows: [{ row: 1, cells: ["x", null] }] });
    expect(readFileSync(target, "utf8")).toBe("\t2\tx\n3\t4\t\n");
  });

  it("creates a file in UTF-8 with a mark", async () => {
    const { tables, signal } = await bootTables();
    const target = join(tempFolder(), "new.csv");
    await tables.create(
      { format: "csv", sheet: "", headers: ["=A", "B"], rows: [['é"', 1.5], []] },
      target,
      signal,
    );
    expect(readFileSync(target, "utf8")).toBe('\ufeff\'=A,B\r\n"é""",1.5\r\n,\r\n');
  });

  it("cuts rows and fields where the reader does, and loses nothing", () => {
    const texts = fc.string({ unit: fc.constantFrom("a", '"', ",", "\n", "\r", " "), maxLength: 14 });
    const valueIn = (field) =>
      (field[0] === '"' ? field.trimEnd().slice(1, -1).replaceAll('""', '"') : field).replace(/\r\n?/g, "\n");
    const property = fc.property(texts, (text) => {
      let read;
      try {
        read = [...readCsvRows(`sep=,\n${text}`, "csv")].flat();
      } catch {
        fc.pre(false);
      }
      const records = [...splitRecords(text, 0, ",")];
      expect(records.map(({ fields, ending }) => fields.join(",") + ending).join("")).toBe(text);
      for (const { row, cells, columns } of read)
        expect(columns.map((column) => valueIn(records[row - 1].fields[column - 1]))).toEqual(cells);
    });
    fc.assert(property, { numRuns: 3000 });
  });
});
