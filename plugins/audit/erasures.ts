import type { Database } from "#kernel";
import { matching } from "./search.ts";

export const ERASED = "journal.erased";

/** Whose captured content is erased: one task's, or that of all entries older than a time. */
export type Scope = { task: string; before?: undefined } | { before: string; task?: undefined };

export interface Entry {
  seq: number;
  time: string;
  kind: string;
  task?: string;
}

type Covers = (entry: Entry) => boolean;

/** Tells whether a later `journal.erased` entry accounts for an entry's missing content. */
export function readErasures(database: Database): Covers {
  const byTask = new Map<string | undefined, number>();
  // Retention adds erasures for ever, but each makes those with an earlier date redundant.
  let byDate: { seq: number; before: string }[] = [];
  const filters = { kind: ERASED };
  const bodies = database.prepare<[object], string>(
    `SELECT body ${matching(database, filters)} ORDER BY seq`,
  );
  for (const body of bodies.pluck().iterate(filters)) {
    const { seq, kind, task, before }: Entry & Scope = JSON.parse(body);
    // Verification vouches for the text, and not for the index.
    if (kind !== ERASED) continue;
    if (before === undefined) byTask.set(task, seq);
    else byDate = [...byDate.filter((earlier) => earlier.before > before), { seq, before }];
  }
  return ({ seq, time, task }) =>
    seq < (byTask.get(task) ?? 0) || byDate.some((erasure) => seq < erasure.seq && time < erasure.before);
}

/** The same, read only once some content is found missing. */
export function watchErasures(database: Database): Covers {
  let covers: Covers | undefined;
  return (entry) => {
    covers ??= readErasures(database);
    return covers(entry);
  };
}
