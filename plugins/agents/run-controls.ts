import { approvalKey, createId, type ToolResult, toJsonSchema } from "#kernel";
import type { Message } from "#plugins/models";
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

export function createControls(
  { store, approvals, sheets, messages }: RunParts,
  frame: Frame,
  run: Run,
): RunControls {
  const { task, agent, within } = frame;
  const sheet = sheets.get(agent);
  const keyOf = (name: string): string => approvalKey(within, `plan ${name}`);

  async function finishCall(resumed: boolean): Promise<ToolResult | Wait> {
    const { questions, results } = await runCalls(run, run.window.unanswered(), resumed);
    return results[0] ?? { questions };
  }

  return {
    key: within ? frame.thread : task.id,
    task: task.id,
    sheet: { ...sheet, autonomy: task.terms.autonomy ?? sheet.autonomy },
    message: messages.first(frame.thread, task.id)?.content ?? "",
    tools: run.caller.tools(),
    async consult(purpose, request, schema) {
      fitWindow(run, run.room - estimateTokens(request) - JSON.stringify(toJsonSchema(schema)).length / 3);
      const history = withRequest(run.window.messages(), request);
      const { value, misfit } = await run.consult(purpose, {
        ...run.request,
        tools: [],
        requireTool: false,
        schema,
        messages: history,
      });
      return value === undefined ? { misfit: misfit ?? "It is not JSON." } : { value: value as never };
    },
    act(name, input) {
      run.record({
        role: "assistant",
        content: "",
        calls: [{ id: createId("step"), name, arguments: JSON.stringify(input) }],
      });
      return finishCall(false);
    },
    resumeAct: () => finishCall(true),
    note: (content) => run.record({ role: "notice", content }),
    proceed: (options) =>
      runLoop(
        options?.withoutTools ? { ...run, request: { ...run.request, tools: [], requireTool: false } } : run,
      ),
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
