import { statSync } from "node:fs";
import { join } from "node:path";
import {
  ApolliaError,
  type Extensions,
  type Home,
  type Journal,
  type Log,
  matchReserved,
  resolveRealPath,
  type Store,
  takeTurns,
} from "#kernel";
import type { Agents, SourceKind } from "#plugins/agents";
import type { Documents } from "#plugins/documents";
import type { SourceRecord } from "./disk.ts";
import { deleteIndexFile } from "./index-file.ts";
import { shareSlots } from "./pacing.ts";
import { openSource, type Source } from "./source.ts";

export const SOURCES_MIGRATION =
  "CREATE TABLE sources (name TEXT PRIMARY KEY, path TEXT NOT NULL, kind TEXT NOT NULL) STRICT;";

export interface Sources {
  names(): string[];
  /** Starts the source if it has not started yet. Throws `source_not_found`. */
  get(name: string): Source;
  /** Those that have started. */
  running(): Source[];
  add(name: string, path: string): Promise<Source>;
  remove(name: string): Promise<void>;
  close(): void;
}

interface SourcesParts {
  home: Home;
  log: Log;
  store: Store;
  journal: Journal;
  documents: Documents;
  agents: Agents;
  sourceKinds: Extensions<SourceKind>;
}

const RESERVED_NAMES = ["memory", "profile"];

export function createSources({
  home,
  log,
  store,
  journal,
  documents,
  agents,
  sourceKinds,
}: SourcesParts): Sources {
  const stored = store.database.prepare<[], SourceRecord>("SELECT name, path, kind FROM sources").all();
  const records = new Map(stored.map((record) => [record.name, record]));
  const opened = new Map<string, Source>();
  const isReserved = matchReserved(home);
  const parts = { log, documents, isReserved, inSlot: shareSlots(documents.concurrency) };
  const inTurn = takeTurns();
  let closed = false;

  // The prefix keeps a source named "con" or "nul" from naming a device on Windows.
  const indexFileOf = (name: string): string => join(home.root, "sources", `index-${name}.db`);
  const names = (): string[] => [...records.keys()].sort();

  function recordOf(name: string): SourceRecord {
    const record = records.get(name);
    if (record) return record;
    throw new ApolliaError(
      "source_not_found",
      `There is no source "${name}". The sources are: ${names().join(", ") || "none yet"}.`,
    );
  }

  function get(name: string): Source {
    if (closed) throw new ApolliaError("interrupted", "The runtime is stopping. Try again.");
    const source = opened.get(name) ?? openSource(recordOf(name), indexFileOf(name), parts);
    opened.set(name, source);
    return source;
  }

  function describe(name: string, typed: string): SourceRecord {
    if (RESERVED_NAMES.includes(name))
      throw new ApolliaError("invalid_input", `The name "${name}" is reserved. Choose another.`);
    if (sourceKinds.list().some((kind) => kind.list().includes(name)))
      throw new ApolliaError("already_exists", `There is already a source "${name}". Choose another name.`);
    const path = resolveRealPath(typed);
    if (isReserved(path))
      throw new ApolliaError(
        "invalid_input",
        "Apollia's data folder cannot be a source. Choose a place outside it.",
      );
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats) throw new ApolliaError("not_found", `${typed} does not exist. Check the path.`);
    if (!stats.isDirectory() && !stats.isFile())
      throw new ApolliaError("invalid_input", `${typed} is neither a folder nor a file. Give one of these.`);
    return { name, path, kind: stats.isFile() ? "file" : "folder" };
  }

  async function add(name: string, path: string): Promise<Source> {
    const record = describe(name, path);
    deleteIndexFile(indexFileOf(name));
    await store.commit(
      () => {
        store.database.prepare("INSERT INTO sources VALUES (:name, :path, :kind)").run(record);
        journal.append("source.added", { source: name, path: record.path });
      },
      { durable: true },
    );
    records.set(name, record);
    return get(name);
  }

  async function remove(name: string): Promise<void> {
    const record = recordOf(name);
    records.delete(name);
    try {
      // The index goes first: that makes room on a full disk, and a crash leaves no text that no source accounts for.
      opened.get(name)?.close();
      opened.delete(name);
      deleteIndexFile(indexFileOf(name));
      await agents.forgetSource(name);
      await store.commit(
        () => {
          store.database.prepare("DELETE FROM sources WHERE name = ?").run(name);
          journal.append("source.removed", { source: name, path: record.path });
        },
        { durable: true },
      );
    } catch (error) {
      records.set(name, record);
      throw error;
    }
  }

  return {
    names,
    get,
    running: () => [...opened.values()],
    add: (name, path) => inTurn(() => add(name, path)),
    remove: (name) => inTurn(() => remove(name)),
    close() {
      closed = true;
      for (const source of opened.values()) source.close();
    },
  };
}
