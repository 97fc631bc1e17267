import fc from "fast-check";
import { expect, test } from "vitest";
import { measureSmallestPrint } from "./print-size.ts";

const WIDTH = 1600;

/** A row of upright strokes for each height, which is all that the measure sees of a line of print. */
function drawLines(heights, { ink = 0, paper = 255 } = {}) {
  const strokes = Array.from({ length: WIDTH }, (_, column) => (column % 8 < 3 ? ink : paper));
  const gap = Array(WIDTH * 3).fill(paper);
  const lines = heights.map((height) => [
    Buffer.from(gap),
    Buffer.alloc(WIDTH * height, Buffer.from(strokes)),
  ]);
  const grey = Buffer.concat(lines.flat());
  return { width: WIDTH, height: grey.length / WIDTH, grey };
}

test("the smallest line gives the measure, in dark, light or faint ink", () => {
  const heights = fc.array(fc.integer({ min: 5, max: 60 }), { minLength: 2, maxLength: 8 });
  const colours = fc.constantFrom({}, { ink: 255, paper: 0 }, { ink: 170, paper: 245 });
  fc.assert(
    fc.property(heights, colours, (lines, colour) => {
      expect(measureSmallestPrint(drawLines(lines, colour))).toBe(Math.min(...lines));
    }),
    { seed: 1, numRuns: 30 },
  );
});

test("a dotted line is not print", () => {
  expect(measureSmallestPrint(drawLines([30, 3, 30]))).toBe(30);
});

test("a lone title, the grain of paper and a single pixel give no measure", () => {
  expect(measureSmallestPrint(drawLines([60]))).toBeUndefined();
  expect(measureSmallestPrint(drawLines([30, 30, 30], { ink: 215 }))).toBeUndefined();
  expect(measureSmallestPrint({ width: 1, height: 1, grey: Buffer.alloc(1) })).toBeUndefined();
});
