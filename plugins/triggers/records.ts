import { ApolliaError, type Journal, type Store } from "#kernel";
import type { Trigger } from "./trigger.ts";

export const TRIGGERS_MIGRATION = "CREATE TABLE triggers (id TEXT PRIMARY KEY, record TEXT NOT NULL) STRICT;";

const MOST_TRIGGERS = 1000;

/** What changes a trigger runs inside a store change. */
export interface Records {
  find(id: string): Trigger | undefined;
  get(id: string): Trigger;
  list(): Trigger[];
  assertRoomFor(id: string): void;
  insert(trigger: Trigger): void;
  update(id: string, changes: Partial<Trigger>): void;
  remove(id: string): void;
}

export function createRecords({ database }: Store, journal: Journal): Records {
  const selectOne = database.prepare<[string], string>("SELECT record FROM triggers WHERE id = ?").pluck();
  const selectAll = database.prepare<[], string>("SELECT record FROM triggers ORDER BY id").pluck();
  const count = database.prepare<[], number>("SELECT count(*) FROM triggers").pluck();
  const insert = database.prepare("INSERT INTO triggers VALUES (?, ?)");
  const save = database.prepare("UPDATE triggers SET record = ? WHERE id = ?");
  const deleteOne = database.prepare("DELETE FROM triggers WHERE id = ?");

  function find(id: string): Trigger | undefined {
    const record = selectOne.get(id);
    return record === undefined ? undefined : JSON.parse(record);
  }

  function get(id: string): Trigger {
    const trigger = find(id);
    if (trigger) return trigger;
    throw new ApolliaError("not_found", `There is no trigger "${id}". See: apollia-os trigger list`);
  }

  return {
    find,
    get,
    list: () => selectAll.all().map((record) => JSON.parse(record)),
    assertRoomFor(id) {
      if (find(id))
        throw new ApolliaError(
          "already_exists",
          `The trigger "${id}" exists. Remove it first, or choose another id.`,
        );
      if ((count.get() ?? 0) >= MOST_TRIGGERS)
        throw new ApolliaError("input_too_large", `There are ${MOST_TRIGGERS} triggers. Remove one first.`);
    },
    insert(trigger) {
      const { id, target, source, grants } = trigger;
      const record = JSON.stringify(trigger);
      insert.run(id, record);
      journal.append("trigger.added", { trigger: id, target, type: source.type, grants }, record);
    },
    update: (id, changes) => void save.run(JSON.stringify({ ...get(id), ...changes }), id),
    remove(id) {
      deleteOne.run(get(id).id);
      journal.append("trigger.removed", { trigger: id });
    },
  };
}
