import { damaged, tooLarge } from "../problems.ts";
import { columnOf } from "../sheet-rows.ts";
import { asOpening, attribute, type Element, elementAt, findElements, findTag } from "./markup.ts";

export interface SheetRow extends Element {
  number: number;
}

/** A worksheet's XML: what comes before its rows, the rows some at a time, and what comes after. */
export type SheetPiece =
  | { kind: "head"; text: string; prefix: string; opening: string }
  | { kind: "rows"; rows: SheetRow[] }
  | { kind: "tail"; text: string };

const LONGEST_HELD = 128 * 2 ** 20;

/** Numbered as the reader numbers it. */
function numberOf({ tag, content }: Element, previous: number): number {
  const stated = attribute(tag, "r") ?? attribute(findTag(content, "c")?.text ?? "", "r")?.match(/\d+/)?.[0];
  const number = Number(stated ?? previous + 1);
  if (!Number.isSafeInteger(number) || number <= previous) throw damaged("its rows are out of order");
  return number;
}

export async function* splitSheet(xml: AsyncIterable<string>): AsyncGenerator<SheetPiece> {
  let place = "head" as "head" | "rows" | "tail";
  let [held, previous] = ["", 0];

  function* take(): Generator<SheetPiece> {
    const data = place === "head" ? findTag(held, "sheetData") : undefined;
    if (data) {
      yield { kind: "head", text: held.slice(0, data.start), prefix: data.prefix, opening: asOpening(data) };
      [held, place] = [held.slice(data.end), data.kind === "empty" ? "tail" : "rows"];
    }
    const rows: SheetRow[] = [];
    let position = 0;
    while (place === "rows") {
      const tag = findTag(held, "row|sheetData", position);
      if (tag?.name === "sheetData") [position, place] = [tag.end, "tail"];
      const row = tag?.name === "row" ? elementAt(held, tag) : undefined;
      if (!row) break;
      previous = numberOf(row, previous);
      rows.push(Object.assign(row, { number: previous }));
      position = row.end;
    }
    held = held.slice(position);
    if (rows.length > 0) yield { kind: "rows", rows };
  }

  let scanned = 0;
  for await (const piece of xml) {
    held += piece;
    if (held.length > LONGEST_HELD) throw tooLarge("over 128 MiB in one row, or around a sheet's rows");
    // What is unfinished is scanned again only once it has doubled, which keeps a long row's time linear.
    if (held.length < 2 * scanned) continue;
    yield* take();
    scanned = held.length;
  }
  yield* take();
  if (place !== "tail") throw damaged("a sheet has no whole list of rows");
  yield { kind: "tail", text: held };
}

export function cellsOf({ content }: Element): (Element & { column: number })[] {
  let column = 0;
  return Array.from(findElements(content, "c"), (cell) => {
    const reference = attribute(cell.tag, "r");
    column = reference ? columnOf(reference) : column + 1;
    return Object.assign(cell, { column });
  });
}

const CELL_START = /[<:]c(?: r="([A-Z]{1,3})\d|[\s/>])/g;

/** A quick bound on a row's last column. It is Infinity unless every cell starts with its reference. */
export function boundOf({ content }: Element): number {
  let last = "";
  CELL_START.lastIndex = 0;
  for (let match = CELL_START.exec(content); match; match = CELL_START.exec(content)) {
    const letters = match[1];
    if (letters === undefined) {
      // The end tag of a prefixed cell.
      if (content[content.lastIndexOf("<", match.index) + 1] === "/") continue;
      return Number.POSITIVE_INFINITY;
    }
    if (letters.length > last.length || (letters.length === last.length && letters > last)) last = letters;
  }
  return last ? columnOf(last) : 0;
}
