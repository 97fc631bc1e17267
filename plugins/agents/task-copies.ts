import type { ContentCopy, Store } from "#kernel";

const TASKS_AT_ONCE = 100;

/** The messages, title and output of tasks that have ended. Those of a conversation go only with it. */
export function taskCopies({ database }: Store): ContentCopy {
  const select = database
    .prepare<[object], string>(`
      SELECT id FROM tasks WHERE id > :after AND (:task IS NULL OR id = :task) AND endedAt < :before
        AND conversation IS NULL AND title <> '' ORDER BY id LIMIT ${TASKS_AT_ONCE}`)
    .pluck();
  const blank = database.prepare("UPDATE tasks SET title = '', output = NULL WHERE id = ?");
  const erase = database.prepare("DELETE FROM messages WHERE thread >= :id AND thread < :id || '0'");
  return {
    name: "tasks",
    eraseSome({ task = null, before = "~" }, after = "") {
      const ids = select.all({ task, before, after });
      for (const id of ids) {
        blank.run(id);
        erase.run({ id });
      }
      return ids.at(-1);
    },
  };
}
