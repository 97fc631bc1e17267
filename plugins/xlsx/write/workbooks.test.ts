import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import * as sheetjs from "@e965/xlsx";
import { Uint8ArrayReader, Uint8ArrayWriter, ZipWriter } from "@zip.js/zip.js";
import ExcelJS from "exceljs";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { workerModule } from "#kernel";
import { bootTables, tempFolder, unzip } from "#testing";
import { splitSheet } from "./sheet-pieces.ts";

const fileOf = (name, bytes) => join(tempFolder({ [name]: bytes }), name);
const link = (type, target) => `<Relationship Id="${type}" Type="http://x/${type}" Target="${target}"/>`;

async function bookOf(rows, { head = "", tail = "", settings = "", names = "", parts = {} } = {}) {
  const writer = new ZipWriter(new Uint8ArrayWriter(), { useWebWorkers: false });
  const all = {
    "[Content_Types].xml":
      '<Types><Override PartName="/xl/workbook.xml" ContentType="application/vnd.ms-excel.sheet.macroEnabled.main+xml"/><Override PartName="/xl/calcChain.xml" ContentType="x.calcChain+xml"/></Types>',
    "xl/workbook.xml": `<workbook>${settings}<sheets><sheet name="Chart" r:id="chartsheet"/><sheet name="S" r:id="worksheet"/></sheets>${names}</workbook>`,
    "xl/_rels/workbook.xml.rels": `<Relationships>${link("worksheet", "s.xml")}${link("chartsheet", "c.xml")}${link("calcChain", "calcChain.xml")}</Relationships>`,
    "xl/calcChain.xml": "<calcChain/>",
    "xl/vbaProject.bin": "\0macros",
    "xl/styles.xml":
      '<styleSheet><cellXfs count="3"><xf/><xf fontId="1"/><xf numFmtId="17"/></cellXfs></styleSheet>',
    "xl/s.xml": `<worksheet>${head}<sheetData>${rows}</sheetData>${tail}</worksheet>`,
    ...parts,
  };
  for (const [name, content] of Object.entries(all))
    if (content !== undefined) await writer.add(name, new Uint8ArrayReader(Buffer.from(content)));
  return fileOf("in.xlsx", await writer.close());
}

const ROWS =
  '<row r="1" spans="1:2"><c r="A1"><v>1</v></c><c r="B1" s="1"><v>2</v></c></row><row r="2"><c r="A2"><v>3</v></c></row>';
const column = (...cells) => ({
  columns: [{ header: "New" }],
  rows: cells.map((cell, index) => ({ row: index + 2, cells: [cell] })),
});
const places = (cells) => cells.map(({ row, column, text }) => `${row},${column} ${text}`);
const changed = (before, after) =>
  Object.keys({ ...before, ...after })
    .filter((name) => before[name] !== after[name])
    .sort();

