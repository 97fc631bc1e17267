import type { ArchiveLimits, Block, ReadJob, WorkerTools } from "#plugins/documents";
import { createOdsRows, type OdsCellText } from "./ods-rows.ts";
import { damaged, needsPassword } from "./problems.ts";
import { parseStructure } from "./xml.ts";

/** 4 GiB, since the content is read twice. A cell takes about 150 bytes. */
const LIMITS: ArchiveLimits = { entries: 10_000, inflatedBytes: 8 * 2 ** 30 };
const PIECES_A_BATCH = 4;

/** Streams an .ods workbook. All its sheets are in one part, so a first pass finds their names for the outline. */
export async function* readOds(
  { path, sheet }: ReadJob,
  { openArchive }: WorkerTools,
  textOf?: OdsCellText,
): AsyncGenerator<Block[]> {
  const archive = await openArchive(path, LIMITS);
  await parseStructure(archive.text("META-INF/manifest.xml"), {
    open(name) {
      if (name === "encryption-data") throw needsPassword();
    },
  });

  const sheets: string[] = [];
  const survey = createOdsRows((name) => {
    sheets.push(name);
    return false;
  });
  for await (const piece of archive.text("content.xml")) survey.parser.write(piece);
  survey.parser.end();
  if (sheets.length === 0) throw damaged("it lists no sheet");
  yield [{ kind: "outline", sheets }];

  const { parser, take } = createOdsRows((name) => sheet === undefined || name === sheet, textOf);
  let pieces = 0;
  for await (const piece of archive.text("content.xml")) {
    parser.write(piece);
    if (++pieces % PIECES_A_BATCH === 0) yield* take();
  }
  parser.end();
  yield* take();
}
