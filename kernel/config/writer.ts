import { isDeepStrictEqual } from "node:util";
import { replaceFile } from "../atomic-file.ts";
import { ApolliaError } from "../errors.ts";
import { prepareHome } from "../home.ts";
import { resolveRealPath } from "../paths.ts";
import { planStart } from "../plugins/order.ts";
import type { Installation } from "../plugins/plugin.ts";
import { enforce, FAILED_CLOSED, lockedAt } from "../policy/policy.ts";
import { acquireLock } from "../storage/lock.ts";
import { isRecord } from "../validation.ts";
import { checkTable, type Locks, parseConfig } from "./config.ts";
import { type ConfigFile, parseToml, readConfigFile, valueAt } from "./config-file.ts";
import type { Section } from "./sections.ts";

export interface SettingChange {
  /** `section.key`, or a section alone to remove all of it. */
  key: string;
  /** undefined removes the key. */
  value: unknown;
  /** The hash of the file as the caller read it. */
  expectedHash?: string;
}

type Table = Record<string, unknown>;

/** The one writer of apollia.toml. It keeps comments and order, and gives the file as it now stands. */
export async function writeSetting(
  { home, sections, plugins, policy, onSettingWritten }: Installation,
  change: SettingChange,
): Promise<ConfigFile> {
  if (policy.state === "invalid") enforce(FAILED_CLOSED);
  const path = home.config;
  prepareHome(home);
  const release = await acquireLock(`${path}.lock`, 5000);
  if (!release) throw changedError(path);
  try {
    const file = await readConfigFile(path);
    if (change.expectedHash !== undefined && change.expectedHash !== file.hash) throw changedError(path);
    const before = plain(parseToml(file));
    const after = applyChange(before, change);
    refuseLocked(after, policy.locks, change);
    refuseNewProblems(before, after, sections, change.key);
    const text = await render(file, after);
    // Switching off a plugin that another needs would only fail at the next start.
    if (change.key === "plugins.disabled" && checkTable(after, sections).problems.length === 0) {
      planStart(plugins, parseConfig({ path, text }, sections, policy.locks));
    }

    await replaceFile(resolveRealPath(path), text, {
      mode: 0o600,
      // An editor takes no lock, so the hash is checked again at the last moment.
      async beforeRename() {
        if ((await readConfigFile(path)).hash !== file.hash) throw changedError(path);
      },
    });
    onSettingWritten?.(change.key, change.value);
    return await readConfigFile(path);
  } finally {
    release();
  }
}

const plain = (table: Table): Table => JSON.parse(JSON.stringify(table));

function changedError(path: string): ApolliaError {
  return new ApolliaError(
    "config_changed",
    `${path} changed since it was read. Read it again, then repeat the change.`,
  );
}

function applyChange(table: Table, { key, value }: SettingChange): Table {
  const [name = "", ...rest] = key.split(".");
  const section = table[name];
  if (rest.length === 0) return plain({ ...table, [name]: value });
  if (value === undefined && !isRecord(section)) return table;
  return plain({ ...table, [name]: { ...(isRecord(section) ? section : {}), [rest.join(".")]: value } });
}

/** A line that was there before the policy has no effect, and does not stand in the way of other changes. */
function refuseLocked(after: Table, locks: Locks, { key }: SettingChange): void {
  for (const [locked, value] of Object.entries(locks)) {
    const keys = locked.split(".");
    const written = key === locked || key === keys[0] ? valueAt(after, keys) : undefined;
    if (written !== undefined && !isDeepStrictEqual(written, plain({ value }).value))
      enforce(lockedAt(locked, value));
  }
}

/** A file with several mistakes can be mended one key at a time, so only the faults of this change count. */
function refuseNewProblems(before: Table, after: Table, sections: readonly Section[], key: string): void {
  const known = new Set(checkTable(before, sections).problems.map(({ keys }) => keys.join(".")));
  for (const { keys, message } of checkTable(after, sections).problems) {
    const at = keys.join(".");
    if (at === key || !known.has(at))
      throw new ApolliaError("config_invalid", `${at}: ${message}. Nothing was written.`);
  }
}

/** Strings are matched too, so that a # inside one is not taken for a comment. */
const STRING_OR_COMMENT = /"""(?:\\.|[^\\])*?"{3,5}|'''.*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|(#[^\r\n]*)/gs;
const commentsOf = (text: string): string[] =>
  [...text.matchAll(STRING_OR_COMMENT)].flatMap(([, comment]) => comment?.trimEnd() ?? []);

async function render(file: ConfigFile, table: Table): Promise<string> {
  const { patch } = await import("@decimalturn/toml-patch");
  let text = patch(file.text, table, { inlineTableStart: 2 });
  // The patcher drops the comments next to what it removes. They are the person's words, so they come back.
  const newline = file.text.includes("\r\n") ? "\r\n" : "\n";
  const kept = new Set(commentsOf(text));
  const lines = [text.trimEnd(), ...commentsOf(file.text).filter((comment) => !kept.has(comment))];
  text = lines.filter(Boolean).join(newline) + newline;
  if (!isDeepStrictEqual(plain(parseToml({ path: file.path, text })), table)) {
    throw new ApolliaError("config_invalid", `This change cannot be made safely. Edit ${file.path} by hand.`);
  }
  return text;
}
