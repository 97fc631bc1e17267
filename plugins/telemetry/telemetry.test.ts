import { readFileSync } from "node:fs";
import { json } from "node:stream/consumers";
import { expect, it, vi } from "vitest";
import { bootAgent, calls, fails, hangs, says, serve } from "#testing";
import { createExporter, MOST_QUEUED } from "./exporter.ts";
import { telemetryPlugin } from "./plugin.ts";

/** `statuses` are its first answers. It keeps what it accepts. */
async function collect(...statuses) {
  const [requests, spans] = [[], []];
  const url = await serve(async (request, response) => {
    const body = await json(request);
    const status = statuses.shift() ?? 200;
    requests.push({ path: request.url, headers: request.headers, body });
    for (const span of status === 200 ? body.resourceSpans[0].scopeSpans[0].spans : []) {
      const pairs = span.attributes.map(({ key, value }) => [
        key,
        value.stringValue ?? Number(value.intValue),
      ]);
      spans.push({ ...span, attributes: Object.fromEntries(pairs) });
    }
    response.writeHead(status).end("{}");
  });
  const pathOf = ({ name, parentSpanId }) =>
    parentSpanId ? `${pathOf(spans.find(({ spanId }) => spanId === parentSpanId))} > ${name}` : name;
  return { url, requests, spans, tree: () => spans.map(pathOf) };
}

const configFor = (url, more = "") => `[telemetry]\nendpoint = "${url}"\n${more}`;
const usage = { choices: [], usage: { prompt_tokens: 9, completion_tokens: 2 } };
const reading = [
  calls(["file_read", { path: "private.txt" }], ["private words", {}]),
  [...says("A private answer."), usage],
];
const files = { "private.txt": "private text" };

it("subscribes to nothing without an endpoint", () => {
  const on = vi.fn();
  const config = { get: () => ({}) };
  telemetryPlugin.setup({ config, events: { on, onAny: on }, operations: { add() {} }, agents: {} }, {});
  expect(on).not.toHaveBeenCalled();
});

