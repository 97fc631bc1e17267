import { columnName } from "../column-name.ts";
import type { Cell } from "../index.ts";
import { FIRST_FORMAT_STYLE, HEADER_STYLE, SHORT_DATE_CODE, spellStyles } from "./cell-styles.ts";
import { createNamer, serialOf, spellCell, widthFor } from "./cells.ts";
import type { CreateJob, Progress } from "./job.ts";
import { DECLARATION, escapeAttribute } from "./markup.ts";
import { checkFits, spellRange } from "./ranges.ts";
import { readSpool } from "./spool.ts";
import { createPacker, type Packed, type Packer } from "./zip.ts";

const SCHEMAS = "http://schemas.openxmlformats.org";
export const NAMESPACE = `${SCHEMAS}/spreadsheetml/2006/main`;
export const RELATIONSHIPS = `${SCHEMAS}/officeDocument/2006/relationships`;
export const CONTENT_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml";
export const CONTENT_TYPES_PART = "[Content_Types].xml";

export interface NewWorkbook {
  sheets: { name: string; part: Packed }[];
  /** The number formats of the styles from `FIRST_FORMAT_STYLE` on. */
  codes: string[];
  date1904: boolean;
}

const LONGEST_SHEET_NAME = 31;
const CHUNK = 2 ** 16;
const FROZEN_HEADER =
  '<sheetViews><sheetView workbookViewId="0"><pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>';

/** The nearest names that Excel allows. */
export function nameSheets(wanted: string[]): string[] {
  const nameSheet = createNamer([], LONGEST_SHEET_NAME);
  return wanted.map((name) => nameSheet(name.replace(/[[\]:*?/\\\p{Cc}]|^'|'$/gu, "_") || "Sheet"));
}

const spellWidths = (widths: number[]): string =>
  widths.length === 0
    ? ""
    : `<cols>${widths.map((width, index) => `<col min="${index + 1}" max="${index + 1}" width="${width}" customWidth="1"/>`).join("")}</cols>`;

export async function* spellSheet(
  settings: string,
  rows: AsyncIterable<string> | Iterable<string>,
): AsyncGenerator<string> {
  let output = `${DECLARATION}<worksheet xmlns="${NAMESPACE}">${settings}<sheetData>`;
  for await (const row of rows) {
    output += row;
    if (output.length < CHUNK) continue;
    yield output;
    output = "";
  }
  yield `${output}</sheetData></worksheet>`;
}

function spellRelationships(links: [type: string, target: string][]): string {
  const list = links.map(
    ([type, target], index) =>
      `<Relationship Id="rId${index + 1}" Type="${RELATIONSHIPS}/${type}" Target="${target}"/>`,
  );
  return `${DECLARATION}<Relationships xmlns="${SCHEMAS}/package/2006/relationships">${list.join("")}</Relationships>`;
}

export async function writeWorkbook(
  path: string,
  { sheets, codes, date1904 }: NewWorkbook,
  packer: Packer,
): Promise<void> {
  const sheetPart = (index: number): string => `worksheets/sheet${index + 1}.xml`;
  const links = sheets.map((_, index): [string, string] => ["worksheet", sheetPart(index)]);
  links.push(["styles", "styles.xml"]);
  const types = [["sheet.main", "workbook.xml"], ...links].map(
    ([type, part]) => `<Override PartName="/xl/${part}" ContentType="${CONTENT_TYPE}.${type}+xml"/>`,
  );
  const tabs = sheets.map(
    ({ name }, index) =>
      `<sheet name="${escapeAttribute(name)}" sheetId="${index + 1}" r:id="rId${index + 1}"/>`,
  );
  const texts = {
    [CONTENT_TYPES_PART]: `${DECLARATION}<Types xmlns="${SCHEMAS}/package/2006/content-types"><Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/><Default Extension="xml" ContentType="application/xml"/>${types.join("")}</Types>`,
    "_rels/.rels": spellRelationships([["officeDocument", "xl/workbook.xml"]]),
    "xl/workbook.xml": `${DECLARATION}<workbook xmlns="${NAMESPACE}" xmlns:r="${RELATIONSHIPS}"><workbookPr date1904="${Number(date1904)}"/><bookViews><workbookView/></bookViews><sheets>${tabs.join("")}</sheets></workbook>`,
    "xl/_rels/workbook.xml.rels": spellRelationships(links),
    "xl/styles.xml": spellStyles(NAMESPACE, codes),
  };
  const parts: [string, Packed][] = [];
  for (const [name, text] of Object.entries(texts)) parts.push([name, await packer.pack([text])]);
  for (const [index, { part }] of sheets.entries()) parts.push([`xl/${sheetPart(index)}`, part]);
  await packer.write(path, parts);
}

export async function createWorkbook(
  { sheet, headers, spool, target, scratch }: CreateJob,
  progress: Progress,
): Promise<void> {
  checkFits(headers.length, spool.lastRow);
  const letters = headers.map((_, index) => columnName(index + 1));

  function spellRow(row: number, cells: (Cell | undefined)[], style: number): string {
    const spelled = cells.map((cell = null, index) => {
      const reference = `${letters[index]}${row}`;
      if (cell === null) return "";
      if (typeof cell !== "object") return spellCell(reference, cell, style);
      const serial = serialOf(cell.date, false);
      return spellCell(reference, serial ?? cell.date, serial === undefined ? style : FIRST_FORMAT_STYLE);
    });
    return `<row r="${row}">${spelled.join("")}</row>`;
  }

  function* rows(): Generator<string> {
    yield spellRow(1, headers, HEADER_STYLE);
    for (const { row, cells } of readSpool(spool)) yield spellRow(row, cells, 0);
  }

  const packer = createPacker(scratch, progress);
  const range = spellRange({ left: 1, top: 1, right: headers.length || 1, bottom: spool.lastRow || 1 });
  const widths = spellWidths(headers.map((header, index) => widthFor(header, spool.lengths[index] ?? 0)));
  const part = await packer.pack(spellSheet(`<dimension ref="${range}"/>${FROZEN_HEADER}${widths}`, rows()));
  const sheets = nameSheets([sheet]).map((name) => ({ name, part }));
  await writeWorkbook(target, { sheets, codes: [SHORT_DATE_CODE], date1904: false }, packer);
}
