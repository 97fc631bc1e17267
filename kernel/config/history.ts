import { isDeepStrictEqual } from "node:util";
import type { Journal } from "../journal/journal.ts";
import type { Store } from "../storage/store.ts";
import { type Config, checkTable } from "./config.ts";
import type { Section } from "./sections.ts";

/** The settings as last journaled, so that a start need not search the journal for them. */
export const SETTINGS_MIGRATION =
  "CREATE TABLE journaled_settings (id INTEGER PRIMARY KEY CHECK (id = 1), settings TEXT NOT NULL) STRICT;";

/** No setting is a secret, but an address may carry one. */
function withoutCredentials(_key: string, value: unknown): unknown {
  const url = typeof value === "string" && value.includes("://") ? URL.parse(value) : null;
  if (!url || !(url.username || url.password || url.search)) return value;
  return `${url.protocol}//${url.host}${url.pathname}`;
}

const forJournal = <T>(value: T): T => JSON.parse(JSON.stringify(value, withoutCredentials));

type Settings = Record<string, unknown>;

const byDottedKey = (values: Config["values"]): Settings =>
  forJournal(
    Object.fromEntries(
      Object.entries(values).flatMap(([name, section]) =>
        Object.entries(section ?? {}).map(([key, value]) => [`${name}.${key}`, value]),
      ),
    ),
  );

/**
 * Journals what differs from the last start, or at the first from the defaults, however the file was changed.
 * null stands for a setting that is gone.
 */
export function journalSettings(
  store: Store,
  journal: Journal,
  config: Config,
  sections: readonly Section[],
): void {
  const { database } = store;
  const now = byDottedKey(config.values);
  store.defer(() => {
    const stored = database.prepare<[], string>("SELECT settings FROM journaled_settings").pluck().get();
    const before: Settings = stored ? JSON.parse(stored) : byDottedKey(checkTable({}, sections).values);
    const changes = Object.keys({ ...now, ...before })
      .filter((key) => !isDeepStrictEqual(before[key], now[key]))
      .map((key) => [key, now[key] ?? null]);
    if (changes.length > 0) journal.append("settings.changed", { settings: Object.fromEntries(changes) });
    if (changes.length > 0 || !stored)
      database.prepare("INSERT OR REPLACE INTO journaled_settings VALUES (1, ?)").run(JSON.stringify(now));
  });
}

export function journalWrite(store: Store, journal: Journal, key: string, value: unknown): void {
  store.defer(() => journal.append("settings.written", forJournal({ key, value: value ?? null })));
}
