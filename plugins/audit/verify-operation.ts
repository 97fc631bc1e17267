import { readFile } from "node:fs/promises";
import * as z from "zod";
import {
  ApolliaError,
  brokenAt,
  createSecrets,
  createVerifier,
  decodeText,
  defineStandalone,
  hasJournalBegun,
  type Installation,
  isSignedBy,
  parseJson,
  pathField,
  readJournalKey,
  type SignedHead,
} from "#kernel";
import { readErasures } from "./erasures.ts";
import { readExport } from "./export-file.ts";
import { visitEntries, withJournal } from "./stored-journal.ts";

export const anchorSchema = z.object({
  entries: z.int(),
  hash: z.string(),
  publicKey: z.string(),
  signature: z.string(),
});

const CAPTURES = /,"content":"[0-9a-f]{64}"\}$/;

async function readAnchor(path: string): Promise<SignedHead> {
  const anchor = anchorSchema.safeParse(parseJson((await decodeText(await readFile(path)))?.text ?? "")).data;
  if (anchor && isSignedBy(anchor, anchor.publicKey)) return anchor;
  throw new ApolliaError(
    "invalid_input",
    `${path} is not a signed anchor. Make one with: apollia-os audit anchor --json`,
  );
}

/** The key comes from the secret store, not from the database: whoever rewrote the chain could rewrite that too. */
async function ownPublicKey({ home, env }: Installation): Promise<string> {
  const key = await readJournalKey(createSecrets(home, env));
  if (key) return key.publicKey;
  throw new ApolliaError(
    "secrets_unavailable",
    "The journal's key is not in the secret store. Pass its public key with --key.",
  );
}

export const verifyOperation = defineStandalone({
  name: "audit.verify",
  summary: "Check the journal, or an export of it, against its hashes and its signature.",
  route: "GET /audit/verify",
  input: z.strictObject({
    file: pathField("An export to check, instead of this data folder's journal.").optional(),
    key: z
      .string()
      .regex(/^[0-9a-f]{64}$/i, "give 64 hexadecimal digits")
      .optional()
      .describe("The public key that must have signed it."),
    anchor: pathField("An anchor saved earlier, which exposes a cut or rolled-back journal.").optional(),
  }),
  output: z.object({
    ok: z.boolean(),
    entries: z.int().describe("How many entries hold."),
    publicKey: z.string().nullable(),
    firstBad: z.int().optional(),
    resealed: z.array(z.int()).optional().describe("Entries at which a mismatch was accepted."),
    error: z.object({ code: z.string(), message: z.string() }).optional(),
  }),
  command: { say: "The journal verifies: {entries} entries.\nKey: {publicKey}" },
  async handler({ file, key, anchor: anchorPath }, call, installation) {
    const anchor = anchorPath === undefined ? undefined : await readAnchor(anchorPath);
    const verifier = createVerifier(anchor);
    let publicKey = key?.toLowerCase() ?? anchor?.publicKey;
    try {
      let head: SignedHead | undefined;
      if (file !== undefined) {
        head = await readExport(file, verifier);
        if (!publicKey && head)
          call.notice("The key comes from the file itself. To prove who signed it, pass --key or --anchor.");
        publicKey ??= head?.publicKey;
      } else {
        const read = await withJournal(installation.home, async (database, signed) => {
          publicKey ??= await ownPublicKey(installation);
          const isErased = readErasures(database);
          await visitEntries(database, call.signal, (body, hash, content) => {
            verifier.add(body, hash, content);
            const emptied = content === null && CAPTURES.test(body) && JSON.parse(body);
            if (emptied && !isErased(emptied))
              throw brokenAt(emptied.seq, "its captured content is gone, and no erasure accounts for that");
          });
          return { signed };
        });
        const isNew =
          !read && !publicKey && !(await hasJournalBegun(createSecrets(installation.home, installation.env)));
        if (isNew) return { ok: true, entries: 0, publicKey: null };
        head = read?.signed;
      }
      const { entries, resealed } = verifier.finish(head, publicKey ?? "");
      if (resealed.length > 0)
        call.notice(
          `The journal was resealed at entry ${resealed.join(", ")}. What comes before may have been altered.`,
        );
      return {
        ok: true,
        entries,
        publicKey: publicKey ?? null,
        resealed: resealed.length > 0 ? resealed : undefined,
      };
    } catch (error) {
      if (!(error instanceof ApolliaError) || error.code !== "journal_broken") throw error;
      const firstBad = Number(error.cause);
      return {
        ok: false,
        entries: firstBad - 1,
        publicKey: publicKey ?? null,
        firstBad,
        error: error.toJSON(),
      };
    }
  },
});
