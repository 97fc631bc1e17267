import type { Block, ReadTask } from "#plugins/documents";
import { reportUncalculated } from "./problems.ts";
import { createSharedStrings } from "./shared-strings.ts";
import { createSheetParser } from "./sheet-parser.ts";
import { createSheetRows, type WorkbookTables } from "./sheet-rows.ts";
import { readStyles } from "./styles.ts";
import { LIMITS, readWorkbookStructure } from "./workbook-structure.ts";

/** How many pieces of XML can pass without a sign of life. */
const QUIET_PIECES = 500;

async function* readSheet(
  name: string,
  xml: AsyncIterable<string>,
  tables: WorkbookTables,
): AsyncGenerator<Block[]> {
  const rows = createSheetRows(name, tables);
  const parser = createSheetParser(rows.addRow);
  let pieces = 0;
  for await (const piece of xml) {
    parser.write(piece);
    if (++pieces % QUIET_PIECES === 0 || rows.isFull()) yield rows.take();
  }
  parser.end();
  const uncalculated = rows.uncalculated();
  yield [...rows.take(), ...(uncalculated ? [reportUncalculated(name, uncalculated)] : [])];
}

/** Streams an .xlsx workbook: only its shared strings are held in memory. */
const readXlsx: ReadTask = async function* ({ path, sheet }, { openArchive }) {
  const archive = await openArchive(path, LIMITS);
  const { sheets, sharedStrings, styles, date1904 } = await readWorkbookStructure(archive);
  yield [{ kind: "outline", sheets: sheets.map(({ name }) => name) }];
  const wanted = sheets.filter(({ name }) => sheet === undefined || name === sheet);
  if (wanted.length === 0) return;

  const formats = styles ? await readStyles(archive.text(styles)) : [];
  const strings = createSharedStrings();
  if (sharedStrings) {
    let pieces = 0;
    for await (const piece of archive.text(sharedStrings)) {
      strings.parser.write(piece);
      if (++pieces % QUIET_PIECES === 0) yield [];
    }
    if (pieces > 0) strings.parser.end();
  }
  for (const { name, part } of wanted)
    yield* readSheet(name, archive.text(part), { strings, formats, date1904 });
};
export default readXlsx;
