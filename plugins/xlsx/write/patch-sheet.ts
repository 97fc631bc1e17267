import type { Layout } from "./layout.ts";
import {
  attribute,
  declareUtf8,
  findElement,
  findElements,
  findTag,
  replaceElements,
  spell,
  withAttributes,
} from "./markup.ts";
import type { RowPatcher } from "./patch-rows.ts";
import { LAST_COLUMN, LAST_ROW, parseRange, spellRange } from "./ranges.ts";
import { splitSheet } from "./sheet-pieces.ts";
import type { Row } from "./spool.ts";

interface SheetChanges {
  layout: Layout;
  /** Of the new columns. */
  widths: number[];
  rows: Generator<Row, undefined>;
  patcher: RowPatcher;
  changeTail(tail: string): string;
}

const CHUNK = 2 ** 16;

function growDimension(head: string, { added, bottom }: Layout): string {
  return replaceElements(head, "dimension", ({ tag }) => {
    const old = parseRange(attribute(tag, "ref")) ?? { left: 1, top: 1, right: 1, bottom: 1 };
    const ref = spellRange({
      left: Math.min(old.left, added.left),
      top: Math.min(old.top, added.top),
      right: Math.min(Math.max(old.right, added.right), LAST_COLUMN),
      bottom: Math.min(Math.max(old.bottom, bottom), LAST_ROW),
    });
    return spell(withAttributes(tag, { ref }), "");
  });
}

/** Column settings cover runs that must not overlap, so the new columns are cut out of theirs, which may be hidden. */
function setWidths(head: string, prefix: string, left: number, widths: number[]): string {
  if (widths.length === 0) return head;
  const right = left + widths.length - 1;
  const runs = Array.from(findElements(head, "col"), ({ tag }) => {
    const min = Number(attribute(tag, "min"));
    return { tag, min, max: Number(attribute(tag, "max") ?? min) };
  });
  const kept = runs
    .flatMap((run) => [
      { ...run, max: Math.min(run.max, left - 1) },
      { ...run, min: Math.max(run.min, right + 1) },
    ])
    .filter(({ min, max }) => min <= max);
  const fresh = widths.map((width, index) => {
    const rank = left + index;
    const style = attribute(runs.find(({ min, max }) => min <= rank && rank <= max)?.tag ?? "", "style");
    const tag = withAttributes(`<${prefix}col>`, {
      width,
      style: Number(style) || undefined,
      customWidth: 1,
    });
    return { tag, min: rank, max: rank };
  });
  const list = [...kept, ...fresh]
    .sort((one, other) => one.min - other.min)
    .map(({ tag, min, max }) => spell(withAttributes(tag, { min, max }), ""));
  // The list comes just before the rows.
  return (
    replaceElements(head, "cols", () => "") +
    spell(findElement(head, "cols")?.tag ?? `<${prefix}cols>`, list.join(""))
  );
}

/** Formulas that read a replaced cell hold a stale result until they are calculated again. */
function askForCalculation(tail: string, prefix: string): string {
  if (!findTag(tail, "sheetCalcPr")) return `<${prefix}sheetCalcPr fullCalcOnLoad="1"/>${tail}`;
  return replaceElements(tail, "sheetCalcPr", ({ tag }) =>
    spell(withAttributes(tag, { fullCalcOnLoad: 1 }), ""),
  );
}

export async function* patchSheet(xml: AsyncIterable<string>, changes: SheetChanges): AsyncGenerator<string> {
  const { layout, widths, rows, patcher } = changes;
  let [prefix, output] = ["", ""];
  let next = rows.next().value;

  function* flush(): Generator<string> {
    yield output;
    output = "";
  }

  function* addMissingRows(before: number): Generator<string> {
    for (; next && next.row < before; next = rows.next().value) {
      const row = {
        number: next.row,
        prefix,
        tag: `<${prefix}row>`,
        content: "",
        text: "",
        start: 0,
        end: 0,
      };
      output += patcher.patch(row, next.cells);
      if (output.length > CHUNK) yield* flush();
    }
  }

  try {
    for await (const piece of splitSheet(xml)) {
      if (piece.kind === "head") {
        prefix = piece.prefix;
        const head = growDimension(declareUtf8(piece.text), layout);
        output = setWidths(head, prefix, layout.added.left, widths) + piece.opening;
      } else if (piece.kind === "rows") {
        for (const row of piece.rows) {
          if (next && next.row < row.number) yield* addMissingRows(row.number);
          const cells = next?.row === row.number ? next.cells : undefined;
          if (cells) next = rows.next().value;
          output += patcher.patch(row, cells);
          if (output.length > CHUNK) yield* flush();
        }
      } else {
        yield* addMissingRows(Number.POSITIVE_INFINITY);
        const tail = changes.changeTail(piece.text);
        const replaces = widths.length < layout.ranks.length;
        yield `${output}</${prefix}sheetData>${replaces ? askForCalculation(tail, prefix) : tail}`;
      }
    }
  } finally {
    rows.return(undefined);
  }
}
