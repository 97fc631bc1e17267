import { codeOf, type Store } from "#kernel";
import type { Tasks } from "#plugins/agents";

/** A tool call that has no result yet. */
export interface OpenCall {
  spanId: string;
  within?: string;
  call: string;
  tool: string;
  start: number;
  /** Only when content is captured. */
  arguments?: string;
  /** The run that this call began. */
  nested?: { within: string; agent: string; start: number };
}

export const MIGRATIONS = [
  "CREATE TABLE telemetry_open_calls (task TEXT PRIMARY KEY, calls TEXT NOT NULL) STRICT",
];

export interface OpenCalls {
  /** The caller changes this list in place. */
  of(task: string): OpenCall[];
  /** Stores a waiting task's calls, so that their spans can end after a restart. */
  keep(task: string): void;
  /** Removes what `keep` stored. */
  resume(task: string): void;
  forget(task: string): void;
}

export function createOpenCalls(store: Store, tasks: Tasks): OpenCalls {
  const open = new Map<string, OpenCall[]>();
  const stored = new Set<string>();
  const insert = store.database.prepare("INSERT OR REPLACE INTO telemetry_open_calls VALUES (?, ?)");
  const remove = store.database.prepare("DELETE FROM telemetry_open_calls WHERE task = ?");

  function of(task: string): OpenCall[] {
    const calls = open.get(task) ?? [];
    open.set(task, calls);
    return calls;
  }

  function resume(task: string): void {
    if (stored.delete(task)) store.defer(() => void remove.run(task));
  }

  /** While telemetry was off, a task may have ended, or been deleted with its conversation. */
  function hasEnded(task: string): boolean {
    try {
      return tasks.get(task).endedAt !== null;
    } catch (error) {
      if (codeOf(error) === "not_found") return true;
      throw error;
    }
  }

  const rows = store.database.prepare("SELECT task, calls FROM telemetry_open_calls").all();
  for (const { task, calls } of rows as { task: string; calls: string }[]) {
    stored.add(task);
    if (hasEnded(task)) resume(task);
    else open.set(task, JSON.parse(calls));
  }

  return {
    of,
    resume,
    keep(task) {
      // Without content, there is no copy here for erasure to reach.
      const calls = JSON.stringify(of(task).map((call) => ({ ...call, arguments: undefined })));
      stored.add(task);
      store.defer(() => void insert.run(task, calls));
    },
    forget(task) {
      resume(task);
      open.delete(task);
    },
  };
}
