import {
  ApolliaError,
  approvalKey,
  codeOf,
  createId,
  messageOf,
  type ToolResult,
  toJsonSchema,
} from "#kernel";
import type { Message, ModelReply, ModelRequest } from "#plugins/models";
import type { Frame, RunParts } from "./frame.ts";
import { fitWindow, type Run, runCalls, runLoop } from "./loop.ts";
import type { RunControls, Wait } from "./planning.ts";
import { estimateTokens } from "./token-estimate.ts";

/** Templates want the turns to alternate, so the request joins the last one unless that is the model's. */
function withRequest(history: Message[], request: string): Message[] {
  const last = history.at(-1);
  if (!last || last.role === "assistant") return [...history, { role: "user", content: request }];
  return [...history.slice(0, -1), { ...last, content: `${last.content}\n\n${request}` }];
}

export const runKey = ({ within, thread, task }: Frame): string => (within ? thread : task.id);

export function createControls(
  { store, journal, gate, approvals, sheets, messages }: RunParts,
  frame: Frame,
  run: Run,
): RunControls {
  const { task, agent, within, budget } = frame;
  const sheet = sheets.get(agent);
  const keyOf = (name: string): string => approvalKey(within, `plan ${name}`);

  async function finishCall(resumed: boolean): Promise<ToolResult | Wait> {
    const calls = run.window.unanswered();
    const {
      questions,
      results: [result],
    } = await runCalls(run, calls, resumed);
    if (!result) return { questions };
    if (!run.caller.tools().get(calls[0]?.name ?? "")?.hasBegun) return result;
    // A nested agent answers whatever happened. If it was refused something, the plan must not go on as if it was not.
    const { refused } = await store.commit(() => gate.historyOf(task.id));
    return refused.length > 0
      ? { status: "refused", content: `Its use of ${refused.join(", ")} was refused.` }
      : result;
  }

  async function askAside(
    purpose: string,
    request: string,
    schema?: ModelRequest["schema"],
  ): Promise<ModelReply> {
    // The tools are not sent, which gives their room back.
    const freed =
      JSON.stringify(run.request.tools).length - JSON.stringify(schema ? toJsonSchema(schema) : "").length;
    for (let room = run.room + freed / 3 - estimateTokens(request); ; room = run.window.tokens() * 0.6) {
      fitWindow(run, Math.floor(room));
      const history = withRequest(run.window.messages(), request);
      try {
        return await run.consult(purpose, {
          ...run.request,
          tools: [],
          requireTool: false,
          schema,
          messages: history,
        });
      } catch (error) {
        // The server counts exactly, where the window only estimates. The step is spent, so the journal must show it.
        if (codeOf(error) !== "context_exceeded") throw error;
        const failure = { task: task.id, within, agent, model: run.model.name, step: budget.spent().steps };
        store.defer(() => journal.append("model.failed", { ...failure, error: "context_exceeded" }));
      }
    }
  }

  return {
    key: runKey(frame),
    task: task.id,
    within,
    signal: budget.signal,
    requireTool: task.terms.requireTool && !within,
    hasOpenCall: run.window.unanswered().length > 0,
    sheet: { ...sheet, autonomy: task.terms.autonomy ?? sheet.autonomy },
    message: messages.first(frame.thread, task.id)?.content ?? "",
    tools: run.caller.tools(),
    async consult(purpose, request, schema) {
      try {
        const { value, misfit } = await askAside(purpose, request, schema);
        return value === undefined ? { misfit: misfit ?? "It is not JSON." } : { value: value as never };
      } catch (error) {
        if (!/^model_reply_(cut|invalid)$/.test(codeOf(error))) throw error;
        return { misfit: messageOf(error) };
      }
    },
    async draft(request) {
      const { text } = await askAside("answer", request);
      if (text.trim()) return text;
      throw new ApolliaError(
        "model_reply_invalid",
        `The model gave no answer. See what was done: apollia-os task plan ${task.id}`,
      );
    },
    conclude(content) {
      for (const { id } of run.window.unanswered())
        run.record({
          role: "tool",
          callId: id,
          status: "failed",
          content: "This call may or may not have run.",
        });
      run.record({ role: "assistant", content, calls: [] });
      run.onDelta("text", content);
      return { output: content };
    },
    act(name, input) {
      // Throws before the history holds a call that the budget cannot cover.
      if (budget.spent().toolCalls >= task.terms.limit.toolCalls) budget.spendToolCall();
      run.record({
        role: "assistant",
        content: "",
        calls: [{ id: createId("step"), name, arguments: JSON.stringify(input) }],
      });
      return finishCall(false);
    },
    hasLostResults: run.window.hasLostResults,
    resumeAct: () => finishCall(true),
    note: (content) => run.record({ role: "notice", content }),
    proceed: () => runLoop(run),
    notice: (text) => run.onDelta("notice", text),
    ask: (name, shown) => ({
      kind: "plan",
      task: task.id,
      agent,
      tool: "plan",
      family: "exempt",
      target: "",
      ...shown,
      call: keyOf(name),
      fingerprint: "",
    }),
    takeAnswer(name) {
      const settled = approvals.settled(task.id, keyOf(name));
      if (settled) store.defer(() => approvals.consume(settled.id));
      return settled;
    },
  };
}
