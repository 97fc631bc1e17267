import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, it } from "vitest";
import { boot, tempFolder } from "#testing";
import { PDFJS, patchPdfjs } from "../../scripts/library-trims.ts";
import { documentsPlugin } from "../documents/plugin.ts";
import { pdfPlugin } from "./plugin.ts";
import readUnpatched from "./read.worker.ts";
import { buildPdf, show } from "./test-pdfs.ts";

const number = (min, max) => fc.integer({ min: min * 10, max: max * 10 }).map((tenths) => tenths / 10);
const operation = (name, ...operands) => fc.tuple(...operands).map((values) => `${values.join(" ")} ${name}`);
const matrix = (name) => operation(name, ...Array(4).fill(number(-1, 1)), number(0, 60), number(0, 40));
const words = fc.stringMatching(/^[a-zé0-9 ]{1,14}$/).map((text) => `(${text})`);
const step = fc.oneof(
  { weight: 6, arbitrary: operation("Tj", words) },
  operation("] TJ", fc.constant("["), words, number(-900, 900), words),
  matrix("cm"),
  matrix("Tm"),
  operation("Td", number(-20, 20), number(-9, 9)),
  operation("Tf", fc.constant("/F"), number(1, 9)),
  operation("Ts", number(-4, 4)),
  operation("Tz", number(50, 150)),
  operation("Tc", number(-1, 2)),
  fc.constantFrom("q", "Q", "/X3 Do"),
);

it("reads any text with the patched PDF.js of the build as with the published one", async () => {
  const { call } = await boot({ plugins: [documentsPlugin, pdfPlugin] });
  const file = join(tempFolder(), "a.pdf");
  const objects = [["/Subtype/Form/BBox[0 0 200 100]/Matrix[1 0.1 0 1 3 2]", show("form", 20, 20)]];
  const page = fc
    .array(step, { minLength: 20, maxLength: 300, size: "max" })
    .map((steps) => `${show("start")}BT /F 4 Tf 60 50 Td ${steps.join("\n")} ET`);
  await fc.assert(
    fc.asyncProperty(fc.array(page, { minLength: 1, maxLength: 4 }), async (pages) => {
      writeFileSync(file, buildPdf(pages, { objects }));
      const expected = [];
      for await (const blocks of readUnpatched({ path: file }))
        expected.push(...blocks.filter(({ kind }) => kind === "text").map(({ text }) => text));
      const { segments } = await call("document.read", { file });
      expect(segments.map(({ text }) => text)).toEqual(expected);
    }),
    { numRuns: 40 },
  );
});

it("refuses to patch a PDF.js in which a hot spot is missing or ambiguous", () => {
  const source = readFileSync(new URL(`../../node_modules/${PDFJS}`, import.meta.url), "utf8");
  expect(() => patchPdfjs(source.replaceAll("getCharPositions(", "renamed("))).toThrow("0 times");
  expect(() => patchPdfjs(source + source)).toThrow("2 times");
});
