import {
  ApolliaError,
  type Budget,
  type Caller,
  clip,
  type Events,
  type Extensions,
  type Gate,
  type Journal,
  type Store,
  type Tool,
  toJsonSchema,
  wireName,
} from "#kernel";
import { type Model, type ModelReply, replyTokens, samplingSchema } from "#plugins/models";
import { createContextWindow } from "./context-window.ts";
import {
  type Brief,
  type Briefing,
  type Sheet,
  type SourceKind,
  taskCalled,
  taskDelta,
  taskResult,
  usageSchema,
} from "./index.ts";
import type { Run } from "./loop.ts";
import type { Messages, StoredMessage } from "./messages.ts";
import { watchRepetition } from "./repetition.ts";
import type { Sheets } from "./sheets.ts";
import { type TaskRecord, threadOf } from "./task-records.ts";
import { estimateTokens } from "./token-estimate.ts";

export interface RunParts {
  store: Store;
  journal: Journal;
  events: Events;
  gate: Gate;
  tools: Extensions<Tool>;
  sourceKinds: Extensions<SourceKind>;
  briefings: Extensions<Briefing>;
  sheets: Sheets;
  messages: Messages;
}

const samplingOfSheet = samplingSchema.strip();
const USAGE_NAMES = usageSchema.keyof().options;
const LONGEST_RESULT = 100_000;

/** The same bytes at every step and for every task of an agent, so that the engine's prompt cache holds. */
function systemPrompt({ mission, folders }: Sheet): string {
  const [anchor, ...others] = folders.map(({ path, write }) => (write ? path : `${path} (read only)`));
  if (!anchor) return mission;
  const more = others.length > 0 ? ` You can also use, by full path: ${others.join(", ")}.` : "";
  return `${mission}\n\nYou work in the folder ${anchor}. Give paths relative to it, such as notes.txt.${more}`;
}

function grants({ access, sources }: Sheet, { name }: Tool, sourceKinds: Extensions<SourceKind>): boolean {
  const kind = sourceKinds.list().find(({ tools }) => tools.includes(name));
  return kind ? kind.list().some((source) => sources.includes(source)) : access.includes(name);
}

/** A tool that could only refuse is left out: with none left, a run is one call under its schema. */
export function usableTools({ tools, sourceKinds }: RunParts, sheet: Sheet): Tool[] {
  const hasFolder = sheet.folders.length > 0;
  return tools.list().filter((tool) => grants(sheet, tool, sourceKinds) && (hasFolder || !tool.needsFolder));
}

function briefOf({ briefings }: RunParts, { batch, terms }: TaskRecord): Brief | undefined {
  if (!terms.briefing || !batch) return undefined;
  const briefing = briefings.get(terms.briefing);
  if (briefing) return briefing.briefOf(batch);
  throw new ApolliaError(
    "interrupted",
    "The plugin that started this task is not ready. See: apollia-os status",
  );
}

function offeredTools(parts: RunParts, sheet: Sheet, brief: Brief | undefined): Tool[] {
  if (brief) return brief.withoutTools ? [] : usableTools(parts, sheet);
  return parts.tools.list().filter((tool) => grants(sheet, tool, parts.sourceKinds));
}

/** Gathers what the loop needs from the sheet as it is now and from the stored history. */
export function assembleRun(parts: RunParts, task: TaskRecord, model: Model, budget: Budget): Run {
  const { store, journal, events, gate, sheets, messages, sourceKinds } = parts;
  const { id, agent } = task;
  const sheet = sheets.get(agent);
  const brief = briefOf(parts, task);
  const tools = new Map(offeredTools(parts, sheet, brief).map((tool) => [wireName(tool.name), tool]));
  const specs = [...tools].map(([name, { description, input }]) => ({
    name,
    description,
    parameters: toJsonSchema(input),
  }));
  const opening = brief && tools.size === 0 ? sheet.mission : systemPrompt(sheet);
  const system = brief ? `${opening}\n\n${brief.instruction}` : opening;
  // Like items should get like answers.
  const sampling = { ...(brief && { temperature: 0 }), ...samplingOfSheet.parse(sheet) };
  const schema = brief?.schema;
  // Schemas are mostly signs, which merge into tokens far better than the estimate assumes for text.
  const fixed = estimateTokens(system) + JSON.stringify([specs, schema && toJsonSchema(schema)]).length / 3;
  const room = Math.floor(model.contextTokens - replyTokens(model, sampling) - fixed);

  const window = createContextWindow();
  const repetition = watchRepetition();
  for (const stored of messages.read(threadOf(task))) {
    // Shrinking at the points where the live runs did gives the prompt that the engine has cached.
    if (stored.message.role === "assistant") window.fit(room);
    window.add(stored.message);
    if (stored.task === id) repetition.observe(stored.message);
  }

  function record(message: StoredMessage, reply?: ModelReply): void {
    window.add(message);
    repetition.observe(message);
    const { steps: step } = budget.spent();
    // Every copy of the task's record shares this one object.
    for (const name of USAGE_NAMES) task.usage[name] += reply?.usage?.[name] ?? 0;
    store.defer(() => {
      messages.append(threadOf(task), id, message);
      if (!reply) return;
      const about = { task: id, agent, model: model.name, step, usage: reply.usage };
      journal.append("model.replied", about, JSON.stringify(message));
    });
    for (const call of reply?.calls ?? []) {
      events.emit(taskCalled, { task: id, call: call.id, tool: call.name, arguments: call.arguments });
    }
    if (message.role === "tool") {
      events.emit(taskResult, {
        task: id,
        call: message.callId,
        status: message.status,
        preview: clip(message.content, 400),
      });
    }
  }

  let callable = { sheet, tools };
  const caller: Caller = {
    task: id,
    batch: task.batch ?? undefined,
    thread: threadOf(task),
    standingText: `${sheet.mission}\n${brief?.instruction ?? ""}`,
    agent,
    budget,
    grants: new Set(task.terms.grants),
    // A character is about a third of a token, so results of this length leave room for some history.
    get resultLimit() {
      return Math.min(
        LONGEST_RESULT,
        Math.max(500, Math.floor(room / Math.max(1, window.callsInStep() / 2))),
      );
    },
    folders: () => sheets.get(agent).folders,
    sources: () => sheets.get(agent).sources,
    tools() {
      const now = sheets.get(agent);
      if (now !== callable.sheet)
        callable = {
          sheet: now,
          tools: new Map([...tools].filter(([, tool]) => grants(now, tool, sourceKinds))),
        };
      return callable.tools;
    },
  };
  return {
    caller,
    request: { system, tools: specs, sampling, schema, requireTool: task.terms.requireTool },
    onDelta: (kind, text) => events.emit(taskDelta, { task: id, kind, text }),
    ...{ gate, model, window, room, repetition, record },
  };
}
