import { once } from "node:events";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { join } from "node:path";
import { expect, it } from "vitest";
import { eventsService, operationsPoint, VERSION } from "#kernel";
import { boot, bootAgent, chunk, selfSignedCertificate, serve, tempFolder } from "#testing";
import { openRoutesPoint } from "./index.ts";

async function connect(apollia) {
  const { api } = await apollia.call("status");
  const token = { authorization: `Bearer ${readFileSync(apollia.home.token, "utf8").trim()}` };
  async function open(path, { body, ...options } = {}) {
    const request = (api.url.startsWith("https") ? https : http).request(`${api.url}/api/v1${path}`, {
      agent: false,
      ...options,
    });
    return (await once(request.end(body), "response"))[0];
  }
  async function send(path, options) {
    const response = await open(path, options);
    return { status: response.statusCode, body: JSON.parse(Buffer.concat(await response.toArray())) };
  }
  return { ...api, token, open, send };
}
const coded = (status, code) => ({ status, body: { error: { code, message: expect.any(String) } } });

it("wants the token on TCP for everything but health, and none on its private socket", async () => {
  const apollia = await boot();
  const { send, token, socket } = await connect(apollia);
  expect(await send("/health")).toEqual({ status: 200, body: { product: "apollia-os", version: VERSION } });
  const routes = apollia
    .get(operationsPoint)
    .list()
    .map(({ route }) => route.split(" "));
  for (const [method, path] of [...routes, ["GET", "/events"], ["GET", "/absent"], ["GET", "/%68ealth/"]]) {
    if (path !== "/health") expect(await send(path, { method }), path).toEqual(coded(401, "unauthorized"));
  }
  expect((await send("/status", { headers: { authorization: "Bearer wrong" } })).status).toBe(401);
  expect((await send("/status", { headers: token })).status).toBe(200);
  expect((await send("/status", { socketPath: socket })).status).toBe(200);
  expect([apollia.home.root, socket, apollia.home.token].map((path) => statSync(path).mode & 0o777)).toEqual([
    0o700, 0o600, 0o600,
  ]);
});

it("refuses a foreign Host or Origin before routing, on both listeners, even with the token", async () => {
  const { send, token, socket, url } = await connect(await boot());
  const foreign = [
    { host: "evil.example" },
    { host: "localhost.evil.example" },
    { host: "127.0.0.1@evil.example" },
    { origin: "https://evil.example" },
    { origin: "null" },
    { origin: "http://127.0.0.1:1" },
  ];
  for (const headers of foreign) {
    for (const [path, socketPath] of [["/health"], ["/absent"], ["/status", socket]]) {
      expect(await send(path, { socketPath, headers: { ...token, ...headers } })).toEqual(
        coded(403, "foreign_request"),
      );
    }
  }
  expect((await send("/status", { headers: { ...token, origin: url } })).status).toBe(200);
});

it("gives a coded error for each bad request", async () => {
  const { send, token } = await connect(await boot());
  const post = (body) => send("/tasks", { method: "POST", headers: token, body });
  for (const body of [
    "{",
    "[]",
    "",
    Buffer.from('{"agent":"apollia","message":"é"}', "latin1"),
    '{"agent":"apollia","message":"x","wiat":true}',
  ])
    expect(await post(body)).toEqual(coded(400, "invalid_input"));
  expect(await post('{"agent":"nobody","message":"x"}')).toEqual(coded(404, "agent_not_found"));
  expect(await send("/tasks", { method: "POST", headers: { ...token, "content-length": 20e6 } })).toEqual(
    coded(413, "input_too_large"),
  );
  expect(await send("/tasks?limit=many", { headers: token })).toEqual(coded(400, "invalid_input"));
  expect(await send("/tasks/%zz", { headers: token })).toEqual(coded(400, "invalid_input"));
  expect(await send("/absent", { headers: token })).toEqual(coded(404, "not_found"));
});

