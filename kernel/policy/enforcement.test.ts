import { hash } from "node:crypto";
import { appendFileSync, existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import * as z from "zod";
import {
  definePlugin,
  defineSection,
  egressService,
  fingerprintOf,
  permissionsService,
  policyService,
  storeService,
} from "#kernel";
import {
  boot,
  bootAgent,
  calls,
  FAKE_ENGINE,
  POLICY_KEY,
  says,
  serve,
  signedPolicy,
  tempFolder,
  tinyGguf,
} from "#testing";
import { PLUGINS } from "../../cli/plugins.ts";

const REFUSED = { code: "policy_refused" };
const REMOTE = { name: "far", url: "https://models.invalid/v1", model: "m" };
const OFFLINE = "[features]\nnet = false";

async function entries(apollia, kind) {
  await apollia.get(storeService).commit(() => {});
  return (await apollia.call("audit.journal")).filter((entry) => entry.kind === kind);
}

function brokenPolicy() {
  const policy = signedPolicy();
  appendFileSync(join(policy.folder, "policy.toml"), "#");
  return policy;
}

it("refuses a denied family despite a grant, with the policy plugin absent, and journals no argument", async () => {
  const apollia = await bootAgent([calls(["file_write", { path: "plans.txt", content: "x" }]), says("No.")], {
    write: true,
    policy: signedPolicy('families.deny = ["write_or_delete"]'),
    plugins: PLUGINS.filter(({ name }) => name !== "policy"),
  });
  await apollia.run({ grant: ["write_or_delete"] });
  expect(readdirSync(apollia.work)).toEqual([]);
  const refused = await entries(apollia, "tool.refused");
  expect(refused).toMatchObject([{ by: "policy", rule: "families.deny", tool: "file_write" }]);
  expect(JSON.stringify(refused)).not.toContain("plans");
  expect(await entries(apollia, "policy.read")).toMatchObject([
    { state: "valid", fingerprint: fingerprintOf(POLICY_KEY.publicKey), sha256: expect.any(String) },
  ]);
});

it("keeps a denied folder from reads, greps and batches, inside a granted one", async () => {
  const work = tempFolder({ "open.txt": "word open", "pay/slips.txt": "word hidden" });
  const denied = join(work, "pay");
  const apollia = await bootAgent(
    [
      calls(
        ["file_read", { path: join(denied, "slips.txt") }],
        ["file_grep", { pattern: "word", path: work }],
      ),
      says("."),
    ],
    { policy: signedPolicy(`connections.deny = ['folder:${denied}']`) },
  );
  await apollia.call("agent.grant", { id: "apollia", folder: work });
  await apollia.run();
  const seen = JSON.stringify(apollia.model.requests);
  expect(seen).toContain("word open");
  expect(seen).toContain("connections.deny");
  expect(seen).not.toContain("word hidden");
  expect(apollia.get(permissionsService).hiddenFrom("apollia")(denied)).toBe(true);
  const code = (path) =>
    apollia.get(policyService).forbidsCall({ family: "execute_code" }, undefined, [{ path }]);
  expect([code(work)?.rule, code(apollia.work)]).toEqual(["connections.deny", undefined]);
});

it("names a tool's connection, a page's host and a search", async () => {
  const ruleFor = async (rules) => {
    const policy = (await boot({ plugins: [], policy: signedPolicy(rules) })).get(policyService);
    const page = { family: "read", wayOut: true, subjectKind: "url" };
    return [
      policy.forbidsCall(page, { kind: "url", value: "https://www.example.org./a" }),
      policy.forbidsCall({ ...page, subjectKind: "text" }, { kind: "text", value: "q" }),
      policy.forbidsCall({ family: "read_personal", connection: "imap:work" }),
      policy.forbidsCall({ family: "read", connection: "mcp:notes", wayOut: false }),
    ].map((prohibition) => prohibition?.rule.replace("connections.", "") ?? "-");
  };
  expect(await ruleFor('connections.deny = ["web:example.org", "mcp"]')).toEqual(["deny", "-", "-", "deny"]);
  expect(await ruleFor('connections.allow = ["web:example.org", "imap"]')).toEqual([
    "-",
    "allow",
    "-",
    "allow",
  ]);
  expect(await ruleFor('connections.remote = "deny"')).toEqual(["remote", "remote", "remote", "-"]);
});

it("follows no redirect to a denied host", async () => {
  const origin = await serve((request, response) =>
    request.url === "/"
      ? response.writeHead(302, { location: `http://denied.example:${port}/x` }).end()
      : response.end(),
  );
  const { port } = new URL(origin);
  const lookup = (_name, _options, done) => done(null, [{ address: "127.0.0.1", family: 4 }]);
  const { get } = await boot({
    plugins: [],
    policy: signedPolicy('connections.deny = ["web:denied.example"]'),
    network: { lookup, isPublic: () => true },
  });
  const options = { redirects: 2, maxBytes: 100, signal: AbortSignal.timeout(5000) };
  const request = (path) => get(egressService).public.request(`http://open.example:${port}${path}`, options);
  expect((await request("/x")).status).toBe(200);
  await expect(request("/")).rejects.toMatchObject(REFUSED);
});

it("fails closed, says why, and still reads local files with a local model", async () => {
  const apollia = await bootAgent(
    [calls(["file_write", { path: "b", content: "x" }], ["file_read", { path: "a.txt" }]), says(".")],
    { files: { "a.txt": "readable" }, write: true, policy: brokenPolicy(), config: OFFLINE },
  );
  await apollia.run({ grant: ["write_or_delete"] });
  expect(await entries(apollia, "tool.refused")).toMatchObject([{ by: "policy", rule: "invalid" }]);
  expect(JSON.stringify(apollia.model.requests)).toContain("readable");
  const invalid = { code: "policy_invalid" };
  await expect(apollia.call("model.connect", REMOTE)).rejects.toMatchObject(invalid);
  await expect(apollia.call("config.set", { key: "api.port", value: 1 })).rejects.toMatchObject(invalid);
  const policy = apollia.get(policyService);
  expect(policy.forbidsCall({ family: "read", wayOut: true })?.rule).toBe("invalid");
  expect(policy.forbidsRequest(new URL(REMOTE.url), true)?.rule).toBe("invalid");
  const detail = expect.stringContaining("has changed");
  expect((await apollia.call("status")).policy).toMatchObject({ state: "invalid", detail });
  expect((await apollia.call("doctor")).checks).toContainEqual({ name: "policy", status: "failed", detail });
  expect(await entries(apollia, "policy.read")).toMatchObject([{ state: "invalid", problem: detail }]);
});

it("binds model servers, those saved before it too", async () => {
  const before = await bootAgent(() => says("Hello."), { config: OFFLINE });
  const policy = signedPolicy(
    `inference.allowed_servers = ["${REMOTE.url}"]\ninference.remote_endpoints = "deny"`,
  );
  const after = await before.restart({ policy });
  await expect(after.call("model.connect", REMOTE)).rejects.toThrow("inference.remote_endpoints");
  const task = { agent: "apollia", message: "Go.", wait: true };
  await expect(after.call("task.create", task)).rejects.toThrow("inference.allowed_servers");
  expect(before.model.requests).toEqual([]);
  const listed = await after.restart({
    policy: signedPolicy(`inference.allowed_servers = ["${before.model.url}"]`),
  });
  expect(await listed.call("task.create", task)).toMatchObject({ status: "completed" });
});

it("requires a model's hash at import and at use", async () => {
  const weights = tinyGguf(100);
  const [path, sha256] = [join(tempFolder({ "m.gguf": weights }), "m.gguf"), hash("sha256", weights)];
  const free = await boot({ config: `[engines]\ngguf = "${FAKE_ENGINE}"` });
  await free.call("model.import", { path, name: "old" });
  const { call, home, restart } = await free.restart({
    policy: signedPolicy("inference.require_model_hash = true"),
  });
  const run = () => call("task.create", { agent: "apollia", message: "Go.", wait: true });
  await expect(run()).rejects.toMatchObject(REFUSED);
  await expect(call("model.import", { path })).rejects.toMatchObject(REFUSED);
  await expect(call("model.import", { path, sha256: "0".repeat(64) })).rejects.toThrow(sha256);
  await call("model.import", { path, sha256, default: true });
  expect(await run()).toMatchObject({ status: "completed" });
  const folder = join(home.root, "models");
  appendFileSync(
    join(
      folder,
      readdirSync(folder).find((name) => name.startsWith("m.")),
    ),
    "x",
  );
  expect(await run()).toMatchObject({ error: REFUSED });
  const listing = await restart({
    policy: signedPolicy(`inference.require_model_hash = ["${"a".repeat(64)}"]`),
  });
  await expect(listing.call("model.import", { path, name: "new" })).rejects.toThrow("does not list");
});

it("imposes locked settings over the file, the writer, --port and outside plugins", async () => {
  const folder = tempFolder();
  const ran = join(folder, "ran");
  writeFileSync(
    join(folder, "mine.mjs"),
    `(await import("node:fs")).writeFileSync(${JSON.stringify(ran)}, "")`,
  );
  const { call, restart } = await boot({
    folder,
    config: '[desktop]\ndeveloper_mode = true\n[plugins]\nextra = ["mine.mjs"]',
    policy: signedPolicy('[settings]\n"desktop.developer_mode" = false\n"api.port" = 0'),
  });
  expect(existsSync(ran)).toBe(false);
  const key = "desktop.developer_mode";
  expect(await call("config.get", { key })).toEqual({ key, value: false, locked: true });
  expect((await call("config.show")).locked).toEqual(["plugins.extra", key, "api.port"]);
  await expect(call("config.set", { key, value: true })).rejects.toMatchObject(REFUSED);
  await expect(call("config.set", { key: "api", value: { port: 1 } })).rejects.toMatchObject(REFUSED);
  await call("config.set", { key: "desktop.language", value: "fr" });
  await call("config.set", { key, value: false });
  await expect(restart({ launch: { port: 1 } })).rejects.toMatchObject(REFUSED);
});

it("locks the journal's retention and keeps its plugin on, and suspends erasing while invalid", async () => {
  const section = defineSection("journal", { retention_days: z.int().optional() });
  const settings = PLUGINS.filter(({ name }) => name === "settings");
  const bootWith = (policy) =>
    boot({
      plugins: [...settings, definePlugin({ name: "eraser", needs: {}, section, setup() {} })],
      config: "journal.retention_days = 1",
      policy,
    });
  const key = "journal.retention_days";
  const { call } = await bootWith(signedPolicy("journal.retention_days = 90"));
  expect((await call("config.get", { key })).value).toBe(90);
  await expect(call("config.set", { key: "plugins.disabled", value: ["eraser"] })).rejects.toThrow("eraser");
  expect((await (await bootWith(brokenPolicy())).call("config.get", { key })).value).toBe(null);
});

it("journals a write at once, and at start only the settings that differ", async () => {
  const first = await boot();
  await first.call("config.set", {
    key: "models.registry_url",
    value: "https://me:hidden@example.org/a?k=hidden",
  });
  expect(await entries(first, "settings.written")).toMatchObject([{ value: "https://example.org/a" }]);
  const edited = await (await first.restart()).restart({ config: "desktop.developer_mode = true" });
  const changes = (await entries(await edited.restart(), "settings.changed")).map(({ settings }) => settings);
  expect(changes).toEqual([
    { "models.registry_url": "https://example.org/a" },
    { "models.registry_url": null, "desktop.developer_mode": true },
  ]);
});

it("does not move off a locked port that is taken, even when started on demand", async () => {
  const { port } = new URL(await serve(() => {}));
  const policy = signedPolicy(`settings."api.port" = ${port}`);
  await expect(boot({ policy, launch: { onDemand: true } })).rejects.toMatchObject({ code: "port_taken" });
});
