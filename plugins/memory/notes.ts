import { ApolliaError, formatBytes, parseQuery, type Store, sha256, termsOf } from "#kernel";
import {
  MOST_MEMORY_BYTES,
  MOST_NOTE_BYTES,
  MOST_NOTES,
  type Note,
  type StoredNote,
  toLine,
} from "./note.ts";

// The cascade removes a memory in the transaction that removes its agent, even while this plugin is switched off.
export const NOTES_MIGRATION = `
  CREATE TABLE memory_spaces (
    id INTEGER PRIMARY KEY AUTOINCREMENT, agent TEXT NOT NULL UNIQUE REFERENCES agents (id) ON DELETE CASCADE,
    notes INTEGER NOT NULL DEFAULT 0, bytes INTEGER NOT NULL DEFAULT 0
  ) STRICT;
  CREATE TABLE memory_notes (
    id INTEGER PRIMARY KEY AUTOINCREMENT, space INTEGER NOT NULL REFERENCES memory_spaces (id) ON DELETE CASCADE,
    key TEXT NOT NULL, kind TEXT NOT NULL, occasion TEXT NOT NULL, line TEXT NOT NULL,
    UNIQUE (space, key, kind, occasion)
  ) STRICT;
  CREATE INDEX memory_notes_in_order ON memory_notes (space);
  CREATE VIRTUAL TABLE memory_terms USING fts5 (title, value, tokenize = 'ascii');
  INSERT INTO memory_terms (memory_terms, rank) VALUES ('secure-delete', 1);
  CREATE TRIGGER memory_note_removed AFTER DELETE ON memory_notes BEGIN
    DELETE FROM memory_terms WHERE rowid = old.id;
    UPDATE memory_spaces SET notes = notes - 1, bytes = bytes - octet_length(old.line) WHERE id = old.space;
  END;`;

/** How many of BM25's best are weighed again by their score. No search asks for more. */
export const MOST_MATCHES = 200;

export interface Selection {
  key?: string;
  kind?: Note["kind"];
  id?: number;
}

/** `put` and `forget` run inside a store change. */
export interface Notes {
  /** Each note replaces the one of the same identity. They must all have different ones. */
  put(agent: string, notes: readonly Note[]): void;
  /** The note that `put` would replace. */
  rivalOf(agent: string, note: Note): Note | undefined;
  /** Newest first. */
  list(agent: string, page: { kind?: Note["kind"]; before?: number; limit: number }): StoredNote[];
  /** Best first: those with all the words, then those with some. */
  search(agent: string, text: string, limit: number): StoredNote[];
  /** Every note, oldest first, as `toLine` gives it. */
  lines(agent: string): string[];
  count(agent: string, selection: Selection): number;
  forget(agent: string, selection: Selection): number;
}

interface Row {
  id: number;
  line: string;
}

/** A fact or a procedure replaces the one under its key. Events add up. */
const occasionOf = ({ kind, writtenAt, value }: Note): string =>
  kind === "episodic" ? sha256(writtenAt + value).slice(0, 32) : "";

export const identityOf = (note: Note): string => `${note.kind} ${occasionOf(note)} ${note.key}`;

/** Terms carry their space, so that a search neither reads nor counts another agent's words. */
const inSpace = (space: number, terms: string[]): string => terms.map((term) => `${space}x${term}`).join(" ");

const toNote = ({ id, line }: Row): StoredNote => ({ id, ...JSON.parse(line) });

const SPACE = "(SELECT id FROM memory_spaces WHERE agent = :agent)";
const OF_KIND = "(:kind IS NULL OR kind = :kind)";
const SELECTED = `space = ${SPACE} AND ${OF_KIND} AND (:key IS NULL OR key = :key) AND (:id IS NULL OR id = :id)`;
const SAME = `space = ${SPACE} AND key = :key AND kind = :kind AND occasion = :occasion`;

