import type { Database } from "#kernel";
import { eachEntry } from "./stored-journal.ts";

const COLUMNS = [
  "seq",
  "time",
  "kind",
  "agent",
  "task",
  "batch",
  "tool",
  "family",
  "by",
  "outcome",
  "status",
];

/** Where a formula could start, also for a spreadsheet that trims cells or splits at semicolons or tabs. */
const BEFORE_FORMULA = /(?<=^|[;\t\r\n])(?=[ "\u00a0]*[=+\-@\t\r])/g;

const inert = (value: unknown): string => String(value ?? "").replace(BEFORE_FORMULA, "'");

/** The journal as CSV, for reading. An entry's other fields share the column `details`, as JSON. */
export async function* exportTable(database: Database, signal: AbortSignal): AsyncGenerator<string> {
  const { default: papa } = await import("papaparse");
  yield `\ufeff${papa.unparse([[...COLUMNS, "details", "hash"]])}\r\n`;
  for await (const page of eachEntry(database, signal)) {
    const rows = page.map(({ body, hash }) => {
      const entry: Record<string, unknown> = JSON.parse(body);
      const others = Object.entries(entry).filter(([name]) => !COLUMNS.includes(name));
      // An escape keeps the JSON exact, where an apostrophe would change it.
      const details = JSON.stringify(Object.fromEntries(others)).replaceAll(";", "\\u003b");
      return [...COLUMNS.map((name) => inert(entry[name])), details, hash];
    });
    yield `${papa.unparse(rows)}\r\n`;
  }
}
