import { ApolliaError, type Extensions, type Journal, type Store } from "#kernel";
import { createModel } from "./client.ts";
import type { Model, ModelKind, ModelSummary, Models } from "./index.ts";

export const MODELS_MIGRATION = `
  CREATE TABLE models (
    name TEXT PRIMARY KEY, kind TEXT NOT NULL, details TEXT NOT NULL, isDefault INTEGER NOT NULL
  ) STRICT;`;

export const NO_MODEL =
  "No default model is set. Run: apollia-os setup, or choose one with: apollia-os model use NAME, or: apollia-os model connect";

interface Row {
  name: string;
  kind: string;
  details: string;
  isDefault: number;
}

export function createModels(store: Store, journal: Journal, kinds: Extensions<ModelKind>): Models {
  const { database } = store;
  const selectAll = database.prepare<[], Row>("SELECT * FROM models ORDER BY name");
  const upsert = database.prepare(
    "INSERT INTO models VALUES (?, ?, ?, 0) ON CONFLICT (name) DO UPDATE SET details = excluded.details",
  );
  const setDefault = database.prepare("UPDATE models SET isDefault = (name = ?)");
  const deleteOne = database.prepare("DELETE FROM models WHERE name = ?");
  const opened = new Map<string | null, Model>();

  function find(name: string | null): Row {
    const row = selectAll.all().find((model) => (name === null ? model.isDefault : model.name === name));
    if (row) return row;
    throw new ApolliaError(
      "model_not_found",
      name === null
        ? NO_MODEL
        : `There is no model named "${name}". See: apollia-os model list. If an agent's sheet names it, run: apollia-os agent set ID model default`,
    );
  }

  function kindOf({ name, kind }: Row): ModelKind {
    const found = kinds.get(kind);
    if (found) return found;
    throw new ApolliaError(
      "feature_unavailable",
      `"${name}" is a ${kind} model, and no plugin runs those. See: apollia-os status`,
    );
  }

  const summarise = ({ name, kind, details, isDefault }: Row): ModelSummary => ({
    name,
    kind,
    default: isDefault === 1,
    source: kinds.get(kind)?.describe(JSON.parse(details)) ?? "",
  });

  async function change<T>(apply: () => T): Promise<T> {
    const result = await store.commit(apply, { durable: true });
    opened.clear();
    return result;
  }

  function makeDefault(name: string): void {
    setDefault.run(find(name).name);
    journal.append("model.chosen", { model: name });
  }

  return {
    resolve(name) {
      let model = opened.get(name);
      if (!model) {
        const row = find(name);
        const backend = kindOf(row).open(row.name, JSON.parse(row.details));
        model = { ...createModel(row.name, backend), source: summarise(row).source };
        opened.set(name, model);
      }
      return model;
    },
    list: () => selectAll.all().map(summarise),
    async save(name, kind, details, asDefault) {
      const replaced = await change(() => {
        const others = selectAll.all();
        const previous = others.find((other) => other.name === name);
        // Otherwise agents set to a local model would start sending their data elsewhere.
        if (previous && previous.kind !== kind) {
          throw new ApolliaError(
            "already_exists",
            `"${name}" names another sort of model. Choose another name.`,
          );
        }
        upsert.run(name, kind, JSON.stringify(details));
        journal.append("model.saved", { model: name, source: summarise(find(name)).source });
        if (asDefault || others.length === 0) makeDefault(name);
        return previous;
      });
      if (replaced) await kindOf(replaced).discard(JSON.parse(replaced.details));
      return summarise(find(name));
    },
    use: (name) =>
      change(() => {
        makeDefault(name);
        return summarise(find(name));
      }),
    async remove(name) {
      const row = find(name);
      const kind = kindOf(row);
      await change(() => {
        deleteOne.run(name);
        journal.append("model.removed", { model: name });
      });
      await kind.discard(JSON.parse(row.details));
    },
  };
}
