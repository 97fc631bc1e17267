import { opendir, rmdir } from "node:fs/promises";
import { codeOf, resolveRealPath, toApolliaError } from "#kernel";
import type { History } from "./history.ts";
import {
  type ACTIONS,
  changedMeanwhile,
  clearLeftovers,
  judgeFile,
  revertFile,
  type Verdict,
} from "./undo-file.ts";
import type { Run } from "./undo-records.ts";

export type Action = (typeof ACTIONS)[number];

export interface Outcome {
  counts: Record<Action, number>;
  files: { path: string; action: Action; reason?: string }[];
  /** Those removed or, in a plan, those that go if they end up empty. */
  folders: number;
  /** Whether there is anything for the person to agree to. */
  changesDisk: boolean;
}

/** `plan` only looks. `record` also journals what it finds, and `apply` also changes the disk. */
export type Depth = "plan" | "record" | "apply";

export const MOST_LISTED = 1000;

async function isEmptyFolder(path: string): Promise<boolean> {
  if (resolveRealPath(path) !== path) return false;
  const folder = await opendir(path);
  try {
    return (await folder.read()) === null;
  } finally {
    await folder.close();
  }
}

/** Goes through a run's files, then its folders. `checkpoint` is called before each, and throws to stop. */
export async function undoRun(
  history: History,
  run: Run,
  depth: Depth,
  checkpoint: () => void,
): Promise<Outcome> {
  const { store, journal, inTurn } = history;
  const records = history.records.of(run);
  const owner = { [run.kind]: run.id };
  const counts = { restore: 0, remove: 0, unchanged: 0, leave: 0, expired: 0 };
  const outcome: Outcome = { counts, files: [], folders: 0, changesDisk: false };

  async function undoFile(path: string): Promise<void> {
    const first = records.firstWrite(path);
    if (!first) return;
    if (depth !== "plan") await clearLeftovers(history, run, first);
    let verdict: Verdict;
    try {
      verdict = await judgeFile(history, run, first);
      if (verdict.action === "restore" || verdict.action === "remove") {
        if (depth === "record") throw changedMeanwhile();
        if (depth === "apply") await revertFile(history, first, verdict);
        outcome.changesDisk = true;
      }
    } catch (error) {
      verdict = { action: "leave", reason: toApolliaError(error).message };
    }
    const { action, reason, found } = verdict;
    if (++counts[action] <= MOST_LISTED) outcome.files.push({ path, action, reason });
    if (depth === "plan") return;
    // After a crash just here, the next undo finds the file as it was before, and journals that.
    await store.commit(() => {
      if (action !== "leave" && action !== "expired") records.forgetFile(path);
      journal.append("undo.file", { ...owner, path, action, reason, found, original: first.before });
    });
  }

  async function undoFolder(path: string): Promise<void> {
    try {
      const isEmpty = await isEmptyFolder(path);
      if (depth === "plan") outcome.folders++;
      outcome.changesDisk ||= isEmpty;
      if (depth !== "apply" || !isEmpty) return;
      await rmdir(path);
    } catch (error) {
      // A folder that is gone, or is a file now, needs nothing. One that is not empty holds someone's work.
      if (["ENOENT", "ENOTDIR", "ENOTEMPTY"].includes(codeOf(error))) return;
      const reason = toApolliaError(error).message;
      if (++counts.leave <= MOST_LISTED) outcome.files.push({ path, action: "leave", reason });
      return;
    }
    outcome.folders++;
    await store.commit(() => {
      records.forgetFolder(path);
      journal.append("undo.folder", { ...owner, path });
    });
  }

  await inTurn(() => history.copies.expire());
  if (depth !== "plan") await store.commit(() => journal.append("undo.started", owner), { durable: true });
  for (const path of records.files()) {
    checkpoint();
    await inTurn(() => undoFile(path));
  }
  for (const path of records.folders()) {
    checkpoint();
    await inTurn(() => undoFolder(path));
  }
  return outcome;
}
