import { ApolliaError, type Journal, type Store } from "#kernel";
import type { Arrival, Firing, Trigger } from "./trigger.ts";

export const FIRINGS_MIGRATION = `
  CREATE TABLE trigger_firings (
    id INTEGER PRIMARY KEY AUTOINCREMENT, trigger TEXT NOT NULL, cause TEXT NOT NULL, file TEXT,
    depth INTEGER NOT NULL, status TEXT NOT NULL, run TEXT, reason TEXT,
    firedAt TEXT NOT NULL, startedAt TEXT, endedAt TEXT, payload TEXT
  ) STRICT;
  CREATE INDEX trigger_firings_by_status ON trigger_firings (trigger, status);
  CREATE INDEX trigger_firings_by_end ON trigger_firings (trigger, endedAt);`;

export const KEPT_FIRINGS = 500;
export const MOST_QUEUED = 1000;
/** File times come from a coarser clock than ours. */
const CLOCK_SLACK_MS = 20;

export type StoredFiring = Firing & { payload: string | null };

/** A trigger's queue and its history. What changes them runs inside a store change. */
export interface Firings {
  get(id: number): Firing | undefined;
  history(trigger: string, limit: number): Firing[];
  countQueued(trigger: string): number;
  nextQueued(trigger: string): StoredFiring | undefined;
  /** Those that are starting or running. */
  active(trigger: string): Firing[];
  /** One more than the depth of the runs that were going on at `time`, or 0 if none was. */
  depthAt(trigger: string, time: number): number;
  resetDepths(trigger: string): void;
  /** Applies the rule for overlaps. Throws `trigger_busy` when the queue is full. */
  add(trigger: Trigger, arrival: Arrival): number;
  markStarting(firing: Firing): void;
  markRunning(firing: Firing, run: string): void;
  putBack(firing: Firing, reason: string): void;
  end(firing: Pick<Firing, "id" | "trigger">, status: string, reason?: string): void;
  forget(trigger: string): void;
}

export function createFirings({ database }: Store, journal: Journal): Firings {
  const select = `SELECT id, trigger, cause, file, status, run, reason, firedAt, startedAt, endedAt FROM trigger_firings`;
  const queued = "FROM trigger_firings WHERE trigger = ? AND status = 'queued'";
  const selectOne = database.prepare<[number], Firing>(`${select} WHERE id = ?`);
  const selectLast = database.prepare<[string, number], Firing>(
    `${select} WHERE trigger = ? ORDER BY id DESC LIMIT ?`,
  );
  const selectActive = database.prepare<[string], Firing>(
    `${select} WHERE trigger = ? AND status IN ('starting', 'running')`,
  );
  const selectNext = database.prepare<[string], StoredFiring>(`SELECT * ${queued} ORDER BY id LIMIT 1`);
  const selectWaiting = database
    .prepare<[string, string], number>(`SELECT id ${queued} AND file = ?`)
    .pluck();
  const count = database.prepare<[string], number>(`SELECT count(*) ${queued}`).pluck();
  const selectDepth = database
    .prepare<[string, string, string], number | null>(
      "SELECT max(depth) + 1 FROM trigger_firings WHERE trigger = ? AND startedAt <= ? AND (endedAt IS NULL OR endedAt >= ?)",
    )
    .pluck();
  const clearDepths = database.prepare("UPDATE trigger_firings SET depth = 0 WHERE trigger = ?");
  const insert = database.prepare(
    "INSERT INTO trigger_firings (trigger, cause, file, payload, depth, firedAt, status) VALUES (?, ?, ?, ?, ?, ?, 'queued')",
  );
  const setStatus = database.prepare(
    "UPDATE trigger_firings SET status = ?, startedAt = ?, reason = ? WHERE id = ?",
  );
  const setRun = database.prepare(
    "UPDATE trigger_firings SET status = 'running', run = ?, payload = NULL WHERE id = ?",
  );
  const setEnd = database.prepare(
    "UPDATE trigger_firings SET status = ?, reason = ?, endedAt = ?, payload = NULL WHERE id = ?",
  );
  const prune = database.prepare(`DELETE FROM trigger_firings WHERE id IN (
    SELECT id FROM trigger_firings WHERE trigger = ? AND endedAt IS NOT NULL
    ORDER BY endedAt DESC, id DESC LIMIT -1 OFFSET ${KEPT_FIRINGS})`);
  const deleteAll = database.prepare("DELETE FROM trigger_firings WHERE trigger = ?");

  const iso = (time: number = Date.now()): string => new Date(time).toISOString();
  const countQueued = (trigger: string): number => count.get(trigger) ?? 0;

  const end: Firings["end"] = ({ id, trigger }, status, reason) => {
    setEnd.run(status, reason ?? null, iso(), id);
    prune.run(trigger);
    journal.append("trigger.ended", { trigger, firing: id, status }, reason);
  };

  return {
    countQueued,
    end,
    get: (id) => selectOne.get(id),
    history: (trigger, limit) => selectLast.all(trigger, limit),
    nextQueued: (trigger) => selectNext.get(trigger),
    active: (trigger) => selectActive.all(trigger),
    depthAt: (trigger, time) => selectDepth.get(trigger, iso(time + CLOCK_SLACK_MS), iso(time)) ?? 0,
    resetDepths: (trigger) => void clearDepths.run(trigger),
    add({ id: trigger, overlap }, { cause, file, payload, depth = 0, skip }) {
      const same = cause === "file" && file ? selectWaiting.get(trigger, file) : undefined;
      if (same !== undefined) return same;
      const waiting = countQueued(trigger);
      const overlaps = overlap === "skip" && waiting + selectActive.all(trigger).length > 0;
      const reason = skip ?? (overlaps ? "The last run had not ended." : undefined);
      if (!reason && waiting >= MOST_QUEUED)
        throw new ApolliaError(
          "trigger_busy",
          `${MOST_QUEUED} firings wait for their turn. Try again later.`,
        );
      const id = Number(
        insert.run(trigger, cause, file ?? null, payload ?? null, depth, iso()).lastInsertRowid,
      );
      journal.append("trigger.fired", { trigger, firing: id, cause }, file ?? payload);
      if (reason) end({ id, trigger }, "skipped", reason);
      return id;
    },
    markStarting: ({ id }) => void setStatus.run("starting", iso(), null, id),
    putBack: ({ id }, reason) => void setStatus.run("queued", null, reason, id),
    markRunning({ id, trigger }, run) {
      setRun.run(run, id);
      journal.append("trigger.started", { trigger, firing: id, run });
    },
    forget: (trigger) => void deleteAll.run(trigger),
  };
}
