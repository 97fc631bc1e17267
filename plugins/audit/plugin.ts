import { existsSync } from "node:fs";
import { access } from "node:fs/promises";
import { dirname } from "node:path";
import * as z from "zod";
import {
  ApolliaError,
  configService,
  confirmationField,
  contentCopiesPoint,
  createSecrets,
  definePlugin,
  defineStandalone,
  journalService,
  logService,
  noInput,
  openDataFolder,
  operationsPoint,
  pathField,
  policyService,
  replaceFile,
  resealJournal,
  storeService,
} from "#kernel";
import { createEraser } from "./eraser.ts";
import { exportLines } from "./export-file.ts";
import { exportTable } from "./export-table.ts";
import { journalOperation } from "./journal-operation.ts";
import { replayOperation } from "./replay-operation.ts";
import { journalSection, startRetention } from "./retention.ts";
import { SEARCH_MIGRATION } from "./search.ts";
import { withJournal } from "./stored-journal.ts";
import { anchorSchema, verifyOperation } from "./verify-operation.ts";

const nothingSigned = (): ApolliaError =>
  new ApolliaError(
    "not_found",
    "The journal has no signed entry yet. Its first comes with: apollia-os start",
  );

const anchorOperation = defineStandalone({
  name: "audit.anchor",
  summary:
    "Print the journal's signed end. Kept elsewhere, it later proves that nothing before it was cut or rewritten.",
  route: "GET /audit/anchor",
  input: noInput,
  output: anchorSchema,
  command: { json: true },
  async handler(_input, _call, { home }) {
    const head = await withJournal(home, (_database, signed) => signed);
    if (!head) throw nothingSigned();
    return head;
  },
});

const exportOperation = defineStandalone({
  name: "audit.export",
  summary: "Write the journal to a new file, without its captured content.",
  route: "POST /audit/export",
  input: z.strictObject({
    output: pathField("The file to create."),
    format: z
      .enum(["jsonl", "csv"])
      .optional()
      .describe(
        "jsonl verifies with the public key alone. csv is for spreadsheets, and the default for a .csv file.",
      ),
  }),
  output: z.object({ file: z.string(), entries: z.int(), publicKey: z.string() }),
  command: { say: "Wrote {entries} entries to {file}." },
  async handler({ output, format = /\.csv$/i.test(output) ? "csv" : "jsonl" }, call, { home }) {
    if (existsSync(output))
      throw new ApolliaError("already_exists", `${output} exists. Choose another name.`);
    await access(dirname(output));
    const head = await withJournal(home, async (database, signed) => {
      if (!signed) return undefined;
      const lines =
        format === "csv" ? exportTable(database, call.signal) : exportLines(database, signed, call.signal);
      await replaceFile(output, lines);
      return signed;
    });
    if (!head) throw nothingSigned();
    return { file: output, ...head };
  },
});

const resealOperation = defineStandalone({
  name: "audit.reseal",
  summary:
    "Sign the journal as it stands, after its key was lost or its end altered. The runtime must be stopped.",
  route: "POST /audit/reseal",
  input: z.strictObject({ yes: confirmationField }),
  output: z.object({ publicKey: z.string() }),
  command: { say: "Resealed with the key {publicKey}." },
  async handler({ yes }, _call, { home, env }) {
    if (!yes) {
      throw new ApolliaError(
        "confirmation_required",
        "This accepts any change made to the journal so far, and records for good that it was done.",
      );
    }
    const folder = await openDataFolder(home, []);
    try {
      return { publicKey: await resealJournal(folder.store, createSecrets(home, env)) };
    } finally {
      folder.close();
    }
  },
});

export const auditPlugin = definePlugin({
  name: "audit",
  section: journalSection,
  migrations: [SEARCH_MIGRATION],
  needs: {
    config: configService,
    store: storeService,
    journal: journalService,
    log: logService,
    policy: policyService,
    copies: contentCopiesPoint,
    operations: operationsPoint,
  },
  standalone: [
    verifyOperation,
    journalOperation,
    replayOperation,
    anchorOperation,
    exportOperation,
    resealOperation,
  ],
  setup({ config, store, journal, log, policy, copies, operations }, lifecycle) {
    const days = config.get(journalSection).retention_days;
    const eraser = createEraser(store, journal, copies);
    operations.add(startRetention({ database: store.database, eraser, log, policy, days }, lifecycle));
  },
});
