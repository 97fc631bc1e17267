import { ApolliaError } from "#kernel";

/** Line ends as the model sees them, whichever system saved the file. */
export const normaliseLineEnds = (text: string): string => text.replace(/\r\n?/g, "\n");

export interface Range {
  offset?: number;
  limit?: number;
  column?: number;
}

/** Steps over `count` line ends from `from`, and gives where it stopped and how many it passed. */
export function skipLines(text: string, from: number, count: number): [position: number, passed: number] {
  let [position, passed] = [from, 0];
  for (; passed < count && position < text.length; passed++)
    position = text.indexOf("\n", position) + 1 || text.length;
  return [position, passed];
}

/** For a text that is only part of a longer one. */
export interface Extent {
  /** How many lines come before it. */
  linesBefore?: number;
  /** More follows it, of unknown length. */
  goesOn?: boolean;
  /** The other arguments to give again, as in `page=2, `. */
  again?: string;
}

/** One page of `text`, cut at a line's end where it can be, and followed by how to get the next. */
export function pageOf(
  text: string,
  { offset, limit, column }: Range,
  room: number,
  extent: Extent = {},
): string {
  const { linesBefore = 0, goesOn = false, again = "" } = extent;
  if (text === "" && linesBefore === 0) return "[The file is empty.]";
  const first = offset || 1;
  const [lineStart, passed] = skipLines(text, 0, first - 1 - linesBefore);
  if (lineStart >= text.length)
    throw new ApolliaError("tool_failed", `There are only ${linesBefore + passed} lines.`);
  const [firstEnd] = skipLines(text, lineStart, 1);
  const start = Math.min(lineStart + (column || 1) - 1, firstEnd);
  const wantedEnd = limit ? skipLines(text, lineStart, limit)[0] : text.length;
  const end = wantedEnd - start <= room ? wantedEnd : text.lastIndexOf("\n", start + room - 1) + 1;
  if (end === text.length && !goesOn) return text.slice(start);

  if (end <= start && firstEnd > start) {
    const piece = text.slice(start, start + room).replace(/[\ud800-\udbff]$/, "");
    return `${piece}\n[Line ${first} goes on. Continue with ${again}offset=${first}, column=${start - lineStart + piece.length + 1}.]`;
  }
  const page = text.slice(start, end);
  const last = first - 1 + Math.max(1, skipLines(page, 0, Infinity)[1]);
  const total = goesOn ? "" : ` of ${last + skipLines(text, end, Infinity)[1]}`;
  return `${page}[Lines ${first} to ${last}${total}. Continue with ${again}offset=${last + 1}.]`;
}
