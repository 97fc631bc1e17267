import type { Store } from "#kernel";
import { type Firings, MOST_QUEUED } from "./firings.ts";
import type { Records } from "./records.ts";
import { nextTime } from "./schedule.ts";
import type { Schedule } from "./trigger.ts";

/** One look at a trigger's source. */
export type Look = (signal: AbortSignal) => Promise<{ fired: boolean; waitMs: number; problem?: string }>;

/** Timers stand still while the machine sleeps, so the time of day is read again this often. */
const LONGEST_WAIT_MS = 30_000;
const LATE_MS = 2 * LONGEST_WAIT_MS;

export function lookAtClock(
  id: string,
  schedule: Schedule,
  { store, records, firings }: { store: Store; records: Records; firings: Firings },
): Look {
  const armedAt = Date.now();
  return async () => {
    const trigger = records.get(id);
    const [now, due] = [Date.now(), Date.parse(trigger.nextAt ?? "")];
    if (now < due) return { fired: false, waitMs: Math.min(due - now, LONGEST_WAIT_MS) };
    const missed = due < armedAt || now - due > LATE_MS;
    const nextAt = await nextTime(schedule, now, due);
    await store.commit(() => {
      if (!records.find(id)?.enabled) return;
      const isFull = firings.countQueued(id) >= MOST_QUEUED;
      const reason = isFull ? "The queue was full." : undefined;
      const skip = missed && trigger.missed === "skip" ? `It was due at ${trigger.nextAt}.` : reason;
      firings.add(trigger, { cause: missed ? "missed" : "schedule", skip });
      records.update(id, { nextAt });
    });
    return { fired: true, waitMs: 0 };
  };
}
