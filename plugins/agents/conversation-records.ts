import { ApolliaError, parseQuery, type Store, termsOf } from "#kernel";

export const CONVERSATIONS_MIGRATION = `
  CREATE TABLE conversations (id TEXT PRIMARY KEY, agent TEXT NOT NULL, createdAt TEXT NOT NULL) STRICT;`;

/** Conversations that were stored without marks get both, if a tool has answered in them. */
export const EARLIER_MARKS_MIGRATION = `
  INSERT OR IGNORE INTO thread_marks
  SELECT thread, kinds.column1, 'earlier tool results' FROM messages, (VALUES ('untrusted'), ('private')) AS kinds
  WHERE body ->> 'role' = 'tool'
    AND (thread IN (SELECT id FROM conversations) OR thread IN (SELECT id FROM tasks WHERE endedAt IS NULL));`;

// The index is filled when it is searched, from where it had got to, so that a run pays nothing for it.
export const CONVERSATION_DETAILS_MIGRATION = `
  ALTER TABLE conversations ADD COLUMN name TEXT;
  ALTER TABLE conversations ADD COLUMN profile INTEGER NOT NULL DEFAULT 1;
  ALTER TABLE conversations ADD COLUMN recall INTEGER NOT NULL DEFAULT 1;
  ALTER TABLE conversations ADD COLUMN ownWords TEXT NOT NULL DEFAULT '';
  ALTER TABLE conversations ADD COLUMN summary TEXT;
  ALTER TABLE conversations ADD COLUMN summarised INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE conversations ADD COLUMN indexed INTEGER NOT NULL DEFAULT 0;
  CREATE VIRTUAL TABLE conversation_terms USING fts5 (terms, tokenize = 'ascii');
  INSERT INTO conversation_terms (conversation_terms, rank) VALUES ('secure-delete', 1);`;

export interface ConversationRecord {
  id: string;
  agent: string;
  title: string;
  createdAt: string;
  profile: boolean;
  recall: boolean;
  /** The start of what the person typed in it. */
  ownWords: string;
  /** Stands in the model's context for the first `summarised` messages. */
  summary: string | null;
  summarised: number;
}

export interface Hit {
  conversation: string;
  text: string;
}

export interface ConversationRecords {
  /** These five run inside a store change. */
  insert(conversation: Pick<ConversationRecord, "id" | "agent" | "createdAt" | "profile" | "recall">): void;
  update(
    id: string,
    changes: { title?: string; profile?: boolean; summary?: string; summarised?: number },
  ): void;
  addOwnWords(id: string, text: string): void;
  /** Before its messages are erased. */
  remove(id: string): void;
  /** False once the index has caught up. */
  indexSome(): boolean;
  get(id: string): ConversationRecord;
  /** Both newest first. `before` gives those of the same agent in which something was said. */
  list(agent: string | undefined, limit: number): ConversationRecord[];
  before(id: string, limit: number): ConversationRecord[];
  firstTask(id: string): string | undefined;
  /** The best message of each conversation that has all the query's words in one. */
  search(query: string, limit: number): Hit[];
}

type Row = Omit<ConversationRecord, "profile" | "recall"> & { profile: number; recall: number };

const KEPT_WORDS = 400;
const INDEXED_AT_ONCE = 200;
const SELECT = `
  SELECT *, coalesce(name, (SELECT title FROM tasks WHERE conversation = conversations.id ORDER BY rowid LIMIT 1), '') AS title
  FROM conversations`;

const fromRow = (row: Row): ConversationRecord => ({
  ...row,
  profile: row.profile === 1,
  recall: row.recall === 1,
});

