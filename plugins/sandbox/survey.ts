import { readdir } from "node:fs/promises";
import { join, sep } from "node:path";
import { type FolderGrant, readOptionalText } from "#kernel";

/** Searched for each writable folder, nearest first, so that a granted home does not hold up every command. */
const MOST_FOLDERS = 20_000;
const AT_ONCE = 64;

const isGit = (name: string): boolean => name.toLowerCase() === ".git";

/** A repository's config and hooks are programs that the person's next git command would run. */
export async function findGitFolders(folders: readonly FolderGrant[]): Promise<string[]> {
  const found: string[] = [];
  for (const { path: root } of folders.filter(({ write }) => write)) {
    if (root.split(sep).some(isGit)) found.push(root);
    const queue = [root];
    const visit = async (folder: string): Promise<void> => {
      for (const entry of await readdir(folder, { withFileTypes: true }).catch(() => [])) {
        if (isGit(entry.name)) found.push(join(folder, entry.name));
        else if (entry.isDirectory() && queue.length < MOST_FOLDERS) queue.push(join(folder, entry.name));
      }
    };
    for (let done = 0; done < queue.length; ) {
      const next = queue.slice(done, done + AT_ONCE);
      done += next.length;
      await Promise.all(next.map(visit));
    }
  }
  return found;
}

/** On Linux, a socket's file takes connections from any network namespace, even on a read-only mount. */
export async function findLiveSockets(): Promise<string[]> {
  const table = process.platform === "linux" ? await readOptionalText("/proc/net/unix") : undefined;
  return [...new Set(table?.match(/(?<= )\/.*$/gm))];
}
