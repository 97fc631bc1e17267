import { readFile } from "node:fs/promises";
import { createOCREngine, type OCREngine, supportsFastBuild } from "tesseract-wasm";
import { ApolliaError } from "#kernel/lean";
import type { DataFile } from "./language-data.ts";
import { matchesPin, PINS } from "./pins.ts";

// The network calls two tiny functions for every neuron. Inlining them saves a twentieth of a page's time, and is V8's default from 13 on.
const INLINING = { 11: "--wasm-inlining", 12: "--experimental-wasm-inlining" }[
  Number.parseInt(process.versions.v8, 10)
];
if (INLINING) process.getBuiltinModule("node:v8").setFlagsFromString(INLINING);

let loaded: { language: string; engine: OCREngine } | undefined;

/** This process's engine, which keeps its model from one page to the next. */
export async function openEngine({ language, path }: DataFile): Promise<OCREngine> {
  if (loaded?.language === language) return loaded.engine;
  const model = await readFile(path);
  // The file may have changed since it was found, so the check is on the very bytes that are loaded.
  if (!PINS.some((pin) => pin.language === language && matchesPin(model, pin)))
    throw new ApolliaError(
      "invalid_input",
      `${path} does not have the pinned SHA-256. Run: apollia-os ocr install`,
    );

  const build = supportsFastBuild() ? "tesseract-core.wasm" : "tesseract-core-fallback.wasm";
  const wasmBinary = await readFile(new URL(build, import.meta.resolve("tesseract-wasm")));
  const engine = await createOCREngine({ wasmBinary });
  engine.loadModel(model);
  loaded = { language, engine };
  return engine;
}

/** An engine that has thrown is in an unknown state, so the next page gets a new one. */
export function discardEngine(): void {
  loaded = undefined;
}
