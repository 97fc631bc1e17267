import { randomBytes } from "node:crypto";
import { open, readFile, rename, rm, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { codeOf } from "./errors.ts";

interface ReplaceOptions {
  /** Permissions of a new file. A file that exists keeps its own, and its owner. */
  mode?: number;
  /** Twelve hex digits that name the temporary file, for a caller that clears it away after a crash. */
  tag?: string;
  /** Runs between writing and renaming, and may throw to leave the target alone. */
  beforeRename?(): Promise<void>;
}

export const temporaryBeside = (path: string, tag: string): string =>
  join(dirname(path), `.apollia-${tag}.tmp`);

/** Writes beside `path`, syncs, then renames over it: a crash or a full disk leaves the old content whole. */
export async function replaceFile(
  path: string,
  content: string | Uint8Array | AsyncIterable<string | Uint8Array>,
  options: ReplaceOptions = {},
): Promise<void> {
  const temporary = temporaryBeside(path, options.tag ?? randomBytes(6).toString("hex"));
  const previous = await unlessMissing(stat(path));
  const file = await open(temporary, "wx", previous ? 0o600 : options.mode).catch((error: Error) => {
    // The person knows nothing of the temporary file, and the fault is its folder's.
    throw Object.assign(error, { message: error.message.replace(temporary, dirname(path)) });
  });
  try {
    try {
      await file.writeFile(content as Uint8Array);
      if (previous) {
        // Only root can give a file away, and some file systems have neither owners nor modes.
        await file.chown(previous.uid, previous.gid).catch(() => {});
        await file.chmod(previous.mode).catch(() => {});
      }
      await file.sync();
    } finally {
      await file.close();
    }
    await options.beforeRename?.();
    await rename(temporary, path);
  } catch (error) {
    await rm(temporary, { force: true });
    throw error;
  }
  await syncFolder(dirname(path));
}

async function syncFolder(folder: string): Promise<void> {
  // Windows and some network file systems cannot sync a folder; the rename has happened all the same.
  const handle = await open(folder, "r").catch(() => undefined);
  await handle?.sync().catch(() => {});
  await handle?.close();
}

export async function unlessMissing<T>(work: Promise<T>): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    if (codeOf(error) === "ENOENT") return undefined;
    throw error;
  }
}

export function readOptionalText(path: string): Promise<string | undefined> {
  return unlessMissing(readFile(path, "utf8"));
}
