import {
  ApolliaError,
  type Extensions,
  type FolderGrant,
  type Journal,
  type Permissions,
  type Store,
  type Tool,
} from "#kernel";
import type { Model, Models } from "#plugins/models";
import type { Sheet, SheetFields } from "./index.ts";

export const BUILT_IN_AGENT = "apollia";

// The built-in agent's defaults live in code, so its row has none and an upgrade can improve them.
export const SHEETS_MIGRATION = `
  CREATE TABLE agents (
    id TEXT PRIMARY KEY, defaults TEXT, overrides TEXT NOT NULL DEFAULT '{}',
    folders TEXT NOT NULL DEFAULT '[]', enabled INTEGER NOT NULL DEFAULT 1
  ) STRICT;
  INSERT INTO agents (id) VALUES ('${BUILT_IN_AGENT}');`;

const BUILT_IN_MISSION =
  "You are Apollia, an assistant that works on the person's own files. Read a file before you say what is in it. " +
  "If you do not know, say so. Answer briefly, in the person's language.";

/** The parts of a sheet that belong to the person. */
export type Adjustments = Pick<Sheet, "overrides" | "folders" | "enabled">;

export interface Sheets {
  get(id: string): Sheet;
  list(): Sheet[];
  create(id: string, fields: Pick<SheetFields, "mission"> & Partial<SheetFields>): Promise<Sheet>;
  /** `adjust` sees the sheet as it is at the commit. `entry` is what the journal says of the change. */
  update(
    id: string,
    entry: Record<string, unknown>,
    adjust: (sheet: Sheet) => Partial<Adjustments>,
  ): Promise<Sheet>;
  remove(id: string): Promise<void>;
  forgetSource(name: string): Promise<void>;
}

interface Row {
  id: string;
  defaults: string | null;
  overrides: string;
  folders: string;
  enabled: number;
}

interface SheetParts {
  store: Store;
  journal: Journal;
  permissions: Permissions;
  tools: Extensions<Tool>;
}

/** Resolved at each message, so that a change of the sheet reaches a conversation that is open. */
export function modelOf({ id, enabled, model }: Sheet, models: Models): Model {
  if (enabled) return models.resolve(model);
  throw new ApolliaError("agent_disabled", `"${id}" is disabled. Run: apollia-os agent enable ${id}`);
}

export function createSheets({ store, journal, permissions, tools }: SheetParts): Sheets {
  const { database } = store;
  const selectOne = database.prepare<[string], Row>("SELECT * FROM agents WHERE id = ?");
  const selectAll = database.prepare<[], Row>("SELECT * FROM agents ORDER BY defaults IS NOT NULL, id");
  const insert = database.prepare("INSERT INTO agents (id, defaults) VALUES (?, ?) ON CONFLICT DO NOTHING");
  const save = database.prepare("UPDATE agents SET overrides = ?, folders = ?, enabled = ? WHERE id = ?");
  const saveFields = database.prepare("UPDATE agents SET defaults = ?, overrides = ? WHERE id = ?");
  const deleteOne = database.prepare("DELETE FROM agents WHERE id = ?");
  const committed = new Map<string, Sheet>();

  const baseFields = (name: string, mission: string): SheetFields => ({
    name,
    mission,
    access: tools.list().flatMap((tool) => (tool.standard ? [tool.name] : [])),
    sources: [],
    planning: "never",
    autonomy: "assisted",
    model: null,
  });

  function toSheet(row: Row): Sheet {
    const defaults: SheetFields = row.defaults
      ? JSON.parse(row.defaults)
      : baseFields("Apollia", BUILT_IN_MISSION);
    const overrides: Sheet["overrides"] = JSON.parse(row.overrides);
    const folders: FolderGrant[] = JSON.parse(row.folders);
    const state = { enabled: row.enabled === 1, builtIn: row.defaults === null };
    return { id: row.id, ...defaults, ...overrides, ...state, folders, defaults, overrides };
  }

  function read(id: string): Sheet {
    const row = selectOne.get(id);
    if (row) return toSheet(row);
    throw new ApolliaError("agent_not_found", `There is no agent "${id}". See: apollia-os agent list`);
  }

  function get(id: string): Sheet {
    const sheet = committed.get(id) ?? read(id);
    // What is read inside a transaction may be rolled back.
    if (!database.inTransaction) committed.set(id, sheet);
    return sheet;
  }

  function change(id: string, apply: () => void): Promise<void> {
    const forgetThenApply = (): void => {
      committed.delete(id);
      apply();
    };
    return store.commit(forgetThenApply, { durable: true });
  }

  /** Takes a name off every sheet, so that a later thing of that name is not granted by accident. */
  function withdraw(field: "sources" | "access", name: string): void {
    const without = (fields: Partial<SheetFields>): string =>
      JSON.stringify({ ...fields, [field]: fields[field]?.filter((each) => each !== name) });
    for (const { id, builtIn, defaults, overrides } of selectAll.all().map(toSheet)) {
      if (![...defaults[field], ...(overrides[field] ?? [])].includes(name)) continue;
      committed.delete(id);
      saveFields.run(builtIn ? null : without(defaults), without(overrides), id);
      journal.append("agent.changed", {
        agent: id,
        change: "untick",
        [field === "sources" ? "source" : field]: name,
      });
    }
  }

  return {
    get,
    list: () => selectAll.all().map(toSheet),
    async create(id, fields) {
      const given = Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
      const defaults = { ...baseFields(id, fields.mission), ...given };
      await change(id, () => {
        if (insert.run(id, JSON.stringify(defaults)).changes === 0) {
          throw new ApolliaError(
            "already_exists",
            `The agent "${id}" exists. Change it with: apollia-os agent set`,
          );
        }
        journal.append("agent.created", { agent: id, access: defaults.access }, JSON.stringify(defaults));
      });
      return get(id);
    },
    async update(id, entry, adjust) {
      await change(id, () => {
        const sheet = read(id);
        const { overrides, folders, enabled } = { ...sheet, ...adjust(sheet) };
        save.run(JSON.stringify(overrides), JSON.stringify(folders), Number(enabled), id);
        journal.append(
          "agent.changed",
          { agent: id, ...entry },
          JSON.stringify({ overrides, folders, enabled }),
        );
      });
      return get(id);
    },
    forgetSource: (name) => store.commit(() => withdraw("sources", name), { durable: true }),
    remove: (id) =>
      change(id, () => {
        if (read(id).builtIn) {
          throw new ApolliaError(
            "invalid_input",
            `"${id}" is built in. Switch it off with: apollia-os agent disable ${id}`,
          );
        }
        deleteOne.run(id);
        withdraw("access", `agent:${id}`);
        permissions.forgetAgent(id);
        journal.append("agent.removed", { agent: id });
      }),
  };
}
