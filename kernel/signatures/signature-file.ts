import * as z from "zod";
import { ApolliaError } from "../errors.ts";
import { parseInput } from "../validation.ts";
import { type DigestEntry, encodeDigestList } from "./digest-list.ts";
import { fingerprintOf, type SigningKey, verifyMessage } from "./ed25519.ts";

export const SIGNATURE_FILE = "SIGNATURE";

export interface Signer {
  fingerprint: string;
  /** A claim that the signature does not cover. Only the fingerprint identifies an author. */
  publisher: string;
}

export const publisherField = z
  .string()
  .regex(/^[^\p{Cc}\p{Cs}]{1,200}$/u, "use 1 to 200 characters, on one line");

const SIGNATURE =
  /^apollia-signature: 1\nkey-fingerprint: ([0-9a-f]{64})\npublisher: ([^\n]*)\nsignature: ([0-9a-f]{128})\n$/;

const broken = (problem: string): ApolliaError => new ApolliaError("signature_broken", problem);

/** The text of a SIGNATURE file. */
export function signEntries(entries: readonly DigestEntry[], key: SigningKey, publisher: string): string {
  return [
    "apollia-signature: 1",
    `key-fingerprint: ${fingerprintOf(key.publicKey)}`,
    `publisher: ${parseInput(publisherField, publisher)}`,
    `signature: ${key.sign(encodeDigestList(entries))}\n`,
  ].join("\n");
}

/** Throws `signature_broken` unless that key signed exactly these entries. Whether to trust the key is the caller's matter. */
export function verifyEntries(
  entries: readonly DigestEntry[],
  signatureFile: string,
  keyFile: string,
): Signer {
  const publicKey = keyFile.trim().toLowerCase();
  if (!/^[0-9a-f]{64}$/.test(publicKey))
    throw broken("The public key is not 64 hex digits. Have the files signed again.");
  const [, fingerprint, publisher = "", signature = ""] = SIGNATURE.exec(signatureFile) ?? [];
  if (!fingerprint) {
    throw broken(
      `${SIGNATURE_FILE} is not the four lines of version 1. Copy it again, without changing its line endings.`,
    );
  }
  if (fingerprint !== fingerprintOf(publicKey))
    throw broken(
      `${SIGNATURE_FILE} was made with another key than the one beside it. Have the files signed again.`,
    );
  if (!verifyMessage(encodeDigestList(entries), signature, publicKey))
    throw broken("The content has changed since it was signed. Restore it, or have it signed again.");
  return { fingerprint, publisher };
}
