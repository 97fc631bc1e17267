import * as z from "zod";
import {
  definePlugin,
  defineStandalone,
  describePolicy,
  findOwnershipProblems,
  inspectPolicyFiles,
  messageOf,
  noInput,
  POLICY_FILES,
  pathField,
  policySummarySchema,
} from "#kernel";
import { authoringOperations, checkLocks } from "./authoring.ts";

const anyTable = z.record(z.string(), z.unknown());

const showOperation = defineStandalone({
  name: "policy.show",
  summary: "Show the organisation's policy on this machine, or why it is invalid.",
  route: "GET /policy",
  input: noInput,
  output: policySummarySchema.extend({ rules: anyTable.optional(), locks: anyTable }),
  command: {},
  handler: (_input, _call, { policy }) => ({ ...policy, detail: describePolicy(policy) }),
});

const verifyOperation = defineStandalone({
  name: "policy.verify",
  summary: "Check a policy's schema, signature and ownership. Ownership does not fail a draft.",
  route: "GET /policy/verify",
  input: z.strictObject({
    folder: pathField("The folder of a draft. By default, the system's.").optional(),
  }),
  output: z.object({
    ok: z.boolean(),
    folder: z.string(),
    hash: z.string().optional(),
    signer: policySummarySchema.shape.signer,
    checks: z.array(
      z.object({ name: z.string(), status: z.enum(["ok", "warning", "failed"]), detail: z.string() }),
    ),
  }),
  command: { arguments: ["folder"], say: "{checks}", columns: ["name", "status", "detail"] },
  async handler(input, call, installation) {
    const { folder: system, owner } = installation.policyLocation;
    const folder = input.folder ?? system;
    const { hash, signer, rules, signatureProblem, ...found } = await inspectPolicyFiles(folder);
    try {
      if (rules) checkLocks(rules, installation, call);
    } catch (error) {
      found.schemaProblem = messageOf(error);
    }
    const [unsafe] = await findOwnershipProblems(folder, POLICY_FILES, owner).catch((error: unknown) => [
      messageOf(error),
    ]);
    const check = (
      name: string,
      problem: string | undefined,
      sound: string,
      fault: "warning" | "failed" = "failed",
    ): { name: string; status: "ok" | "warning" | "failed"; detail: string } => ({
      name,
      status: problem ? fault : "ok",
      detail: problem ?? sound,
    });
    const checks = [
      check("schema", found.schemaProblem, "Valid."),
      check("signature", signatureProblem, `By "${signer?.publisher}", with the key ${signer?.fingerprint}.`),
      folder === system
        ? check("ownership", unsafe, "Only an administrator can change it.")
        : check(
            "ownership",
            unsafe && `Once installed, this would be refused: ${unsafe}`,
            "Only an administrator can change it.",
            "warning",
          ),
    ];
    return { ok: checks.every(({ status }) => status !== "failed"), folder, hash, signer, checks };
  },
});

/** Only the commands are here. The kernel reads the policy and enforces it, with or without this plugin. */
export const policyPlugin = definePlugin({
  name: "policy",
  needs: {},
  standalone: [...authoringOperations, verifyOperation, showOperation],
  setup() {},
});
