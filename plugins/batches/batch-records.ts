import { ApolliaError, type ErrorBody, type Store } from "#kernel";
import type { Batch, Layout } from "./index.ts";
import type { Terms } from "./request.ts";

export const BATCHES_MIGRATION = `
  CREATE TABLE batches (id TEXT PRIMARY KEY, status TEXT NOT NULL, recipe TEXT NOT NULL, body TEXT NOT NULL) STRICT;
  CREATE INDEX batches_by_recipe ON batches (recipe);
  CREATE TABLE batch_files (
    path TEXT NOT NULL, batch TEXT NOT NULL REFERENCES batches ON DELETE CASCADE, hash TEXT NOT NULL,
    PRIMARY KEY (path, batch, hash)
  ) STRICT;`;

/** `preparing` batches are still being listed. Nobody has been told of them, and the next start removes them. */
export type StoredStatus = Exclude<Batch["status"], "waiting"> | "preparing";

export interface BatchRecord {
  id: string;
  status: StoredStatus;
  agent: string;
  source: string;
  /** The name of its `BatchSource`. */
  kind: string;
  /** The source that this one descends from, through the result files of earlier batches. */
  origin: string;
  /** The same for batches whose answers can stand for each other's. */
  recipe: string;
  terms: Terms;
  layout: Layout;
  reused: number;
  /** The failures that the person has seen and gone on from. */
  forgiven: number;
  /** Set just before its final results are put in place, so that a restart can tell whether they were. */
  writing: { path: string; hash: string } | null;
  resultFile: string | null;
  backupFile: string | null;
  /** Started by a trigger, so that later ones make it obsolete. */
  repeated?: boolean;
  summaryTask: string | null;
  summary: string | null;
  error: ErrorBody | null;
  createdAt: string;
  endedAt: string | null;
}

export interface BatchRecords {
  /** These four run inside a store change. */
  insert(batch: BatchRecord): void;
  update(id: string, changes: Partial<BatchRecord>): BatchRecord;
  remove(id: string): void;
  noteFile(id: string, path: string, hash: string): void;
  get(id: string): BatchRecord;
  /** Newest first. */
  list(limit: number): BatchRecord[];
  withStatus(status: StoredStatus): BatchRecord[];
  withRecipe(recipe: string): BatchRecord[];
  /** The batches that wrote their results to this path, oldest first. */
  writersOf(path: string): BatchRecord[];
  /** Those that descend from this source and have written anywhere, oldest first. */
  writersFrom(origin: string): BatchRecord[];
  hasWritten(id: string, path: string, hash: string): boolean;
}

export function createBatchRecords({ database }: Store): BatchRecords {
  const save = database.prepare(
    "INSERT INTO batches VALUES (?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET status = excluded.status, body = excluded.body",
  );
  const erase = database.prepare("DELETE FROM batches WHERE id = ?");
  const insertFile = database.prepare("INSERT OR IGNORE INTO batch_files VALUES (?, ?, ?)");
  const selectFile = database.prepare("SELECT 1 FROM batch_files WHERE path = ? AND batch = ? AND hash = ?");

  function query(condition: string): (value: string | number) => BatchRecord[] {
    const select = database
      .prepare<[string | number], string>(`SELECT body FROM batches WHERE ${condition}`)
      .pluck();
    return (value) => select.all(value).map((body) => JSON.parse(body));
  }
  const withId = query("id = ?");

  function get(id: string): BatchRecord {
    const [batch] = withId(id);
    if (batch) return batch;
    throw new ApolliaError("not_found", `There is no batch ${id}. See: apollia-os batch list`);
  }

  const insert = (batch: BatchRecord): void =>
    void save.run(batch.id, batch.status, batch.recipe, JSON.stringify(batch));

  return {
    insert,
    update(id, changes) {
      const batch = { ...get(id), ...changes };
      insert(batch);
      return batch;
    },
    remove: (id) => void erase.run(id),
    noteFile: (id, path, hash) => void insertFile.run(path, id, hash),
    get,
    list: query("status <> 'preparing' ORDER BY id DESC LIMIT ?"),
    withStatus: query("status = ? ORDER BY id"),
    withRecipe: query("recipe = ? ORDER BY id"),
    writersOf: query("id IN (SELECT batch FROM batch_files WHERE path = ?) ORDER BY id"),
    writersFrom: query("body ->> 'origin' = ? AND id IN (SELECT batch FROM batch_files) ORDER BY id"),
    hasWritten: (id, path, hash) => selectFile.get(path, id, hash) !== undefined,
  };
}
