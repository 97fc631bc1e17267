import { type Allowance, ApolliaError, type Store } from "#kernel";
import type { Task, TaskRequest } from "./index.ts";

export const TASKS_MIGRATION = `
  CREATE TABLE tasks (
    id TEXT PRIMARY KEY, agent TEXT NOT NULL, conversation TEXT, title TEXT NOT NULL, terms TEXT NOT NULL,
    status TEXT NOT NULL, output TEXT, error TEXT,
    steps INTEGER NOT NULL, toolCalls INTEGER NOT NULL, seconds REAL NOT NULL,
    createdAt TEXT NOT NULL, endedAt TEXT
  ) STRICT;
  CREATE INDEX tasks_unfinished ON tasks (id) WHERE endedAt IS NULL;
  CREATE INDEX tasks_by_conversation ON tasks (conversation) WHERE conversation IS NOT NULL;`;

export const TASK_BATCH_MIGRATION = `
  ALTER TABLE tasks ADD COLUMN batch TEXT;
  ALTER TABLE tasks ADD COLUMN usage TEXT NOT NULL DEFAULT '{"promptTokens":0,"cachedTokens":0,"completionTokens":0}';
  CREATE INDEX tasks_by_batch ON tasks (batch, id);`;

/** A task with what is needed to go on with it after a wait or a restart. */
export interface TaskRecord extends Task, Allowance {
  terms: Pick<TaskRequest, "grants" | "requireTool" | "autonomy" | "briefing"> & { limit: Allowance };
}

export const threadOf = (task: Task): string => task.conversation ?? task.id;

export interface TaskFilter {
  agent?: string;
  status?: Task["status"];
  /** Without it, the items of batches are left out. */
  batch?: string;
  before?: string;
  limit: number;
}

export interface TaskRecords {
  /** These three run inside a store change. */
  insert(task: TaskRecord): void;
  update(task: TaskRecord): void;
  eraseConversation(conversation: string): void;
  get(id: string): TaskRecord;
  /** Newest first. */
  list(filter: TaskFilter): TaskRecord[];
  unfinished(): TaskRecord[];
}

type Row = Omit<TaskRecord, "terms" | "usage" | "error"> & {
  terms: string;
  usage: string;
  error: string | null;
};

const toRow = (task: TaskRecord): Row => ({
  ...task,
  terms: JSON.stringify(task.terms),
  usage: JSON.stringify(task.usage),
  error: task.error && JSON.stringify(task.error),
});
const fromRow = (row: Row): TaskRecord => ({
  ...row,
  terms: JSON.parse(row.terms),
  usage: JSON.parse(row.usage),
  error: row.error === null ? null : JSON.parse(row.error),
});

export function createTaskRecords({ database }: Store): TaskRecords {
  const insert = database.prepare(`
    INSERT INTO tasks VALUES (:id, :agent, :conversation, :title, :terms, :status, :output, :error,
      :steps, :toolCalls, :seconds, :createdAt, :endedAt, :batch, :usage)`);
  const update = database.prepare(`
    UPDATE tasks SET status = :status, output = :output, error = :error, steps = :steps,
      toolCalls = :toolCalls, seconds = :seconds, endedAt = :endedAt, usage = :usage WHERE id = :id`);
  const erase = database.prepare("DELETE FROM tasks WHERE conversation = ?");
  const selectOne = database.prepare<[string], Row>("SELECT * FROM tasks WHERE id = ?");
  const selectUnfinished = database.prepare<[], Row>("SELECT * FROM tasks WHERE endedAt IS NULL ORDER BY id");
  const selectSome = database.prepare<Record<string, unknown>, Row>(`
    SELECT * FROM tasks WHERE batch IS :batch AND id < :before
      AND (:agent IS NULL OR agent = :agent) AND (:status IS NULL OR status = :status)
    ORDER BY id DESC LIMIT :limit`);

  return {
    insert: (task) => void insert.run(toRow(task)),
    update: (task) => void update.run(toRow(task)),
    eraseConversation: (conversation) => void erase.run(conversation),
    get(id) {
      const row = selectOne.get(id);
      if (row) return fromRow(row);
      throw new ApolliaError("not_found", `There is no task ${id}. See: apollia-os task list`);
    },
    list: ({ agent = null, status = null, batch = null, before = "~", limit }) =>
      selectSome.all({ agent, status, batch, before, limit }).map(fromRow),
    unfinished: () => selectUnfinished.all().map(fromRow),
  };
}
