import fc from "fast-check";
import { expect, it } from "vitest";
import { readDocumentPart } from "#plugins/documents";
import { bootAgent, calls, says, scriptedReader } from "#testing";

const page = (number, text) => ({ kind: "text", page: number, text });
const row = (sheet, number, cells, columns) => ({ kind: "row", sheet, row: number, cells, columns });

it("gives a model a document by page or by sheet, and says what was not read", async () => {
  const files = {
    "report.script": JSON.stringify([
      [
        { kind: "outline", pages: 3 },
        page(1, "One"),
        page(2, "Two"),
        { kind: "unread", page: 3, code: "no_text", reason: "Blank." },
      ],
    ]),
    "book.script": JSON.stringify([
      [{ kind: "outline", sheets: ["A", "B"] }, row("A", 1, ["x"], [1]), row("B", 7, ["y", "z\nz"], [2, 4])],
    ]),
  };
  const reads = [
    { path: "report.script" },
    { path: "report.script", page: 2 },
    { path: "book.script" },
    { path: "book.script", sheet: "a" },
  ];
  const script = [calls(...reads.map((input) => ["file_read", input])), says("ok")];
  const { run, model } = await bootAgent(script, { files, extra: [scriptedReader()] });
  await run();
  expect(model.results()).toEqual([
    "[Page 1]\nOne\n[Page 2]\nTwo\n[Page 3]\n[Not read. Blank.]\n",
    "[Page 2]\nTwo\n[There are 3 pages. The next is page=3.]",
    "[Sheets: A, B]\n[Sheet A]\n1: x\n[Sheet B]\n7:  | y |  | z z\n",
    "[Sheet A]\n1: x\n",
  ]);
});

it("gives all of any document, exactly once, to a reader that follows the footers", async () => {
  const words = fc.string({
    unit: fc.constantFrom("a", "b", "a\nb"),
    minLength: 1,
    maxLength: 40,
    size: "max",
  });
  const parts = fc.array(fc.array(words, { minLength: 1, maxLength: 3 }), { minLength: 1, maxLength: 5 });
  await fc.assert(
    fc.asyncProperty(parts, fc.boolean(), fc.integer({ min: 12, max: 120 }), async (pages, paged, room) => {
      async function* read(only) {
        yield [{ kind: "outline", pages: paged ? pages.length : undefined }];
        for (const [index, texts] of pages.entries()) {
          if (!only || only === index + 1)
            yield texts.map((text) => page(paged ? index + 1 : undefined, text));
        }
      }
      let [gathered, next] = ["", {}];
      while (next) {
        const part = await readDocumentPart(read(next.page), { page: next.page }, next, room);
        const footer = /\[(?:Line|There are)[^\]]*\]$/.exec(part);
        gathered += part.slice(0, footer?.index).replace(/\[Page \d\]|\n/g, "");
        next =
          footer &&
          Object.fromEntries(
            [...footer[0].matchAll(/(\w+)=(\d+)/g)].map(([, key, value]) => [key, Number(value)]),
          );
      }
      expect(gathered).toBe(pages.flat().join("").replaceAll("\n", ""));
    }),
    { numRuns: 500 },
  );
});
