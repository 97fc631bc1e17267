import { existsSync } from "node:fs";
import { statfs } from "node:fs/promises";
import * as z from "zod";
import {
  ApolliaError,
  type Check,
  createSecrets,
  defineStandalone,
  describePolicy,
  formatBytes,
  hasTable,
  isSignedBy,
  noInput,
  planStart,
  readJournalKey,
  readSignedHead,
  readSnapshot,
  toApolliaError,
} from "#kernel";

const ok = (detail: string): { status: "ok"; detail: string } => ({ status: "ok", detail });
const LOW_DISK = 500e6;

const KERNEL_CHECKS: Check[] = [
  {
    name: "policy",
    async run({ policy }) {
      if (policy.state === "invalid") throw new ApolliaError("policy_invalid", describePolicy(policy));
      return ok(describePolicy(policy));
    },
  },
  {
    name: "settings",
    async run({ plugins, readConfig }) {
      const { ordered, disabled } = planStart(plugins, await readConfig());
      return ok(`Valid, with ${ordered.length} plugins on and ${disabled.size} off.`);
    },
  },
  {
    name: "data folder",
    async run({ home }) {
      if (!existsSync(home.root)) return ok(`${home.root} will be created at the first start.`);
      const { bavail, bsize } = await statfs(home.root);
      const detail = `${home.root} has ${formatBytes(bavail * bsize)} free.`;
      return bavail * bsize < LOW_DISK
        ? { status: "warning", detail: `${detail} Free some space.` }
        : ok(detail);
    },
  },
  {
    name: "database",
    async run({ home }) {
      const verdict = await readSnapshot(home.database, (database) =>
        database.pragma("quick_check(1)", { simple: true }),
      );
      if (verdict === undefined || verdict === "ok") return ok(verdict ? "Sound." : "Not created yet.");
      throw new ApolliaError("storage_failed", `${verdict}. Restore ${home.database} from a backup.`);
    },
  },
  {
    name: "journal",
    async run({ home, env }) {
      const head = await readSnapshot(home.database, (database) =>
        hasTable(database, "journal_head") ? readSignedHead(database) : undefined,
      );
      if (!head) return ok("No entries yet.");
      const secrets = createSecrets(home, env);
      const key = await readJournalKey(secrets);
      if (key && isSignedBy(head, key.publicKey))
        return ok(`${head.entries} entries. Their key is in the ${await secrets.kind()}.`);
      throw new ApolliaError(
        "journal_broken",
        "Its signing key is missing or does not match. Run: apollia-os audit verify",
      );
    },
  },
];

export const doctorOperation = defineStandalone({
  name: "doctor",
  summary: "Check this installation, and say how to mend what is wrong.",
  route: "GET /doctor",
  input: noInput,
  output: z.object({
    ok: z.boolean(),
    checks: z.array(
      z.object({ name: z.string(), status: z.enum(["ok", "warning", "failed"]), detail: z.string() }),
    ),
  }),
  command: { say: "{checks}", columns: ["name", "status", "detail"] },
  async handler(_input, _call, installation) {
    const { plugins, readConfig } = installation;
    // With unusable settings, plugins' checks would each repeat that one fault.
    const enabled = await readConfig()
      .then((config) => planStart(plugins, config).ordered)
      .catch(() => []);
    const checks = await Promise.all(
      [...KERNEL_CHECKS, ...enabled.flatMap((plugin) => plugin.checks ?? [])].map(({ name, run }) =>
        run(installation).then(
          (result) => ({ name, ...result }),
          (error: unknown) => ({ name, status: "failed" as const, detail: toApolliaError(error).message }),
        ),
      ),
    );
    return { ok: checks.every(({ status }) => status !== "failed"), checks };
  },
});
