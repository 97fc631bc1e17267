import { createHash } from "node:crypto";
import { createReadStream, existsSync } from "node:fs";
import { lstat, rm, unlink } from "node:fs/promises";
import { dirname } from "node:path";
import {
  ApolliaError,
  fileWritten,
  replaceFile,
  resolveRealPath,
  temporaryBeside,
  unlessMissing,
} from "#kernel";
import { type History, tagOf } from "./history.ts";
import { hashOf } from "./undo-copies.ts";
import type { Run, Write } from "./undo-records.ts";

export const ACTIONS = ["restore", "remove", "unchanged", "leave", "expired"] as const;

export interface Verdict {
  action: (typeof ACTIONS)[number];
  reason?: string;
  /** The hash of the file as it was found, or null if there was none. */
  found?: string | null;
}

const left = (reason: string): ApolliaError => new ApolliaError("file_changed", reason);
export const changedMeanwhile = (): ApolliaError => left("It changed during the undo.");

async function inspect(path: string): Promise<{ hash: string | null; mode?: number }> {
  if (resolveRealPath(path) !== path) throw left("A link now stands in its place, or in that of its folder.");
  const stats = await unlessMissing(lstat(path));
  if (!stats) return { hash: null };
  if (!stats.isFile()) throw left("It is no longer a regular file.");
  // Whatever is there now may be of any size.
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(path)) hash.update(chunk);
  return { hash: hash.digest("hex"), mode: stats.mode };
}

/** What undoing `run` does to the file that it first touched with `first`. Throws the reason to leave it alone. */
export async function judgeFile({ records, copies }: History, run: Run, first: Write): Promise<Verdict> {
  const { hash: found, mode } = await inspect(first.path);
  let [state, isLatest] = [found, true];
  let conflict: string | undefined;
  for (const write of records.backTo(first)) {
    if (write[run.kind] !== run.id) {
      // Hashes alone would miss another task that wrote the very same text.
      if (write.landed) throw left(`Another task, ${write.task}, wrote to it since.`);
    } else if (state === write.after) {
      if (write.mode !== null && write.mode !== mode) conflict ??= "Its permissions were changed since.";
      [state, isLatest] = [write.before, false];
    } else if (write.landed || state !== write.before) {
      if (!isLatest) conflict ??= "Someone changed it between two of the writes.";
      else conflict ??= found === null ? "It was moved or deleted since." : "It was changed since.";
    }
  }

  if (found === first.before) {
    // On a disk that is unplugged, a new file only seems to be gone.
    if (first.landed && !existsSync(dirname(first.path))) throw left("Its folder is missing.");
    return { action: "unchanged", found };
  }
  if (conflict) throw left(conflict);
  if (first.before === null) return { action: "remove", found };
  if (copies.has(first.before)) return { action: "restore", found };
  if (first.continues && first.batch && run.kind === "task")
    throw left(`An earlier item wrote to it too. Undo the whole batch, ${first.batch}.`);
  return { action: "expired", reason: "Its copy has expired.", found };
}

/** Removes the temporary files of the run's writes, and of an earlier undo, that a crash cut short. */
export async function clearLeftovers({ records }: History, run: Run, first: Write): Promise<void> {
  const tags = new Set([tagOf(first)]);
  for (const write of records.backTo(first))
    if (!write.landed && write[run.kind] === run.id) tags.add(tagOf(write));
  // Nothing is lost if one stays, and the file's own verdict names what is wrong with its folder.
  for (const tag of tags) await rm(temporaryBeside(first.path, tag)).catch(() => {});
}

/** Puts the file back as it was before `first`, unless it no longer holds what was `found`. */
export async function revertFile(
  { copies, events }: History,
  first: Write,
  { found }: Verdict,
): Promise<void> {
  const { path, before } = first;
  async function checkUnchanged(): Promise<void> {
    if ((await inspect(path)).hash !== found) throw changedMeanwhile();
  }
  if (before === null) {
    await checkUnchanged();
    await unlink(path);
  } else {
    const bytes = await copies.read(before);
    if (hashOf(bytes) !== before) throw left("Its copy is damaged.");
    await replaceFile(path, bytes, { tag: tagOf(first), beforeRename: checkUnchanged });
  }
  events.emit(fileWritten, { path });
}
