import { posix } from "node:path";
import { ApolliaError } from "#kernel/lean";
import type { Archive, WorkerTools } from "#plugins/documents";
import { readStyles } from "../styles.ts";
import {
  LIMITS,
  readRelationships,
  readWorkbookStructure,
  relationshipsPart,
  type WorkbookStructure,
} from "../workbook-structure.ts";
import { FIRST_FORMAT_STYLE, provideDateStyle, SHORT_DATE_CODE, spellStyles } from "./cell-styles.ts";
import { widthFor } from "./cells.ts";
import { growSheetFilter, moveFilterName } from "./filters.ts";
import type { AddJob, Progress } from "./job.ts";
import { findLayout } from "./layout.ts";
import { attribute, replaceElements, spell } from "./markup.ts";
import { CONTENT_TYPE, CONTENT_TYPES_PART, NAMESPACE, RELATIONSHIPS } from "./new-workbook.ts";
import { createPackageParts, type PackageParts } from "./package-parts.ts";
import { createRowPatcher } from "./patch-rows.ts";
import { patchSheet } from "./patch-sheet.ts";
import type { Range } from "./ranges.ts";
import { readWithHeader } from "./spool.ts";
import { canGrow, growTable, labelTotals, parseTable, type Table } from "./table-parts.ts";
import { createPacker } from "./zip.ts";

const STRICT = "http://purl.oclc.org/ooxml";

/** Excel refuses a workbook whose extension does not fit its content type. */
const EXTENSIONS = Object.entries({
  xlsm: /sheet\.macroEnabled\.main/i,
  xltm: /template\.macroEnabled\.main/i,
  xltx: /spreadsheetml\.template\.main/i,
});

/** The first sheet, if none is named. */
export function findSheet(names: string[], wanted: string | undefined): number {
  const index = names.indexOf(wanted ?? names[0] ?? "");
  if (index >= 0) return index;
  throw new ApolliaError(
    "invalid_input",
    `There is no sheet "${wanted ?? ""}". The sheets are: ${names.join(", ")}.`,
  );
}

async function readTables(archive: Archive, parts: PackageParts, sheet: string): Promise<Table[]> {
  if (!archive.has(relationshipsPart(sheet))) return [];
  const tables: Table[] = [];
  for (const { type, part } of (await readRelationships(archive, sheet)).values())
    if (type === "table" && archive.has(part)) tables.push(parseTable(part, await parts.read(part)));
  return tables;
}

async function prepareDateStyle(
  parts: PackageParts,
  { styles, workbook }: WorkbookStructure,
): Promise<number> {
  if (styles) {
    const { xml, style } = provideDateStyle(await parts.read(styles));
    await parts.edit(styles, () => xml);
    return style;
  }
  const isStrict = (await parts.read(workbook)).includes(`${STRICT}/spreadsheetml/main`);
  const part = posix.join(posix.dirname(workbook), "styles.xml");
  const type = `${isStrict ? `${STRICT}/officeDocument/relationships` : RELATIONSHIPS}/styles`;
  const addTo = (root: string, child: string) => (xml: string) =>
    replaceElements(xml, root, ({ tag, content, prefix }) => spell(tag, `${content}<${prefix}${child}/>`));
  parts.set(part, spellStyles(isStrict ? `${STRICT}/spreadsheetml/main` : NAMESPACE, [SHORT_DATE_CODE]));
  await unlist(parts, workbook, "styles");
  await parts.edit(
    CONTENT_TYPES_PART,
    addTo("Types", `Override PartName="/${part}" ContentType="${CONTENT_TYPE}.styles+xml"`),
  );
  await parts.edit(
    relationshipsPart(workbook),
    addTo("Relationships", `Relationship Id="rIdAddedStyles" Type="${type}" Target="styles.xml"`),
  );
  return FIRST_FORMAT_STYLE;
}

/** Removes the content type and the relationship of a kind of part that a workbook has only one of. */
async function unlist(parts: PackageParts, workbook: string, kind: string): Promise<void> {
  const without = (element: string, name: string, ending: string) => (xml: string) =>
    replaceElements(xml, element, ({ tag }) => (attribute(tag, name)?.endsWith(ending) ? "" : undefined));
  await parts.edit(CONTENT_TYPES_PART, without("Override", "ContentType", `.${kind}+xml`));
  await parts.edit(relationshipsPart(workbook), without("Relationship", "Type", `/${kind}`));
}

/** Gives the extension that fits the workbook. */
export async function patchWorkbook(job: AddJob, tools: WorkerTools, progress: Progress): Promise<string> {
  const { columns, headerRow, spool } = job;
  // The sheet is read twice: once to find room, and once to write.
  const archive = await tools.openArchive(job.source, { ...LIMITS, inflatedBytes: 2 * LIMITS.inflatedBytes });
  const structure = await readWorkbookStructure(archive);
  const { sheets, workbook, styles, calcChain, date1904 } = structure;
  const { part, tab } = sheets[
    findSheet(
      sheets.map(({ name }) => name),
      job.sheet,
    )
  ] as (typeof sheets)[number];
  const parts = createPackageParts(archive, progress);
  const packer = createPacker(job.scratch, progress);
  const types = await parts.read(CONTENT_TYPES_PART);

  const tables = await readTables(archive, parts, part);
  const ranges = tables.map(({ range }) => range);
  const layout = await findLayout(parts.stream(part), job, ranges);
  const { added, ranks } = layout;
  let names = columns.flatMap(({ header, at }) => (at === undefined ? header : []));
  for (const [index, table] of tables.entries()) {
    if (!canGrow(table, added, headerRow)) continue;
    const grown = growTable(table, names);
    tables[index] = grown.table;
    if (table.hasHeader) names = grown.names;
  }

  const formats = styles ? await readStyles(parts.stream(styles)) : [];
  const dateStyle = spool.hasDates ? await prepareDateStyle(parts, structure) : 0;
  const patcher = createRowPatcher({ ...layout, headerRow, formats, dateStyle, date1904, tables });
  let filter: Range | undefined;
  const sheet = patchSheet(parts.stream(part), {
    layout,
    patcher,
    widths: names.map((name, index) => widthFor(name, spool.lengths[ranks.indexOf(added.left + index)] ?? 0)),
    rows: readWithHeader(spool, { row: headerRow, cells: ranks.map((rank) => names[rank - added.left]) }),
    changeTail(tail) {
      const grown = growSheetFilter(tail, added, ranges);
      filter = grown.filter;
      return grown.tail;
    },
  });
  parts.set(part, await packer.pack(sheet));

  for (const table of tables)
    await parts.edit(table.part, () => labelTotals(table, patcher.totals.get(table) ?? new Map()));
  await parts.edit(workbook, (xml) => (filter ? moveFilterName(xml, tab, filter) : xml));
  if (calcChain) parts.remove(calcChain);
  await unlist(parts, workbook, "calcChain");
  await parts.save(job.source, job.target, packer);
  return EXTENSIONS.find(([, type]) => type.test(types))?.[0] ?? "xlsx";
}
