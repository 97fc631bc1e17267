import * as z from "zod";
import {
  ApolliaError,
  createSigningSecret,
  defineOperation,
  noInput,
  type Operation,
  signingSecretField,
} from "#kernel";
import type { Channels } from "./channels.ts";

function isPlainWebAddress(text: string): boolean {
  const url = URL.parse(text);
  return url !== null && /^https?:$/.test(url.protocol) && !url.username && !url.password;
}

export const notificationOperations = (channels: Channels): Operation[] => [
  defineOperation({
    name: "notification.connect",
    summary: "Send signed notifications to a webhook, in place of any earlier one.",
    route: "PUT /notifications/webhook",
    input: z.strictObject({
      url: z
        .string()
        .max(1000)
        .refine(isPlainWebAddress, "give an http or https address, with no user name or password")
        .describe("Where to POST them."),
      secret: signingSecretField,
    }),
    output: z.object({
      host: z.string(),
      secret: z.string().optional().describe("A generated secret, shown only here."),
    }),
    command: { arguments: ["url"] },
    async handler({ url, secret: given }, { notice }) {
      const secret = given ?? createSigningSecret();
      await channels.setDestination({ url, secret });
      if (!given) notice("Copy the secret now: it is not shown again.");
      return { host: new URL(url).host, secret: given ? undefined : secret };
    },
  }),
  defineOperation({
    name: "notification.disconnect",
    summary: "Stop sending notifications to the webhook, and forget its address and secret.",
    route: "DELETE /notifications/webhook",
    input: noInput,
    output: z.object({}),
    command: { say: "No notification leaves this machine now." },
    async handler() {
      await channels.setDestination(undefined);
      return {};
    },
  }),
  defineOperation({
    name: "notification.test",
    summary: "Send a test notification on each channel that is on.",
    route: "POST /notifications/test",
    input: noInput,
    output: z.array(
      z.object({
        channel: z.enum(["desktop", "webhook"]),
        status: z.enum(["sent", "off"]),
        detail: z.string().optional(),
      }),
    ),
    command: { columns: ["channel", "status", "detail"] },
    async handler(_input, { signal }) {
      const trials = await channels.test(signal);
      const passed = trials.flatMap(({ status, ...rest }) =>
        status === "failed" ? [] : [{ ...rest, status }],
      );
      if (passed.length === trials.length) return passed;
      const lines = trials.map(({ channel, status, detail }) =>
        `${channel}: ${status}. ${detail ?? ""}`.trim(),
      );
      throw new ApolliaError("notification_failed", lines.join("\n"));
    },
  }),
];
