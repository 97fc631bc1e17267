import { hash } from "node:crypto";
import { signingKeyFromSeed, verifyMessage } from "../signatures/ed25519.ts";

/** The end of the chain: how many entries it has, and the last one's hash. */
export interface Head {
  entries: number;
  hash: string;
}

/** A head that its key vouches for. Since each hash covers the one before, it vouches for every entry. */
export interface SignedHead extends Head {
  publicKey: string;
  signature: string;
}

export const EMPTY_HEAD: Head = { entries: 0, hash: "0".repeat(64) };

export const sha256 = (text: string): string => hash("sha256", text);

/** `body` is the entry's JSON text, exactly as stored. */
export const chainHash = (previousHash: string, body: string): string => sha256(previousHash + body);

const headMessage = (head: Head): Buffer => Buffer.from(`apollia-journal-v1\n${head.entries}\n${head.hash}`);

export interface JournalKey {
  publicKey: string;
  sign(head: Head): string;
}

export function keyFromSeed(seedHex: string): JournalKey {
  const { publicKey, sign } = signingKeyFromSeed(seedHex);
  return { publicKey, sign: (head) => sign(headMessage(head)) };
}

export function isSignedBy(head: SignedHead, publicKeyHex: string): boolean {
  return head.publicKey === publicKeyHex && verifyMessage(headMessage(head), head.signature, publicKeyHex);
}
