import { codeOf, type HttpClient, type Log, messageOf, sleep } from "#kernel";
import { encodeRequest, encodeSpan, type Span } from "./otlp.ts";

const BATCH_SPANS = 256;
export const MOST_QUEUED = 4096;
const GATHER_MS = 1000;
const PATIENCE_MS = 10_000;
const RETRY_PAUSES_MS = [1000, 5000, 30_000];
const RETRIED_STATUSES = new Set([429, 502, 503, 504]);
const LAST_FLUSH_MS = 2000;
const WARN_EVERY_MS = 60_000;

export interface Exporter {
  /** Never waits. */
  add(span: Span): void;
  close(): Promise<void>;
}

interface ExporterParts {
  client: HttpClient;
  url: URL;
  authorization(): Promise<string | undefined>;
  log: Log;
}

type Failure = { reason: string; lasting: boolean };

/** Sends one request at a time. Spans that cannot be sent or queued are dropped, and counted in the log. */
export function createExporter({ client, url, authorization, log }: ExporterParts): Exporter {
  const queue: string[] = [];
  const [closing, abandoned] = [new AbortController(), new AbortController()];
  let sending: Promise<void> | undefined;
  let lost = { spans: 0, reason: "" };
  let warnedAt = -Infinity;

  function warn(): void {
    if (lost.spans === 0) return;
    log.warn({ ...lost, host: url.host }, "spans were dropped");
    [lost, warnedAt] = [{ spans: 0, reason: "" }, performance.now()];
  }

  function drop(spans: number, reason: string): void {
    lost = { spans: lost.spans + spans, reason };
    if (performance.now() - warnedAt > WARN_EVERY_MS) warn();
  }

  /** Stopping cuts every pause short. */
  const pause = (milliseconds: number): Promise<unknown> =>
    sleep(milliseconds, closing.signal).catch(() => {});

  async function post(body: string): Promise<Failure | undefined> {
    const patience = new AbortController();
    const giveUp = (): void => patience.abort(new Error("the collector did not answer in time"));
    const timer = setTimeout(giveUp, PATIENCE_MS);
    abandoned.signal.addEventListener("abort", giveUp);
    try {
      const value = await authorization();
      const response = await client.request(url, {
        method: "POST",
        headers: { "content-type": "application/json", ...(value && { authorization: value }) },
        body,
        signal: patience.signal,
        maxBytes: 2 ** 20,
      });
      response.discard();
      const { status } = response;
      if (status < 300) return undefined;
      return { reason: `the collector answered ${status}`, lasting: !RETRIED_STATUSES.has(status) };
    } catch (error) {
      return { reason: messageOf(error), lasting: codeOf(error) === "egress_refused" };
    } finally {
      clearTimeout(timer);
      abandoned.signal.removeEventListener("abort", giveUp);
    }
  }

  async function send(spans: string[]): Promise<void> {
    const body = encodeRequest(spans);
    for (let tries = 0; ; tries += 1) {
      const failure = await post(body);
      if (!failure) return;
      const wait = RETRY_PAUSES_MS[tries];
      if (failure.lasting || wait === undefined || closing.signal.aborted)
        return drop(spans.length, failure.reason);
      await pause(wait);
    }
  }

  async function drain(): Promise<void> {
    do {
      if (queue.length < BATCH_SPANS) await pause(GATHER_MS);
      await send(queue.splice(0, BATCH_SPANS));
    } while (queue.length > 0 && !abandoned.signal.aborted);
    sending = undefined;
  }

  return {
    add(span) {
      if (abandoned.signal.aborted) return;
      if (queue.length >= MOST_QUEUED) return drop(1, "the queue was full");
      queue.push(encodeSpan(span));
      sending ??= drain();
    },
    async close() {
      closing.abort();
      const timer = setTimeout(() => abandoned.abort(), LAST_FLUSH_MS);
      await sending;
      clearTimeout(timer);
      abandoned.abort();
      if (queue.length > 0) drop(queue.splice(0).length, "the runtime stopped");
      warn();
    },
  };
}
