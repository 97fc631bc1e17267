import type { Store, ToolScope } from "#kernel";

export const UNDO_MIGRATION = `
  CREATE TABLE undo_writes (
    id INTEGER PRIMARY KEY, task TEXT NOT NULL, batch TEXT, path TEXT NOT NULL,
    before TEXT, after TEXT NOT NULL, mode INTEGER, continues INTEGER NOT NULL, landed INTEGER NOT NULL DEFAULT 0
  ) STRICT;
  CREATE INDEX undo_writes_by_path ON undo_writes (path);
  CREATE INDEX undo_writes_by_task ON undo_writes (task, path);
  CREATE INDEX undo_writes_by_batch ON undo_writes (batch, path) WHERE batch IS NOT NULL;
  CREATE TABLE undo_folders (task TEXT NOT NULL, batch TEXT, path TEXT NOT NULL, PRIMARY KEY (task, path)) STRICT;
  CREATE INDEX undo_folders_by_batch ON undo_folders (batch, path) WHERE batch IS NOT NULL;`;

export type Author = Pick<ToolScope, "task" | "batch">;

export interface Run {
  kind: "task" | "batch";
  id: string;
}

/** A write that has not been undone. `before` and `after` are hashes, and a null `before` is a file that was not there. */
export interface Write {
  id: number;
  task: string;
  batch: string | null;
  path: string;
  before: string | null;
  after: string;
  /** Writes keep a file's mode. That of a new file is known once it has landed. */
  mode: number | null;
  /** It replaced what its own task or batch had written, so no copy was kept. */
  continues: 0 | 1;
  /** The record comes before the write. After a crash, one that is still 0 may or may not have happened. */
  landed: 0 | 1;
}

/** What one task or batch did. The `forget` functions run inside a store change. */
export interface RunRecords {
  files(): Iterable<string>;
  /** Each folder comes before the one that holds it. */
  folders(): Iterable<string>;
  hasFiles(): boolean;
  firstWrite(path: string): Write | undefined;
  forgetFile(path: string): void;
  forgetFolder(path: string): void;
}

export interface UndoRecords {
  /** These three run inside a store change. */
  add(write: Omit<Write, "id" | "landed">, newFolders: string[]): number;
  land(id: number, mode: number | null): void;
  drop(id: number): void;
  lastWrite(path: string): Write | undefined;
  /** Everyone's writes to a file, from the newest back to `first`. The database is held until the loop ends. */
  backTo(first: Write): Iterable<Write>;
  of(run: Run): RunRecords;
}

const PAGE = 200;

/** Reads a page at a time, so that rows may be deleted on the way. */
export function* paged(pageAfter: (last: string | undefined) => string[]): Generator<string> {
  for (let page = pageAfter(undefined); page.length > 0; page = pageAfter(page.at(-1))) yield* page;
}

export function createUndoRecords({ database }: Store): UndoRecords {
  const insert = database.prepare(
    `INSERT INTO undo_writes (task, batch, path, before, after, mode, continues)
     VALUES (@task, @batch, @path, @before, @after, @mode, @continues)`,
  );
  const insertFolder = database.prepare("INSERT OR IGNORE INTO undo_folders VALUES (?, ?, ?)");
  const land = database.prepare("UPDATE undo_writes SET landed = 1, mode = ? WHERE id = ?");
  const drop = database.prepare("DELETE FROM undo_writes WHERE id = ?");
  const newestFirst = database.prepare<[string, number], Write>(
    "SELECT * FROM undo_writes WHERE path = ? AND id >= ? ORDER BY id DESC",
  );

  function of({ kind, id }: Run): RunRecords {
    function paths(table: string, order: "ASC" | "DESC"): Generator<string> {
      const page = (bound: string, ...values: string[]): string[] =>
        database
          .prepare<string[], string>(
            `SELECT DISTINCT path FROM ${table} WHERE ${kind} = ? ${bound} ORDER BY path ${order} LIMIT ${PAGE}`,
          )
          .pluck()
          .all(id, ...values);
      return paged((last) => (last ? page(`AND path ${order === "ASC" ? ">" : "<"} ?`, last) : page("")));
    }
    const here = `WHERE ${kind} = ? AND path = ?`;
    const first = database.prepare<string[], Write>(`SELECT * FROM undo_writes ${here} ORDER BY id LIMIT 1`);
    const forgetFile = database.prepare(`DELETE FROM undo_writes ${here}`);
    const forgetFolder = database.prepare(`DELETE FROM undo_folders ${here}`);
    return {
      files: () => paths("undo_writes", "ASC"),
      folders: () => paths("undo_folders", "DESC"),
      hasFiles: () => !paths("undo_writes", "ASC").next().done,
      firstWrite: (path) => first.get(id, path),
      forgetFile: (path) => void forgetFile.run(id, path),
      forgetFolder: (path) => void forgetFolder.run(id, path),
    };
  }

  return {
    of,
    add(write, newFolders) {
      for (const folder of newFolders) insertFolder.run(write.task, write.batch, folder);
      return Number(insert.run(write).lastInsertRowid);
    },
    land: (id, mode) => void land.run(mode, id),
    drop: (id) => void drop.run(id),
    lastWrite: (path) => newestFirst.get(path, 0),
    backTo: ({ path, id }) => newestFirst.iterate(path, id),
  };
}
