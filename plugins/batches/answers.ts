import { evidenceName, type Output, type Value } from "./outputs.ts";

/** Why an answered item needs a look. */
export interface Flag {
  /** Absent when it concerns the whole item. */
  output?: string;
  reason: string;
}

/** By header. */
export type Answer = Record<string, Value>;

/** A model that copies a passage still changes its case, its spaces and its kind of quotes. */
function flatten(text: string): string {
  return text
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[‘’ʼ`]/g, "'")
    .replace(/[‐-―]/g, "-")
    .replace(/[\s"“”«»\u200b\u2060]+/g, " ");
}

export function occursIn(item: string, passage: string): boolean {
  const wanted = flatten(passage).replace(/^[ .]+|[ .]+$/g, "");
  return /[\p{L}\p{N}]/u.test(wanted) && flatten(item).includes(wanted);
}

/** Sorts out what the model said. `item` is the text that it was given, when evidence was asked for. */
export function reviewAnswer(
  said: Answer,
  outputs: Output[],
  item: string | undefined,
): { answer: Answer; flags: Flag[] } {
  const answer: Answer = {};
  const flags: Flag[] = [];
  for (const output of outputs) {
    const given = said[output.name] ?? null;
    const value = typeof given === "string" ? given.trim().toWellFormed() || null : given;
    answer[output.name] = value;
    if (value === null) flags.push({ output: output.name, reason: "The model does not know." });
    if (item === undefined) continue;
    const passage = String(said[evidenceName(output)] ?? "").trim();
    const holds = value !== null && occursIn(item, passage);
    answer[evidenceName(output)] = holds ? passage : null;
    if (value !== null && !holds)
      flags.push({ output: output.name, reason: "The model gave no evidence that occurs in the item." });
  }
  return { answer, flags };
}

export const describeFlags = (flags: Flag[]): string =>
  flags.map(({ output, reason }) => (output ? `${output}: ${reason}` : reason)).join(" ");
