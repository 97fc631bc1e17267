import { posix } from "node:path";
import querystring from "node:querystring";
import type { Archive, ArchiveLimits } from "#plugins/documents";
import { damaged } from "./problems.ts";
import { attributeOf, decodeEscapes, parseStructure } from "./xml.ts";

/** A million rows of a hundred columns fit. */
export const LIMITS: ArchiveLimits = { entries: 10_000, inflatedBytes: 4 * 2 ** 30 };

/** Which part of an .xlsx archive holds what. */
export interface WorkbookStructure {
  /** The sheets that have cells, hidden ones too, in the order of their tabs. `tab` counts every tab, from 0. */
  sheets: { name: string; part: string; tab: number }[];
  workbook: string;
  calcChain?: string;
  sharedStrings?: string;
  styles?: string;
  date1904: boolean;
}

interface Relationship {
  /** The last word of its type, which strict and transitional workbooks share. */
  type: string;
  part: string;
}

const SHEETS_WITHOUT_CELLS = ["chartsheet", "dialogsheet"];

export const relationshipsPart = (owner: string): string =>
  posix.join(posix.dirname(`/${owner}`), "_rels", `${posix.basename(owner)}.rels`).slice(1);

export async function readRelationships(archive: Archive, owner: string): Promise<Map<string, Relationship>> {
  const folder = posix.dirname(`/${owner}`);
  const list = relationshipsPart(owner);
  const relationships = new Map<string, Relationship>();
  if (owner === "" && !archive.has(list)) return relationships;
  await parseStructure(archive.text(list), {
    open(name, read) {
      if (name !== "Relationship") return;
      const [id = "", type = "", target = ""] = ["Id", "Type", "Target"].map((key) =>
        attributeOf(read(), key),
      );
      const part = posix.resolve(folder, target.replaceAll("\\", "/")).slice(1);
      // A target is an address, and writers differ on whether the part's name is escaped too.
      relationships.set(id, {
        type: posix.basename(type),
        part: archive.has(part) ? part : querystring.unescape(part),
      });
    },
  });
  return relationships;
}

const partOfType = (relationships: Map<string, Relationship>, wanted: string): string | undefined =>
  [...relationships.values()].find(({ type }) => type === wanted)?.part;

export async function readWorkbookStructure(archive: Archive): Promise<WorkbookStructure> {
  const workbook = partOfType(await readRelationships(archive, ""), "officeDocument") ?? "xl/workbook.xml";
  const relationships = await readRelationships(archive, workbook);
  const [sharedStrings, styles, calcChain] = ["sharedStrings", "styles", "calcChain"]
    .map((type) => partOfType(relationships, type) ?? `xl/${type}.xml`)
    .map((part) => (archive.has(part) ? part : undefined));
  const structure: WorkbookStructure = {
    sheets: [],
    workbook,
    sharedStrings,
    styles,
    calcChain,
    date1904: false,
  };
  let tabs = 0;
  await parseStructure(archive.text(workbook), {
    open(element, read) {
      if (element === "workbookPr") structure.date1904 ||= /^(1|true)$/i.test(read().date1904 ?? "");
      if (element !== "sheet") return;
      tabs += 1;
      const name = decodeEscapes(attributeOf(read(), "name") ?? "");
      const id = attributeOf(read(), "id");
      // Excel lists the macro modules of old workbooks as sheets with an empty id.
      if (id === "") return;
      const relationship = relationships.get(id ?? "");
      if (!relationship) throw damaged(`its sheet "${name}" is missing`);
      if (!SHEETS_WITHOUT_CELLS.includes(relationship.type))
        structure.sheets.push({ name, part: relationship.part, tab: tabs - 1 });
    },
  });
  if (tabs === 0) throw damaged("it lists no sheet");
  return structure;
}
