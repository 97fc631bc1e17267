import { readFile, stat } from "node:fs/promises";
import { ApolliaError, type DecodedText, decodeText } from "#kernel/lean";
import { tooLarge } from "./problems.ts";

const LARGEST_FILE = 256 * 2 ** 20;

export async function readCsvFile(path: string): Promise<DecodedText> {
  if ((await stat(path)).size > LARGEST_FILE) throw tooLarge("over 256 MiB of text");
  const decoded = await decodeText(await readFile(path));
  if (!decoded) {
    throw new ApolliaError(
      "document_damaged",
      "The file is named as a table, but is not text in UTF-8, UTF-16 or Windows-1252. Save it again as CSV UTF-8.",
    );
  }
  return decoded;
}
