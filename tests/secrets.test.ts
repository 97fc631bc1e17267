import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { eventsService, logService, secretsService, signBody } from "#kernel";
import { boot, bootAgent, calls, fails, says, scriptedModel, serve, tempFolder } from "#testing";

const GIVEN = {
  modelKey: "sk-9f3Kq/Zt81mXw4Lp0aVc7",
  webhook: "whsec-4Hn82kQpz7Lw1Xc5Rt9Ym3Bd",
  notification: "ntsec-7Tq19xVb3Mz6Kd0Wp2Lc8Fh",
  notificationPath: "T0Kq83nZx5Vw2Lm9Pb4R",
};
const PASSPHRASE = "plum-Gravel-71-orbit-Quay";

const streams = (data) => (response) =>
  response.writeHead(200, { "content-type": "text/event-stream" }).end(`data: ${data}\n\n`);
const quoted = JSON.stringify({ error: { message: `Bad key ${GIVEN.modelKey}` } });

/** The ways in which a server quotes a key back. */
const REFUSALS = [
  fails(401, JSON.parse(quoted)),
  (response) => response.writeHead(401).end(quoted.replaceAll("/", "\\/")),
  (response) => response.writeHead(200).end(quoted),
  (response) => response.writeHead(200).end(`${"x".repeat(100)} ${GIVEN.modelKey}`),
  streams(quoted),
  (response) => response.socket.end(`not HTTP ${GIVEN.modelKey}`),
];

/** The names of the secrets of which `text` holds a piece: a message that was cut short still leaks. */
const leaks = (text, secrets) =>
  Object.keys(secrets).filter((name) =>
    [secrets[name].slice(0, 12), secrets[name].slice(-12)].some((piece) => text.includes(piece)),
  );

const filesOf = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => [entry.name, readFileSync(join(entry.parentPath, entry.name), "latin1")]);

it("lets no secret into the log, an event, the database, an export or an error", async () => {
  const model = await scriptedModel([
    calls(["file_read", { path: "a.txt" }]),
    says("Done."),
    ...REFUSALS,
    says("Fired."),
  ]);
  const receiver = await serve((request, response) =>
    response.writeHead(403).end(`No hook at ${request.url}`),
  );
  const apollia = await boot();
  const { call, home, get } = apollia;
  const said = [];
  const attempt = (name, input) =>
    call(name, input).then(
      (output) => said.push(output),
      (error) => said.push(error.message),
    );
  const { api } = await call("status");
  const token = readFileSync(home.token, "utf8").trim();
  const send = (path, options) => fetch(`${api.url}/api/v1${path}`, options);
  const headers = { authorization: `Bearer ${token}` };
  get(eventsService).onAny((name, data) => said.push([name, data]));
  const pieces = [];
  const listening = send("/events", { headers });
  const heard = listening
    .then(({ body }) =>
      body
        .pipeThrough(new TextDecoderStream())
        .pipeTo(new WritableStream({ write: (text) => void pieces.push(text) })),
    )
    .catch(() => {});
  await listening;

  const connection = { name: "m", url: model.url, model: "m" };
  await attempt("model.connect", { ...connection, key: `${GIVEN.modelKey}\nmore` });
  await attempt("model.connect", { ...connection, url: model.url.replace("//", `//me:${GIVEN.webhook}@`) });
  await attempt("model.connect", { ...connection, key: GIVEN.modelKey });
  await attempt("agent.grant", { id: "apollia", folder: tempFolder({ "a.txt": "words" }) });
  await attempt("notification.connect", {
    url: `${receiver}/${GIVEN.notificationPath}`,
    secret: GIVEN.notification,
  });
  await attempt("notification.test");
  const hook = { id: "hook", target: "agent:apollia", message: "Go.", webhook: true, secret: GIVEN.webhook };
  await call("trigger.add", hook);
  await attempt("trigger.add", hook);
  const { secret: generated } = await call("trigger.add", { ...hook, id: "other", secret: undefined });
  for (let count = 0; count <= REFUSALS.length; count++)
    await attempt("task.create", { agent: "apollia", message: "Go.", wait: true });
  for (const [path, options, status] of [
    ["/status", { headers: { authorization: `Bearer ${token}x` } }, 401],
    [
      "/models/m",
      {
        method: "PUT",
        headers: { ...headers, "content-type": "application/json" },
        body: `{"key":${GIVEN.modelKey}}`,
      },
      400,
    ],
    [
      "/webhooks/hook",
      { method: "POST", body: "{}", headers: { "x-apollia-signature": GIVEN.webhook } },
      401,
    ],
    [
      "/webhooks/hook",
      { method: "POST", body: "{}", headers: { "x-apollia-signature": signBody(GIVEN.webhook, "{}") } },
      200,
    ],
  ]) {
    const response = await send(path, options);
    expect(response.status, path).toBe(status);
    said.push(await response.text());
  }
  await expect.poll(() => call("audit.journal", { kind: "trigger.ended" })).toHaveLength(1);
  await expect.poll(() => readFileSync(home.log, "utf8")).toContain("was not delivered");
  expect(model.headers.map(({ authorization }) => authorization)).toEqual(
    Array(REFUSALS.length + 3).fill(`Bearer ${GIVEN.modelKey}`),
  );

  const exports = tempFolder();
  for (const format of ["jsonl", "csv"])
    await call("audit.export", { format, output: join(exports, format) });
  for (const name of ["status", "model.list", "trigger.list", "task.list", "config.show", "audit.anchor"])
    said.push(await call(name));
  const secrets = {
    ...GIVEN,
    token,
    generated,
    journalKey: await get(secretsService).get("journal-key"),
    identity: readFileSync(join(home.root, "secrets.key"), "utf8").trim(),
  };
  await apollia.stop();
  await heard;
  const stream = pieces.join("");
  expect(stream).toContain("file_read");
  const places = [
    ["answers and events", JSON.stringify([said, apollia.notices])],
    ["event stream", stream],
    ...filesOf(home.root),
    ...filesOf(exports),
  ];
  expect(
    places.flatMap(([place, text]) => leaks(text, secrets).map((name) => `${name} in ${place}`)).sort(),
  ).toEqual(["identity in secrets.key", "token in api-token"]);
});

