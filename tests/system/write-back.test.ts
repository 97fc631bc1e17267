import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, it } from "vitest";
import { bootTables, tempFolder, unzip } from "#testing";
import { python } from "../../scripts/bootstrap.mjs";
import { installWithApt } from "./apt.ts";

const corpus = process.env.APOLLIA_TEST_CORPUS;
const VALUES = ["=1+1 é<&>", 1234.5, { date: "2024-02-29" }, true];
const TEXTS = ["Added column", "=1+1 é<&>", "1234.5", "2024-02-29", "TRUE"];
const MAY_CHANGE =
  /^\[Content_Types\]\.xml$|^xl\/(_rels\/workbook\.xml\.rels|calcChain\.xml|styles\.xml|tables\/.*)$/;

/** Prints the type and value of the cells written, for each file whose original openpyxl opens. */
const OPENPYXL = `
import json, sys, openpyxl
found = {}
for job in json.load(sys.stdin):
    try:
        if job["patched"] and not openpyxl.load_workbook(job["source"]).worksheets:
            continue
    except Exception:
        continue
    sheet = openpyxl.load_workbook(job["target"])[job["sheet"]]
    cells = [sheet.cell(job["row"] + offset, job["column"]) for offset in range(5)]
    found[job["file"]] = [f"{cell.data_type} {cell.value}" for cell in cells]
print(json.dumps(found))
`;

it.runIf(corpus)("every readable table of the corpus takes a column, and opens elsewhere", async () => {
  installWithApt(["libreoffice-calc"], ["/usr/lib/libreoffice/program/scalc"]);
  const { add, cells } = await bootTables();
  const [folder, converted, profile] = [tempFolder(), tempFolder(), tempFolder()];
  const files = JSON.parse(readFileSync(join(corpus, "expected.json"), "utf8")).filter(
    ({ file, error }) => !error && /\.(xls[xmb]?|ods|csv)$/.test(file),
  );
  const workbooks = [];
  for (const { file } of files) {
    const source = join(corpus, file);
    const before = await cells(source);
    const { sheet, row } = before[0];
    const rows = VALUES.map((value, index) => ({ row: row + index + 1, cells: [value] }));
    const written = await add(source, { sheet, headerRow: row, columns: [{ header: TEXTS[0] }], rows });
    const target = join(folder, `${file}.${written.extension}`);
    renameSync(written.target, target);

    const after = await cells(target);
    const { column } = after.find(({ text }) => text === TEXTS[0]);
    const isNew = (cell) => cell.sheet === sheet && cell.column === column;
    expect
      .soft(
        after.filter((cell) => !isNew(cell)),
        file,
      )
      .toEqual(before);
    const added = after.filter(isNew).map(({ text }) => text);
    if (written.extension === "csv") {
      expect
        .soft(
          added.map((text) => text.replace(",", ".")),
          file,
        )
        .toEqual(TEXTS.with(1, `'${TEXTS[1]}`));
      continue;
    }
    expect.soft(added, file).toEqual(TEXTS);
    workbooks.push({ file, source, target, sheet, row, column, patched: written.patched });
    if (!written.patched) continue;
    const [old, fresh] = [await unzip(source), await unzip(target)];
    const changed = Object.keys(old).filter((name) => old[name] !== fresh[name] && !MAY_CHANGE.test(name));
    expect.soft(changed, file).toEqual([expect.stringMatching(/worksheets\/[^/]+\.xml$/)]);
    expect.soft(file.endsWith(written.extension), file).toBe(true);
  }

  const found = JSON.parse(
    execFileSync(python(), ["-W", "ignore", "-c", OPENPYXL], { input: JSON.stringify(workbooks) }),
  );
  expect(Object.keys(found).length).toBeGreaterThan(workbooks.length / 2);
  for (const [file, values] of Object.entries(found))
    expect
      .soft(values, file)
      .toEqual(["s Added column", "s =1+1 é<&>", "n 1234.5", "d 2024-02-29 00:00:00", "b True"]);

  const options = [`-env:UserInstallation=${pathToFileURL(profile)}`, "--headless", "--convert-to", "ods"];
  execFileSync("soffice", [...options, "--outdir", converted, ...workbooks.map(({ target }) => target)]);
  expect(readdirSync(converted)).toHaveLength(workbooks.length);
  for (const { file, sheet, column } of workbooks) {
    const shown = (await cells(join(converted, `${file}.ods`))).filter(
      (cell) => cell.sheet === sheet && cell.column === column,
    );
    // LibreOffice shows TRUE, but stores it as 1 when it stands under a date, whatever wrote the file.
    const texts = shown.map(({ text }) => (text === "1" ? "TRUE" : text));
    expect.soft(texts, file).toEqual(TEXTS);
  }
});
