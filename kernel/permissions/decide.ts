import type { Prohibition } from "../policy/policy.ts";
import { findHazard } from "./containment.ts";
import type { Marks } from "./marks.ts";
import { matchesPrefix, type Rule } from "./rules.ts";
import { type Family, isSensitive, type Subject, type Tool } from "./tool.ts";

export const ANSWERS = ["once", "run", "always", "refuse", "answer"] as const;
export type Answer = (typeof ANSWERS)[number];

export interface Facts {
  tool: Pick<Tool, "name" | "family" | "alwaysAsks" | "wayOut" | "undoable" | "connection">;
  subject: Subject;
  /** What the organisation's policy has against this call. */
  forbidden?: Prohibition;
  marks: Marks;
  /** The subject is an exact address that the person typed, or that a search returned. */
  vouched: boolean;
  /** The rules that bind this agent and this tool. */
  rules: readonly Rule[];
  /** The families that this agent has a standing consent for. */
  consents: ReadonlySet<Family>;
  /** The tools and families granted to this run. */
  grants: { has(toolOrFamily: string): boolean };
  /** Its other items will make the same call, so one answer may serve them all. */
  inBatch: boolean;
  developerMode: boolean;
}

export type Decision =
  | { verdict: "allow"; by: "family" | "rule" | "consent" | "grant"; rule?: string }
  | { verdict: "refuse"; by: "policy" | "rule"; rule: string }
  | { verdict: "ask"; reason: string; answers: Answer[] };

/** The whole permission model, as a pure function. The order of its steps is the contract. */
export function decide(facts: Facts): Decision {
  const { tool, subject, rules, grants, marks, vouched, forbidden } = facts;
  if (forbidden) return { verdict: "refuse", by: "policy", rule: forbidden.rule };

  const matching = rules.filter((rule) => matchesPrefix(rule, subject));

  const deny = matching.find((rule) => rule.effect === "deny");
  if (deny) return { verdict: "refuse", by: "rule", rule: deny.id };

  // Containment only adds questions. A consent or a family's grant does not name the tool, so neither covers it.
  const ordinary = decideByFamily(facts, matching);
  const hazard = findHazard(tool, subject, marks, vouched);
  if (!hazard) return ordinary;
  if (ordinary.verdict === "ask" && !ordinary.answers.includes("always"))
    return { ...ordinary, reason: `${ordinary.reason} ${hazard}` };
  if (ordinary.verdict === "allow" && ordinary.by === "rule") return ordinary;
  if (matching[0]) return { verdict: "allow", by: "rule", rule: matching[0].id };
  if (grants.has(tool.name)) return { verdict: "allow", by: "grant" };
  return { verdict: "ask", reason: hazard, answers: ["once", "run", "refuse"] };
}

function decideByFamily(
  { tool, subject, consents, grants, inBatch, developerMode }: Facts,
  allows: Rule[],
): Decision {
  if (!isSensitive(tool.family) && !tool.alwaysAsks) return { verdict: "allow", by: "family" };

  if (tool.family === "execute_code") {
    const waivable = developerMode && subject.kind === "command" && subject.simple && !tool.alwaysAsks;
    const waiver = waivable ? allows.find((rule) => rule.prefix !== null) : undefined;
    if (waiver) return { verdict: "allow", by: "rule", rule: waiver.id };
    return {
      verdict: "ask",
      reason: "Running code needs an answer every time.",
      answers: ["once", "refuse"],
    };
  }
  if (tool.family === "unclassified" || tool.alwaysAsks) {
    return { verdict: "ask", reason: "This tool needs an answer every time.", answers: ["once", "refuse"] };
  }

  if (allows[0]) return { verdict: "allow", by: "rule", rule: allows[0].id };
  if (consents.has(tool.family)) return { verdict: "allow", by: "consent" };
  if (grants.has(tool.name) || grants.has(tool.family)) return { verdict: "allow", by: "grant" };
  return {
    verdict: "ask",
    reason: `The agent has no standing consent for ${tool.family}.`,
    answers: inBatch ? ["once", "run", "always", "refuse"] : ["once", "always", "refuse"],
  };
}