describe("patching a workbook", () => {
  it("writes typed cells, drops the calculation chain and keeps the rest", async () => {
    const { add, cells } = await bootTables();
    const source = await bookOf(ROWS, { head: '<dimension ref="A1:B2"/>' });
    const { target, ...result } = await add(
      source,
      column("=1+1", 1.5, true, null, "a\u0001_x0041_\r\n<", "😀".repeat(20_000)),
    );
    expect(result).toEqual({ extension: "xlsm", patched: true });
    expect(places(await cells(target))).toEqual([
      ...["1,1 1", "1,2 2", "1,3 New", "2,1 3", "2,3 =1+1", "3,3 1.5", "4,3 TRUE", "6,3 a\u0001_x0041_\r\n<"],
      `7,3 ${"😀".repeat(16_383)}…`,
    ]);
    const after = await unzip(target);
    expect(changed(await unzip(source), after)).toEqual([
      "[Content_Types].xml",
      "xl/_rels/workbook.xml.rels",
      "xl/calcChain.xml",
      "xl/s.xml",
    ]);
    expect(JSON.stringify(after)).not.toContain("calcChain");
    for (const text of [
      'ref="A1:C7"',
      'spans="1:3"',
      '<c r="C1" s="1" t="inlineStr">',
      '<c r="C3"><v>1.5</v>',
      "_x0001_",
    ])
      expect(after["xl/s.xml"]).toContain(text);
    expect(readdirSync(dirname(target))).toEqual(["out.xlsx"]);
  });

  it.each([
    ["adds a style", {}, true],
    ["counts from 1904", { settings: '<workbookPr date1904="1"/>' }, true],
    ["adds a styles part", { parts: { "xl/styles.xml": undefined } }, true],
    ["adds a list of styles", { parts: { "xl/styles.xml": "<styleSheet/>" } }, true],
    [
      "reuses a style",
      { parts: { "xl/styles.xml": '<styleSheet><cellXfs><xf/><xf numFmtId="14"/></cellXfs></styleSheet>' } },
      false,
    ],
  ])("writes dates: %s", async (_, options, stylesChange) => {
    const { add, cells } = await bootTables();
    const source = await bookOf("", options);
    const dates = ["2024-02-29", "1900-02-28", "1850-01-01", "2023-02-30"];
    const { target } = await add(source, column(...dates.map((date) => ({ date }))));
    expect((await cells(target)).map(({ text }) => text)).toEqual(["New", ...dates]);
    const after = await unzip(target);
    expect(after["xl/s.xml"]).toMatch(/<c r="A2" s="\d"><v>/);
    expect(changed(await unzip(source), after).includes("xl/styles.xml")).toBe(stylesChange);
  });

  it("passes merges that collide, and takes over formatted cells and hidden columns", async () => {
    const { add } = await bootTables();
    const rows =
      '<row r="2"><c r="A2"><v>1</v></c></row><row r="3"><c r="C3" s="1"/><c r="Z3" s="1"/></row><row r="4"><c r="C4" s="2"/></row>';
    const source = await bookOf(rows, {
      head: '<cols><col min="2" max="16384" hidden="1"/></cols>',
      tail: '<mergeCells><mergeCell ref="A1:K1"/><mergeCell ref="A4:B4"/></mergeCells>',
    });
    const { target } = await add(source, {
      headerRow: 2,
      columns: [{ header: "N" }],
      rows: [3, 4].map((row) => ({ row, cells: [7] })),
    });
    const sheet = (await unzip(target))["xl/s.xml"];
    expect(sheet).toContain(
      '<c r="C3" s="1"><v>7</v></c><c r="Z3" s="1"/></row><row r="4"><c r="C4"><v>7</v>',
    );
    expect(sheet).toContain(
      '<col min="2" max="2" hidden="1"/><col width="10" customWidth="1" min="3" max="3"/><col min="4" max="16384" hidden="1"/>',
    );
  });

  it("replaces cells in a column, but no formula", async () => {
    const { add, cells } = await bootTables();
    const stored = [
      "<v>0</v>",
      "<v>1</v>",
      "<f>1+1</f><v>2</v>",
      '<f t="array" ref="A4:A5">B1:B2</f><v>3</v>',
      "<v>4</v>",
      "<v>5</v>",
      "<v>6</v>",
    ];
    const source = await bookOf(stored.map((cell) => `<row><c>${cell}</c><c><v>9</v></c></row>`).join(""));
    const { target } = await add(source, {
      ...column("x", "x", "x", "x", null, undefined),
      columns: [{ header: "0", at: 1 }],
    });
    expect(places((await cells(target)).filter(({ text }) => text !== "9"))).toEqual([
      "1,1 0",
      "2,1 x",
      "3,1 2",
      "4,1 3",
      "5,1 4",
      "7,1 6",
    ]);
    expect((await unzip(target))["xl/s.xml"]).toContain('</sheetData><sheetCalcPr fullCalcOnLoad="1"/>');
  });

  it("grows a filter and its name", async () => {
    const { add } = await bootTables();
    const name = (tab, end) =>
      `<definedName name="_xlnm._FilterDatabase" localSheetId="${tab}">S!$A$1:$${end}$2</definedName>`;
    const source = await bookOf(ROWS, {
      tail: '<autoFilter ref="A1:B2"><sortState ref="A2:B2"><sortCondition ref="B2:B2"/></sortState></autoFilter>',
      names: name(0, "B") + name(1, "B"),
    });
    const after = await unzip((await add(source, column(1))).target);
    expect(after["xl/s.xml"]).toContain(
      '<autoFilter ref="A1:C2"><sortState ref="A2:C2"><sortCondition ref="B2:B2"/>',
    );
    expect(after["xl/workbook.xml"]).toContain(name(0, "B") + name(1, "C"));
  });

  it("grows a table, with names that match its header cells", async () => {
    const { add, cells } = await bootTables();
    const book = new ExcelJS.Workbook();
    book.addWorksheet("S").addTable({
      name: "T",
      ref: "A1",
      totalsRow: true,
      columns: [{ name: "Id" }, { name: "Total" }],
      rows: [[1, 2]],
    });
    const { target } = await add(fileOf("in.xlsx", await book.xlsx.writeBuffer()), {
      columns: [{ header: "total" }, { header: 'A\n"&' }],
      rows: [{ row: 3, cells: [5, null] }],
    });
    expect(places(await cells(target))).toEqual(expect.arrayContaining(["1,3 total 2", '1,4 A\n"&']));
    const table = (await unzip(target))["xl/tables/table1.xml"];
    for (const text of [
      ' ref="A1:D3"',
      '<autoFilter ref="A1:D2"',
      '<tableColumns count="4">',
      'id="3" name="total 2" totalsRowLabel="5"',
      'name="A_x000A_&quot;&amp;"',
    ])
      expect(table).toContain(text);
  });

  it("keeps the old cells and places the new, however the sheet is spelled", async () => {
    const { add, cells } = await bootTables();
    const stored = fc.array(
      fc.record({
        gap: fc.nat(2),
        cells: fc.array(fc.record({ gap: fc.nat(2), value: fc.option(fc.nat()) }), { maxLength: 4 }),
      }),
      { maxLength: 6 },
    );
    const written = fc.array(
      fc.option(fc.oneof(fc.integer(), fc.string({ unit: "binary", minLength: 1 })), { nil: undefined }),
      { maxLength: 12 },
    );
    const property = fc.asyncProperty(
      stored,
      written,
      fc.constantFrom("", "x:"),
      fc.boolean(),
      fc.boolean(),
      async (rows, values, x, explicit, wide) => {
        let row = 0;
        const xml = rows.map(({ gap, cells }) => {
          row += 1 + gap;
          let rank = 0;
          const content = cells.map(({ gap, value }) => {
            rank += 1 + gap;
            const open = `<${x}c${gap || explicit ? ` r="${String.fromCharCode(64 + rank)}${row}"` : ""}`;
            return value === null
              ? `${open}/>`
              : `${open}><!-- </${x}row> --><${x}v>${value}</${x}v></${x}c>`;
          });
          return `<${x}row${gap || explicit ? ` r='${row}'` : ""}${content.length ? `>${content.join("")}</${x}row>` : "/>"}`;
        });
        const sheet = `<?xml version="1.0" encoding="${wide ? "UTF-16" : "UTF-8"}"?><${x}worksheet><${x}sheetData>${xml.join("\n")}</${x}sheetData></${x}worksheet>`;
        const source = await bookOf("", {
          parts: { "xl/s.xml": Buffer.from(`\ufeff${sheet}`, wide ? "utf16le" : "utf8") },
        });
        const before = await cells(source);
        const rank = Math.max(0, ...before.map(({ column }) => column)) + 1;
        const { target } = await add(source, column(...values));
        const expected = ["New", ...values].flatMap((value, index) =>
          value === undefined ? [] : `${index + 1},${rank} ${value}`,
        );
        expect(places(await cells(target)).sort()).toEqual([...places(before), ...expected].sort());
        expect((await unzip(target))["xl/s.xml"]).toMatch(/^<\?xml version="1.0" encoding="UTF-8"/);
      },
    );
    await fc.assert(property, { numRuns: 60 });
  });

  it("finds the same rows wherever the stream is cut", async () => {
    const rows = ['<row a=">"><c><is><t><![CDATA[</row><row>]]></t></is></c></row>', "<row/>"];
    const xml = `<w><!-- <sheetData/> --><sheetData>${rows.join("<!-- <row/> -->")}</sheetData><xdr:row>1</xdr:row></w>`;
    for (let size = 1; size <= xml.length; size++) {
      const found = [];
      for await (const piece of splitSheet(xml.match(new RegExp(`.{1,${size}}`, "g"))))
        found.push(...(piece.rows ?? []));
      expect(found.map(({ text }) => text)).toEqual(rows);
    }
  });

  it.each([
    ["document_too_large", '<row><c r="XFD1"><v>1</v></c></row>', {}],
    ["document_too_large", "", { rows: [{ row: 1_048_577, cells: [1] }] }],
    ["document_damaged", '<row r="2"/><row r="1"/>', {}],
    ["document_damaged", "<row>", {}],
    ["invalid_input", "", { sheet: "Other" }],
    ["invalid_input", "", { rows: [3, 2].map((row) => ({ row, cells: [1] })) }],
  ])("refuses with %s: %s %j", async (code, rows, addition) => {
    const { add } = await bootTables();
    await expect(add(await bookOf(rows), { ...column(1), ...addition })).rejects.toMatchObject({ code });
  });
});

