import { findTerms } from "#kernel";
import type { Passage } from "./passages.ts";

/** The stretch of at most `length` characters that holds the most of the terms. */
function bestStretch(whole: string, terms: readonly string[], length: number): string {
  const text = whole.replace(/\s+/g, " ").trim();
  if (text.length <= length) return text;
  const found = findTerms(text, terms);
  const room = length - 2;
  let best = { at: 0, count: 0 };
  for (const { at } of found) {
    const near = found.filter((other) => other.at >= at && other.at < at + room * 0.6);
    const count = new Set(near.map(({ term }) => term)).size;
    if (count > best.count) best = { at, count };
  }
  const start = Math.max(0, Math.min(best.at - Math.floor(room / 4), text.length - room));
  let stretch = text.slice(start, start + room);
  if (start + room < text.length) stretch = `${stretch.replace(/ \S{0,20}$/, "")}…`;
  if (start > 0) stretch = `…${stretch.replace(/^\S{0,12} /, "")}`;
  return stretch.toWellFormed();
}

/** Up to `length` characters of a passage, spelt as in the document. Rows come whole, the best ones, under their header. */
export function excerptOf(
  { text, header }: Pick<Passage, "text" | "header">,
  terms: readonly string[],
  length: number,
): string {
  if (header === null) return bestStretch(text, terms, length);
  const rows = text
    .split("\n")
    .filter((line) => line !== header)
    .map((line, index) => {
      const [number = ""] = line.split(" ", 1);
      const cells = line.slice(number.length + 1);
      return { index, number, cells, count: new Set(findTerms(cells, terms).map(({ term }) => term)).size };
    })
    .sort((a, b) => b.count - a.count);
  const title = bestStretch(header, [], rows.length > 0 ? Math.floor(length / 2) : length);
  // Words that every row holds single out none.
  const [most = 0, least = 0] = [rows[0]?.count, rows.at(-1)?.count];
  const lines: string[] = [];
  let room = length - title.length;
  for (const row of rows) {
    const { index, number, cells, count } = row;
    const space = room - number.length - 2;
    if (row !== rows[0] && (cells.length > space || (count === least && most > least))) break;
    lines[index] = `${number} ${cells.length > space ? bestStretch(cells, terms, space) : cells}`;
    room = space - cells.length;
  }
  return [title, ...lines.filter(Boolean)].join("\n");
}
