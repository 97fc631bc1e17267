import { dirname } from "node:path";
import type { Home } from "./home.ts";
import { mayBeWithin, resolveRealPath } from "./paths.ts";

/** The real paths of the folders that no agent may reach, whatever was granted: the data folder, and its sockets'. */
export function reservedFolders(home: Home): string[] {
  const folders = process.platform === "win32" ? [home.root] : [home.root, dirname(home.socket)];
  return [...new Set(folders.map((folder) => resolveRealPath(folder)))];
}

export function matchReserved(home: Home): (realPath: string) => boolean {
  const folders = reservedFolders(home);
  return (path) => folders.some((folder) => mayBeWithin(folder, path));
}
