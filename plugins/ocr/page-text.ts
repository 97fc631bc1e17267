import type { BoxItem, OCREngine } from "tesseract-wasm";
import { type Bitmap, scaleBitmap, turnBitmap } from "./bitmaps.ts";
import { measureSmallestPrint } from "./print-size.ts";

interface Reading {
  text: string;
  /** From 0 to 1, over all characters. Print reads at about 0.9 the right way up, and 0.3 upside down. */
  confidence: number;
}

/** Heights of a word, in pixels: under the first the engine drops letters, and at the second it does best. */
const SMALL_WORD = 15;
const GOOD_WORD = 28;
const LARGEST_ENLARGEMENT = 4;
/** The height of an "x", in pixels, beyond which the engine takes longer and reads no better. */
const AMPLE_PRINT = 13;
const SMALLEST_REDUCTION = 0.3;
/** Any nearer to 1, scaling costs the time that it saves. */
const USEFUL_REDUCTION = 0.9;
const CONVINCING = 0.6;
/** Handwriting and photographs read badly every way up, and a turn must not win among those by chance. */
const CLEAR_GAIN = 0.15;

function show(engine: OCREngine, { width, height, grey }: Bitmap): void {
  const pixels = new Uint32Array(width * height);
  for (let index = 0; index < pixels.length; index++)
    pixels[index] = 0xff000000 | ((grey[index] as number) * 0x010101);
  engine.loadImage({ width, height, data: new Uint8ClampedArray(pixels.buffer) });
}

/** Long words count for more, so that specks and lone letters decide nothing. */
function describeWords(boxes: BoxItem[]): { sideways: boolean; wordHeight: number | undefined } {
  const words = boxes
    .map(({ rect: { left, top, right, bottom } }) => {
      const [across, down] = [right - left, bottom - top];
      return { tall: down > across, length: Math.max(across, down), height: Math.min(across, down) };
    })
    // Anything thinner is a rule of a table or a form.
    .filter(({ length, height }) => height > 3 && length > 1.5 * height && length < 30 * height)
    .sort((first, second) => first.height - second.height);
  const lengthOf = (some: typeof words): number => some.reduce((sum, { length }) => sum + length, 0);
  const total = lengthOf(words);
  let passed = 0;
  const median = words.find(({ length }) => {
    passed += length;
    return passed >= total / 2;
  });
  return { sideways: lengthOf(words.filter(({ tall }) => tall)) > total / 2, wordHeight: median?.height };
}

function readShown(engine: OCREngine): Reading {
  let [characters, sum] = [0, 0];
  const words = engine.getTextBoxes("word");
  for (const { text, confidence } of words) {
    characters += text.trim().length;
    sum += text.trim().length * confidence;
  }
  // The engine reads upward lines well but out of order, so such a reading must lose to the upright one.
  const weight = describeWords(words).sideways ? 0.5 : 1;
  return { text: engine.getText().trim(), confidence: characters === 0 ? 0 : (weight * sum) / characters };
}

/** The same both ways: narrowing alone saves more time, but loses decimal points and doubled digits. */
function chooseReduction(bitmap: Bitmap): number {
  const factor = AMPLE_PRINT / (measureSmallestPrint(bitmap) ?? AMPLE_PRINT);
  return factor > USEFUL_REDUCTION ? 1 : Math.max(SMALLEST_REDUCTION, factor);
}

/**
 * Yields "" after each pass as a sign of life, then the page's text. An upright page of ordinary print takes one pass:
 * its layout, which tells the size and direction of its words, is the first half of recognition anyway.
 * The engine's own `getOrientation` is not used, since it calls many upright pages sideways.
 */
export async function* readPageText(engine: OCREngine, original: Bitmap): AsyncGenerator<string> {
  const reduction = chooseReduction(original);
  const reduced = await scaleBitmap(original, reduction);
  show(engine, reduced);
  const boxes = engine.getBoundingBoxes("word");
  const { sideways, wordHeight = GOOD_WORD } = describeWords(boxes);
  const bitmap =
    wordHeight < SMALL_WORD
      ? await scaleBitmap(original, Math.min(LARGEST_ENLARGEMENT, (reduction * GOOD_WORD) / wordHeight))
      : reduced;

  let best: Reading | undefined;
  for (const degrees of sideways ? [90, 270, 0, 180] : [0, 180, 90, 270]) {
    if (degrees !== 0) show(engine, await turnBitmap(bitmap, degrees));
    else if (best || bitmap !== reduced) show(engine, bitmap);
    const reading = readShown(engine);
    if (!best || reading.confidence > best.confidence + CLEAR_GAIN) best = reading;
    if (best.confidence >= CONVINCING || boxes.length === 0) break;
    yield "";
  }
  engine.clearImage();
  yield best?.text ?? "";
}
