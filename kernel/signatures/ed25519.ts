import { createPrivateKey, createPublicKey, hash, sign, verify } from "node:crypto";

/** Keys and signatures are lowercase hex throughout. */
export interface SigningKey {
  readonly publicKey: string;
  sign(message: Uint8Array): string;
}

/** The PKCS #8 wrapping of a raw Ed25519 seed (RFC 8410). */
const PKCS8_PREFIX = "302e020100300506032b657004220420";

export function signingKeyFromSeed(seed: string): SigningKey {
  const key = createPrivateKey({
    key: Buffer.from(PKCS8_PREFIX + seed, "hex"),
    format: "der",
    type: "pkcs8",
  });
  const { x = "" } = createPublicKey(key).export({ format: "jwk" });
  return {
    publicKey: Buffer.from(x, "base64url").toString("hex"),
    sign: (message) => sign(null, message, key).toString("hex"),
  };
}

export function verifyMessage(message: Uint8Array, signature: string, publicKey: string): boolean {
  try {
    const x = Buffer.from(publicKey, "hex").toString("base64url");
    const key = createPublicKey({ key: { kty: "OKP", crv: "Ed25519", x }, format: "jwk" });
    return verify(null, message, key, Buffer.from(signature, "hex"));
  } catch {
    return false;
  }
}

/** What identifies an author: the SHA-256 of the raw public key. */
export const fingerprintOf = (publicKey: string): string => hash("sha256", Buffer.from(publicKey, "hex"));
