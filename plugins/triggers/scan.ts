import type { Stats } from "node:fs";
import { lstat, opendir, stat } from "node:fs/promises";
import { join, relative, sep } from "node:path";
import { ApolliaError, isWithin, toApolliaError, unlessMissing } from "#kernel";
import type { Watch } from "./trigger.ts";

const MOST_ENTRIES = 200_000;
const STATS_AT_ONCE = 64;

const TEMPORARY =
  /^(\.|~\$|#.*#$)|~$|\.(tmp|temp|part|partial|filepart|crdownload|download|opdownload|swp|lock|lck|laccdb|ldb)$|^(thumbs\.db|desktop\.ini)$/i;
const BATCH_OUTPUT = /\((results|résultats|backup|sauvegarde) \d{4}-\d{2}-\d{2}[^()]*\)( \(?\d+\)?)?\.\w+$/;

export const isIgnoredName = (name: string): boolean =>
  TEMPORARY.test(name) || BATCH_OUTPUT.test(name.normalize());

export interface FileState {
  /** Differs when the content does. */
  stamp: string;
  /** When it was last touched in any way, a move into the folder included. */
  touchedAt: number;
}

export const stateOf = ({ size, mtimeMs, ctimeMs }: Stats): FileState => ({
  stamp: `${size} ${mtimeMs}`,
  touchedAt: ctimeMs,
});

export interface Scan {
  files: Map<string, FileState>;
  /** The first thing that could not be read. */
  problem?: string;
}

async function compilePattern({ path: top, pattern }: Watch): Promise<(path: string) => boolean> {
  if (!pattern) return () => true;
  const { default: picomatch } = await import("picomatch");
  const matches = picomatch(pattern.normalize(), { nocase: true, basename: !pattern.includes("/") });
  return (path) => matches(relative(top, path).replaceAll(sep, "/").normalize());
}

/** The files that a watch covers, less empty ones, which are placeholders. Links are not followed. */
export async function scanWatch(watch: Watch, dataFolder: string, signal: AbortSignal): Promise<Scan> {
  const scan: Scan = { files: new Map() };
  function report(error: unknown): undefined {
    scan.problem ??= toApolliaError(error).message;
  }
  function keep(path: string, stats: Stats | undefined): void {
    if (stats?.isFile() && stats.size > 0) scan.files.set(path, stateOf(stats));
  }

  const top = await stat(watch.path).catch(report);
  keep(watch.path, top);
  const folders = top?.isDirectory() ? [watch.path] : [];
  const matches = await compilePattern(watch);
  const paths: string[] = [];
  let entries = 0;
  for (const folder of folders) {
    signal.throwIfAborted();
    for await (const entry of (await opendir(folder, { bufferSize: 256 }).catch(report)) ?? []) {
      entries += 1;
      if (entries > MOST_ENTRIES)
        throw new ApolliaError(
          "input_too_large",
          `${watch.path} holds over ${MOST_ENTRIES} entries. Watch a smaller folder.`,
        );
      if (isIgnoredName(entry.name)) continue;
      const path = join(folder, entry.name);
      if (entry.isDirectory()) {
        if (watch.recursive && !isWithin(dataFolder, path)) folders.push(path);
      } else if (matches(path)) paths.push(path);
    }
  }
  for (let at = 0; at < paths.length; at += STATS_AT_ONCE) {
    signal.throwIfAborted();
    const some = paths.slice(at, at + STATS_AT_ONCE);
    await Promise.all(some.map(async (path) => keep(path, await unlessMissing(lstat(path)).catch(report))));
  }
  return scan;
}
