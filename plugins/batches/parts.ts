import { join } from "node:path";
import type {
  Approvals,
  Events,
  Extensions,
  Gate,
  Home,
  Journal,
  Log,
  Permissions,
  Store,
  Tool,
} from "#kernel";
import type { Agents } from "#plugins/agents";
import type { Tables } from "#plugins/xlsx";
import type { BatchRecords } from "./batch-records.ts";
import type { BatchSource } from "./index.ts";
import type { ItemRecords } from "./item-records.ts";

export interface Parts {
  home: Home;
  log: Log;
  store: Store;
  journal: Journal;
  events: Events;
  gate: Gate;
  permissions: Permissions;
  approvals: Approvals;
  tools: Extensions<Tool>;
  agents: Agents;
  tables: Tables;
  sources: Extensions<BatchSource>;
  batches: BatchRecords;
  items: ItemRecords;
  language(): "en" | "fr";
  /** Tells the real paths that this agent may not read. */
  hiddenFrom(agent: string): (path: string) => boolean;
}

/** Holds a batch's snapshot, and its results while they are being made. */
export const folderOf = (home: Home, batch: string): string => join(home.root, "batches", batch);
