import { constants, readFile, readFileSync, type Stats, statSync } from "node:fs";
import { promisify } from "node:util";
import { ApolliaError, type DecodedText, decodeText, formatBytes } from "#kernel";
import { hasDocumentSignature } from "#plugins/documents";

const LARGEST_TEXT_FILE = 128 * 2 ** 20;
const SMALL_FILE = 64 * 1024;

// The path was resolved when the gate decided. A link put in its place since is not followed.
const FLAGS = constants.O_RDONLY | (constants.O_NOFOLLOW ?? 0) | (constants.O_NONBLOCK ?? 0);
const OPEN = { flag: FLAGS as unknown as string };

export const failure = (message: string): ApolliaError => new ApolliaError("tool_failed", message);

/** `shown` is the path as the model knows it. */
export function checkFile(path: string, shown: string): Stats {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) throw failure(`${shown} does not exist. Use file_list to see what is there.`);
  if (stats.isDirectory()) throw failure(`${shown} is a folder. Use file_list on it.`);
  if (!stats.isFile()) throw failure(`${shown} is not a regular file.`);
  return stats;
}

export async function readBytes(path: string, shown: string, { size, blocks }: Stats): Promise<Buffer> {
  if (size > LARGEST_TEXT_FILE)
    throw failure(`${shown} is ${formatBytes(size)}, over the limit of 128 MiB for a text file.`);
  // A small file on the disk is read in less time than a trip to the thread pool takes. One that
  // has no blocks may be a cloud placeholder, whose download must not hold the runtime up.
  return size <= SMALL_FILE && blocks > 0 ? readFileSync(path, OPEN) : promisify(readFile)(path, OPEN);
}

export async function decodeFile(bytes: Buffer, shown: string): Promise<DecodedText> {
  const decoded = hasDocumentSignature(bytes) ? undefined : await decodeText(bytes);
  if (!decoded) throw failure(`${shown} is not a text file, so this cannot be done with it.`);
  return decoded;
}

export async function readTextFile(path: string, shown: string): Promise<DecodedText & { bytes: Buffer }> {
  const bytes = await readBytes(path, shown, checkFile(path, shown));
  return { ...(await decodeFile(bytes, shown)), bytes };
}

export { normaliseLineEnds } from "#plugins/documents";
