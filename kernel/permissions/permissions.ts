import { ApolliaError } from "../errors.ts";
import { createId } from "../ids.ts";
import type { Journal } from "../journal/journal.ts";
import type { Policy } from "../policy/policy.ts";
import type { Store } from "../storage/store.ts";
import { createThreadMarks, type ThreadMarks } from "./marks.ts";
import { hides, type Rule, resolvePrefixes } from "./rules.ts";
import { createRunGrants, type RunGrants } from "./run-grants.ts";
import type { Family, Tool } from "./tool.ts";

export const PERMISSIONS_MIGRATION = `
  CREATE TABLE permission_rules (
    id TEXT PRIMARY KEY, effect TEXT NOT NULL, tool TEXT NOT NULL, prefix TEXT, agent TEXT
  ) STRICT;
  CREATE TABLE permission_consents (
    id TEXT PRIMARY KEY, agent TEXT NOT NULL, family TEXT NOT NULL, UNIQUE (agent, family)
  ) STRICT;`;

export interface Consent {
  id: string;
  agent: string;
  family: Family;
}

/** Rules and standing consents. The methods that change them run inside a store change, and are journaled. */
export interface Permissions {
  rules(): Rule[];
  consents(): Consent[];
  /** An identical rule or consent is given back instead of a second one. */
  addRule(rule: Omit<Rule, "id">): Rule;
  addConsent(agent: string, family: Family): Consent;
  revoke(id: string): void;
  /** Removes what names this agent, so that a later one with the same id inherits nothing. */
  forgetAgent(agent: string): void;
  rulesFor(agent: string, tool: Pick<Tool, "name" | "alsoDeniedBy">): Rule[];
  /** Tells the real paths that a deny rule, as the rules are now, keeps this agent from reading. */
  hiddenFrom(agent: string): (path: string) => boolean;
  hiddenBy(rules: readonly Rule[]): (path: string) => boolean;
  readonly runGrants: RunGrants;
  readonly marks: ThreadMarks;
  consentsOf(agent: string): Set<Family>;
}

export function createPermissions(store: Store, journal: Journal, policy: Policy): Permissions {
  const { database } = store;
  const allRules = database.prepare<[], Rule>("SELECT * FROM permission_rules ORDER BY id");
  const allConsents = database.prepare<[], Consent>("SELECT * FROM permission_consents ORDER BY id");
  const insertRule = database.prepare(
    "INSERT INTO permission_rules VALUES (:id, :effect, :tool, :prefix, :agent)",
  );
  const insertConsent = database.prepare("INSERT INTO permission_consents VALUES (:id, :agent, :family)");
  const deletions = ["permission_rules", "permission_consents"].map((table) =>
    database.prepare(`DELETE FROM ${table} WHERE id = ?`),
  );

  // The gate reads at every call. What is read inside a transaction may be rolled back, so it is not kept.
  let cached: { rules: Rule[]; consents: Consent[] } | undefined;
  function state(): NonNullable<typeof cached> {
    const current = cached ?? { rules: allRules.all(), consents: allConsents.all() };
    if (!database.inTransaction) cached = current;
    return current;
  }

  function record(kind: string, fields: Record<string, unknown>): void {
    cached = undefined;
    journal.append(kind, fields);
  }

  function revoke(id: string): void {
    if (!deletions.some((deletion) => deletion.run(id).changes > 0)) {
      throw new ApolliaError(
        "not_found",
        `No rule or consent has the id ${id}. See: apollia-os permissions list`,
      );
    }
    record("permission.revoked", { id });
  }

  const rulesFor: Permissions["rulesFor"] = (agent, tool) =>
    resolvePrefixes(
      state().rules.filter(
        (rule) =>
          (rule.agent === null || rule.agent === agent) &&
          (rule.tool === tool.name || (rule.effect === "deny" && tool.alsoDeniedBy?.includes(rule.tool))),
      ),
    );

  function hiddenBy(rules: readonly Rule[]): (path: string) => boolean {
    const isDenied = hides(rules);
    return (path) => isDenied(path) || policy.forbidsPath(path) !== undefined;
  }

  return {
    rules: () => state().rules,
    consents: () => state().consents,
    addRule(wanted) {
      const fields = ["effect", "tool", "prefix", "agent"] as const;
      const same = state().rules.find((rule) => fields.every((field) => rule[field] === wanted[field]));
      if (same) return same;
      const rule = { id: createId("rule"), ...wanted };
      insertRule.run(rule);
      record("permission.rule_added", rule);
      return rule;
    },
    addConsent(agent, family) {
      const same = state().consents.find((consent) => consent.agent === agent && consent.family === family);
      if (same) return same;
      const consent = { id: createId("consent"), agent, family };
      insertConsent.run(consent);
      record("permission.consent_given", consent);
      return consent;
    },
    revoke,
    forgetAgent(agent) {
      const { rules, consents } = state();
      for (const held of [...rules, ...consents]) if (held.agent === agent) revoke(held.id);
    },
    rulesFor,
    hiddenBy,
    hiddenFrom: (agent) => hiddenBy(rulesFor(agent, { name: "file_read" })),
    runGrants: createRunGrants(store),
    marks: createThreadMarks(store),
    consentsOf: (agent) =>
      new Set(state().consents.flatMap((consent) => (consent.agent === agent ? [consent.family] : []))),
  };
}
