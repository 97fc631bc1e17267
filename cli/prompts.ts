import { createInterface } from "node:readline";
import * as clack from "@clack/prompts";
import type { Answer, Approval } from "#kernel";
import { harmless } from "./render.ts";

const output = process.stderr;

export async function confirm(message: string): Promise<boolean> {
  return (await clack.confirm({ message, output })) === true;
}

export async function askSecret(message: string): Promise<string> {
  const typed = await clack.password({ message, output });
  return typeof typed === "string" ? typed : "";
}

const KEYS: Partial<Record<Answer, string[]>> = {
  once: ["y", "yes", "once", "ok", "oui"],
  run: ["r", "run"],
  always: ["a", "always"],
  refuse: ["n", "no", "refuse", "non"],
};

/**
 * Gives no answer when the person interrupts, or when `signal` says that the question is closed.
 * There is no default: an Enter typed ahead, while the model was still writing, must not answer anything.
 */
export async function askApproval(
  { kind, agent, batch, tool, family, target, answers }: Approval,
  signal: AbortSignal,
): Promise<{ answer?: Answer; value?: string }> {
  const labels: Partial<Record<Answer, string>> = {
    run: `${tool} for this ${batch ? "batch" : "run"}`,
    always: `always (${family} for ${agent})`,
  };
  const keyed = kind === "question" ? [] : answers.filter((answer) => KEYS[answer]);
  const takesText = answers.includes("answer");
  const keys = keyed.map(
    (answer) =>
      `${KEYS[answer]?.[0]} = ${kind === "plan" && answer === "once" ? "go ahead" : (labels[answer] ?? answer)}`,
  );
  const choices =
    kind === "question"
      ? "Your answer, or /skip"
      : [...keys, ...(takesText ? ["or say what to change"] : [])].join(", ");
  if (kind === "permission") output.write(`${harmless(`Allow ${tool} on ${JSON.stringify(target)}?`)}\n`);
  const reader = createInterface({ input: process.stdin, output, prompt: `${choices}: `, signal });
  reader.prompt();
  try {
    for await (const line of reader) {
      const answer = keyed.find((offered) => KEYS[offered]?.includes(line.trim().toLowerCase()));
      if (answer) return { answer };
      if (takesText && line.trim())
        return line.trim() === "/skip" ? { answer: "refuse" } : { answer: "answer", value: line };
      reader.prompt();
    }
    output.write("\n");
    return {};
  } finally {
    reader.close();
  }
}
