import { setImmediate as breathe } from "node:timers/promises";
import {
  brokenAt,
  type Database,
  type Home,
  hasTable,
  readSignedHead,
  readSnapshot,
  type SignedHead,
} from "#kernel";

export interface StoredEntry {
  body: string;
  hash: string;
  content: string | null;
}

const PAGE = 2000;

/** Reads the journal on a connection of its own, so it needs no runtime. Undefined if it has never been written. */
export function withJournal<T>(
  home: Home,
  read: (database: Database, head: SignedHead | undefined) => T | Promise<T>,
): Promise<T | undefined> {
  return readSnapshot(home.database, async (database) => {
    if (!hasTable(database, "journal")) return undefined;
    const head = readSignedHead(database);
    return head || database.prepare("SELECT 1 FROM journal").get() ? read(database, head) : undefined;
  });
}

/** The bounds of each page of entries in turn, with pauses between them so that a runtime keeps serving. */
async function* eachPage(database: Database, signal: AbortSignal): AsyncGenerator<[number, number]> {
  const next = database
    .prepare<[number], number>("SELECT seq FROM journal WHERE seq > ? ORDER BY seq")
    .pluck();
  for (let first = next.get(-Infinity); first !== undefined; first = next.get(first + PAGE - 1)) {
    if (!Number.isSafeInteger(first + PAGE)) throw brokenAt(1, "an entry's number is out of range");
    yield [first, first + PAGE - 1];
    await breathe();
    signal.throwIfAborted();
  }
}

/** Gives every entry in order, without its content. */
export async function* eachEntry(
  database: Database,
  signal: AbortSignal,
): AsyncGenerator<Omit<StoredEntry, "content">[]> {
  const read = database.prepare<[number, number], Omit<StoredEntry, "content">>(
    "SELECT body, hash FROM journal WHERE seq BETWEEN ? AND ? ORDER BY seq",
  );
  for await (const bounds of eachPage(database, signal)) yield read.all(...bounds);
}

/** SQLite calls `visit` for every entry in order, which is quicker than making rows. `visit` cannot query. */
export async function visitEntries(
  database: Database,
  signal: AbortSignal,
  visit: (body: string, hash: string, content: string | null) => void,
): Promise<void> {
  database.function("visit", visit);
  const walk = database.prepare(
    "SELECT count(visit(body, hash, content)) FROM journal NOT INDEXED WHERE seq BETWEEN ? AND ?",
  );
  for await (const bounds of eachPage(database, signal)) walk.get(...bounds);
}
