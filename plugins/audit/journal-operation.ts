import * as z from "zod";
import { ApolliaError, defineStandalone, formatBytes } from "#kernel";
import { matching } from "./search.ts";
import { type StoredEntry, withJournal } from "./stored-journal.ts";
import { timeField } from "./time-field.ts";

const LARGEST_PAGE = 64 * 2 ** 20;

const only = (description: string): z.ZodOptional<z.ZodString> =>
  z.string().min(1).max(200).optional().describe(description);

export const journalOperation = defineStandalone({
  name: "audit.journal",
  summary: "Show the latest journal entries that match every filter given, oldest first.",
  route: "GET /audit/journal",
  input: z.strictObject({
    task: only("Only this task's."),
    batch: only("Only this batch's, with those of its items."),
    agent: only("Only this agent's."),
    tool: only("Only those about this tool."),
    kind: only("Only this kind (tool.refused) or group of kinds (permission)."),
    since: timeField("Only from then on.").optional(),
    until: timeField("Only before then.").optional(),
    after: z.int().min(0).optional().describe("Start after this entry, instead of showing the latest."),
    before: z.int().min(1).optional().describe("End before this entry."),
    limit: z.int().min(1).max(100_000).default(1000).describe("How many at most."),
    content: z.boolean().default(false).describe("Add what was captured: messages, arguments and results."),
  }),
  output: z.array(z.looseObject({ seq: z.int(), time: z.string(), kind: z.string(), hash: z.string() })),
  command: {
    columns: ["seq", "time", "kind", "agent", "task", "tool", "by", "outcome", "status", "captured"],
    empty: "No entries.",
  },
  async handler({ limit, content, ...filters }, call, { home }) {
    if (filters.since && filters.until && filters.since >= filters.until)
      throw new ApolliaError("invalid_input", "since: give a time before until.");
    const backwards = filters.after === undefined;
    const page = await withJournal(home, (database) => {
      const found = database
        .prepare<Record<string, unknown>, number>(
          `SELECT seq ${matching(database, filters)} ORDER BY seq ${backwards ? "DESC" : ""} LIMIT :limit`,
        )
        .pluck()
        .all({ ...filters, limit: limit + 1 });
      const read = database.prepare<[number], StoredEntry>(
        `SELECT body, hash, ${content ? "content" : "NULL"} AS content FROM journal WHERE seq = ?`,
      );
      // "No entries" must not pass for "nothing happened" when a name is only mistyped.
      for (const name of found.length === 0 ? (["task", "batch", "agent", "tool", "kind"] as const) : []) {
        const alone = { [name]: filters[name] };
        if (filters[name] && !database.prepare(`SELECT 1 ${matching(database, alone)} LIMIT 1`).get(alone))
          call.notice(`No entry at all has the ${name} "${filters[name]}". Check its spelling.`);
      }
      const entries = [];
      let size = 0;
      for (const seq of found) {
        if (entries.length === limit || size > LARGEST_PAGE) {
          const why = size > LARGEST_PAGE ? `, which pass ${formatBytes(LARGEST_PAGE)}` : "";
          const next = `${backwards ? "--before" : "--after"} ${found[entries.length - 1]}`;
          call.notice(`Showing ${entries.length} entries${why}. For more, use: ${next}`);
          break;
        }
        const row = read.get(seq) as StoredEntry;
        size += row.body.length + (row.content?.length ?? 0);
        entries.push({ ...JSON.parse(row.body), hash: row.hash, captured: row.content ?? undefined });
      }
      return backwards ? entries.reverse() : entries;
    });
    return page ?? [];
  },
});
