import { hash, timingSafeEqual } from "node:crypto";
import * as z from "zod";
import {
  ApolliaError,
  createSigningSecret,
  decodeText,
  type Secrets,
  SIGNATURE_HEADER,
  signBody,
} from "#kernel";
import type { OpenRoute } from "#plugins/api";
import { type Arrival, type Firing, firingSchema } from "./trigger.ts";

export const LARGEST_PAYLOAD = 2 ** 20;

export type WebhookSecrets = Pick<Secrets, "get" | "set" | "delete">;

/** Each is read from the store once, so that callers can neither load the keyring nor time it. */
export function createWebhookSecrets(store: Secrets): WebhookSecrets {
  const known = new Map<string, string | undefined>();
  const nameOf = (id: string): string => `trigger:${id}`;
  return {
    async get(id) {
      if (!known.has(id)) {
        const secret = await store.get(nameOf(id));
        if (!known.has(id)) known.set(id, secret);
      }
      return known.get(id);
    },
    async set(id, secret) {
      await store.set(nameOf(id), secret);
      known.set(id, secret);
    },
    async delete(id) {
      known.delete(id);
      await store.delete(nameOf(id));
    },
  };
}

const digest = (text: string): Buffer => hash("sha256", text, "buffer");

export function webhookRoute(
  triggers: { isWebhook(id: string): boolean; fire(id: string, arrival: Arrival): Promise<Firing> },
  secrets: WebhookSecrets,
): OpenRoute {
  const decoy = createSigningSecret();
  return {
    name: "webhook",
    summary: "Fire a webhook trigger. The body, which must be text, is handed to what it starts.",
    route: "POST /webhooks/{id}",
    headers: {
      [SIGNATURE_HEADER]:
        "sha256=, then the HMAC-SHA256 of the raw body under the trigger's secret, in hexadecimal.",
    },
    largestBody: LARGEST_PAYLOAD,
    output: z.object(firingSchema.pick({ id: true, status: true }).shape),
    async handle({ params: { id = "" }, headers, body }) {
      const secret = triggers.isWebhook(id) ? await secrets.get(id) : undefined;
      // An unknown id costs the same work as a wrong signature, and gets the same answer.
      const given = String(headers[SIGNATURE_HEADER]).toLowerCase();
      const matches = timingSafeEqual(digest(given), digest(signBody(secret ?? decoy, body)));
      if (!matches || !secret) {
        throw new ApolliaError(
          "signature_invalid",
          "No webhook has this id and this signature. Send X-Apollia-Signature: sha256=HEX, the HMAC-SHA256 of the raw body.",
        );
      }
      const payload = body.length > 0 ? (await decodeText(body))?.text : "";
      if (payload === undefined) throw new ApolliaError("invalid_input", "The body is not text. Send UTF-8.");
      return triggers.fire(id, { cause: "webhook", payload });
    },
  };
}
