import { setImmediate as breathe } from "node:timers/promises";
import { type ContentCopy, type Extensions, type Journal, readSignedHead, type Store, sleep } from "#kernel";
import { ERASED, type Scope } from "./erasures.ts";
import { matching } from "./search.ts";

/** One step looks at this many entries, and erases at most this many, or about this many bytes. */
const WINDOW = 20_000;
const MOST_ENTRIES = 500;
const MOST_BYTES = 2 ** 21;

const LOG_TRIES = 20;
const LOG_PAUSE_MS = 100;

export interface Eraser {
  /** Gives how many entries lost their content. Each step commits with its own `journal.erased` entry. */
  erase(scope: Scope, by: "request" | "retention", signal: AbortSignal): Promise<number>;
  /** Empties the write-ahead log, which holds earlier versions of pages. False while a reader still needs them. */
  emptyLog(signal: AbortSignal): Promise<boolean>;
}

export function createEraser(store: Store, journal: Journal, copies: Extensions<ContentCopy>): Eraser {
  const { database } = store;
  const clear = database.prepare("UPDATE journal SET content = NULL WHERE seq = ?");

  function withSetting<T>(name: string, value: string, work: () => T): T {
    const usual = database.pragma(name, { simple: true });
    database.pragma(`${name} = ${value}`);
    try {
      return work();
    } finally {
      // secure_delete reads FAST back as 2, but takes 2 to mean ON.
      database.pragma(`${name} = ${name === "secure_delete" && usual === 2 ? "FAST" : usual}`);
    }
  }

  function nextStep(scope: Scope, after: number, last: number): { chosen: number[]; reached: number } {
    const end = scope.task === undefined ? Math.min(after + WINDOW, last) : last;
    const filters = { task: scope.task, until: scope.before, after, before: end + 1 };
    const candidates = database.prepare<[object], { seq: number; bytes: number }>(`
      SELECT seq, octet_length(content) AS bytes ${matching(database, filters)}
      AND octet_length(content) >= 0 ORDER BY seq`);
    const chosen: number[] = [];
    let total = 0;
    for (const { seq, bytes } of candidates.iterate(filters)) {
      total += bytes;
      if (chosen.push(seq) === MOST_ENTRIES || total >= MOST_BYTES) return { chosen, reached: seq };
    }
    return { chosen, reached: end };
  }

  return {
    async erase(scope, by, signal) {
      // Entries that still wait for their commit are erased too.
      await store.commit(() => {});
      const last = readSignedHead(database)?.entries ?? 0;
      for (const copy of copies.list()) {
        const step = (after?: string): Promise<string | undefined> =>
          store.commit(() => withSetting("secure_delete", "ON", () => copy.eraseSome(scope, after)));
        for (let after = await step(); after !== undefined; after = await step(after))
          signal.throwIfAborted();
      }
      let erased = 0;
      for (let after = 0; after < last; await breathe()) {
        signal.throwIfAborted();
        const { chosen, reached } = nextStep(scope, after, last);
        after = reached;
        if (chosen.length === 0) continue;
        erased += await store.commit(() => {
          // The usual setting leaves the pages of long content unwiped in the free list.
          const entries = withSetting("secure_delete", "ON", () => {
            for (const seq of chosen) clear.run(seq);
            return chosen.length;
          });
          journal.append(ERASED, { ...scope, by, entries });
          return entries;
        });
      }
      return erased;
    },
    async emptyLog(signal) {
      for (let tries = 0; tries < LOG_TRIES; tries++) {
        // Waiting inside SQLite would stop the runtime, and with it a reader of its own.
        const busy = withSetting("busy_timeout", "0", () =>
          database.pragma("wal_checkpoint(TRUNCATE)", { simple: true }),
        );
        if (busy === 0) return true;
        await sleep(LOG_PAUSE_MS, signal);
      }
      return false;
    },
  };
}
