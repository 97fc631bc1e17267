import type { Block, RowBlock } from "#plugins/documents";
import { createOdsStyles, odsCellText } from "./ods-cells.ts";
import { damaged, reportUncalculated, tooLarge, type Uncalculated } from "./problems.ts";
import { type Attributes, attributeOf, createXmlParser, joinText, type XmlParser } from "./xml.ts";

/** A few bytes can repeat a cell billions of times, so what repeats expand to has limits of its own. */
const [MOST_CELLS, MOST_CHARACTERS] = [100_000_000, 4_000_000_000];
const [FURTHEST_ROW, FURTHEST_COLUMN] = [2 ** 24, 16_384];
const BATCH_CELLS = 2000;

/** Drawings, linked copies and past versions have paragraphs or tables too, which are not the sheet's. */
const FOREIGN = /^(shapes|dde-links|tracked-changes)$/;
const SPACING: Attributes = { tab: "\t", "line-break": "\n" };

function countOf(attributes: Attributes, name: string): number {
  const count = attributeOf(attributes, name) ?? "1";
  if (!/^\d+$/.test(count)) throw damaged("a repeat count is not a number");
  return Number(count);
}

export interface OdsRows {
  parser: XmlParser;
  /** What has been parsed since the last call, with repeated rows spelled out a batch at a time. */
  take(): Generator<Block[]>;
}

export type OdsCellText = typeof odsCellText;

export function createOdsRows(
  isWanted: (sheet: string) => boolean,
  textOf: OdsCellText = odsCellText,
): OdsRows {
  const parsed: { block: Block; repeat: number }[] = [];
  const styles = createOdsStyles();
  let uncalculated: Uncalculated | undefined;
  let row: RowBlock & { sheet: string } = { kind: "row", sheet: "", row: 1, cells: [], columns: [] };
  let cell: { attributes: Attributes; text: string; paragraphs: number } | undefined;
  let [rowRepeat, column, cells, characters, skipped, inParagraph] = [1, 1, 0, 0, 0, 0];

  function addText(text: string): void {
    if (cell && inParagraph > 0 && skipped === 0) cell.text = joinText(cell.text, text);
  }

  function closeCell({ attributes, text: shown }: NonNullable<typeof cell>): void {
    const repeat = countOf(attributes, "number-columns-repeated");
    const text = textOf(attributes, shown, styles);
    if (text !== "") {
      cells += repeat * rowRepeat;
      characters += repeat * rowRepeat * text.length;
      if (cells > MOST_CELLS || characters > MOST_CHARACTERS)
        throw tooLarge("over 100 million cells, or 4 billion characters");
      if (row.row + rowRepeat - 1 > FURTHEST_ROW || column + repeat - 1 > FURTHEST_COLUMN)
        throw damaged("a cell is outside its sheet");
      for (let offset = 0; offset < repeat; offset++) {
        row.cells.push(text);
        row.columns.push(column + offset);
      }
    } else if (
      attributeOf(attributes, "formula") &&
      !attributeOf(attributes, "value-type") &&
      cell?.paragraphs === 0
    ) {
      uncalculated ??= { count: 0, row: row.row, column };
      uncalculated.count += repeat * rowRepeat;
    }
    column += repeat;
  }

  const parser = createXmlParser({
    open(name, read) {
      // Whatever a cell holds beside its paragraphs is anchored to it: a comment, a picture, a shape.
      const isAnchored = cell && inParagraph === 0 && name !== "p" && name !== "h";
      if (skipped > 0 || isAnchored || FOREIGN.test(name)) skipped += 1;
      else if (name === "table-cell" || name === "covered-table-cell")
        cell = { attributes: read(), text: "", paragraphs: 0 };
      else if (name === "p" || name === "h") {
        inParagraph += 1;
        if (cell && cell.paragraphs++ > 0) addText("\n");
      } else if (name === "table-row") [rowRepeat, column] = [countOf(read(), "number-rows-repeated"), 1];
      else if (name === "table") {
        row = { ...row, sheet: attributeOf(read(), "name") ?? "", row: 1 };
        if (!isWanted(row.sheet)) skipped = 1;
      } else if (!cell) styles.note(name, read);
      else
        addText(name === "s" ? " ".repeat(Math.min(countOf(read(), "c"), 2 ** 21)) : (SPACING[name] ?? ""));
    },
    text: addText,
    close(name) {
      if (skipped > 0) skipped -= 1;
      else if (name === "p" || name === "h") inParagraph -= 1;
      else if (cell && (name === "table-cell" || name === "covered-table-cell")) {
        closeCell(cell);
        cell = undefined;
      } else if (name === "table-row") {
        if (row.cells.length > 0) parsed.push({ block: row, repeat: rowRepeat });
        row = { kind: "row", sheet: row.sheet, row: row.row + rowRepeat, cells: [], columns: [] };
      } else if (name === "table" && uncalculated) {
        parsed.push({ block: reportUncalculated(row.sheet, uncalculated), repeat: 1 });
        uncalculated = undefined;
      }
    },
  });

  function* take(): Generator<Block[]> {
    let [blocks, size]: [Block[], number] = [[], 0];
    for (const { block, repeat } of parsed.splice(0)) {
      for (let offset = 0; offset < repeat; offset++) {
        blocks.push(block.kind === "row" && offset > 0 ? { ...block, row: block.row + offset } : block);
        size += block.kind === "row" ? block.cells.length : 0;
        if (size < BATCH_CELLS) continue;
        yield blocks;
        [blocks, size] = [[], 0];
      }
    }
    yield blocks;
  }

  return { parser, take };
}
