import * as z from "zod";
import type { Store } from "#kernel";

// A thread is a conversation, or a task that stands alone, or a nested run, whose name is its task's and then a slash.
export const MESSAGES_MIGRATION = `
  CREATE TABLE messages (id INTEGER PRIMARY KEY, thread TEXT NOT NULL, task TEXT NOT NULL, body TEXT NOT NULL) STRICT;
  CREATE INDEX messages_by_thread ON messages (thread);`;

const content = z.string();
export const storedMessageSchema = z.discriminatedUnion("role", [
  z.object({ role: z.literal("user"), content }),
  z.object({
    role: z.literal("assistant"),
    content,
    reasoning: z.string().optional(),
    calls: z.array(z.object({ id: z.string(), name: z.string(), arguments: z.string() })),
  }),
  z.object({
    role: z.literal("tool"),
    content,
    callId: z.string(),
    status: z.enum(["ok", "failed", "refused"]),
  }),
  z.object({ role: z.literal("notice"), content }),
]);

/** History as it is kept: whole, whatever had to be left out of the model's context. */
export type StoredMessage = z.output<typeof storedMessageSchema>;

export interface Messages {
  /** These two run inside a store change. */
  append(thread: string, task: string, message: StoredMessage): void;
  erase(thread: string): void;
  /** The first message of a thread, or of one task in it. */
  first(thread: string, task?: string): StoredMessage | undefined;
  read(thread: string): Iterable<{ task: string; message: StoredMessage }>;
}

export function createMessages({ database }: Store): Messages {
  const insert = database.prepare("INSERT INTO messages (thread, task, body) VALUES (?, ?, ?)");
  const erase = database.prepare(`
    DELETE FROM messages WHERE id IN (
      SELECT id FROM messages WHERE thread = :thread UNION ALL
      SELECT messages.id FROM tasks CROSS JOIN messages ON thread > tasks.id || '/' AND thread < tasks.id || '0'
      WHERE conversation = :thread)`);
  const selectFirst = database
    .prepare<[string, string | null], string>(
      "SELECT body FROM messages WHERE thread = ? AND task = coalesce(?, task) ORDER BY id LIMIT 1",
    )
    .pluck();
  const select = database.prepare<[string], { task: string; body: string }>(
    "SELECT task, body FROM messages WHERE thread = ? ORDER BY id",
  );
  return {
    append: (thread, task, message) => void insert.run(thread, task, JSON.stringify(message)),
    erase: (thread) => void erase.run({ thread }),
    first(thread, task) {
      const body = selectFirst.get(thread, task ?? null);
      return body && JSON.parse(body);
    },
    *read(thread) {
      for (const { task, body } of select.iterate(thread)) yield { task, message: JSON.parse(body) };
    },
  };
}
