import { ApolliaError, type Caller, clip, codeOf, type Tool, toJsonSchema, wireName } from "#kernel";
import { type Model, type ModelReply, replyTokens, samplingSchema } from "#plugins/models";
import { type ContextWindow, createContextWindow } from "./context-window.ts";
import type { Frame, RunParts } from "./frame.ts";
import {
  type Brief,
  modelCalled,
  type Sheet,
  taskCalled,
  taskDelta,
  taskResult,
  usageSchema,
} from "./index.ts";
import type { Run } from "./loop.ts";
import type { StoredMessage } from "./messages.ts";
import { agentTools } from "./nested-runs.ts";
import { watchRepetition } from "./repetition.ts";
import { assistantNotes, systemPrompt } from "./system-prompt.ts";
import { threadOf } from "./task-records.ts";
import { estimateTokens } from "./token-estimate.ts";
import { grantedTools, grants, usableTools } from "./tool-offer.ts";

const samplingOfSheet = samplingSchema.strip();
const USAGE_NAMES = usageSchema.keyof().options;
const LONGEST_RESULT = 100_000;

function briefOf({ briefings }: RunParts, { task: { batch, terms }, depth }: Frame): Brief | undefined {
  if (!terms.briefing || !batch || depth > 1) return undefined;
  const briefing = briefings.get(terms.briefing);
  if (briefing) return briefing.briefOf(batch);
  throw new ApolliaError(
    "interrupted",
    "The plugin that started this task is not ready. See: apollia-os status",
  );
}

/** Names that would be the same on the wire are told apart by a number. */
function byWireName(tools: Tool[]): Map<string, Tool> {
  const named = new Map<string, Tool>();
  for (const tool of tools) {
    const name = wireName(tool.name);
    named.set(named.has(name) ? `${name.slice(0, 58)}_${named.size}` : name, tool);
  }
  return named;
}

/** Counts the tokens of every call, and tells of it. */
function metered(
  { store, journal, events, sheets }: RunParts,
  { task, agent, within, model, budget }: Frame,
): Model {
  return {
    ...model,
    async complete(request, signal, onDelta) {
      // Disabling an agent cancels its own tasks. This ends its runs inside those of others.
      if (within && !sheets.get(agent).enabled)
        throw new ApolliaError("agent_disabled", `"${agent}" was disabled.`);
      const about = {
        task: task.id,
        within,
        agent,
        model: model.name,
        startedAt: performance.timeOrigin + performance.now(),
      };
      const reply = await model.complete(request, signal, onDelta).catch((error: unknown) => {
        const code = codeOf(error) || "internal";
        events.emit(modelCalled, { ...about, error: code });
        // The loop tries again within the same step after this one.
        const failure = {
          task: task.id,
          within,
          agent,
          model: model.name,
          step: budget.spent().steps,
          error: code,
        };
        if (code !== "context_exceeded") store.defer(() => journal.append("model.failed", failure));
        throw error;
      });
      // Every copy of the task's record shares this one object.
      for (const name of USAGE_NAMES) task.usage[name] += reply.usage?.[name] ?? 0;
      events.emit(modelCalled, { ...about, usage: reply.usage });
      return reply;
    },
  };
}

/** Shows a thread's stored history to `see`, with a conversation's summary in the place of what it stands for. */
function replayHistory(
  { messages, conversations }: RunParts,
  { task, thread }: Frame,
  see: (message: StoredMessage, own: boolean) => void,
): void {
  const { summary = null, summarised = 0 } = thread === task.conversation ? conversations.get(thread) : {};
  let count = 0;
  for (const { task: author, message } of messages.read(thread)) {
    if (count++ < summarised) continue;
    const opens = summary && count === summarised + 1;
    see(
      opens
        ? { ...message, content: `[Summary of the earlier messages: ${summary}]\n\n${message.content}` }
        : message,
      author === task.id,
    );
  }
}

