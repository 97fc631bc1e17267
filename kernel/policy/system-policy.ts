import { lstatSync } from "node:fs";
import { dirname } from "node:path";
import { codeOf, toApolliaError } from "../errors.ts";
import { findOwnershipProblems } from "./ownership.ts";
import type { PolicyReading } from "./policy.ts";
import { inspectPolicyFiles, POLICY_FILES } from "./policy-files.ts";

/** Only code gives another than the system's: no setting and no environment variable does. */
export interface PolicyLocation {
  folder: string;
  /** The Unix user trusted in root's place. */
  owner?: number;
}

const FOLDERS: Partial<Record<NodeJS.Platform, string>> = {
  darwin: "/Library/Application Support/Apollia/policy",
  win32: "C:\\ProgramData\\Apollia\\policy",
};

export const SYSTEM_POLICY: PolicyLocation = { folder: FOLDERS[process.platform] ?? "/etc/apollia/policy" };

/** An outside plugin runs in the runtime's own process, where it could undo any rule. */
export const IMPLIED_LOCKS: PolicyReading["locks"] = { "plugins.extra": [] };

export function invalidReading(
  { folder, hash, signer }: Pick<PolicyReading, "folder" | "hash" | "signer">,
  problem: string,
): PolicyReading {
  return { state: "invalid", folder, hash, signer, problem, locks: IMPLIED_LOCKS };
}

/** A link that leads nowhere, or a folder that cannot be entered, is not an absence. */
function isAbsent(folder: string): boolean {
  const look = (path: string): ReturnType<typeof lstatSync> => lstatSync(path, { throwIfNoEntry: false });
  try {
    return !look(folder) && !look(dirname(folder))?.isSymbolicLink();
  } catch (error) {
    return codeOf(error) === "ENOTDIR";
  }
}

/** Never throws: whatever goes wrong gives an invalid policy. */
export async function readPolicy({ folder, owner }: PolicyLocation): Promise<PolicyReading> {
  if (isAbsent(folder)) return { state: "none", folder, locks: {} };
  try {
    const [unsafe] = await findOwnershipProblems(folder, POLICY_FILES, owner);
    const { hash, signer, rules, signatureProblem, schemaProblem } = await inspectPolicyFiles(folder);
    const problem = unsafe ?? signatureProblem ?? schemaProblem;
    if (problem) return invalidReading({ folder, hash, signer }, problem);
    return { state: "valid", folder, hash, signer, rules, locks: { ...IMPLIED_LOCKS, ...rules?.settings } };
  } catch (error) {
    return invalidReading({ folder }, toApolliaError(error).message);
  }
}