it("sends a run's spans in one request at the stop, without content", async () => {
  const { url, requests, spans, tree } = await collect();
  const { run, stop } = await bootAgent(reading, { files, config: configFor(url) });
  const { id } = await run({ message: "A private question." });
  await stop();
  expect(requests.map(({ path, headers }) => [path, headers["content-type"]])).toEqual([
    ["/v1/traces", "application/json"],
  ]);
  expect(tree().toSorted()).toEqual([
    "invoke_agent apollia",
    "invoke_agent apollia > chat scripted",
    "invoke_agent apollia > chat scripted",
    "invoke_agent apollia > execute_tool file_read",
    "invoke_agent apollia > execute_tool invalid_name",
  ]);
  expect(spans.at(-2)).toMatchObject({
    kind: 3,
    attributes: { "gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 9, "apollia.task.id": id },
  });
  expect(spans.filter(({ status }) => status).map(({ attributes }) => attributes["error.type"])).toEqual([
    "refused",
  ]);
  for (const { traceId, spanId, startTimeUnixNano } of spans) {
    expect(`${traceId} ${spanId}`).toMatch(/^[0-9a-f]{32} [0-9a-f]{16}$/);
    expect(Math.abs(Number(startTimeUnixNano) / 1e6 - Date.now())).toBeLessThan(60_000);
  }
  expect(JSON.stringify(requests)).not.toContain("private");
});

it("sends content when asked to", async () => {
  const { url, spans } = await collect();
  const { run, stop } = await bootAgent(reading, { files, config: configFor(url, "capture_content = true") });
  await run({ message: "A private question." });
  await stop();
  expect(spans.find(({ name }) => name === "execute_tool file_read").attributes).toMatchObject({
    "gen_ai.tool.call.arguments": '{"path":"private.txt"}',
    "gen_ai.tool.call.result": "private text",
  });
  const { attributes } = spans.at(-1);
  expect(JSON.parse(attributes["gen_ai.input.messages"])).toEqual([
    { role: "user", parts: [{ type: "text", content: "A private question." }] },
  ]);
  expect(attributes["gen_ai.output.messages"]).toContain("A private answer.");
});

it("keeps one whole trace through a nested run, a wait and a restart", async () => {
  const { url, spans, tree } = await collect();
  const script = [
    calls(["agent_helper", { message: "Write." }]),
    calls(["file_write", { path: "a.txt", content: "x" }]),
    says("Written."),
    says("Done."),
  ];
  const first = await bootAgent(script, { config: configFor(url) });
  await first.call("agent.create", { id: "helper", mission: "Helper" });
  await first.call("agent.grant", { id: "helper", folder: first.work, write: true });
  await first.call("agent.set", { id: "apollia", field: "access", value: "agent:helper" });
  const { id } = await first.start();
  await first.nextQuestion();
  const { call, nextQuestion, stop } = await first.restart();
  await call("approvals.decide", { id: (await nextQuestion()).id, answer: "once" });
  await call("task.wait", { id });
  await stop();
  const nested = "invoke_agent apollia > execute_tool agent_helper > invoke_agent helper";
  expect(tree()).toEqual([
    "invoke_agent apollia > chat scripted",
    `${nested} > chat scripted`,
    `${nested} > execute_tool file_write`,
    `${nested} > chat scripted`,
    nested,
    "invoke_agent apollia > execute_tool agent_helper",
    "invoke_agent apollia > chat scripted",
    "invoke_agent apollia",
  ]);
  expect(new Set(spans.map(({ traceId }) => traceId)).size).toBe(1);
});

it("ends the spans of a canceled or failed run with its code alone", async () => {
  const { url, spans, requests } = await collect();
  const script = [calls(["file_write", { path: "a.txt", content: "x" }]), fails(400, { error: "private" })];
  const { start, run, call, nextQuestion, stop } = await bootAgent(script, {
    write: true,
    config: configFor(url),
  });
  const { id } = await start();
  await nextQuestion();
  await call("task.cancel", { id });
  const { error } = await run();
  await stop();
  expect(spans.map(({ attributes }) => attributes["error.type"])).toEqual([
    undefined,
    "canceled",
    "canceled",
    error.code,
    error.code,
  ]);
  expect(JSON.stringify(requests)).not.toContain("private");
});

it("sends the stored header to the collector that it was given for, and to no other", async () => {
  const [own, other] = [await collect(), await collect()];
  const first = await bootAgent(() => says("Yes."), { config: configFor(`${own.url}/otel/v1/traces`) });
  await first.call("telemetry.connect", { authorization: "Bearer token-1" });
  expect(readFileSync(first.home.config, "utf8")).not.toContain("token-1");
  const task = { agent: "apollia", message: "Go.", wait: true };
  const second = await first.restart();
  await second.call("task.create", task);
  const third = await second.restart({ config: configFor(other.url) });
  await third.call("task.create", task);
  await third.stop();
  expect(own.requests[0]).toMatchObject({
    path: "/otel/v1/traces",
    headers: { authorization: "Bearer token-1" },
  });
  expect(other.requests[0].headers.authorization).toBeUndefined();
});

it("tries again when the collector is busy", async () => {
  const { url, spans } = await collect(503);
  const { run } = await bootAgent([says("Yes.")], { config: configFor(url) });
  await run();
  await expect.poll(() => spans.length, { timeout: 8000 }).toBe(2);
});

it("runs and stops while the collector never answers", async () => {
  const asked = vi.fn(hangs());
  const { run, stop } = await bootAgent(() => says("Yes."), { config: configFor(await serve(asked)) });
  await run();
  await expect.poll(() => asked.mock.calls.length, { timeout: 8000 }).toBe(1);
  const start = performance.now();
  expect((await run()).status).toBe("completed");
  await stop();
  expect(performance.now() - start).toBeLessThan(6000);
});

it("drops what overflows its queue, and counts it in the log", async () => {
  let [sent, dropped] = [0, 0];
  async function request(_url, { body }) {
    sent += JSON.parse(body).resourceSpans[0].scopeSpans[0].spans.length;
    return { status: 200, discard() {} };
  }
  const { add, close } = createExporter({
    client: { request },
    url: new URL("http://127.0.0.1/"),
    authorization: async () => undefined,
    log: { warn: ({ spans }) => (dropped += spans) },
  });
  for (let count = 0; count < MOST_QUEUED + 100; count++)
    add({ kind: "client", start: 1, end: 2, attributes: {} });
  await close();
  expect([sent, dropped]).toEqual([MOST_QUEUED, 100]);
});