function createCaller(
  parts: RunParts,
  frame: Frame,
  tools: Map<string, Tool>,
  standingText: string,
  history: { window: ContextWindow; room: number },
): Caller {
  const { task, agent, within, budget } = frame;
  const sheetNow = (): Sheet => parts.sheets.get(agent);
  let callable = { sheet: sheetNow(), tools };
  return {
    ...{
      task: task.id,
      batch: task.batch ?? undefined,
      thread: threadOf(task),
      within,
      agent,
      budget,
      standingText,
    },
    grants: new Set(task.terms.grants),
    // A character is about a third of a token, so results of this length leave room for some history.
    get resultLimit() {
      const share = history.room / Math.max(1, history.window.callsInStep() / 2);
      return Math.min(LONGEST_RESULT, Math.max(500, Math.floor(share)));
    },
    folders: () => sheetNow().folders,
    sources: () => sheetNow().sources,
    tools() {
      const sheet = sheetNow();
      if (sheet !== callable.sheet)
        callable = { sheet, tools: new Map([...tools].filter(([, tool]) => grants(parts, sheet, tool))) };
      return callable.tools;
    },
  };
}

/** Gathers what the loop needs from the sheet as it is now and from the stored history. */
export function assembleRun(parts: RunParts, frame: Frame): Run {
  const { store, journal, events, gate, sheets, messages } = parts;
  const {
    task: { id, terms },
    agent,
    thread,
    within,
    budget,
  } = frame;
  const model = metered(parts, frame);
  const sheet = sheets.get(agent);
  const brief = briefOf(parts, frame);
  let turns = 0;
  const offered = [
    ...(brief ? usableTools : grantedTools)(parts, sheet),
    ...agentTools(parts, frame, sheet, () => turns),
  ];
  const tools = byWireName(brief?.withoutTools ? [] : offered);
  const specs = [...tools].map(([name, { description, describeFor, input }]) => ({
    name,
    description: describeFor?.(agent) ?? description,
    parameters: toJsonSchema(input),
  }));
  const opening = brief && tools.size === 0 ? sheet.mission : systemPrompt(sheet);
  const system = brief ? `${opening}\n\n${brief.instruction}` : opening + assistantNotes(parts, frame);
  // Like items should get like answers.
  const sampling = { ...(brief && { temperature: 0 }), ...samplingOfSheet.parse(sheet) };
  const schema = brief?.schema;
  // Schemas are mostly signs, which merge into tokens far better than the estimate assumes for text.
  const fixed = estimateTokens(system) + JSON.stringify([specs, schema && toJsonSchema(schema)]).length / 3;
  const room = Math.floor(model.contextTokens - replyTokens(model, sampling) - fixed);

  const window = createContextWindow();
  const repetition = watchRepetition();
  function see(message: StoredMessage, own: boolean): void {
    window.add(message);
    if (own) repetition.observe(message);
    if (own && message.role === "assistant") turns += 1;
  }
  replayHistory(parts, frame, (message, own) => {
    // Shrinking at the points where the live runs did gives the prompt that the engine has cached.
    if (message.role === "assistant") window.fit(room);
    const closing = message.role === "user" && brief?.closing;
    see(closing ? { ...message, content: `${message.content}\n\n${closing}` } : message, own);
  });

  const aboutReply = ({ usage }: ModelReply): Record<string, unknown> => ({
    task: id,
    within,
    agent,
    model: model.name,
    step: budget.spent().steps,
    usage,
  });

  function record(message: StoredMessage, reply?: ModelReply): void {
    see(message, true);
    const about = reply ? aboutReply(reply) : { task: id, within, agent };
    store.defer(() => {
      messages.append(thread, id, message);
      if (message.role === "assistant")
        journal.append(reply ? "model.replied" : "plan.stepped", about, JSON.stringify(message));
    });
    for (const call of message.role === "assistant" ? message.calls : []) {
      events.emit(taskCalled, {
        task: id,
        within,
        call: call.id,
        tool: call.name,
        arguments: call.arguments,
      });
    }
    if (message.role !== "tool") return;
    events.emit(taskResult, {
      task: id,
      within,
      call: message.callId,
      status: message.status,
      preview: clip(message.content, 400),
    });
  }

  return {
    caller: createCaller(parts, frame, tools, `${sheet.mission}\n${brief?.instruction ?? ""}`, {
      window,
      room,
    }),
    request: { system, tools: specs, sampling, schema, requireTool: terms.requireTool && !within },
    hasReplied: () => turns > 0,
    async consult(purpose, request) {
      budget.spendStep();
      const reply = await model.complete(request, budget.signal);
      const about = { ...aboutReply(reply), purpose };
      store.defer(() => journal.append("model.consulted", about, reply.text));
      return reply;
    },
    // What a nested agent says is its caller's to read, and would pass for the task's own answer.
    onDelta: (kind, text) =>
      (kind === "notice" || !within) && events.emit(taskDelta, { task: id, kind, text }),
    ...{ gate, model, window, room, repetition, record },
  };
}
