import {
  ApolliaError,
  codeOf,
  createId,
  type HttpClient,
  messageOf,
  SIGNATURE_HEADER,
  signBody,
  sleep,
} from "#kernel";

export interface Destination {
  url: string;
  secret: string;
}

/** Ids, counts and statuses only: never a message, an answer, a path or an argument. */
export interface Notification {
  event: "finished" | "waiting" | "test";
  text: string;
  [field: string]: string | number | string[];
}

const PATIENCE_MS = 10_000;
export const RETRY_PAUSES_MS = [1000, 10_000, 60_000];

/** Tries again after each of `pauses`, with the same `id`, unless the answer says that it would not help. */
export async function deliver(
  client: HttpClient,
  { url, secret }: Destination,
  notification: Notification,
  { pauses, signal }: { pauses: number[]; signal: AbortSignal },
): Promise<void> {
  const body = JSON.stringify({
    id: createId("notification"),
    time: new Date().toISOString(),
    ...notification,
  });
  const headers = { "content-type": "application/json", [SIGNATURE_HEADER]: signBody(secret, body) };

  async function attempt(): Promise<{ reason: string; lasting: boolean } | undefined> {
    const patience = new AbortController();
    const timer = setTimeout(() => patience.abort(new Error("it did not answer in time")), PATIENCE_MS);
    const limit = AbortSignal.any([signal, patience.signal]);
    try {
      const response = await client.request(url, {
        method: "POST",
        headers,
        body,
        signal: limit,
        maxBytes: 2 ** 20,
      });
      response.discard();
      const { status } = response;
      if (status < 300) return undefined;
      return { reason: `it answered ${status}`, lasting: status < 500 && status !== 408 && status !== 429 };
    } catch (error) {
      return { reason: messageOf(error), lasting: codeOf(error) === "egress_refused" };
    } finally {
      clearTimeout(timer);
    }
  }

  for (let tries = 0; ; tries += 1) {
    const failure = await attempt();
    if (!failure) return;
    const pause = pauses[tries];
    // The rest of the address may be a secret.
    if (failure.lasting || pause === undefined)
      throw new ApolliaError(
        "notification_failed",
        `${new URL(url).host} did not take it (${failure.reason}). Check the address.`,
      );
    await sleep(pause, signal);
  }
}
