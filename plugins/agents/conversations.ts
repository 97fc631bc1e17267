import * as z from "zod";
import {
  ApolliaError,
  createId,
  defineOperation,
  type Journal,
  type Operation,
  type Permissions,
  type Store,
} from "#kernel";
import { type Messages, storedMessageSchema } from "./messages.ts";
import { BUILT_IN_AGENT, type Sheets } from "./sheets.ts";
import type { TaskRecords } from "./task-records.ts";
import type { TaskRunner } from "./tasks.ts";

export const CONVERSATIONS_MIGRATION = `
  CREATE TABLE conversations (id TEXT PRIMARY KEY, agent TEXT NOT NULL, createdAt TEXT NOT NULL) STRICT;`;

/** Conversations that were stored without marks get both, if a tool has answered in them. */
export const EARLIER_MARKS_MIGRATION = `
  INSERT OR IGNORE INTO thread_marks
  SELECT thread, kinds.column1, 'earlier tool results' FROM messages, (VALUES ('untrusted'), ('private')) AS kinds
  WHERE body ->> 'role' = 'tool'
    AND (thread IN (SELECT id FROM conversations) OR thread IN (SELECT id FROM tasks WHERE endedAt IS NULL));`;

const conversationSchema = z.object({
  id: z.string(),
  agent: z.string(),
  title: z.string(),
  createdAt: z.string(),
});
type Conversation = z.output<typeof conversationSchema>;

interface ConversationParts {
  store: Store;
  journal: Journal;
  permissions: Permissions;
  sheets: Sheets;
  messages: Messages;
  records: TaskRecords;
  tasks: TaskRunner;
}

const SELECT = `
  SELECT *, coalesce((SELECT title FROM tasks WHERE conversation = conversations.id ORDER BY rowid LIMIT 1), '') AS title
  FROM conversations`;

/** A conversation is a thread that tasks add to, one for each message. */
export function createConversations({
  store,
  journal,
  permissions,
  sheets,
  messages,
  records,
  tasks,
}: ConversationParts): {
  get(id: string): Conversation;
  operations: Operation[];
} {
  const { database } = store;
  const insert = database.prepare("INSERT INTO conversations VALUES (:id, :agent, :createdAt)");
  const deleteOne = database.prepare("DELETE FROM conversations WHERE id = ?");
  const selectOne = database.prepare<[string], Conversation>(`${SELECT} WHERE id = ?`);
  const selectLatest = database.prepare<[number], Conversation>(`${SELECT} ORDER BY id DESC LIMIT ?`);
  const byId = z.strictObject({ id: z.string().describe("The conversation's id.") });

  function get(id: string): Conversation {
    const conversation = selectOne.get(id);
    if (conversation) return conversation;
    throw new ApolliaError("not_found", `There is no conversation ${id}. See: apollia-os conversation list`);
  }

  const operations = [
    defineOperation({
      name: "conversation.create",
      summary: "Open a conversation. Add to it by running a task with its id.",
      route: "POST /conversations",
      input: z.strictObject({ agent: z.string().default(BUILT_IN_AGENT).describe("The agent to talk to.") }),
      output: conversationSchema,
      command: { arguments: ["agent"], say: "{id}" },
      async handler({ agent }) {
        const conversation = {
          id: createId("chat"),
          agent: sheets.get(agent).id,
          createdAt: new Date().toISOString(),
        };
        await store.commit(() => insert.run(conversation));
        return { ...conversation, title: "" };
      },
    }),
    defineOperation({
      name: "conversation.list",
      summary: "List conversations, newest first.",
      route: "GET /conversations",
      input: z.strictObject({
        limit: z.int().min(1).max(100_000).default(100).describe("How many at most."),
      }),
      output: z.array(conversationSchema),
      command: {
        columns: ["id", "agent", "createdAt", "title"],
        empty: "No conversation yet. Run: apollia-os chat",
      },
      handler: ({ limit }) => selectLatest.all(limit),
    }),
    defineOperation({
      name: "conversation.show",
      summary: "Show a conversation with all its messages.",
      route: "GET /conversations/{id}",
      input: byId,
      output: conversationSchema.extend({ messages: z.array(storedMessageSchema) }),
      command: { arguments: ["id"] },
      handler: ({ id }) => ({
        ...get(id),
        messages: Array.from(messages.read(id), ({ message }) => message),
      }),
    }),
    defineOperation({
      name: "conversation.remove",
      summary: "Remove a conversation and its tasks. The journal keeps its own record of them.",
      route: "DELETE /conversations/{id}",
      input: byId,
      output: z.object({ id: z.string() }),
      command: { arguments: ["id"], say: "Removed {id}." },
      handler: ({ id }) =>
        store.commit(() => {
          tasks.assertIdle(get(id).id);
          messages.erase(id);
          permissions.marks.erase(id);
          records.eraseConversation(id);
          deleteOne.run(id);
          journal.append("conversation.removed", { conversation: id });
          return { id };
        }),
    }),
  ];
  return { get, operations };
}
