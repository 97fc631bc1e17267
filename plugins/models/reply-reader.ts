import { StringDecoder } from "node:string_decoder";
import { createParser } from "eventsource-parser";
import { ApolliaError, clip, type HttpResponse, isRecord, parseJson } from "#kernel";
import { restore } from "./control-tokens.ts";
import type { DeltaListener, ModelReply, Usage } from "./index.ts";
import { type Emit, splitThinking } from "./inline-thinking.ts";
import { serverError, withoutKey } from "./server-errors.ts";
import { collectCalls } from "./tool-call-fragments.ts";

const fields = (value: unknown): Record<string, unknown> => (isRecord(value) ? value : {});
const count = (value: unknown): number => (typeof value === "number" ? value : 0);

function invalid(problem: string): ApolliaError {
  return new ApolliaError("model_reply_invalid", `${problem} Try again, or check the model and its server.`);
}

function textOf(content: unknown): string {
  if (Array.isArray(content)) return content.map((part) => textOf(fields(part).text)).join("");
  return typeof content === "string" ? content : "";
}

/** Builds a reply from chunks, streamed or whole. It is lenient about their form, and strict about how they end. */
export function assembleReply(
  onDelta?: DeltaListener,
  key?: string,
): { add(json: string): void; finish(): ModelReply } {
  const said = { text: "", reasoning: "" };
  const calls = collectCalls();
  let usage: Usage | undefined;
  let ending: unknown;

  const emit: Emit = (kind, text) => {
    said[kind] += text;
    onDelta?.(kind, text);
  };
  const content = splitThinking(emit);

  return {
    add(json) {
      if (json === "[DONE]") ending ??= "stop";
      if (json === "[DONE]" || json.trim() === "") return;
      const chunk = parseJson(json);
      if (!isRecord(chunk))
        throw invalid(
          `The model's server sent something other than a reply: ${clip(withoutKey(json, key), 120)}`,
        );
      if (chunk.error) throw serverError(200, withoutKey(json, key));

      const choice = fields(Array.isArray(chunk.choices) ? chunk.choices[0] : undefined);
      const delta = fields(choice.delta ?? choice.message);
      const reasoning = textOf(delta.reasoning_content) || textOf(delta.reasoning);
      if (reasoning) emit("reasoning", reasoning);
      if (delta.content || delta.refusal) content.add(textOf(delta.content || delta.refusal));
      if (Array.isArray(delta.tool_calls)) for (const fragment of delta.tool_calls) calls.add(fragment);
      if (choice.finish_reason) ending = choice.finish_reason;
      if (isRecord(chunk.usage)) {
        usage = {
          promptTokens: count(chunk.usage.prompt_tokens),
          completionTokens: count(chunk.usage.completion_tokens),
          cachedTokens: count(
            fields(chunk.usage.prompt_tokens_details).cached_tokens ?? fields(chunk.timings).cache_n,
          ),
        };
      }
    },
    finish() {
      content.finish();
      if (ending === "length") {
        throw new ApolliaError(
          "model_reply_cut",
          "The model's reply stopped at its token limit. Ask for less, or raise it, up to half the context: apollia-os agent set ID max_tokens N",
          { cause: restore(said.text.trim()) },
        );
      }
      if (ending === undefined) throw invalid("The model's reply broke off before its end.");
      if (ending === "content_filter" || ending === "error" || ending === "abort") {
        throw invalid(`The model's server ended the reply early (${ending}).`);
      }
      const made = calls.finish().map((call) => ({ ...call, arguments: restore(call.arguments) }));
      const reply = { text: restore(said.text.trim()), reasoning: said.reasoning.trim(), calls: made, usage };
      if (reply.text === "" && reply.calls.length === 0) throw invalid("The model's reply is empty.");
      return reply;
    },
  };
}

export async function readReply(
  response: HttpResponse,
  onDelta?: DeltaListener,
  key?: string,
): Promise<ModelReply> {
  const reply = assembleReply(onDelta, key);
  if (!response.header("content-type")?.includes("event-stream")) {
    reply.add(await response.text());
    reply.add("[DONE]");
    return reply.finish();
  }
  const decoder = new StringDecoder();
  const parser = createParser({ onEvent: ({ data }) => reply.add(data) });
  await response.read((chunk) => parser.feed(decoder.write(chunk)));
  // The last event may lack its blank line.
  parser.feed(`${decoder.end()}\n\n`);
  return reply.finish();
}
