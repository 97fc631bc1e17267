import * as z from "zod";
import {
  ApolliaError,
  confirmationField,
  type Database,
  defineOperation,
  defineSection,
  type Lifecycle,
  type Log,
  type Operation,
  type Policy,
  sleep,
  takeTurns,
} from "#kernel";
import type { Eraser } from "./eraser.ts";
import type { Scope } from "./erasures.ts";
import { matching } from "./search.ts";
import { timeField } from "./time-field.ts";

export const journalSection = defineSection("journal", {
  retention_days: z
    .int()
    .min(1)
    .max(36_500)
    .optional()
    .describe("Captured content older than this is erased. Entries stay. Unset keeps everything."),
});

const HOUR_MS = 3_600_000;

interface RetentionParts {
  database: Database;
  eraser: Eraser;
  log: Log;
  policy: Policy;
  days: number | undefined;
}

/** Applies the retention at the start and then hourly, and gives the operation that erases on request. */
export function startRetention(
  { database, eraser, log, policy, days }: RetentionParts,
  lifecycle: Lifecycle,
): Operation {
  const stopping = new AbortController();
  const inTurn = takeTurns();
  let working = 0;
  // Whether the write-ahead log may hold erased content, as it does if the last runtime was killed in a pass.
  let lingers = days !== undefined;

  function erase(
    scope: Scope | undefined,
    by: "request" | "retention",
    signal: AbortSignal,
  ): Promise<number> {
    working += 1;
    return inTurn(async () => {
      const lingered = lingers;
      lingers = true;
      const erased = scope ? await eraser.erase(scope, by, signal) : 0;
      lingers = (lingered || erased > 0 || by === "request") && !(await eraser.emptyLog(signal));
      return erased;
    }).finally(() => {
      working -= 1;
    });
  }

  async function keepErasing(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const scope = days ? { before: new Date(Date.now() - days * 24 * HOUR_MS).toISOString() } : undefined;
      await erase(scope, "retention", signal).catch((error: unknown) => {
        if (!signal.aborted) log.error({ err: error }, "old content was not erased");
      });
      await sleep(HOUR_MS, signal).catch(() => {});
    }
  }

  lifecycle.onReady(() => void keepErasing(stopping.signal));
  lifecycle.keepAwake(() => working > 0);
  lifecycle.onDrain(() => {
    stopping.abort(new ApolliaError("interrupted", "The runtime stopped during the erasure. Run it again."));
    return inTurn(async () => {});
  });

  function scopeOf(task: string | undefined, before: string | undefined): Scope {
    if (before !== undefined && task === undefined) return { before };
    if (task === undefined || before !== undefined)
      throw new ApolliaError("invalid_input", "Give either --before DATE or --task ID.");
    if (database.prepare(`SELECT 1 ${matching(database, { task })}`).get({ task })) return { task };
    throw new ApolliaError("not_found", `The journal has no task ${task}. See: apollia-os task list`);
  }

  return defineOperation({
    name: "audit.erase",
    summary: "Erase for good what the journal captured. Its entries stay, and it still verifies.",
    route: "POST /audit/erase",
    input: z.strictObject({
      before: timeField("All that is older than this.").optional(),
      task: z.string().max(200).optional().describe("All of this task."),
      yes: confirmationField,
    }),
    output: z.object({
      erased: z.int().describe("How many entries lost their content."),
      wiped: z.boolean().describe("false while a reader of the database keeps the old bytes on disk."),
    }),
    command: { say: "Erased the content of {erased} entries." },
    async handler({ task, before, yes }, call) {
      if (
        policy.state === "invalid" ||
        policy.rules?.journal.required ||
        "journal.retention_days" in policy.locks
      ) {
        throw new ApolliaError(
          "policy_refused",
          "Your organisation's policy sets what the journal keeps, so nothing is erased on request. See: apollia-os policy show",
        );
      }
      const scope = scopeOf(task, before);
      if (!yes) {
        throw new ApolliaError(
          "confirmation_required",
          `This erases for good what the journal captured ${task ? `of ${task}` : `before ${before}`}.`,
        );
      }
      const erased = await erase(scope, "request", AbortSignal.any([call.signal, stopping.signal]));
      if (lingers) {
        call.notice(
          "Another reader has the database open, so the old bytes are still on disk. Run this again once it ends, or wait an hour.",
        );
      }
      return { erased, wiped: !lingers };
    },
  });
}
