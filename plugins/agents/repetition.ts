import { ApolliaError, parseJson, sha256, type ToolCall } from "#kernel";
import type { StoredMessage } from "./messages.ts";

/** Watches a task's messages for steps that get nowhere. */
export interface RepetitionWatch {
  observe(message: StoredMessage): void;
  /** After a step's results: gives the one warning when it is due, and throws if the model went on after it. */
  review(): string | undefined;
}

/** A step counts as a repeat if it had the same calls and results as one of this many before it. */
const MEMORY = 6;
const REPEATS_BEFORE_WARNING = 2;
const REFUSALS_BEFORE_WARNING = 3;

const WARNING = "[Warning:";

function canonical({ name, arguments: text }: ToolCall): string {
  const value = parseJson(text);
  return name + JSON.stringify(typeof value === "object" && value ? Object.entries(value).sort() : text);
}

export function watchRepetition(): RepetitionWatch {
  const recent: string[] = [];
  let step = { calls: [] as ToolCall[], results: [] as string[], allRefused: true };
  let [repeats, refusals, warned] = [0, 0, false];

  function closeStep(): void {
    const signature = sha256([...step.calls.map(canonical).sort(), ...step.results.sort()].join("\0"));
    repeats = recent.includes(signature) ? repeats + 1 : 0;
    refusals = step.allRefused ? refusals + 1 : 0;
    if (recent.push(signature) > MEMORY) recent.shift();
  }

  return {
    observe(message) {
      if (message.role === "assistant") step = { calls: message.calls, results: [], allRefused: true };
      if (message.role === "notice" && message.content.startsWith(WARNING)) warned = true;
      if (message.role !== "tool") return;
      step.allRefused &&= message.status === "refused";
      if (step.results.push(message.content) === step.calls.length) closeStep();
    },
    review() {
      const stuck = refusals >= REFUSALS_BEFORE_WARNING || repeats >= REPEATS_BEFORE_WARNING;
      if (!stuck) return undefined;
      const names = [...new Set(step.calls.map(({ name }) => name.slice(0, 64)))].join(", ");
      const habit = step.allRefused
        ? "making calls that are unknown, invalid or refused"
        : "repeating the same calls";
      if (!warned)
        return `${WARNING} you keep ${habit}. Do something else, or answer now. Next time the task fails.]`;
      throw new ApolliaError(
        "loop_detected",
        `The model kept ${habit} (${names}) after a warning. Reword the request, check the agent's tools and folders, or use a stronger model.`,
      );
    },
  };
}
