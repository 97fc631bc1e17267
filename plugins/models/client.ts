import type * as z from "zod";
import { ApolliaError, codeOf, type HttpResponse, messageOf, parseInput, parseJson, sleep } from "#kernel";
import {
  type Backend,
  type DeltaListener,
  type Endpoint,
  type Model,
  type ModelReply,
  replyTokens,
} from "./index.ts";
import { readReply } from "./reply-reader.ts";
import { buildRequestBody } from "./request-body.ts";
import { serverError, withoutKey } from "./server-errors.ts";

export interface RetryPolicy {
  firstDelayMs: number;
  totalMs: number;
}

const RETRY: RetryPolicy = { firstDelayMs: 250, totalMs: 60_000 };
const LARGEST_REPLY = 64 * 2 ** 20;

/** A kept-alive connection that the server closed just as it was used again. */
const STALE_CONNECTION = /^(UND_ERR_SOCKET|ECONNRESET|EPIPE)$/;

export function createModel(name: string, backend: Backend, retry: RetryPolicy = RETRY): Model {
  return {
    name,
    contextTokens: backend.contextTokens,
    slots: backend.slots,
    remote: backend.remote,
    async complete(request, signal, onDelta) {
      const endpoint = await backend.acquire(signal);
      try {
        const sampling = {
          ...endpoint.defaults,
          ...request.sampling,
          max_tokens: replyTokens(backend, request.sampling),
        };
        const response = await post(
          endpoint,
          buildRequestBody(request, endpoint.model, sampling),
          signal,
          retry,
          onDelta,
        );
        const reply = await readReply(response, onDelta, endpoint.key);
        return request.schema && reply.calls.length === 0 ? withValue(reply, request.schema) : reply;
      } catch (error) {
        const cutOff = error instanceof ApolliaError && error.code === "network_failed";
        throw cutOff ? await endpoint.explainFailure(error) : error;
      } finally {
        endpoint.release();
      }
    },
  };
}

/** Tries again after a 5xx or a 429, doubling the delay, and gives up within `retry.totalMs`. */
async function post(
  endpoint: Endpoint,
  body: string,
  signal: AbortSignal,
  retry: RetryPolicy,
  onDelta?: DeltaListener,
): Promise<HttpResponse> {
  const headers: Record<string, string> = { "content-type": "application/json" };
  if (endpoint.key) headers.authorization = `Bearer ${endpoint.key}`;
  const send = (): Promise<HttpResponse> =>
    endpoint.client.request(endpoint.url, { method: "POST", headers, body, signal, maxBytes: LARGEST_REPLY });

  let deadline: number | undefined;
  for (let delay = retry.firstDelayMs; ; delay *= 2) {
    const response = await send().catch((error: Error) =>
      STALE_CONNECTION.test(codeOf(error.cause)) ? send() : Promise.reject(error),
    );
    if (response.status === 200) return response;
    const error = serverError(response.status, withoutKey(await response.text(), endpoint.key));
    const passing = error.code === "model_failed" && (response.status >= 500 || response.status === 429);
    const pause = Math.max(
      delay * (1 - Math.random() / 4),
      Number(response.header("retry-after")) * 1000 || 0,
    );
    deadline ??= Date.now() + retry.totalMs;
    if (!passing || Date.now() + pause >= deadline) throw error;
    if (delay === retry.firstDelayMs)
      onDelta?.("notice", `${error.message} Trying again, for up to a minute.`);
    await sleep(pause, signal).catch((reason: unknown) => {
      throw codeOf(reason) === "timeout"
        ? new ApolliaError("timeout", `Time ran out while trying again. ${error.message}`)
        : reason;
    });
  }
}

function withValue(reply: ModelReply, schema: z.ZodType): ModelReply {
  const value = parseJson(reply.text.trim().replace(/^```\w*|```$/g, ""));
  if (value === undefined) return { ...reply, misfit: "It is not JSON." };
  try {
    return { ...reply, value: parseInput(schema, value) };
  } catch (error) {
    return { ...reply, misfit: messageOf(error) };
  }
}
