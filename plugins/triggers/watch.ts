import { open } from "node:fs/promises";
import { codeOf, type Home, resolveRealPath, type Store } from "#kernel";
import type { Look } from "./clock.ts";
import { type Firings, MOST_QUEUED } from "./firings.ts";
import type { Records } from "./records.ts";
import { type FileState, scanWatch } from "./scan.ts";
import { isSeen, type SeenFiles } from "./seen-files.ts";
import type { Watch } from "./trigger.ts";

const LONGEST_PAUSE_MS = 2000;
/** A large or slow folder is read less often, so that reading takes a twentieth of the time at most. */
const REST_FACTOR = 20;
const REMEMBER_GONE_MS = 30 * 86_400_000;
const LONGEST_CHAIN = 25;
/** A loop that makes several files a run fills the queue long before its chain grows long. */
const LONGEST_WIDE_CHAIN = 4;
const WIDE_QUEUE = 200;
const LOOP =
  "Each run was followed by a new file, many times over, so it may be starting itself. Have it write elsewhere, or narrow the pattern.";

export interface WatchParts {
  home: Home;
  store: Store;
  records: Records;
  firings: Firings;
  seen: SeenFiles;
  /** Inside a store change. */
  switchOff(id: string, problem: string): void;
}

/** Windows gives a copy its full size at once, and holds it until it is whole. */
async function isHeld(path: string): Promise<boolean> {
  try {
    await (await open(path)).close();
    return false;
  } catch (error) {
    return codeOf(error) === "EBUSY";
  }
}

/** Reads the folder at each look, since change events miss network disks and whatever happens while stopped. */
export function lookAtFiles(
  id: string,
  watch: Watch,
  { home, store, records, firings, seen, switchOff }: WatchParts,
): Look {
  const settleMs = watch.settle * 1000;
  const dataFolder = resolveRealPath(home.root);
  const armedAt = Date.now();
  let lastScanMs = 0;
  let settling = new Map<string, FileState & { since: number }>();

  /** Inside a store change, so that a file is queued and remembered together or not at all. */
  function admit(complete: [string, FileState][]): void {
    const trigger = records.get(id);
    for (const [file, state] of complete) {
      if (isSeen(seen.get(id, file), state)) continue;
      const skip =
        trigger.missed === "skip" && state.touchedAt < armedAt
          ? "It came while the watch was not running."
          : undefined;
      const [depth, queued] = [firings.depthAt(id, state.touchedAt), firings.countQueued(id)];
      if (depth > (queued >= WIDE_QUEUE ? LONGEST_WIDE_CHAIN : LONGEST_CHAIN)) {
        switchOff(id, LOOP);
        return;
      }
      if (queued >= MOST_QUEUED) return;
      firings.add(trigger, { cause: "file", file, depth, skip });
      seen.put(id, file, state);
    }
  }

  return async (signal) => {
    const began = performance.now();
    const { files, problem } = await scanWatch(watch, dataFolder, signal);
    const known = seen.all(id);
    const now = performance.now();
    const before = settling;
    settling = new Map();
    const updates: (() => void)[] = [];
    const still: [string, FileState][] = [];

    for (const [path, state] of files) {
      const record = known.get(path);
      if (record && isSeen(record, state)) {
        if (record.goneAt !== null || record.touchedAt !== state.touchedAt)
          updates.push(() => seen.get(id, path)?.stamp === state.stamp && seen.put(id, path, state));
        continue;
      }
      const last = before.get(path);
      const since = last?.stamp === state.stamp && last.touchedAt === state.touchedAt ? last.since : now;
      settling.set(path, { ...state, since });
      if (began - since >= settleMs) still.push([path, state]);
    }
    for (const { path, goneAt } of known.values()) {
      if (files.has(path)) continue;
      if (goneAt === null) updates.push(() => seen.markGone(id, path));
      else if (Date.now() - goneAt > REMEMBER_GONE_MS) updates.push(() => seen.drop(id, path));
    }

    still.sort(([a, first], [b, second]) => first.touchedAt - second.touchedAt || (a < b ? -1 : 1));
    const complete: [string, FileState][] = [];
    // One more than there is room for, so that a loop is noticed even when the queue is full.
    for (const entry of still.slice(0, MOST_QUEUED - firings.countQueued(id) + 1)) {
      if (!(await isHeld(entry[0]))) complete.push(entry);
    }
    signal.throwIfAborted();
    if (updates.length + complete.length > 0) {
      await store.commit(() => {
        if (!records.find(id)?.enabled) return;
        for (const update of updates) update();
        admit(complete);
      });
    }
    // One reading that was held up, as by a busy disk, must not leave the watch deaf for a minute.
    const scanMs = Math.min(lastScanMs, now - began);
    lastScanMs = now - began;
    const waitMs = Math.max(Math.min(settleMs / 2, LONGEST_PAUSE_MS), Math.min(scanMs * REST_FACTOR, 60_000));
    return { fired: complete.length > 0, waitMs, problem };
  };
}