it("keeps the passphrase out of the data folder and out of the error for a wrong one", {
  timeout: 60_000,
}, async () => {
  const first = await boot({ env: { APOLLIA_PASSPHRASE: PASSPHRASE } });
  const error = await first
    .restart({ env: { APOLLIA_PASSPHRASE: `${PASSPHRASE}!` } })
    .catch((thrown) => thrown);
  expect(error.code).toBe("secrets_unavailable");
  expect(leaks(error.stack + filesOf(first.home.root).join(), { PASSPHRASE })).toEqual([]);
});

it("logs an error's message and causes, and nothing else that a library hung on it", async () => {
  const { get, home } = await boot();
  const cause = Object.assign(new Error("inner words"), { code: "E_INNER", data: GIVEN.modelKey });
  get(logService).error(
    { err: Object.assign(new Error("outer", { cause }), { input: GIVEN.webhook }) },
    "failed",
  );
  const log = readFileSync(home.log, "utf8");
  expect(log).toMatch(/outer.*E_INNER.*inner words/);
  expect(leaks(log, GIVEN)).toEqual([]);
});

it("keeps a call's arguments out of every decision, and so out of exports and the log", async () => {
  const write = (path) => calls(["file_write", { path, content: "private words" }]);
  const script = [
    write("private-1"),
    write("private-2"),
    write("../private-3"),
    calls(["private_tool", {}]),
    says("Done."),
  ];
  const { start, nextQuestion, call, home } = await bootAgent(script, { write: true });
  await start({ message: "A private message." });
  for (const answer of ["refuse", "once"])
    await call("approvals.decide", { id: (await nextQuestion()).id, answer });
  await expect.poll(() => call("audit.journal", { kind: "task.ended" })).toHaveLength(1);
  const decisions = await call("audit.journal", { kind: "tool" });
  expect(decisions.flatMap(({ by }) => by ?? [])).toEqual([
    "answer",
    "answer",
    "confinement",
    "unknown_tool",
  ]);
  const exports = tempFolder();
  for (const format of ["jsonl", "csv"])
    await call("audit.export", { format, output: join(exports, format) });
  expect(filesOf(exports).join() + readFileSync(home.log, "utf8")).not.toMatch(/private[- _]/);
});

it("journals every change of rights", async () => {
  const { call, work, restart } = await bootAgent([]);
  async function change(kind, name, input) {
    const { entries: after } = await call("audit.anchor");
    const output = await call(name, input);
    expect(await call("audit.journal", { after, kind }), name).not.toEqual([]);
    return output;
  }
  await change("agent.created", "agent.create", { id: "a", mission: "Help." });
  await change("agent.changed", "agent.grant", { id: "a", folder: work, write: true });
  await change("agent.changed", "agent.revoke", { id: "a", folder: work });
  await change("agent.changed", "agent.disable", { id: "a" });
  await change("agent.changed", "agent.enable", { id: "a" });
  const rule = await change("permission.rule_added", "permissions.add", {
    effect: "deny",
    tool: "file_write",
  });
  await change("permission.revoked", "permissions.revoke", { id: rule.id });
  await change("permission.consent_given", "permissions.consent", { agent: "a", family: "write_or_delete" });
  await change("source.added", "source.add", { name: "notes", path: work });
  await change("source.removed", "source.remove", { name: "notes" });
  await change("trigger.added", "trigger.add", { id: "t", target: "agent:a", message: "Go.", webhook: true });
  await change("trigger.disabled", "trigger.disable", { id: "t" });
  await change("trigger.enabled", "trigger.enable", { id: "t" });
  await change("trigger.removed", "trigger.remove", { id: "t" });
  await change("notification.connected", "notification.connect", { url: await serve(() => {}) });
  await change("notification.disconnected", "notification.disconnect");
  await change("permission.revoked", "agent.remove", { id: "a" });
  await change("model.removed", "model.remove", { name: "scripted" });

  const unchanged = await restart();
  await unchanged.call("token.create");
  expect(await unchanged.call("audit.journal", { kind: "api" })).toEqual([]);
  const renewed = await unchanged.restart();
  await expect.poll(() => renewed.call("audit.journal", { kind: "api.token_changed" })).toHaveLength(1);
});
