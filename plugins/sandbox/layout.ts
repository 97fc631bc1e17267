import { existsSync, lstatSync } from "node:fs";
import { dirname } from "node:path";
import { isWithin, resolveRealPath } from "#kernel";
import type { Reach } from "./index.ts";

export type Access = "none" | "read" | "write";

/** The file system as a sandboxed program sees it. */
export interface Layout {
  /** Real paths that exist, parents first. Each holds for all that is under it, and cannot be renamed. */
  places: { path: string; access: Access }[];
  /** Other names of program folders, such as /bin for /usr/bin. */
  links: { path: string; target: string }[];
  workingFolder: string | undefined;
  accessTo(path: string): Access;
}

/** From the nearest to the root. */
function parentsOf(path: string): string[] {
  const parent = dirname(path);
  return parent === path ? [] : [parent, ...parentsOf(parent)];
}

/** A path that cannot be resolved cannot be reached from the sandbox either. */
function realPathsOf(paths: readonly string[]): string[] {
  return paths.flatMap((path) => {
    try {
      return [resolveRealPath(path)];
    } catch {
      return [];
    }
  });
}

/** A link cannot be held in place, so the folder that contains it has to be. */
function holdersOfLinks(path: string): string[] {
  return [path, ...parentsOf(path)].flatMap((step) =>
    existsSync(step) && lstatSync(step).isSymbolicLink() ? realPathsOf([dirname(step)]) : [],
  );
}

const nearestExisting = (path: string): string => [path, ...parentsOf(path)].find(existsSync) ?? path;

export function planLayout(reach: Reach): Layout {
  const { programFolders = [], hidden: toHide = [], readOnly: toKeep = [] } = reach;
  const folders = reach.folders.filter(({ path }) => existsSync(path) && realPathsOf([path])[0] === path);
  const programs = realPathsOf(programFolders).filter(existsSync);
  const hidden = realPathsOf(toHide).filter(existsSync);
  const isInWritable = (path: string): boolean =>
    folders.some((folder) => folder.write && isWithin(folder.path, path));
  const readOnly = new Set([
    ...realPathsOf(toKeep).filter(existsSync),
    ...[
      ...realPathsOf(toKeep).map(nearestExisting),
      ...[...toHide, ...toKeep].flatMap(holdersOfLinks),
    ].filter(isInWritable),
  ]);

  function accessTo(path: string): Access {
    const holders = folders.filter((folder) => isWithin(folder.path, path));
    const hiders = hidden.filter((folder) => isWithin(folder, path));
    // Whichever is nearer decides: a project under /usr/src is a grant, an interpreter in a granted home is not.
    const program = programs.find(
      (folder) => isWithin(folder, path) && !holders.some((holder) => isWithin(folder, holder.path)),
    );
    if (program) return hiders.some((hider) => isWithin(program, hider)) ? "none" : "read";
    if (holders.length === 0 || hiders.length > 0) return "none";
    const isKept = [path, ...parentsOf(path)].some((step) => readOnly.has(step));
    return holders.some(({ write }) => write) && !isKept ? "write" : "read";
  }

  const inherited = (path: string): Access => (dirname(path) === path ? "none" : accessTo(dirname(path)));
  const granted = folders.map(({ path }) => path);
  const changes = [...programs, ...hidden, ...readOnly].filter((path) => accessTo(path) !== inherited(path));
  const marked = [...granted.filter((path) => accessTo(path) !== "none"), ...changes];
  // Renaming a parent would carry a protected path out from under its rule, for the next program to find.
  const pinned = marked.flatMap(parentsOf).filter((path) => accessTo(path) === "write");

  return {
    places: [...new Set([...marked, ...pinned])]
      .sort((one, other) => one.length - other.length)
      .map((path) => ({ path, access: accessTo(path) })),
    links: [...new Set(programFolders)].flatMap((path) => {
      const [target = path] = realPathsOf([path]);
      return target !== path && programs.includes(target) && inherited(path) === "none"
        ? [{ path, target }]
        : [];
    }),
    workingFolder: granted.find((path) => accessTo(path) !== "none"),
    accessTo,
  };
}
