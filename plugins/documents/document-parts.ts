import type { Block, OutlineBlock, Selection } from "./index.ts";
import { normaliseLineEnds, pageOf, type Range, skipLines } from "./paging.ts";
import { createRenderer } from "./rendering.ts";

const pageNumberOf = (block: Block): number | undefined =>
  block.kind === "text" ? (block.page ?? block.slide) : block.kind === "unread" ? block.page : undefined;

/** As much of a document as fits in `room`, and how to get the rest. It stops reading as soon as it has that much. */
export async function readDocumentPart(
  batches: AsyncIterable<Block[]>,
  { page, sheet }: Selection,
  range: Range,
  room: number,
): Promise<string> {
  const render = createRenderer();
  const toSkip = (range.offset || 1) - 1;
  let outline: OutlineBlock = { kind: "outline" };
  let [text, linesBefore, goesOn] = ["", 0, false];
  /** The page being gathered, and where in `text` it starts. */
  let current = { page: 0, start: 0 };

  reading: for await (const blocks of batches) {
    for (const block of blocks) {
      if (text.length > room + (range.column ?? 0)) {
        goesOn = true;
        break reading;
      }
      if (block.kind === "outline") outline = block;
      const number = pageNumberOf(block) ?? current.page;
      if (number !== current.page) current = { page: number, start: text.length };
      const otherSheets = block.kind === "outline" && sheet === undefined && (block.sheets?.length ?? 0) > 1;
      text += otherSheets ? `[Sheets: ${outline.sheets?.join(", ")}]\n` : normaliseLineEnds(render(block));
      if (linesBefore < toSkip) {
        const [position, passed] = skipLines(text, 0, toSkip - linesBefore);
        [text, linesBefore] = [text.slice(position), linesBefore + passed];
      }
    }
  }
  if (text === "" && linesBefore === 0) return "[There is no text here.]";

  const count = outline.pages ?? outline.slides ?? 0;
  const fromStart = page === undefined && toSkip === 0 && !range.limit && !range.column;
  // Going on by page spares reading, and perhaps recognising, all the earlier pages again.
  if (fromStart && text.length > room && current.start > 0) {
    return `${text.slice(0, current.start)}[There are ${count} pages. Continue with page=${current.page}.]`;
  }
  const within = fromStart && count > 1 ? current.page : page;
  const again = `${within ? `page=${within}, ` : ""}${sheet === undefined ? "" : `sheet=${JSON.stringify(sheet)}, `}`;
  const part = pageOf(text, range, room, { linesBefore, goesOn, again });
  const isLastPart = !/Continue with [^\n]*\]$/.test(part);
  return within && within < count && isLastPart
    ? `${part}[There are ${count} pages. The next is page=${within + 1}.]`
    : part;
}
