import { lstatSync } from "node:fs";
import { dirname, join } from "node:path";

/** The policy's folder, a file in it, or a folder above it. */
export interface Place {
  path: string;
  role: "parent" | "folder" | "file";
}

const STICKY = 0o1000;

function placesOf(folder: string, files: readonly string[]): Place[] {
  const places: Place[] = [{ path: folder, role: "folder" }];
  for (let path = folder; dirname(path) !== path; path = dirname(path))
    places.unshift({ path: dirname(path), role: "parent" });
  return [...places, ...files.map((name): Place => ({ path: join(folder, name), role: "file" }))];
}

/**
 * The ways in which someone other than the administrator could change these files, or swap their folder.
 * The key lies beside the policy, so these rights are all that a policy is worth.
 */
export async function findOwnershipProblems(
  folder: string,
  files: readonly string[],
  owner: number = 0,
): Promise<string[]> {
  const windows = process.platform === "win32";
  const places = placesOf(folder, files);
  const problems = places.flatMap(({ path, role }) => {
    const stats = lstatSync(path, { throwIfNoEntry: false });
    if (!stats) return `${path} is missing.`;
    if (stats.isSymbolicLink()) return `${path} is a symbolic link. Put the real one there.`;
    if (windows) return [];
    if (stats.uid !== owner && !(role === "parent" && stats.uid === 0))
      return `${path} does not belong to root. Change its owner.`;
    // In a sticky folder, only its owner can rename or remove an entry.
    if (role === "parent" && stats.mode & STICKY) return [];
    const shared = stats.mode & 0o002 || (stats.mode & 0o020 && stats.gid !== 0);
    return shared ? `Others than root can write to ${path}. Remove that with chmod go-w.` : [];
  });
  if (!windows || problems.length > 0) return problems;
  const { judgeAccessLists, readAccessLists } = await import("./windows-access.ts");
  return judgeAccessLists(places, await readAccessLists(places));
}
