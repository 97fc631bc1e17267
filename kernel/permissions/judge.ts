import { toApolliaError } from "../errors.ts";
import { clip } from "../format.ts";
import { sha256 } from "../journal/chain.ts";
import { approvalKey, type Question, type Settled } from "./approvals.ts";
import { canBeContained } from "./containment.ts";
import { decide } from "./decide.ts";
import type { Caller, Gate, GateParts, ToolCall } from "./gate.ts";
import { bothMarks, exactAddress, findAddresses, NO_MARKS } from "./marks.ts";
import type { Subject, Tool, ToolScope } from "./tool.ts";

/** A call that has been validated and paid for. `settled` is the closed question that it had raised, if any. */
export interface Attempt {
  caller: Caller;
  call: ToolCall;
  tool: Tool;
  input: unknown;
  settled: Settled | undefined;
  /** A nested run that was allowed, and has waited since. */
  hasBegun: boolean;
}

export type Refusal = { verdict: "refuse"; by: string; rule?: string; message: string };
export type Permit = { verdict: "allow"; by: string; rule?: string; subject: Subject; scope: ToolScope };
type Judgement = Refusal | Permit | { verdict: "ask"; question: Question };

const UNANSWERED = "Nobody answered in time, so nothing was run. Tell the person what you wanted to do.";
const DECLINED = "The person refused this call, so nothing was run. Do not try it again.";
const DENIED = "A permission rule denies this call, so nothing was run. Do not try it again.";

const QUESTION: Pick<Question, "reason" | "answers"> = {
  reason: "The agent has a question.",
  answers: ["answer", "refuse"],
};

export const refusal = (by: string, message: string, rule?: string): Refusal => ({
  verdict: "refuse",
  by,
  rule,
  message,
});

export function unknownTool(caller: Caller, name: string): Refusal {
  const names = [...caller.tools().keys()].join(", ") || "none";
  return refusal("unknown_tool", `There is no tool named ${clip(name, 80)}. Your tools: ${names}.`);
}

/** Gathers the facts that `decide` needs, and turns its verdict into a permit, a refusal or a question. */
export function createJudge({ permissions, policy, developerMode }: GateParts): {
  judge(attempt: Attempt): Judgement;
  wouldAsk: Gate["wouldAsk"];
} {
  function isVouched({ thread, standingText }: Caller, address: string): boolean {
    return (
      permissions.marks.isVouched(thread, address) ||
      findAddresses(standingText).includes(exactAddress(address) ?? "")
    );
  }

  /** Reads the rights as they are at this instant, and changes nothing. */
  function judge({ caller, call, tool, input, settled, hasBegun }: Attempt): Judgement {
    const { agent, task, batch, thread, resultLimit } = caller;
    if (settled?.outcome === "refuse") return refusal("answer", DECLINED);
    if (settled?.outcome === "expired") return refusal("silence", UNANSWERED);
    if (caller.tools().get(call.name) !== tool) return unknownTool(caller, call.name);

    const rules = permissions.rulesFor(agent, tool);
    const scope = {
      agent,
      task,
      batch,
      within: caller.within,
      thread,
      call: call.id,
      answer: settled?.value ?? undefined,
      resultLimit,
      isHidden: permissions.hiddenBy(rules),
      signal: caller.budget.signal,
      folders: caller.folders(),
      sources: caller.sources(),
    };
    let subject: Subject;
    try {
      subject = tool.subject(input, scope);
    } catch (error) {
      const forbidden = policy.forbidsCall(tool);
      if (forbidden) return refusal("policy", forbidden.message, forbidden.rule);
      return refusal("confinement", toApolliaError(error).message);
    }

    const consents = permissions.consentsOf(agent);
    const grants = {
      has: (name: string): boolean => caller.grants.has(name) || permissions.runGrants.has(caller, name),
    };
    const marks = canBeContained(tool) ? permissions.marks.of(thread) : NO_MARKS;
    const forbidden = policy.forbidsCall(tool, subject, scope.folders);
    const decision = decide({
      tool,
      subject,
      forbidden,
      marks,
      vouched: subject.kind === "url" && isVouched(caller, subject.value),
      rules,
      consents,
      grants,
      inBatch: Boolean(batch),
      developerMode,
    });
    if (decision.verdict === "refuse")
      return refusal(decision.by, forbidden?.message ?? DENIED, decision.rule);
    if (decision.verdict === "allow" && !tool.isQuestion)
      return { verdict: "allow", by: decision.by, rule: decision.rule, subject, scope };

    if (hasBegun) return { verdict: "allow", by: "answer", subject, scope };

    // An answer holds for the call that was shown. If a link has moved since, it is another call.
    const fingerprint = sha256(JSON.stringify([tool.name, input, subject]));
    if (settled?.fingerprint === fingerprint && settled.outcome !== "covered") {
      return { verdict: "allow", by: "answer", subject, scope };
    }
    const { answers, reason: why } = decision.verdict === "ask" ? decision : QUESTION;
    const reason = subject.effect ? `${subject.effect} ${why}` : why;
    const shown = {
      tool: tool.name,
      family: tool.family,
      arguments: input,
      target: subject.value,
      reason,
      marks: marks.untrusted.length > 0 ? marks : undefined,
      answers,
    };
    return {
      verdict: "ask",
      question: {
        kind: decision.verdict === "ask" ? "permission" : "question",
        task,
        batch,
        agent,
        ...shown,
        call: approvalKey(caller.within, call.id),
        fingerprint,
      },
    };
  }

  function wouldAsk(agent: string, tool: Tool, grants: readonly string[]): boolean {
    const rules = permissions.rulesFor(agent, tool).filter(({ prefix }) => prefix === null);
    const held = { rules, consents: permissions.consentsOf(agent), grants: new Set(grants) };
    const subject: Subject = { kind: "text", value: "" };
    return (
      tool.isQuestion === true ||
      decide({
        tool,
        subject,
        forbidden: policy.forbidsCall(tool),
        ...held,
        marks: bothMarks("an item"),
        vouched: false,
        inBatch: true,
        developerMode,
      }).verdict === "ask"
    );
  }

  return { judge, wouldAsk };
}
