import fc from "fast-check";
import { expect, it } from "vitest";
import { parseQuery, termsOf } from "#kernel";
import { excerptOf } from "./excerpts.ts";
import { createCutter, LONGEST_PASSAGE } from "./passages.ts";

function cut(blocks) {
  const cutter = createCutter();
  return [...blocks.flatMap((block) => [...cutter.add(block)]), ...cutter.finish()];
}
const row = (sheet, row, ...cells) => ({
  kind: "row",
  sheet,
  row,
  cells,
  columns: cells.map((_, rank) => rank + 1),
});
const prose = fc
  .array(
    fc.oneof(
      fc.string({ unit: "grapheme" }),
      fc.constantFrom(" ", "\n", ". ", "😀".repeat(700), "word ".repeat(90)),
    ),
  )
  .map((parts) => parts.join(""));

it("loses no text, and never spans pages or splits a character", () => {
  const squeeze = (texts) => texts.join("").replace(/\s/g, "");
  fc.assert(
    fc.property(fc.array(prose), (pages) => {
      const passages = cut(pages.map((text, rank) => ({ kind: "text", page: rank + 1, text })));
      for (const { text } of passages)
        expect(text.length <= LONGEST_PASSAGE && text.isWellFormed()).toBe(true);
      for (const [rank, text] of pages.entries()) {
        const own = passages.filter(({ location }) => location === `page ${rank + 1}`);
        expect(squeeze(own.map(({ text }) => text))).toBe(squeeze([text]));
      }
    }),
  );
});

it("keeps an excerpt within its length, and shows the word that was asked for", () => {
  fc.assert(
    fc.property(prose, prose, fc.integer({ min: 100, max: 700 }), (before, after, length) => {
      const text = `${before} Zébulon ${after}`;
      for (const block of [{ kind: "text", text }, row("S", 2, text)]) {
        const passage = cut([row("S", 1, before, "h"), block]).find(({ text }) => text.includes("Zébulon"));
        if (!passage) continue;
        const excerpt = excerptOf(passage, ["zebulon"], length);
        expect(excerpt).toContain("Zébulon");
        expect(excerpt.length).toBeLessThanOrEqual(length);
      }
    }),
  );
});

it("makes of any query only terms that hold no syntax", () => {
  fc.assert(
    fc.property(fc.string({ unit: "binary" }), fc.string(), (one, other) => {
      for (const term of parseQuery(one + other).terms) expect(term).toMatch(/^[\p{L}\p{N}\p{M}]+$/u);
    }),
  );
});

it("keeps a filler that is a name, or all there is", () => {
  expect(parseQuery("What is the vitamin A in thé?").terms).toEqual(["vitamin", "a", "the"]);
  expect(parseQuery("the who").terms).toEqual(["the", "who"]);
  expect(termsOf("taxes classes bateaux parties")).toEqual(termsOf("tax class bateau party"));
});

it("finds each sheet's header, under a title too", () => {
  const passages = cut([
    ...[row("A", 1, "Report"), row("A", 3, "Name", "2024"), row("A", 4, "Bolt", "4", "5", "6")],
    ...[row("B", 1, "Town", "Code"), row("B", 2, "Lyon", "69")],
  ]);
  expect(passages.map(({ location, header }) => [location, header])).toEqual([
    ["sheet A, row 1", "1: Report"],
    ["sheet A, rows 3-4", "3: Name | 2024"],
    ["sheet B, rows 1-2", "1: Town | Code"],
  ]);
});

it("counts lines through a block that it splits", () => {
  const text = Array.from({ length: 15 }, () => "x".repeat(99)).join("\n");
  expect(cut([{ kind: "text", line: 5, text }]).map(({ location }) => location)).toEqual([
    "lines 5-14",
    "lines 15-19",
  ]);
});
