import type { Store } from "../storage/store.ts";

export const RUN_GRANTS_MIGRATION = `
  CREATE TABLE run_grants (run TEXT NOT NULL, tool TEXT NOT NULL, PRIMARY KEY (run, tool)) STRICT, WITHOUT ROWID;`;

/** The items of a batch are one run, as far as grants go. */
export const runOf = ({ task, batch }: { task: string; batch?: string }): string => batch ?? task;

/** The tools that the answer `run` has granted. The two methods that change them run inside a store change. */
export interface RunGrants {
  has(run: string, tool: string): boolean;
  add(run: string, tool: string): void;
  end(run: string): void;
}

export function createRunGrants({ database }: Store): RunGrants {
  const select = database.prepare("SELECT 1 FROM run_grants WHERE run = ? AND tool = ?");
  const insert = database.prepare("INSERT OR IGNORE INTO run_grants VALUES (?, ?)");
  const erase = database.prepare("DELETE FROM run_grants WHERE run = ?");
  return {
    has: (run, tool) => select.get(run, tool) !== undefined,
    add: (run, tool) => void insert.run(run, tool),
    end: (run) => void erase.run(run),
  };
}