describe("new workbooks", () => {
  it.each(["xls", "xlsb", "ods"])("copies the values of .%s", async (bookType) => {
    const { add, cells } = await bootTables();
    const book = sheetjs.utils.book_new();
    const values = ["00123", 1.5, { t: "n", v: 45_351, z: "m/d/yy" }, true, "2024-01-01"];
    for (const name of ["One", "Two"])
      sheetjs.utils.book_append_sheet(book, sheetjs.utils.aoa_to_sheet([["H"], values]), name);
    const source = fileOf(`in.${bookType}`, sheetjs.write(book, { type: "buffer", bookType }));
    const { target, ...result } = await add(source, { ...column("x"), sheet: "Two" });
    expect(result).toEqual({ extension: "xlsx", patched: false });
    expect((await cells(target)).filter(({ column }) => column < 6)).toEqual(await cells(source));
    const { worksheets } = await new ExcelJS.Workbook().xlsx.readFile(target);
    expect(worksheets[1].getRow(2).values.slice(1)).toEqual([
      "00123",
      1.5,
      new Date("2024-02-29"),
      true,
      "2024-01-01",
      "x",
    ]);
  });

  it("creates one with a bold, frozen header, and never over a file", async () => {
    const { tables, signal } = await bootTables();
    const target = join(tempFolder(), "new.xlsx");
    const rows = Array.from({ length: 5000 }, (_, index) => [
      `=é${index}`,
      { date: "2024-02-29" },
      null,
      index,
    ]);
    const table = { format: "xlsx", sheet: "a/b", headers: ["A", "B", "C", "D"], rows };
    await tables.create(table, target, signal);
    await expect(tables.create(table, target, signal)).rejects.toMatchObject({ code: "file_inaccessible" });
    const sheet = (await new ExcelJS.Workbook().xlsx.load(readFileSync(target))).getWorksheet("a_b");
    expect([sheet.getCell("D1").font.bold, sheet.views[0].state]).toEqual([true, "frozen"]);
    expect(sheet.getRow(5001).values.slice(1)).toEqual(["=é4999", new Date("2024-02-29"), undefined, 4999]);
  });

  it("stops when asked, and leaves no temporary file", async () => {
    const { tables } = await bootTables();
    const [folder, stop] = [tempFolder(), new AbortController()];
    function* rows() {
      for (let count = 0; ; count++)
        yield [count === 50_000 ? String(stop.abort(new Error("Stop."))) : count];
    }
    const table = { format: "xlsx", sheet: "S", headers: ["A"], rows: rows() };
    await expect(tables.create(table, join(folder, "new.xlsx"), stop.signal)).rejects.toThrow("Stop.");
    expect(readdirSync(folder)).toEqual(["new.xlsx"]);
  });

  it.runIf(existsSync("/dev/full")).each(["xlsx", "csv"])("reports a full disk for %s", async (format) => {
    const { documents, signal } = await bootTables();
    const scratch = tempFolder({ rows: "" });
    const spool = { path: join(scratch, "rows"), lastRow: 0, lengths: [] };
    const job = { kind: "create", format, sheet: "S", headers: ["A"], spool, scratch, target: "/dev/full" };
    const drain = async () => {
      for await (const _ of documents.work(workerModule("xlsx", "write"), job, signal));
    };
    await expect(drain()).rejects.toMatchObject({ code: "disk_full" });
  });
});
