import { hash as digest } from "node:crypto";
import { statSync } from "node:fs";
import { mkdir, opendir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import * as z from "zod";
import { type Config, defineSection, type Home, replaceFile, type Store, unlessMissing } from "#kernel";

// The total is kept by triggers, because every write compares it with the cap.
export const COPIES_MIGRATION = `
  CREATE TABLE undo_copies (hash TEXT PRIMARY KEY, size INTEGER NOT NULL, usedAt INTEGER NOT NULL) STRICT;
  CREATE INDEX undo_copies_by_age ON undo_copies (usedAt);
  CREATE TABLE undo_total (size INTEGER NOT NULL) STRICT;
  INSERT INTO undo_total VALUES (0);
  CREATE TRIGGER undo_copy_added AFTER INSERT ON undo_copies BEGIN UPDATE undo_total SET size = size + new.size; END;
  CREATE TRIGGER undo_copy_gone AFTER DELETE ON undo_copies BEGIN UPDATE undo_total SET size = size - old.size; END;`;

export const undoSection = defineSection("undo", {
  retention_days: z
    .int()
    .min(1)
    .max(3650)
    .default(30)
    .describe("How long the copy of a replaced file is kept for `task undo`."),
  max_size_mb: z
    .int()
    .min(1)
    .max(1_000_000)
    .default(2000)
    .describe(
      "The most that those copies take together. Past it the oldest go first, and if all are under a day old, a write fails.",
    ),
});

export const hashOf = (content: string | Uint8Array): string => digest("sha256", content);

/** The earlier contents of files, each kept once under its hash. Callers take turns. */
export interface Copies {
  /** Inside a store change, and before `keep`, so that a crash leaves no copy that nothing would expire. */
  list(hash: string, size: number): void;
  unlist(hash: string): void;
  /** Resolves once the copy is on the disk. */
  keep(hash: string, bytes: Buffer): Promise<void>;
  has(hash: string): boolean;
  read(hash: string): Promise<Buffer>;
  /** Deletes what is past the age or the cap. `spared` stays, even if it is larger than the cap by itself. False if the last day's copies alone pass the cap. */
  expire(spared?: string): Promise<boolean>;
  /** Deletes the half-written copies that a crash left. */
  sweep(): Promise<void>;
}

const DAY_MS = 86_400_000;

export function createCopies(home: Home, store: Store, config: Config): Copies {
  const { database } = store;
  const folder = join(home.root, "undo");
  const sizeOf = (hash: string): number | undefined =>
    statSync(join(folder, hash), { throwIfNoEntry: false })?.size;
  const upsert = database.prepare(
    "INSERT INTO undo_copies VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET usedAt = excluded.usedAt",
  );
  const oldest = database.prepare<[string], { hash: string; size: number; usedAt: number }>(
    "SELECT * FROM undo_copies WHERE hash != ? ORDER BY usedAt LIMIT 1",
  );
  const unlist = database.prepare("DELETE FROM undo_copies WHERE hash = ?");
  const total = database.prepare<[], number>("SELECT size FROM undo_total").pluck();

  return {
    list: (hash, size) => void upsert.run(hash, size, store.changeTime()),
    unlist: (hash) => void unlist.run(hash),
    has: (hash) => sizeOf(hash) !== undefined,
    read: (hash) => readFile(join(folder, hash)),
    async keep(hash, bytes) {
      if (sizeOf(hash) === bytes.length) return;
      await mkdir(folder, { recursive: true, mode: 0o700 });
      await replaceFile(join(folder, hash), bytes, { mode: 0o600 });
    },
    async expire(spared = "") {
      const { retention_days, max_size_mb } = config.get(undoSection);
      const limit = Date.now() - retention_days * DAY_MS;
      for (;;) {
        const copy = oldest.get(spared);
        if (!copy || (copy.usedAt > limit && (total.get() ?? 0) <= max_size_mb * 1e6)) return true;
        // Otherwise a run could push out its own copies, and make changes that cannot be undone without asking.
        if (copy.usedAt > Date.now() - DAY_MS) return false;
        await rm(join(folder, copy.hash), { force: true });
        await store.commit(() => unlist.run(copy.hash));
      }
    },
    async sweep() {
      for await (const { name } of (await unlessMissing(opendir(folder, { bufferSize: 1024 }))) ?? [])
        if (name.endsWith(".tmp")) await rm(join(folder, name), { force: true });
    },
  };
}
