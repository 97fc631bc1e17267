import { ApolliaError, messageOf } from "#kernel";
import type { Schedule } from "./trigger.ts";

const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const LONGEST_INTERVAL_MS = 366 * 86_400_000;

/** `90s`, `15m`, `1h30m` or `7d`, in milliseconds. */
export function parseInterval(text: string): number {
  const parts = /^(\d+[smhd])+$/.test(text) ? [...text.matchAll(/(\d+)(.)/g)] : [];
  const total = parts.reduce((sum, [, count, unit = ""]) => sum + Number(count) * (UNIT_MS[unit] ?? 0), 0);
  if (total > 0 && total <= LONGEST_INTERVAL_MS) return total;
  throw new ApolliaError("invalid_input", "every: give a time from 1s to 366d, such as 15m or 1h30m.");
}

export function checkTimezone(timeZone: string | undefined): string {
  try {
    const resolved = new Intl.DateTimeFormat("en", { timeZone }).resolvedOptions().timeZone;
    // A system whose own zone has no usable name is caught here.
    return timeZone ?? checkTimezone(resolved ?? "");
  } catch {
    throw new ApolliaError("invalid_input", "timezone: give a name such as Europe/Paris or UTC.");
  }
}

/** The first time after `now`. An interval keeps in step with `last`, so that delays do not add up. */
export async function nextTime(schedule: Schedule, now: number, last: number = now): Promise<string> {
  if (schedule.type === "interval") {
    const every = parseInterval(schedule.every);
    return new Date(last + (Math.floor((now - last) / every) + 1) * every).toISOString();
  }
  const { Cron } = await import("croner");
  try {
    // The library would read it as a single date.
    if (schedule.schedule.includes(":")) throw new Error("it is not a cron expression");
    const cron = new Cron(schedule.schedule, { timezone: schedule.timezone, mode: "5-or-6-parts" });
    const next = cron.nextRun(new Date(now));
    if (!next) throw new Error("that day never comes");
    return next.toISOString();
  } catch (error) {
    const reason = messageOf(error).replace(/^CronPattern: |\.$/g, "");
    throw new ApolliaError(
      "invalid_input",
      `cron: ${reason}. Give minute, hour, day, month and weekday, such as "0 8 * * MON-FRI".`,
    );
  }
}
