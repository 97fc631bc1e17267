import { hash, randomBytes } from "node:crypto";
import { clip, type Events, wireName } from "#kernel";
import { modelCalled, type Task, type Tasks, taskCalled, taskChanged, taskResult } from "#plugins/agents";
import type { OpenCall, OpenCalls } from "./open-calls.ts";
import type { Attributes, Span } from "./otlp.ts";

const LONGEST_CONTENT = 4000;
const LONGEST_CALL_ID = 128;
/** The conventions name the provider after the protocol spoken, and every model is reached through this one. */
const PROVIDER = "openai";

interface TracingParts {
  events: Events;
  tasks: Tasks;
  openCalls: OpenCalls;
  captureContent: boolean;
  add(span: Span): void;
}

/** The clock of `modelCalled`. */
const now = (): number => performance.timeOrigin + performance.now();
const newSpanId = (): string => randomBytes(8).toString("hex");

/** These two come from the task, so that spans from before and after a restart join up. */
const traceIdOf = (task: string): string => hash("sha256", task).slice(0, 32);
const runSpanId = (task: string, within: string = ""): string =>
  hash("sha256", `${task}/${within}`).slice(0, 16);

const usageOf = (usage: Task["usage"] | undefined): Attributes => ({
  "gen_ai.usage.input_tokens": usage?.promptTokens,
  "gen_ai.usage.cache_read.input_tokens": usage?.cachedTokens,
  "gen_ai.usage.output_tokens": usage?.completionTokens,
});

const aboutRun = (agent: string): Attributes => ({
  "gen_ai.operation.name": "invoke_agent",
  "gen_ai.provider.name": PROVIDER,
  "gen_ai.agent.id": agent,
  "gen_ai.agent.name": agent,
});

const asMessages = (role: string, text: string, more?: object): string =>
  JSON.stringify([{ role, parts: [{ type: "text", content: clip(text, LONGEST_CONTENT) }], ...more }]);

function began({ within, call }: OpenCall, nested: string): boolean {
  const [, outer, encoded] = /^(?:(.*)\/)?\d+:([^/]*)$/.exec(nested) ?? [];
  return outer === within && encoded === encodeURIComponent(call.toWellFormed());
}

/** Turns the events of runs into spans, in the GenAI semantic conventions. */
export function traceRuns({ events, tasks, openCalls, captureContent, add }: TracingParts): void {
  function addSpan(task: string, span: Omit<Span, "traceId">): void {
    add({ ...span, traceId: traceIdOf(task), attributes: { ...span.attributes, "apollia.task.id": task } });
  }

  function endCall(task: string, open: OpenCall, error: Span["error"], result?: string): void {
    const { spanId, within, call, tool, start, nested } = open;
    const shared = { kind: "internal", end: now(), error } as const;
    if (nested) {
      addSpan(task, {
        ...shared,
        spanId: runSpanId(task, nested.within),
        parentSpanId: spanId,
        name: `invoke_agent ${nested.agent}`,
        start: nested.start,
        attributes: aboutRun(nested.agent),
      });
    }
    addSpan(task, {
      ...shared,
      spanId,
      parentSpanId: runSpanId(task, within),
      name: `execute_tool ${tool}`,
      start,
      attributes: {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": tool,
        "gen_ai.tool.type": "function",
        "gen_ai.tool.call.id": call.slice(0, LONGEST_CALL_ID),
        "gen_ai.tool.call.arguments": open.arguments,
        "gen_ai.tool.call.result": captureContent ? result : undefined,
      },
    });
  }

  function contentOf({ id, conversation, title, output, error }: Task): Attributes {
    return {
      "gen_ai.input.messages": asMessages("user", conversation ? title : tasks.messageOf(id)),
      "gen_ai.output.messages":
        output && asMessages("assistant", output, { finish_reason: error ? "length" : "stop" }),
    };
  }

  events.on(modelCalled, ({ task, within, agent, model, startedAt, usage, error }) => {
    const caller = within && openCalls.of(task).find((open) => began(open, within));
    if (within && caller) caller.nested ??= { within, agent, start: startedAt };
    addSpan(task, {
      spanId: newSpanId(),
      parentSpanId: runSpanId(task, within),
      name: `chat ${model}`,
      kind: "client",
      start: startedAt,
      end: now(),
      attributes: {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": PROVIDER,
        "gen_ai.request.model": model,
        ...usageOf(usage),
      },
      error: error === undefined ? undefined : { code: error },
    });
  });

  events.on(taskCalled, ({ task, within, call, tool, arguments: input }) => {
    openCalls.of(task).push({
      spanId: newSpanId(),
      within,
      call,
      // A model can write anything in the place of a name.
      tool: tool === wireName(tool) ? tool : "invalid_name",
      start: now(),
      arguments: captureContent ? clip(input, LONGEST_CONTENT) : undefined,
    });
  });

  events.on(taskResult, ({ task, within, call, status, preview }) => {
    const calls = openCalls.of(task);
    const open = calls.find((candidate) => candidate.within === within && candidate.call === call);
    if (!open) return;
    calls.splice(calls.indexOf(open), 1);
    endCall(task, open, status === "ok" ? undefined : { code: status }, preview);
  });

  events.on(taskChanged, (task) => {
    const { id, agent, status, createdAt, endedAt } = task;
    if (status === "waiting") openCalls.keep(id);
    if (status === "running") openCalls.resume(id);
    if (!endedAt) return;
    // An error's message may quote a path, an argument or a reply.
    const error = task.error
      ? {
          code: task.error.code,
          message: captureContent ? clip(task.error.message, LONGEST_CONTENT) : undefined,
        }
      : undefined;
    for (const open of openCalls.of(id).toReversed()) endCall(id, open, error && { code: error.code });
    openCalls.forget(id);
    addSpan(id, {
      spanId: runSpanId(id),
      name: `invoke_agent ${agent}`,
      kind: "internal",
      start: Date.parse(createdAt),
      end: now(),
      attributes: {
        ...aboutRun(agent),
        ...usageOf(task.usage),
        "gen_ai.conversation.id": task.conversation,
        "apollia.batch.id": task.batch,
        ...(captureContent && contentOf(task)),
      },
      error,
    });
  });
}
