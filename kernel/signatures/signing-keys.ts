import { randomBytes } from "node:crypto";
import { ApolliaError } from "../errors.ts";
import type { Secrets } from "../secrets/secrets.ts";
import { fingerprintOf, type SigningKey, signingKeyFromSeed } from "./ed25519.ts";

const secretName = (name: string): string => `signing-key-${name}`;

export async function readSigningKey(secrets: Secrets, name: string): Promise<SigningKey | undefined> {
  const seed = await secrets.get(secretName(name));
  return seed === undefined ? undefined : signingKeyFromSeed(seed);
}

/** The private half goes to the secret store and nowhere else, so a key is never replaced. */
export async function createSigningKey(secrets: Secrets, name: string): Promise<SigningKey> {
  const existing = await readSigningKey(secrets, name);
  if (existing) {
    throw new ApolliaError(
      "already_exists",
      `There is a signing key named "${name}", with the fingerprint ${fingerprintOf(existing.publicKey)}. Use it, or choose another name.`,
    );
  }
  const seed = randomBytes(32).toString("hex");
  await secrets.set(secretName(name), seed);
  return signingKeyFromSeed(seed);
}
