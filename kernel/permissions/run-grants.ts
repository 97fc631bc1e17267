import type { Store } from "../storage/store.ts";

export const RUN_GRANTS_MIGRATION = `
  CREATE TABLE run_grants (run TEXT NOT NULL, agent TEXT NOT NULL, tool TEXT NOT NULL, PRIMARY KEY (run, agent, tool)) STRICT, WITHOUT ROWID;`;

/** The items of a batch are one run. An answer is for the agent that asked, and not for others nested in the same task. */
type Asker = { task: string; batch?: string; agent: string };

/** The tools that the answer `run` has granted. The two methods that change them run inside a store change. */
export interface RunGrants {
  has(asker: Asker, tool: string): boolean;
  add(asker: Asker, tool: string): void;
  end(run: string): void;
}

export function createRunGrants({ database }: Store): RunGrants {
  const select = database.prepare("SELECT 1 FROM run_grants WHERE run = ? AND agent = ? AND tool = ?");
  const insert = database.prepare("INSERT OR IGNORE INTO run_grants VALUES (?, ?, ?)");
  const erase = database.prepare("DELETE FROM run_grants WHERE run = ?");
  return {
    has: ({ task, batch, agent }, tool) => select.get(batch ?? task, agent, tool) !== undefined,
    add: ({ task, batch, agent }, tool) => void insert.run(batch ?? task, agent, tool),
    end: (run) => void erase.run(run),
  };
}
