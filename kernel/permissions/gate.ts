import { untilAborted } from "../abort.ts";
import type { Budget } from "../budget.ts";
import { ApolliaError, toApolliaError } from "../errors.ts";
import { clip } from "../format.ts";
import type { Journal } from "../journal/journal.ts";
import type { Log } from "../log.ts";
import type { Policy } from "../policy/policy.ts";
import type { Store } from "../storage/store.ts";
import { parseInput, parseJson } from "../validation.ts";
import { type Approvals, approvalKey, type Question, Suspension } from "./approvals.ts";
import { marksOfResult } from "./containment.ts";
import { readHistory } from "./history.ts";
import { type Attempt, createJudge, type Permit, type Refusal, refusal, unknownTool } from "./judge.ts";
import type { Permissions } from "./permissions.ts";
import { type FolderGrant, isSensitive, runsAlone, type Tool } from "./tool.ts";

/** A call as a model wrote it: `arguments` is JSON text that nothing has checked. */
export interface ToolCall {
  id: string;
  name: string;
  arguments: string;
}

/** The run on whose behalf calls are made. */
export interface Caller {
  readonly task: string;
  readonly batch?: string;
  /** For a nested run, the calls that led to it. */
  readonly within?: string;
  /** What its marks are kept under. */
  readonly thread: string;
  /** What the person wrote for every such run: the mission, a batch's instruction. */
  readonly standingText: string;
  readonly agent: string;
  readonly grants: ReadonlySet<string>;
  readonly budget: Budget;
  readonly resultLimit: number;
  /** These three are read at each call, so that taking one back binds a run under way. Tools go by the name that the model sees. */
  tools(): ReadonlyMap<string, Tool>;
  folders(): readonly FolderGrant[];
  sources(): readonly string[];
}

/** `refused` calls never started. Whatever the status, `content` is for the model to read. */
export interface ToolResult {
  status: "ok" | "failed" | "refused";
  content: string;
}

export type GateOutcome = ToolResult | { status: "ask"; questions: Question[] };

export interface Gate {
  /**
   * The only way to run a tool: validate, spend, decide, journal, run, journal.
   * After an `ask`, store the questions, and pass the same call again with `resumed` once they are closed.
   * Throws only when the run must end: its budget is spent, it was stopped, or the journal cannot be written.
   */
  call(caller: Caller, call: ToolCall, resumed?: boolean): Promise<GateOutcome>;
  /** Whether some call of this tool would ask, in a batch of this agent that starts now with these grants. */
  wouldAsk(agent: string, tool: Tool, grants: readonly string[]): boolean;
  /** From the journal: whether a task began a call that changes something, and the tools that a right or a person refused it. */
  historyOf(task: string): { acted: boolean; refused: string[] };
}

export interface GateParts {
  store: Store;
  journal: Journal;
  permissions: Permissions;
  approvals: Approvals;
  log: Log;
  policy: Policy;
  developerMode: boolean;
}

/** How long a stopped run waits to learn whether an action under way took effect. */
const GRACE_MS = 2000;

export function createGate(parts: GateParts): Gate {
  const { store, journal, permissions, approvals, log } = parts;
  const { judge, wouldAsk } = createJudge(parts);

  async function pass(caller: Caller, call: ToolCall, resumed: boolean = false): Promise<GateOutcome> {
    const { task, within, agent } = caller;
    const tool = caller.tools().get(call.name);
    const settled = resumed ? approvals.settled(task, approvalKey(within, call.id)) : undefined;
    const hasBegun = resumed && tool?.hasBegun?.(call.id) === true;

    /** Inside a store change. Whatever is decided uses up the answer. */
    function record(kind: string, { by, rule }: Refusal | Permit, content: string): void {
      if (settled) approvals.consume(settled.id);
      const fields = {
        task,
        within,
        agent,
        call: call.id,
        tool: tool?.name,
        family: tool?.family,
        by,
        rule,
        approval: settled?.id,
      };
      journal.append(kind, fields, content);
    }

    function refuse(reason: Refusal): ToolResult {
      store.defer(() =>
        record("tool.refused", reason, JSON.stringify({ arguments: call.arguments, result: reason.message })),
      );
      return { status: "refused", content: clip(reason.message, caller.resultLimit) };
    }

    if (!tool) return refuse(unknownTool(caller, call.name));
    let attempt: Attempt;
    try {
      attempt = { caller, call, tool, settled, hasBegun, input: readArguments(tool, call.arguments) };
    } catch (error) {
      return refuse(
        refusal(
          "invalid_arguments",
          `Invalid arguments, so nothing was run. ${toApolliaError(error).message}`,
        ),
      );
    }
    // A call that waited for an answer was paid for before it asked.
    if (!settled && !hasBegun) caller.budget.spendToolCall();

    // Deciding inside the commit that journals the start leaves no gap for a right to be revoked in.
    const judgement = await store.commit(
      () => {
        const now = judge(attempt);
        if (now.verdict === "allow" && !hasBegun)
          record(
            "tool.started",
            now,
            JSON.stringify({ arguments: attempt.input, target: now.subject.value }),
          );
        if (now.verdict === "ask" && settled) approvals.consume(settled.id);
        return now;
      },
      { durable: isSensitive(tool.family) },
    );
    if (judgement.verdict === "refuse") return refuse(judgement);
    if (judgement.verdict === "ask") return { status: "ask", questions: [judgement.question] };

    const acting = act(attempt, judgement);
    return untilAborted(acting, caller.budget.signal).catch(async (reason: unknown) => {
      // A tool that hangs is left behind, and its end is journaled whenever it comes.
      if (runsAlone(tool)) await untilAborted(acting, AbortSignal.timeout(GRACE_MS)).catch(() => {});
      throw reason;
    });
  }

  async function act(
    { caller, call, tool, input }: Attempt,
    { subject, scope }: Permit,
  ): Promise<GateOutcome> {
    let result: ToolResult;
    try {
      scope.signal.throwIfAborted();
      result = { status: "ok", content: clip(await tool.run(input, subject, scope), scope.resultLimit) };
    } catch (thrown) {
      if (thrown instanceof Suspension) return { status: "ask", questions: thrown.questions };
      const error = toApolliaError(thrown);
      if (error.code === "internal") log.error({ err: thrown, tool: tool.name }, "a tool threw");
      result = { status: "failed", content: clip(`Error: ${error.message}`, scope.resultLimit) };
    }
    const fields = {
      task: scope.task,
      within: caller.within,
      agent: scope.agent,
      call: call.id,
      tool: tool.name,
      status: result.status,
    };
    // Handed in before the result is, so the next decision sees them.
    const marks = marksOfResult(tool, subject, scope, result.status === "failed");
    store.defer(() => {
      permissions.marks.add(scope.thread, marks);
      journal.append("tool.finished", fields, result.content);
    });
    return result;
  }

  return { call: pass, wouldAsk, historyOf: readHistory(store) };
}

function readArguments(tool: Tool, text: string): unknown {
  const value = parseJson(text);
  if (value === undefined)
    throw new ApolliaError("invalid_input", "They are not complete JSON. Send the call again.");
  return parseInput(tool.input, value);
}
