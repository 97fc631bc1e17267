import { dirname } from "node:path";
import type { Database } from "#kernel";
import { termsOf } from "#kernel";
import type { Passage } from "./passages.ts";

export interface Unread {
  page?: number;
  code: string;
  reason: string;
}

/** When an unchanged file is read again. Those that wait for recognition are also read at the next start. */
export type Retry = "start" | "recognition" | null;

/** A new version of a document. Searches see the old one until `publish`, whatever happens to the process. */
export interface Draft {
  /** Gives true when it wrote to the disk, after which the caller should let other work run. */
  add(item: Passage | Unread): boolean;
  publish(stamp: string, retry: Retry): void;
  /** Always called last. What was not published is left for `sweep`. */
  close(): void;
}

/** Each call is one short transaction at most. Paths are absolute. */
export interface IndexWriter {
  stampOf(path: string): string | undefined;
  pathsIn(folder: string): string[];
  folders(): string[];
  toRetry(when: "start" | "recognition"): string[];
  /** `title` is what the document can be found by, beside its text. */
  draft(path: string, title: string): Draft;
  drop(path: string): void;
  /** Deletes a little of what was replaced, dropped or left unfinished. Gives false when there was nothing. */
  sweep(): boolean;
}

const ITEMS_AT_ONCE = 40;

export function createIndexWriter(database: Database): IndexWriter {
  const column = <T>(sql: string) => database.prepare<unknown[], T>(sql).pluck();
  const selectStamp = column<string>("SELECT stamp FROM documents WHERE current = 1 AND path = ?");
  const selectPaths = column<string>("SELECT path FROM documents WHERE current = 1 AND folder = ?");
  const selectFolders = column<string>("SELECT DISTINCT folder FROM documents WHERE current = 1");
  const selectRetries = column<string>(
    "SELECT path FROM documents WHERE current = 1 AND retry IN (?, 'recognition')",
  );
  const selectDead = column<number>("SELECT id FROM documents WHERE current = 0 LIMIT ?");
  const insertDocument = database.prepare("INSERT INTO documents (path, folder) VALUES (?, ?)");
  const insertUnread = database.prepare("INSERT INTO unread VALUES (?, ?, ?, ?)");
  const insertPassage = database.prepare("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?)");
  const insertTerms = database.prepare("INSERT INTO terms (rowid, context, text) VALUES (?, ?, ?)");
  const retire = database.prepare("UPDATE documents SET current = 0 WHERE current = 1 AND path = ?");
  const promote = database.prepare(
    "UPDATE documents SET current = 1, stamp = ?, retry = ?, passages = ? WHERE id = ?",
  );
  const deletePassages = column<number>(
    "DELETE FROM passages WHERE id IN (SELECT id FROM passages WHERE document = ? LIMIT ?) RETURNING id",
  );
  const deleteTerms = database.prepare("DELETE FROM terms WHERE rowid = ?");
  const deleteUnread = database.prepare("DELETE FROM unread WHERE document = ?");
  const deleteDocument = database.prepare("DELETE FROM documents WHERE id = ?");
  const atomically = database.transaction((change: () => void) => change());
  const drafts = new Set<number>();

  function draft(path: string, title: string): Draft {
    const held: (Passage | Unread)[] = [];
    let [id, passages] = [0, 0];

    function insert({ location, header, text, context, searched }: Passage): void {
      const { lastInsertRowid } = insertPassage.run(id, Number(passages === 0), location, header, text);
      insertTerms.run(lastInsertRowid, termsOf(`${title} ${context}`).join(" "), termsOf(searched).join(" "));
    }

    function write(): void {
      id ||= Number(insertDocument.run(path, dirname(path)).lastInsertRowid);
      drafts.add(id);
      for (const item of held.splice(0)) {
        if ("code" in item) insertUnread.run(id, item.page ?? null, item.code, item.reason);
        else {
          insert(item);
          passages += 1;
        }
      }
    }

    return {
      add(item) {
        if (held.push(item) < ITEMS_AT_ONCE) return false;
        atomically(write);
        return true;
      },
      publish: (stamp, retry) =>
        atomically(() => {
          write();
          // A document that gave no text can still be found by its name.
          if (passages === 0)
            insert({ location: "file name", header: null, text: title, context: "", searched: "" });
          retire.run(path);
          promote.run(stamp, retry, passages, id);
        }),
      close: () => void drafts.delete(id),
    };
  }

  function sweep(): boolean {
    const dead = selectDead.all(drafts.size + ITEMS_AT_ONCE).filter((id) => !drafts.has(id));
    if (dead.length === 0) return false;
    atomically(() => {
      let room = ITEMS_AT_ONCE;
      for (const document of dead) {
        const deleted = deletePassages.all(document, room);
        for (const id of deleted) deleteTerms.run(id);
        room -= deleted.length;
        if (room === 0) return;
        deleteUnread.run(document);
        deleteDocument.run(document);
      }
    });
    return true;
  }

  return {
    stampOf: (path) => selectStamp.get(path),
    pathsIn: (folder) => selectPaths.all(folder),
    folders: () => selectFolders.all(),
    toRetry: (when) => selectRetries.all(when),
    drop: (path) => void retire.run(path),
    draft,
    sweep,
  };
}
