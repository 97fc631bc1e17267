import { renameSync, statSync } from "node:fs";
import type { Logger } from "pino";
import { codeOf } from "./errors.ts";

export type Log = Pick<Logger, "info" | "warn" | "error">;

const LARGEST_LOG = 8 * 2 ** 20;

const DEEPEST_CAUSE = 5;

/** Libraries hang requests, addresses and raw replies on their errors, and any of those may hold a secret. */
function describeError(error: unknown, depth: number = 0): unknown {
  if (!(error instanceof Error)) return typeof error === "string" ? error : undefined;
  return {
    type: error.constructor.name,
    code: codeOf(error) || undefined,
    message: error.message,
    stack: error.stack,
    cause:
      depth < DEEPEST_CAUSE && error.cause instanceof Error
        ? describeError(error.cause, depth + 1)
        : undefined,
  };
}

/** Opens the runtime's log, one JSON object a line. A log past 8 MiB is set aside first. */
export async function openLog(path: string): Promise<{ log: Log; close(): void }> {
  const { default: pino } = await import("pino");
  if ((statSync(path, { throwIfNoEntry: false })?.size ?? 0) > LARGEST_LOG) renameSync(path, `${path}.1`);
  const file = pino.destination({ dest: path, sync: true, mode: 0o600, maxLength: 2 ** 20 });
  // A full disk must not take the runtime down through its log.
  file.on("error", () => {});
  const log = pino(
    {
      base: null,
      serializers: { err: describeError },
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
    },
    file,
  );
  return { log, close: () => file.destroy() };
}
