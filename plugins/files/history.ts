import { existsSync, lstatSync } from "node:fs";
import { dirname } from "node:path";
import { ApolliaError, type Events, type InTurn, type Journal, type Store } from "#kernel";
import { type Copies, hashOf } from "./undo-copies.ts";
import type { Author, UndoRecords, Write } from "./undo-records.ts";

export interface History {
  store: Store;
  journal: Journal;
  events: Events;
  records: UndoRecords;
  copies: Copies;
  /** Writes, undos and expiry take turns, so that none acts on what another has just changed. */
  inTurn: InTurn;
}

interface Change {
  path: string;
  previous: Buffer | undefined;
  content: string | Uint8Array;
}

const modeOf = (path: string): number | null => lstatSync(path, { throwIfNoEntry: false })?.mode ?? null;

/** Names the temporary file of a write, so that undo finds one that a crash left. */
export const tagOf = ({ task, id }: Pick<Write, "task" | "id">): string =>
  hashOf(`${task} ${id}`).slice(0, 12);

function findMissingFolders(path: string): string[] {
  const folder = dirname(path);
  return folder === path || existsSync(folder) ? [] : [folder, ...findMissingFolders(folder)];
}

/** Calls `write` only once its record and its copy are on the disk. If `write` throws, it must have left the file alone. */
export async function recordWrite(
  { store, records, copies }: History,
  { task, batch }: Author,
  { path, previous, content }: Change,
  write: (tag: string) => Promise<void>,
): Promise<void> {
  const before = previous ? hashOf(previous) : null;
  const last = records.lastWrite(path);
  // Undo goes back to before a run's first write. Copies of the states in between would grow with
  // the square of a batch that appends to one file, and push the one that matters past the cap.
  const continues =
    last?.landed === 1 && last.after === before && (last.batch ?? last.task) === (batch ?? task);
  const copy = previous && before && !continues ? { hash: before, bytes: previous } : undefined;
  const mode = modeOf(path);
  const record = { task, batch: batch ?? null, path, before, after: hashOf(content), mode };
  const folders = findMissingFolders(path);

  const id = await store.commit(
    () => {
      if (copy) copies.list(copy.hash, copy.bytes.length);
      return records.add({ ...record, continues: continues ? 1 : 0 }, folders);
    },
    { durable: true },
  );
  try {
    if (copy) {
      if (!(await copies.expire(copy.hash))) {
        if (!copies.has(copy.hash)) await store.commit(() => copies.unlist(copy.hash));
        throw new ApolliaError(
          "tool_failed",
          "There is no room to keep the file's earlier content, so it was left alone. The person can raise undo.max_size_mb.",
        );
      }
      await copies.keep(copy.hash, copy.bytes);
    }
    await write(tagOf({ task, id }));
  } catch (error) {
    await store.commit(() => records.drop(id)).catch(() => {});
    throw error;
  }
  // If this or the line above fails, the record stays as a crash would leave it, which undo handles.
  await store.commit(() => records.land(id, mode ?? modeOf(path))).catch(() => {});
}
