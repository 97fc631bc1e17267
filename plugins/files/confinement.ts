import { existsSync } from "node:fs";
import { relative, resolve, sep } from "node:path";
import {
  ApolliaError,
  expandTilde,
  type Home,
  isWithin,
  matchReserved,
  resolveRealPath,
  type ToolScope,
} from "#kernel";

/** Keeps the file tools inside the granted folders, and out of the data folder whatever was granted. */
export interface Confinement {
  /** The real path that `path` names. Throws `tool_refused` unless it is granted for `purpose`. */
  locate(path: string, scope: ToolScope, purpose: "read" | "write"): string;
  /** Whether a real path may appear in a listing or a search. */
  isVisible(path: string, scope: ToolScope): boolean;
  /** The granted folders. Throws the refusal that says how to grant one if there is none. */
  roots(scope: ToolScope): string[];
}

const refusal = (message: string): ApolliaError => new ApolliaError("tool_refused", message);

export function createConfinement(home: Home): Confinement {
  const isReserved = matchReserved(home);

  function roots({ folders, agent }: ToolScope): string[] {
    if (folders.length > 0) return folders.map(({ path }) => path);
    throw refusal(
      `No folder is granted to this agent. The person can grant one with: apollia-os agent grant ${agent} --folder PATH`,
    );
  }

  return {
    roots,
    isVisible: (path, scope) =>
      scope.folders.some((folder) => isWithin(folder.path, path)) &&
      !isReserved(path) &&
      !scope.isHidden(path),
    locate(path, scope, purpose) {
      const granted = roots(scope);
      const real = resolveInside(granted[0] ?? "", path);
      const holders = scope.folders.filter((folder) => real !== undefined && isWithin(folder.path, real));
      if (real === undefined || holders.length === 0) {
        throw refusal(
          `${path} is outside the granted folders (${granted.join(", ")}). Try a path inside them, such as the file's name alone. The person can grant another with: apollia-os agent grant ${scope.agent} --folder PATH`,
        );
      }
      if (!holders.some((folder) => existsSync(folder.path))) {
        throw refusal(
          `The granted folder ${holders[0]?.path} is no longer there. The person can put it back, or grant its new place.`,
        );
      }
      if (isReserved(real)) throw refusal(`${path} is in Apollia's data folder, which no agent can reach.`);
      if (purpose === "write" && !holders.some(({ write }) => write)) {
        throw refusal(
          `${holders[0]?.path} is granted for reading only. The person can allow writing with: apollia-os agent grant ${scope.agent} --folder PATH --write`,
        );
      }
      // Its config and hooks are programs that the person's next git command would run.
      if (purpose === "write" && /[\\/]\.git([\\/]|$)/i.test(real))
        throw refusal(`${path} belongs to git, and no agent can change it.`);
      return real;
    },
  };
}

/** Gives undefined for a path that cannot be resolved, so that the refusal tells nothing about what lies outside. */
function resolveInside(anchor: string, path: string): string | undefined {
  // Merely resolving \\host\share makes Windows sign in to that host.
  if (process.platform === "win32" && /^[\\/]{2}/.test(path) && !anchor.startsWith("\\\\")) return undefined;
  try {
    const typed = resolve(anchor, expandTilde(path));
    // Names made on a Mac spell accents in two parts, and models write them in one.
    const decomposed = path.normalize("NFD");
    const other = decomposed === path || existsSync(typed) ? typed : resolve(anchor, expandTilde(decomposed));
    return resolveRealPath(other !== typed && existsSync(other) ? other : typed);
  } catch {
    return undefined;
  }
}

/** The shortest form that the model can pass back to a tool. */
export function displayPath(path: string, { folders }: ToolScope): string {
  const anchor = folders[0]?.path;
  return anchor && isWithin(anchor, path) ? relative(anchor, path).split(sep).join("/") || "." : path;
}