it("streams a task's events to subscribers", async () => {
  const { send, open, token } = await connect(
    await bootAgent([[chunk({ content: "Hel" }), chunk({ content: "lo" }, "stop")]]),
  );
  let heard = "";
  (await open("/events", { headers: token })).on("data", (text) => (heard += text)).on("error", () => {});
  const { body } = await send("/tasks", {
    method: "POST",
    headers: token,
    body: '{"agent":"apollia","message":"x","wait":true}',
  });
  expect(body).toMatchObject({ status: "completed", output: "Hello" });
  await expect.poll(() => heard).toContain('"status":"completed"');
  expect(heard).toContain(`event: task.delta\ndata: {"task":"${body.id}","kind":"text","text":"Hel"}\n\n`);
});

it("drops a subscriber that does not read", async () => {
  const apollia = await boot();
  const { open, token } = await connect(apollia);
  const response = await open("/events", { headers: token });
  for (let count = 0; count < 40; count++) apollia.get(eventsService).emit({ name: "bulk" }, "x".repeat(1e6));
  await expect(response.toArray()).rejects.toMatchObject({ code: "ECONNRESET" });
});

it("describes every operation in its OpenAPI document", async () => {
  const apollia = await boot();
  const { send, token } = await connect(apollia);
  const { paths } = (await send("/openapi.json", { headers: token })).body;
  const described = Object.values(paths).flatMap((methods) =>
    Object.values(methods).map(({ operationId }) => operationId),
  );
  expect(described.sort()).toEqual(
    [
      "events",
      ...apollia
        .get(openRoutesPoint)
        .list()
        .map(({ name }) => name),
      ...apollia
        .get(operationsPoint)
        .list()
        .map(({ name }) => name),
    ].sort(),
  );
  expect(paths["/api/v1/tasks"].post.requestBody.content["application/json"].schema.required).toEqual([
    "agent",
    "message",
  ]);
  expect(paths["/api/v1/tasks/{id}"].get.parameters).toMatchObject([
    { name: "id", in: "path", required: true },
  ]);
});

it("refuses a taken port, unless a command started it", async () => {
  const port = Number(new URL(await serve(() => {})).port);
  await expect(boot({ launch: { port } })).rejects.toMatchObject({ code: "port_taken" });
  expect((await connect(await boot({ launch: { port, onDemand: true } }))).url).not.toContain(`:${port}`);
});

it.each([{}, { "api-token": "\n" }, { "api-token": "1234" }])(
  "does not listen beyond loopback without a token: %j",
  async (files) => {
    await expect(
      boot({ folder: tempFolder(files), config: '[api]\nbind = "0.0.0.0"' }),
    ).rejects.toMatchObject({ code: "api_token_required" });
  },
);

it("serves HTTPS with a certificate, and does not start with one that does not load", async () => {
  const [folder, config] = [tempFolder(), '[api]\ntls_cert = "cert.pem"\ntls_key = "key.pem"'];
  await expect(boot({ folder, config })).rejects.toThrow("do not load");
  const { cert, key } = selfSignedCertificate();
  for (const [badCert, badKey] of [
    ["not a certificate", key],
    ["", ""],
    [cert, selfSignedCertificate().key],
  ]) {
    writeFileSync(join(folder, "cert.pem"), badCert);
    writeFileSync(join(folder, "key.pem"), badKey);
    await expect(boot({ folder, config })).rejects.toThrow("do not load");
  }
  writeFileSync(join(folder, "cert.pem"), cert);
  writeFileSync(join(folder, "key.pem"), key);
  const { send } = await connect(await boot({ folder, config }));
  expect((await send("/health", { ca: cert, servername: "localhost" })).status).toBe(200);
});

it("puts its socket elsewhere when the data folder's path is too long for one", async () => {
  const { send, socket } = await connect(await boot({ folder: join(tempFolder(), "long".repeat(30)) }));
  expect((await send("/status", { socketPath: socket })).status).toBe(200);
});
