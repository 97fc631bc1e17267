import { hash } from "node:crypto";
import { chmodSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { signEntries } from "#kernel";
import { signingKeyFromSeed } from "../../kernel/signatures/ed25519.ts";
import { tempFolder } from "./files.ts";

export const POLICY_KEY = signingKeyFromSeed("07".repeat(32));

/** A signed policy of `rules`, as the `policy` option of `boot` takes it. */
export function signedPolicy(rules = "") {
  const text = `schema_version = 1\nsigned_at = 2030-01-31T09:00:00+01:00\n${rules}\n`;
  const folder = tempFolder({
    "policy.toml": text,
    "org.pub": `${POLICY_KEY.publicKey}\n`,
    SIGNATURE: signEntries([{ path: "policy.toml", sha256: hash("sha256", text) }], POLICY_KEY, "Example"),
  });
  for (const name of readdirSync(folder)) chmodSync(join(folder, name), 0o644);
  return { folder, owner: process.getuid?.() };
}
