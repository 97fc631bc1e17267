import { existsSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { codeOf, type Store } from "#kernel";
import { type FileState, stateOf } from "./scan.ts";

export const SEEN_MIGRATION = `
  CREATE TABLE trigger_files (
    trigger TEXT NOT NULL, path TEXT NOT NULL, stamp TEXT NOT NULL, touchedAt REAL NOT NULL, goneAt INTEGER,
    PRIMARY KEY (trigger, path)
  ) STRICT, WITHOUT ROWID;`;

export type SeenFile = FileState & { path: string; goneAt: number | null };

/** The state in which each watch last dealt with each file. What changes it runs inside a store change. */
export interface SeenFiles {
  get(trigger: string, path: string): SeenFile | undefined;
  all(trigger: string): Map<string, SeenFile>;
  /** How the file stands now against what was seen. `unreachable`: its whole disk may be away. */
  compare(trigger: string, path: string, top: string): "same" | "changed" | "removed" | "unreachable";
  put(trigger: string, path: string, state: FileState): void;
  markGone(trigger: string, path: string): void;
  drop(trigger: string, path: string): void;
  forget(trigger: string): void;
}

/**
 * A file that left and came back is new, as when someone drops it in again. One that was only out of
 * sight, on a disk that was unplugged, has not been touched since.
 */
export function isSeen(known: SeenFile | undefined, { stamp, touchedAt }: FileState): boolean {
  return known?.stamp === stamp && (known.goneAt === null || known.touchedAt === touchedAt);
}

export function createSeenFiles({ database }: Store): SeenFiles {
  const select = "SELECT path, stamp, touchedAt, goneAt FROM trigger_files WHERE trigger = ?";
  const selectAll = database.prepare<[string], SeenFile>(select);
  const selectOne = database.prepare<[string, string], SeenFile>(`${select} AND path = ?`);
  const replace = database.prepare("INSERT OR REPLACE INTO trigger_files VALUES (?, ?, ?, ?, NULL)");
  const setGone = database.prepare("UPDATE trigger_files SET goneAt = ? WHERE trigger = ? AND path = ?");
  const deleteOne = database.prepare("DELETE FROM trigger_files WHERE trigger = ? AND path = ?");
  const deleteAll = database.prepare("DELETE FROM trigger_files WHERE trigger = ?");

  return {
    get: (trigger, path) => selectOne.get(trigger, path),
    all: (trigger) => new Map(selectAll.all(trigger).map((file) => [file.path, file])),
    compare(trigger, path, top) {
      try {
        return isSeen(selectOne.get(trigger, path), stateOf(statSync(path))) ? "same" : "changed";
      } catch (error) {
        const isMissing = ["ENOENT", "ENOTDIR"].includes(codeOf(error));
        if (!existsSync(path === top ? dirname(top) : top)) return "unreachable";
        // The run reports a file that is there and cannot be read.
        return isMissing ? "removed" : "same";
      }
    },
    put: (trigger, path, { stamp, touchedAt }) => void replace.run(trigger, path, stamp, touchedAt),
    markGone: (trigger, path) => void setGone.run(Date.now(), trigger, path),
    drop: (trigger, path) => void deleteOne.run(trigger, path),
    forget: (trigger) => void deleteAll.run(trigger),
  };
}
