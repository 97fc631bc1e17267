import {
  ApolliaError,
  type Caller,
  type Gate,
  type Question,
  runsAlone,
  type ToolCall,
  type ToolResult,
} from "#kernel";
import type { DeltaListener, Model, ModelReply, ModelRequest } from "#plugins/models";
import type { ContextWindow } from "./context-window.ts";
import type { StoredMessage } from "./messages.ts";
import type { RunOutcome } from "./planning.ts";
import type { RepetitionWatch } from "./repetition.ts";

export interface Run {
  caller: Caller;
  gate: Gate;
  model: Model;
  request: Omit<ModelRequest, "messages">;
  window: ContextWindow;
  /** The tokens that history may take. */
  room: number;
  repetition: RepetitionWatch;
  corrected?: boolean;
  hasReplied(): boolean;
  /** Stores a message and shows it to `window` and `repetition`. */
  record(message: StoredMessage, reply?: ModelReply): void;
  /** A model call beside the loop. It spends a step and is journaled, and its reply does not join the history. */
  consult(purpose: string, request: ModelRequest): Promise<ModelReply>;
  onDelta: DeltaListener;
}

/** Runs until the model answers or a call needs a person. Called again after a wait, it goes on from the history. */
export async function runLoop(run: Run): Promise<RunOutcome> {
  for (let resumed = true; ; resumed = false) {
    const calls = run.window.unanswered();
    if (calls.length > 0) {
      const { questions } = await runCalls(run, calls, resumed);
      if (questions.length > 0) return { questions };
      const warning = run.repetition.review();
      if (warning) run.record({ role: "notice", content: warning });
    }

    run.caller.budget.spendStep();
    const reply = await askModel(run);
    run.record(
      { role: "assistant", content: reply.text, reasoning: reply.reasoning || undefined, calls: reply.calls },
      reply,
    );
    if (reply.misfit) askAgain(run, reply.misfit);
    else if (reply.calls.length === 0)
      return { output: run.request.schema ? JSON.stringify(reply.value) : reply.text };
  }
}

/** An answer that does not fit its schema gets one more try, without tools, so that the engine can enforce it. */
function askAgain(run: Run, misfit: string): void {
  if (run.corrected)
    throw new ApolliaError("model_reply_invalid", `The model's answer does not fit its schema. ${misfit}`);
  run.corrected = true;
  run.request = { ...run.request, tools: [] };
  run.record({ role: "notice", content: `That answer does not fit. ${misfit} Give it again, as JSON only.` });
}

export function fitWindow({ window, model }: Run, room: number): void {
  if (window.fit(room)) return;
  throw new ApolliaError(
    "context_exceeded",
    `The mission, the tools and this message do not fit the context of "${model.name}". Shorten the message, or put its text in a file for the agent to read.`,
  );
}

async function askModel(run: Run): Promise<ModelReply> {
  const { model, window, caller } = run;
  const requireTool = run.request.requireTool && !run.hasReplied();
  for (;;) {
    fitWindow(run, run.room);
    try {
      return await model.complete(
        { ...run.request, requireTool, messages: window.messages() },
        caller.budget.signal,
        run.onDelta,
      );
    } catch (error) {
      if (!(error instanceof ApolliaError) || error.code !== "context_exceeded") throw error;
      // The server counts exactly, where the window only estimates.
      run.room = Math.floor(window.tokens() * 0.6);
    }
  }
}

/** Reads run together. A sensitive call runs alone and in its place, so that a later read sees what it did. */
export async function runCalls(
  run: Run,
  calls: ToolCall[],
  resumed: boolean,
): Promise<{ questions: Question[]; results: ToolResult[] }> {
  const { gate, caller } = run;
  const questions: Question[] = [];
  const results: ToolResult[] = [];

  function isBarrier({ name }: ToolCall): boolean {
    const tool = caller.tools().get(name);
    return tool !== undefined && runsAlone(tool);
  }

  async function runOne(call: ToolCall): Promise<void> {
    const outcome = await gate.call(caller, call, resumed);
    if (outcome.status === "ask") return void questions.push(...outcome.questions);
    results.push(outcome);
    run.record({ role: "tool", callId: call.id, ...outcome });
  }

  for (let start = 0; start < calls.length && questions.length === 0; ) {
    const barrier = calls.findIndex((call, index) => index >= start && isBarrier(call));
    const end = barrier === -1 ? calls.length : Math.max(barrier, start + 1);
    // Every call that started is waited for, so none is left running behind a failed task.
    const outcomes = await Promise.allSettled(calls.slice(start, end).map(runOne));
    for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
    start = end;
  }
  return { questions, results };
}