export function createNotes({ database }: Store): Notes {
  const selectSpace = database.prepare<[object], number>(`SELECT ${SPACE}`).pluck();
  const insertSpace = database.prepare("INSERT INTO memory_spaces (agent) VALUES (?)");
  const grow = database.prepare<[number, number, number], { notes: number; bytes: number }>(
    "UPDATE memory_spaces SET notes = notes + ?, bytes = bytes + ? WHERE id = ? RETURNING notes, bytes",
  );
  const selectRival = database.prepare<[object], Row>(`SELECT id, line FROM memory_notes WHERE ${SAME}`);
  const deleteRival = database.prepare(`DELETE FROM memory_notes WHERE ${SAME}`);
  const insertNote = database.prepare("INSERT INTO memory_notes VALUES (NULL, ?, ?, ?, ?, ?)");
  const insertTerms = database.prepare("INSERT INTO memory_terms (rowid, title, value) VALUES (?, ?, ?)");
  const selectPage = database.prepare<[object], Row>(`
    SELECT id, line FROM memory_notes WHERE space = ${SPACE} AND ${OF_KIND} AND id < :before
    ORDER BY id DESC LIMIT :limit`);
  const selectLines = database
    .prepare<[object], string>(`SELECT line FROM memory_notes WHERE space = ${SPACE} ORDER BY id`)
    .pluck();
  const selectMatches = database.prepare<[string, number], Row & { strength: number }>(`
    SELECT id, line, strength FROM (
      SELECT rowid AS found, -bm25(memory_terms, 2, 1) AS strength FROM memory_terms WHERE memory_terms MATCH ?
      ORDER BY strength DESC, found DESC LIMIT ${MOST_MATCHES}
    ) CROSS JOIN memory_notes ON id = found WHERE space = ?`);
  const countSelected = database
    .prepare<[object], number>(`SELECT count(*) FROM memory_notes WHERE ${SELECTED}`)
    .pluck();
  const deleteSelected = database.prepare(`DELETE FROM memory_notes WHERE ${SELECTED}`);

  const placeOf = (agent: string, note: Note): object => ({
    agent,
    key: note.key,
    kind: note.kind,
    occasion: occasionOf(note),
  });
  const bind = (agent: string, { key, kind, id }: Selection): object => ({ agent, key, kind, id });

  function put(agent: string, notes: readonly Note[]): void {
    const space = selectSpace.get({ agent }) ?? Number(insertSpace.run(agent).lastInsertRowid);
    let bytes = 0;
    const ids = notes.map((note) => {
      const line = toLine(note);
      const size = Buffer.byteLength(line);
      if (size > MOST_NOTE_BYTES)
        throw new ApolliaError(
          "input_too_large",
          `A note with its marks takes at most ${formatBytes(MOST_NOTE_BYTES)}. Write it from a run that has read less.`,
        );
      bytes += size;
      deleteRival.run(placeOf(agent, note));
      return insertNote.run(space, note.key, note.kind, occasionOf(note), line).lastInsertRowid;
    });
    const total = grow.get(notes.length, bytes, space);
    if (total && (total.notes > MOST_NOTES || total.bytes > MOST_MEMORY_BYTES))
      throw new ApolliaError(
        "input_too_large",
        `A memory holds at most ${MOST_NOTES} notes and ${formatBytes(MOST_MEMORY_BYTES)}, so nothing was stored. Make room with: apollia-os memory forget ${agent} KEY`,
      );
    // In a pass of their own: any statement in between would make FTS5 write a segment for each note.
    for (const [index, { key, triggers, value }] of notes.entries())
      insertTerms.run(
        ids[index],
        inSpace(space, termsOf([key, ...triggers].join("\n"))),
        inSpace(space, termsOf(value)),
      );
  }

  function search(agent: string, text: string, limit: number): StoredNote[] {
    const space = selectSpace.get({ agent });
    const { terms, phrases } = parseQuery(text);
    if (!space || terms.length === 0) return [];
    const quote = (parts: string[], operator: string): string =>
      parts.map((part) => `"${inSpace(space, part.split(" "))}"`).join(` ${operator} `);
    const rank = (expression: string): StoredNote[] =>
      selectMatches
        .all(expression, space)
        .map((row) => ({ note: toNote(row), strength: row.strength }))
        .sort((a, b) => b.strength * (1 + b.note.score) - a.strength * (1 + a.note.score))
        .map(({ note }) => note);

    const [every, some] = [quote(terms, "AND"), quote([...terms, ...phrases], "OR")];
    const whole = rank(phrases.length > 0 ? `(${every}) AND (${some})` : every);
    if (whole.length >= limit || terms.length === 1) return whole.slice(0, limit);
    const partial = rank(some).filter(({ id }) => !whole.some((note) => note.id === id));
    return [...whole, ...partial].slice(0, limit);
  }

  return {
    put,
    search,
    rivalOf(agent, note) {
      const row = selectRival.get(placeOf(agent, note));
      return row && toNote(row);
    },
    list: (agent, { kind, before = Number.MAX_SAFE_INTEGER, limit }) =>
      selectPage.all({ agent, kind, before, limit }).map(toNote),
    lines: (agent) => selectLines.all({ agent }),
    count: (agent, selection) => countSelected.get(bind(agent, selection)) ?? 0,
    forget: (agent, selection) => deleteSelected.run(bind(agent, selection)).changes,
  };
}
