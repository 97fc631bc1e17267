import { createHmac } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { expect, it } from "vitest";
import { secretsService } from "#kernel";
import { bootJobs } from "#testing";
import { LARGEST_PAYLOAD } from "./webhook.ts";

const sign = (secret, body) => ({
  "x-apollia-signature": `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`,
});

async function post(apollia, path, body, headers = {}) {
  const { api } = await apollia.call("status");
  const sending = request(api.url, { path, method: "POST", headers, agent: false }).on("error", () => {});
  const [response] = await once(sending.end(body), "response");
  return { status: response.statusCode, body: await json(response) };
}

async function bootWebhook() {
  const apollia = await bootJobs();
  const { secret } = await apollia.call("trigger.add", { id: "t", target: "job:a", webhook: true });
  return { ...apollia, secret };
}

it("hands on a signed body as it came, at both paths, behind a proxy and after a restart", async () => {
  const first = await bootWebhook();
  const body = '{ "total":  "12 €" }\n';
  const signed = sign(first.secret, body);
  expect(await post(first, "/api/v1/webhooks/t", body, signed)).toEqual({
    status: 200,
    body: { id: 1, status: "queued" },
  });
  const apollia = await first.restart();
  expect(
    (await post(apollia, "/webhooks/t?from=shop", body, { ...signed, host: "hooks.example" })).status,
  ).toBe(200);
  await expect.poll(() => first.jobs.started).toMatchObject([{ payload: body }, { payload: body }]);
  expect((await apollia.call("openapi")).paths["/api/v1/webhooks/{id}"].post.security).toEqual([]);
});

it("gives one answer to a wrong signature and an unknown id, and opens nothing else", async () => {
  const apollia = await bootWebhook();
  const signed = sign(apollia.secret, "a");
  await apollia.call("trigger.add", { id: "clock", target: "job:a", every: "1d" });
  const refusal = await post(apollia, "/webhooks/absent", "a", signed);
  expect(refusal).toMatchObject({ status: 401, body: { error: { code: "signature_invalid" } } });
  expect(await post(apollia, "/webhooks/t", "b", signed)).toEqual(refusal);
  expect(await post(apollia, "/webhooks/t", "a")).toEqual(refusal);
  expect(await post(apollia, "/webhooks/clock", "a", signed)).toEqual(refusal);
  expect(
    (await post(apollia, "/webhooks/t", "a", { ...signed, origin: "https://site.example" })).status,
  ).toBe(403);
  expect((await post(apollia, "/api/v1/webhooks/../triggers/t/fire", "{}")).body.error.code).toBe(
    "unauthorized",
  );

  const large = "a".repeat(LARGEST_PAYLOAD + 1);
  for (const headers of [{}, { "transfer-encoding": "chunked" }])
    expect(
      (await post(apollia, "/webhooks/t", large, { ...sign(apollia.secret, large), ...headers })).status,
    ).toBe(413);

  await apollia.call("trigger.disable", { id: "t" });
  expect(await post(apollia, "/webhooks/t", "b", signed)).toEqual(refusal);
  expect((await post(apollia, "/webhooks/t", "a", signed)).status).toBe(409);
  expect(await apollia.call("trigger.history", { id: "t" })).toEqual([]);
});

it("keeps the secret in the secret store alone, until the trigger is removed", async () => {
  const { secret, call, home, get } = await bootWebhook();
  const again = call("trigger.add", { id: "t", target: "job:a", webhook: true });
  await expect(again).rejects.toMatchObject({ code: "already_exists" });
  expect(await get(secretsService).get("trigger:t")).toBe(secret);
  expect(JSON.stringify([await call("trigger.list"), await call("trigger.show", { id: "t" })])).not.toContain(
    secret,
  );
  for (const file of readdirSync(home.root, { withFileTypes: true }).filter((entry) => entry.isFile()))
    expect(readFileSync(join(home.root, file.name)).includes(secret), file.name).toBe(false);
  await call("trigger.remove", { id: "t" });
  expect(await get(secretsService).get("trigger:t")).toBeUndefined();
  const own = { id: "t", target: "job:a", webhook: true, secret: "a secret of my own" };
  expect((await call("trigger.add", own)).secret).toBeUndefined();
});
