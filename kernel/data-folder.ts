import { SETTINGS_MIGRATION } from "./config/history.ts";
import { ApolliaError } from "./errors.ts";
import { type Home, prepareHome } from "./home.ts";
import { JOURNAL_MIGRATION } from "./journal/tables.ts";
import { type Log, openLog } from "./log.ts";
import { ANSWER_TEXT_MIGRATION, APPROVALS_MIGRATION } from "./permissions/approvals.ts";
import { MARKS_MIGRATION } from "./permissions/marks.ts";
import { PERMISSIONS_MIGRATION } from "./permissions/permissions.ts";
import { RUN_GRANTS_MIGRATION } from "./permissions/run-grants.ts";
import type { Plugin } from "./plugins/plugin.ts";
import { migrate, openDatabase } from "./storage/database.ts";
import { acquireLock } from "./storage/lock.ts";
import { createStore, type KernelStore } from "./storage/store.ts";

const KERNEL_MIGRATIONS = [
  JOURNAL_MIGRATION + PERMISSIONS_MIGRATION + APPROVALS_MIGRATION,
  RUN_GRANTS_MIGRATION + MARKS_MIGRATION,
  SETTINGS_MIGRATION,
  ANSWER_TEXT_MIGRATION,
];

/** Long enough for two starts at the same instant to settle which one stays. */
const LOCK_PATIENCE_MS = 300;

export interface DataFolder {
  store: KernelStore;
  log: Log;
  close(): void;
}

/** Takes the data folder for this process alone, and brings its database up to date. */
export async function openDataFolder(home: Home, plugins: readonly Plugin[]): Promise<DataFolder> {
  prepareHome(home);
  const release = await acquireLock(home.lock, LOCK_PATIENCE_MS);
  if (!release) {
    throw new ApolliaError(
      "already_running",
      `A runtime already uses ${home.root}. To end it, run: apollia-os stop`,
    );
  }
  const closers = [release];
  const close = (): void => {
    for (const closer of closers.splice(0).reverse()) closer();
  };
  try {
    const { log, close: closeLog } = await openLog(home.log);
    closers.push(closeLog);
    const database = openDatabase(home.database);
    const store = createStore(database, log);
    closers.push(store.close);
    const owners = plugins.map(({ name, migrations = [] }) => [name, migrations] as const);
    migrate(database, new Map([["kernel", KERNEL_MIGRATIONS], ...owners]));
    return { store, log, close };
  } catch (error) {
    close();
    throw error;
  }
}
