import { isRecord, type JsonSchema, parseJson, toJsonSchema } from "#kernel";
import { neutralise } from "./control-tokens.ts";
import type { Message, ModelRequest, Sampling, ToolSpec } from "./index.ts";

/** Engines compile schemas to grammars, and fail on these. The gate still validates against the original. */
const BOUNDS = /^(pattern|format|(min|max)(imum|Length|Items|Properties)|exclusiveM(in|ax)imum|multipleOf)$/;
const NAMED_SCHEMAS = /^(properties|\$defs|definitions)$/;
const DATA = /^(enum|const|default|examples)$/;

export function withoutBounds(schema: unknown): unknown {
  if (Array.isArray(schema)) return schema.map(withoutBounds);
  if (!isRecord(schema)) return schema;
  const kept = Object.entries(schema).filter(([keyword]) => !BOUNDS.test(keyword));
  return Object.fromEntries(
    kept.map(([keyword, value]) => {
      if (DATA.test(keyword)) return [keyword, value];
      if (!NAMED_SCHEMAS.test(keyword) || !isRecord(value)) return [keyword, withoutBounds(value)];
      return [
        keyword,
        Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, withoutBounds(inner)])),
      ];
    }),
  );
}

function toWireMessage(message: Message): unknown {
  const content = neutralise(message.content).toWellFormed();
  if (message.role === "tool") return { role: "tool", tool_call_id: message.callId, content };
  if (message.role === "user" || message.calls.length === 0) return { role: message.role, content };
  const calls = message.calls.map(({ id, name, arguments: text }) => ({
    id,
    type: "function",
    // Templates parse past arguments, and fail the whole request on broken ones.
    function: { name, arguments: isRecord(parseJson(text)) ? neutralise(text) : "{}" },
  }));
  return { role: "assistant", content, tool_calls: calls };
}

const toWireTools = (tools: readonly ToolSpec[]): unknown =>
  tools.map(({ name, description, parameters }) => ({
    type: "function",
    function: { name, description, parameters: withoutBounds(parameters) as JsonSchema },
  }));

const serialised = new WeakMap<object, string>();

/** History is sent again at each step, so each part is serialised only the first time. */
function once<T extends object>(part: T, toWire: (part: T) => unknown): string {
  let text = serialised.get(part);
  if (text === undefined) {
    text = JSON.stringify(toWire(part));
    serialised.set(part, text);
  }
  return text;
}

export function buildRequestBody(request: ModelRequest, model: string, sampling: Sampling): string {
  const { thinking, ...plain } = sampling;
  const schema = request.schema && withoutBounds(toJsonSchema(request.schema));
  // Some servers ignore `response_format`, and none shows it to the model.
  const format = schema ? `\n\nAnswer with JSON only, matching this schema: ${JSON.stringify(schema)}` : "";
  const hasTools = request.tools.length > 0;
  const settings = JSON.stringify({
    model,
    stream: true,
    stream_options: { include_usage: true },
    ...plain,
    repeat_penalty: plain.repetition_penalty,
    chat_template_kwargs: thinking === undefined ? undefined : { enable_thinking: thinking },
    tool_choice: hasTools && request.requireTool ? "required" : undefined,
    response_format:
      schema && !hasTools ? { type: "json_schema", json_schema: { name: "answer", schema } } : undefined,
  });

  let messages = JSON.stringify({ role: "system", content: neutralise(request.system) + format });
  for (const message of request.messages) messages += `,${once(message, toWireMessage)}`;
  const tools = hasTools ? `,"tools":${once(request.tools, toWireTools)}` : "";
  return `${settings.slice(0, -1)}${tools},"messages":[${messages}]}`;
}