export function createConversationRecords({ database }: Store): ConversationRecords {
  const insert = database.prepare(
    "INSERT INTO conversations (id, agent, createdAt, profile, recall) VALUES (?, ?, ?, ?, ?)",
  );
  const update = database.prepare(`
    UPDATE conversations SET name = coalesce(?, name), profile = coalesce(?, profile), summary = coalesce(?, summary),
      summarised = coalesce(?, summarised) WHERE id = ?`);
  const addWords = database.prepare(
    `UPDATE conversations SET ownWords = substr(ltrim(ownWords || ' ' || ?), 1, ${KEPT_WORDS}) WHERE id = ?`,
  );
  const erase = database.prepare("DELETE FROM conversations WHERE id = ?");
  const selectOne = database.prepare<[string], Row>(`${SELECT} WHERE id = ?`);
  const selectLatest = database.prepare<[object], Row>(
    `${SELECT} WHERE :agent IS NULL OR agent = :agent ORDER BY id DESC LIMIT :limit`,
  );
  const selectBefore = database.prepare<[object], Row>(`${SELECT}
    WHERE id < :id AND agent = (SELECT agent FROM conversations WHERE id = :id) AND recall AND ownWords <> '' ORDER BY id DESC LIMIT :limit`);
  const selectFirstTask = database
    .prepare<[string], string>("SELECT id FROM tasks WHERE conversation = ? ORDER BY rowid LIMIT 1")
    .pluck();

  const selectUnindexed = database.prepare<[], { id: number; thread: string; role: string; text: string }>(`
    SELECT messages.id, thread, body ->> 'role' AS role, body ->> 'content' AS text
    FROM conversations CROSS JOIN messages ON thread = conversations.id AND messages.id > indexed
    ORDER BY conversations.id, messages.id LIMIT ${INDEXED_AT_ONCE}`);
  const insertTerms = database.prepare("INSERT INTO conversation_terms (rowid, terms) VALUES (?, ?)");
  const markIndexed = database.prepare("UPDATE conversations SET indexed = ? WHERE id = ?");
  const eraseTerms = database.prepare(
    "DELETE FROM conversation_terms WHERE rowid IN (SELECT id FROM messages WHERE thread = ?)",
  );
  const selectHits = database.prepare<[string, number], Hit>(`
    WITH hits AS MATERIALIZED (SELECT rowid AS message, rank AS score FROM conversation_terms WHERE conversation_terms MATCH ?)
    SELECT thread AS conversation, body ->> 'content' AS text, min(score) AS best
    FROM hits JOIN messages ON id = message GROUP BY thread ORDER BY best LIMIT ?`);

  return {
    insert: ({ id, agent, createdAt, profile, recall }) =>
      void insert.run(id, agent, createdAt, Number(profile), Number(recall)),
    update: (id, { title, profile, summary, summarised }) =>
      void update.run(
        title ?? null,
        profile === undefined ? null : Number(profile),
        summary ?? null,
        summarised ?? null,
        id,
      ),
    addOwnWords: (id, text) => void addWords.run(text.slice(0, KEPT_WORDS).toWellFormed(), id),
    remove(id) {
      eraseTerms.run(id);
      erase.run(id);
    },
    indexSome() {
      const unindexed = selectUnindexed.all();
      for (const { id, thread, role, text } of unindexed) {
        if (role === "user" || role === "assistant") insertTerms.run(id, termsOf(text).join(" "));
        markIndexed.run(id, thread);
      }
      return unindexed.length === INDEXED_AT_ONCE;
    },
    get(id) {
      const row = selectOne.get(id);
      if (row) return fromRow(row);
      throw new ApolliaError(
        "not_found",
        `There is no conversation ${id}. See: apollia-os conversation list`,
      );
    },
    list: (agent, limit) => selectLatest.all({ agent: agent ?? null, limit }).map(fromRow),
    before: (id, limit) => selectBefore.all({ id, limit }).map(fromRow),
    firstTask: (id) => selectFirstTask.get(id),
    search(query, limit) {
      const { terms } = parseQuery(query);
      return terms.length === 0 ? [] : selectHits.all(terms.map((term) => `"${term}"`).join(" "), limit);
    },
  };
}
