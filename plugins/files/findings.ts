import type { ToolScope } from "#kernel";
import { displayPath } from "./confinement.ts";

/** The lines of a listing or a search. It says what it left out, so that a gap never reads as "nothing there". */
export interface Findings {
  add(line: string): void;
  skip(path: string): void;
  isFull(): boolean;
  report(whenEmpty: string, whenFull: string): string;
}

export function collectFindings(scope: ToolScope): Findings {
  const lines: string[] = [];
  const skipped = new Set<string>();
  let room = Math.max(scope.resultLimit - 500, scope.resultLimit / 2);
  return {
    add(line) {
      room -= line.length + 1;
      if (room >= 0) lines.push(line);
    },
    skip: (path) => void skipped.add(path),
    isFull: () => room < 0,
    report(whenEmpty, whenFull) {
      const examples = [...skipped].slice(0, 3).map((path) => displayPath(path, scope));
      const notes = [
        room < 0 ? `[There is more. ${whenFull}]` : lines.length === 0 && whenEmpty,
        skipped.size > 0 &&
          `[${skipped.size} not searched, being missing, unreadable or not text, such as: ${examples.join(", ")}]`,
      ];
      return [...lines, ...notes.filter(Boolean)].join("\n");
    },
  };
}
