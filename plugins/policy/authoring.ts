import { mkdir, writeFile } from "node:fs/promises";
import { userInfo } from "node:os";
import { join } from "node:path";
import * as z from "zod";
import {
  ApolliaError,
  codeOf,
  createSecrets,
  createSigningKey,
  defineStandalone,
  fingerprintOf,
  type Installation,
  nameField,
  type OperationCall,
  POLICY_FILE,
  type Policy,
  pathField,
  prepareHome,
  publisherField,
  readSigningKey,
  resolveLocks,
  type StandaloneOperation,
  signPolicyFiles,
} from "#kernel";
import { TEMPLATE } from "./template.ts";

/** Throws on a lock with a wrong value, and tells of one on a setting that this build lacks. */
export function checkLocks(
  rules: NonNullable<Policy["rules"]>,
  installation: Installation,
  call: OperationCall,
): void {
  const locks = resolveLocks(rules, installation);
  for (const setting of Object.keys(rules.settings).filter((wanted) => !(wanted in locks)))
    call.notice(`This build has no setting ${setting}, so that lock has no effect here. Check its spelling.`);
}

const keyName = nameField.default("policy").describe("The signing key's name.");
const draftFolder = pathField("The folder of the draft.");

export const authoringOperations: StandaloneOperation[] = [
  defineStandalone({
    name: "policy.keygen",
    summary: "Make a key to sign policies with. Its private half stays in the secret store.",
    route: "POST /policy/keys",
    input: z.strictObject({ name: keyName }),
    output: z.object({ name: z.string(), publicKey: z.string(), fingerprint: z.string() }),
    command: {
      arguments: ["name"],
      say: "Made the key {name}.\nPublic key: {publicKey}\nFingerprint: {fingerprint}",
    },
    async handler({ name }, _call, { home, env }) {
      prepareHome(home);
      const { publicKey } = await createSigningKey(createSecrets(home, env), name);
      return { name, publicKey, fingerprint: fingerprintOf(publicKey) };
    },
  }),
  defineStandalone({
    name: "policy.init",
    summary: "Write a draft policy.toml that shows every key.",
    route: "POST /policy/init",
    input: z.strictObject({ folder: draftFolder }),
    output: z.object({ folder: z.string(), path: z.string() }),
    command: {
      arguments: ["folder"],
      say: "Wrote {path}. Edit it, then run: apollia-os policy sign {folder}",
    },
    async handler({ folder }) {
      const path = join(folder, POLICY_FILE);
      await mkdir(folder, { recursive: true, mode: 0o755 });
      await writeFile(path, TEMPLATE, { flag: "wx", mode: 0o644 }).catch((error: unknown) => {
        if (codeOf(error) !== "EEXIST") throw error;
        throw new ApolliaError("already_exists", `${path} exists. Edit it, or choose another folder.`);
      });
      return { folder, path };
    },
  }),
  defineStandalone({
    name: "policy.sign",
    summary: "Check a draft, stamp its signed_at, and write SIGNATURE and org.pub beside it.",
    route: "POST /policy/sign",
    input: z.strictObject({
      folder: draftFolder,
      key: keyName,
      publisher: publisherField
        .optional()
        .describe("The name to show as the signer's. By default, your login."),
    }),
    output: z.object({
      folder: z.string(),
      hash: z.string(),
      signedAt: z.string(),
      fingerprint: z.string(),
      systemFolder: z.string(),
    }),
    command: {
      arguments: ["folder"],
      say: "Signed with the key {fingerprint}.\nAs an administrator, copy the three files of {folder} to {systemFolder}.",
    },
    async handler({ folder, key: name, publisher = userInfo().username }, call, installation) {
      const key = await readSigningKey(createSecrets(installation.home, installation.env), name);
      if (!key) {
        throw new ApolliaError(
          "not_found",
          `There is no signing key named "${name}". Run: apollia-os policy keygen ${name}`,
        );
      }
      const signed = await signPolicyFiles(folder, { key, publisher }, (rules) =>
        checkLocks(rules, installation, call),
      );
      const systemFolder = installation.policy.folder;
      return { folder, ...signed, fingerprint: fingerprintOf(key.publicKey), systemFolder };
    },
  }),
];
