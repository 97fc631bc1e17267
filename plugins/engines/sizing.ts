import { ApolliaError, formatBytes } from "#kernel";
import type { Capacity } from "#plugins/models";
import type { ModelFile } from "./index.ts";

export interface Machine {
  memory: number;
  cores: number;
}

const [SMALLEST_CONTEXT, USUAL_CONTEXT] = [2048, 16_384];
const WORKING_BUFFERS = 300e6;

/** Context comes first, then slots, within a share of the memory that leaves the person's own work room. */
export function sizeToMachine(
  model: ModelFile,
  { memory, cores }: Machine,
  wanted: Partial<Capacity>,
): Capacity {
  const spare = memory * 0.85 - model.bytes - WORKING_BUFFERS;
  const tokensIn = (bytes: number): number => bytes / model.cacheBytesPerToken;
  if (tokensIn(spare) < SMALLEST_CONTEXT) {
    throw new ApolliaError(
      "model_too_large",
      `A model of ${formatBytes(model.bytes)} does not fit in ${formatBytes(memory)} of memory. Choose a smaller one: apollia-os model catalog`,
    );
  }
  const tokens = tokensIn(Math.min(spare, memory * 0.2));
  const share = Math.max(SMALLEST_CONTEXT, Math.floor(tokens / (wanted.slots ?? 1) / 1024) * 1024);
  const contextTokens = Math.min(
    model.trainedContext,
    wanted.contextTokens ?? Math.min(USUAL_CONTEXT, share),
  );
  // Even on two cores, an engine evaluates four short prompts together much faster than in turn.
  const affordable = Math.floor(tokensIn(Math.min(spare, memory * 0.3)) / contextTokens);
  const slots = wanted.slots ?? Math.max(1, Math.min(8, Math.max(4, cores), affordable));
  return { contextTokens, slots };
}
