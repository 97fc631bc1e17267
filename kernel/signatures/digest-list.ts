import { ApolliaError } from "../errors.ts";

export interface DigestEntry {
  /** Relative, with forward slashes. */
  path: string;
  /** Of the content, in hex. */
  sha256: string;
}

const HEADER = Buffer.from("apollia-digest-list\0v1\0");

/** The bytes that a signature covers. The order in which entries are given does not change them. */
export function encodeDigestList(entries: readonly DigestEntry[]): Buffer {
  const seen = new Set<string>();
  for (const { path, sha256 } of entries) {
    // Each of these would let two different lists encode alike.
    if (seen.has(path) || !path.isWellFormed() || !/^[0-9a-f]{64}$/.test(sha256)) {
      throw new ApolliaError(
        "invalid_input",
        `${path} is listed twice, or has a malformed name or digest. Remove or rename it.`,
      );
    }
    seen.add(path);
  }
  const count = Buffer.alloc(8);
  count.writeBigUInt64BE(BigInt(entries.length));
  const records = entries
    .map(({ path, sha256 }) => ({ name: Buffer.from(path), digest: Buffer.from(sha256, "hex") }))
    .sort((first, second) => Buffer.compare(first.name, second.name))
    .flatMap(({ name, digest }) => {
      const length = Buffer.alloc(4);
      length.writeUInt32BE(name.length);
      return [length, name, digest];
    });
  return Buffer.concat([HEADER, count, ...records]);
}
