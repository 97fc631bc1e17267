import { hash } from "node:crypto";
import { readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { replaceFile, unlessMissing } from "../atomic-file.ts";
import { ApolliaError, toApolliaError } from "../errors.ts";
import type { SigningKey } from "../signatures/ed25519.ts";
import { SIGNATURE_FILE, type Signer, signEntries, verifyEntries } from "../signatures/signature-file.ts";
import { type PolicyRules, parseRules } from "./rules.ts";

export const POLICY_FILE = "policy.toml";
const KEY_FILE = "org.pub";
export const POLICY_FILES: readonly string[] = [POLICY_FILE, SIGNATURE_FILE, KEY_FILE];

const LARGEST_FILE = 2 ** 20;
const READABLE_BY_ALL = { mode: 0o644 };

/** What a folder's three files say, whoever owns them. */
export interface Inspection {
  hash?: string;
  rules?: PolicyRules;
  signer?: Signer;
  schemaProblem?: string;
  signatureProblem?: string;
}

async function readPart(folder: string, name: string): Promise<string> {
  const path = join(folder, name);
  const stats = await unlessMissing(stat(path));
  const invalid = (problem: string): ApolliaError => new ApolliaError("policy_invalid", `${path} ${problem}`);
  if (!stats)
    throw invalid(`is missing. It is made by: apollia-os policy ${name === POLICY_FILE ? "init" : "sign"}`);
  if (!stats.isFile() || stats.size > LARGEST_FILE) throw invalid("must be a plain file of at most 1 MiB.");
  const bytes = await readFile(path);
  // The text is what gets hashed, so it must give back the very bytes.
  const text = bytes.toString();
  if (!bytes.equals(Buffer.from(text))) throw invalid("is not in UTF-8. Save it as UTF-8.");
  return text;
}

const withoutMark = (text: string): string => text.replace(/^\uFEFF/, "");

export async function inspectPolicyFiles(folder: string): Promise<Inspection> {
  const found: Inspection = {};
  try {
    const text = await readPart(folder, POLICY_FILE);
    found.hash = hash("sha256", text);
    found.rules = parseRules(join(folder, POLICY_FILE), withoutMark(text));
  } catch (error) {
    found.schemaProblem = toApolliaError(error).message;
  }
  if (!found.hash) return { ...found, signatureProblem: found.schemaProblem };
  try {
    found.signer = verifyEntries(
      [{ path: POLICY_FILE, sha256: found.hash }],
      await readPart(folder, SIGNATURE_FILE),
      await readPart(folder, KEY_FILE),
    );
  } catch (error) {
    found.signatureProblem = toApolliaError(error).message;
  }
  return found;
}

/** Stamps `signed_at` and signs. Nothing is written unless the rules parse and `check` accepts them. */
export async function signPolicyFiles(
  folder: string,
  { key, publisher }: { key: SigningKey; publisher: string },
  check: (rules: PolicyRules) => unknown,
): Promise<{ hash: string; signedAt: string }> {
  const path = join(folder, POLICY_FILE);
  const draft = withoutMark(await readPart(folder, POLICY_FILE));
  const signedAt = new Date().toISOString().replace(/\.\d+Z$/, "Z");
  const stamp = /^([ \t]*["']?signed_at["']?[ \t]*=[ \t]*)[^#\r\n]*?(?=[ \t]*(#|$))/m;
  const text = stamp.test(draft)
    ? draft.replace(stamp, (_whole, start: string) => start + signedAt)
    : `signed_at = ${signedAt}${draft.includes("\r\n") ? "\r\n" : "\n"}${draft}`;
  check(parseRules(path, text));
  const sha256 = hash("sha256", text);
  const signature = signEntries([{ path: POLICY_FILE, sha256 }], key, publisher);
  await replaceFile(path, text, READABLE_BY_ALL);
  await replaceFile(join(folder, KEY_FILE), `${key.publicKey}\n`, READABLE_BY_ALL);
  await replaceFile(join(folder, SIGNATURE_FILE), signature, READABLE_BY_ALL);
  return { hash: sha256, signedAt };
}
