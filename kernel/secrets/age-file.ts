import { readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { readOptionalText, replaceFile, unlessMissing } from "../atomic-file.ts";
import { ApolliaError, messageOf } from "../errors.ts";
import { acquireLock } from "../storage/lock.ts";
import type { Vault } from "./vault.ts";

export const AGE_FILE = "secrets.age";
const IDENTITY_FILE = "secrets.key";

/** All secrets in one age file, locked by APOLLIA_PASSPHRASE or else by an identity file of mode 0600. */
export function openAgeFile(folder: string, env: NodeJS.ProcessEnv): Vault {
  const path = join(folder, AGE_FILE);
  const identityPath = join(folder, IDENTITY_FILE);
  const passphrase = env.APOLLIA_PASSPHRASE;
  let known: { version: string; secrets: Map<string, string> } | undefined;

  async function readIdentity(): Promise<string | undefined> {
    const identity = await readOptionalText(identityPath);
    if (identity !== undefined && process.platform !== "win32" && (await stat(identityPath)).mode & 0o077) {
      throw new ApolliaError(
        "secrets_unavailable",
        `Other users can read ${identityPath}. Run: chmod 600 on it.`,
      );
    }
    return identity?.trim();
  }

  async function load(): Promise<Map<string, string>> {
    const sealed = await unlessMissing(readFile(path));
    if (!sealed) return new Map();
    const identity = await readIdentity();
    const { Decrypter } = await import("age-encryption");
    try {
      const decrypter = new Decrypter();
      if (identity) decrypter.addIdentity(identity);
      else if (passphrase) decrypter.addPassphrase(passphrase);
      // Given bytes instead of a stream, the library loads all of `fetch` to gather its output.
      const opened = await decrypter.decrypt(new Blob([sealed]).stream());
      const { json } = await import("node:stream/consumers");
      return new Map(Object.entries((await json(opened)) as Record<string, string>));
    } catch (error) {
      throw new ApolliaError(
        "secrets_unavailable",
        `${path} does not open (${messageOf(error)}). Set APOLLIA_PASSPHRASE to its passphrase, or restore ${identityPath}.`,
      );
    }
  }

  async function readVersion(): Promise<string> {
    const stats = await unlessMissing(stat(path, { bigint: true }));
    return `${stats?.ino} ${stats?.size} ${stats?.mtimeNs}`;
  }

  /** A command may store a key while a runtime holds the file open, so what is known is checked against the disk. */
  async function current(): Promise<Map<string, string>> {
    const version = await readVersion();
    if (known?.version === version) return known.secrets;
    const secrets = await load();
    known = { version, secrets };
    return secrets;
  }

  async function update(change: (secrets: Map<string, string>) => void): Promise<void> {
    const release = await acquireLock(`${path}.lock`, 30_000);
    if (!release)
      throw new ApolliaError("secrets_unavailable", `Another process is writing ${path}. Try again.`);
    await rewrite(change).finally(release);
  }

  async function rewrite(change: (secrets: Map<string, string>) => void): Promise<void> {
    const next = new Map(await current());
    change(next);
    const age = await import("age-encryption");
    const encrypter = new age.Encrypter();
    let identity = await readIdentity();
    if (!identity && passphrase) encrypter.setPassphrase(passphrase);
    else {
      if (!identity) {
        identity = await age.generateX25519Identity();
        await replaceFile(identityPath, `${identity}\n`, { mode: 0o600 });
      }
      encrypter.addRecipient(await age.identityToRecipient(identity));
    }
    await replaceFile(path, await encrypter.encrypt(JSON.stringify(Object.fromEntries(next))), {
      mode: 0o600,
    });
    known = { version: await readVersion(), secrets: next };
  }

  return {
    get: async (name) => (await current()).get(name),
    set: (name, value) => update((secrets) => secrets.set(name, value)),
    delete: (name) => update((secrets) => secrets.delete(name)),
  };
}
