import type { Bitmap } from "./bitmaps.ts";

/** A strip of a page is a few letters wide, so that neither skew nor columns run its lines together. */
const STRIPS = 16;
/** A change of grey that ink makes and the grain of paper does not, whichever of the two is the darker. */
const STEP = 64;
/** Several letters side by side make this many steps. An accent, a rule or a speck does not. */
const STEPS_IN_PRINT = 14;
/** Dotted lines are thinner. */
const THINNEST_PRINT = 5;
/** With fewer pieces of print than this, they may be a title or a drawing. */
const ENOUGH_PIECES = 30;
const STRAY_PIECES = 2;

function countSteps(grey: Uint8Array, start: number, end: number): number {
  let steps = 0;
  let level = grey[start] as number;
  for (let index = start + 1; index < end; index++) {
    const value = grey[index] as number;
    if (Math.abs(value - level) <= STEP) continue;
    level = value;
    steps++;
  }
  return steps;
}

/** How many of these rows cross most letters, which leaves out ascenders and descenders. 0 if they are not print. */
function measureBody(stepsByRow: number[]): number {
  const most = Math.max(...stepsByRow);
  return most < STEPS_IN_PRINT ? 0 : stepsByRow.filter((steps) => steps > most / 3).length;
}

/**
 * The height in pixels of an "x" in the smallest print on a page, or nothing if there is too little to tell.
 * The engine's layout would say so too, but at twenty times the cost.
 */
export function measureSmallestPrint({ width, height, grey }: Bitmap): number | undefined {
  const heights: number[] = [];
  const stripWidth = Math.ceil(width / STRIPS);
  for (let left = 0; left < width; left += stripWidth) {
    const right = Math.min(width, left + stripWidth);
    let piece: number[] = [];
    for (let row = 0; row <= height; row++) {
      const steps = row < height ? countSteps(grey, row * width + left, row * width + right) : 0;
      if (steps > 0) piece.push(steps);
      else if (piece.length > 0) {
        const body = measureBody(piece);
        if (body >= THINNEST_PRINT) heights.push(body);
        piece = [];
      }
    }
  }
  if (heights.length < ENOUGH_PIECES) return undefined;
  return heights.sort((first, second) => first - second)[STRAY_PIECES];
}
