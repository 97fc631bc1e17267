import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import {
  calls,
  commandLine,
  fails,
  hangs,
  launch,
  ROOT,
  says,
  scriptedModel,
  serve,
  tempFolder,
} from "#testing";

const REPLIES = {
  read: () => calls(["file_read", { path: "a.txt" }]),
  write: () => calls(["file_write", { path: "out.txt", content: "x" }]),
  fail: () => fails(400, {}),
  hang: hangs,
  escape: () => says("\x1b[2Jgone"),
};

async function withAgent() {
  const model = await scriptedModel(({ messages }) => {
    const { role, content } = messages.at(-1);
    return (role === "user" && REPLIES[content]?.()) || says(`${messages.length}: ${content}`);
  });
  const [cli, work] = [commandLine(), tempFolder({ "docs/a.txt": "alpha" })];
  await cli.json("model", "connect", "m", "--url", model.url, "--model", "x", "--default");
  await cli.json("agent", "create", "clerk", "--mission", "Help.", "--access", "file_read,file_write");
  await cli.start(["agent", "grant", "clerk", "--folder", "docs", "--write"], { cwd: work }).done;
  return { ...cli, model, docs: join(work, "docs") };
}

it("starts a runtime only for commands that need one, once, and says so on stderr", async () => {
  const { run, json, home } = commandLine();
  expect(await run("status")).toMatchObject({
    code: 2,
    stdout: "",
    stderr: expect.stringContaining("not running"),
  });
  for (const command of ["stop", "doctor", "config show", "audit verify", "--help"])
    expect((await run(...command.split(" "))).code).toBe(0);
  expect(existsSync(join(home, "apollia.db"))).toBe(false);

  const together = await Promise.all([1, 2, 3].map(() => run("agent", "list", "--json")));
  for (const { stdout, stderr } of together) {
    expect(JSON.parse(stdout)).toMatchObject([{ id: "apollia" }]);
    expect(stderr).toContain("in the background");
  }
  expect(await json("status")).toMatchObject({
    pid: expect.any(Number),
    api: { url: expect.stringMatching(/^http:\/\/127\.0\.0\.1:\d+$/), socket: join(home, "runtime.sock") },
    server: null,
    plugins: expect.arrayContaining([{ name: "agents", state: "ready" }]),
  });
  expect(await run("start")).toMatchObject({ code: 2, stderr: expect.stringContaining("already_running") });
  expect(await json("stop")).toMatchObject({ stopped: true });
  expect((await run("status")).code).toBe(2);
});

it("gives each outcome its exit code, one JSON value, and never a stack trace", async () => {
  const { run } = await withAgent();
  expect(await run("run", "clerk", "read")).toMatchObject({ code: 0, stdout: "4: alpha\n" });
  expect((await run("run", "clerk", "escape")).stdout).toBe("\\u001b[2Jgone\n");
  const cases = [
    ["run nobody hi", 1, "agent_not_found"],
    ["run clerk", 1, "invalid_input"],
    ["run clerk hi --timeout soon", 1, "invalid_input"],
    ["run clerk -Very", 1, "invalid_input"],
    ["agnet list", 1, "invalid_input"],
    ["agent grant clerk --folder a --folder b", 1, "invalid_input"],
    ["config set api.port high", 1, "config_invalid"],
    ["audit reseal", 1, "confirmation_required"],
    ["run clerk fail", 3, "model_failed"],
    ["run clerk hang --timeout 0.2", 4, "timeout"],
    ["run clerk write --timeout 0.5 --yes", 4, "timeout"],
  ];
  for (const [line, code, error] of cases) {
    const result = await run(...line.split(" "), "--json");
    expect([line, result.code, JSON.parse(result.stdout).error.code]).toEqual([line, code, error]);
    expect(result.stderr).not.toMatch(/^\s+at /m);
  }
});

it("names a pending decision on stderr and waits for it", async () => {
  const { start, json, docs } = await withAgent();
  const running = start(["run", "clerk", "write", "--json"]);
  await expect.poll(() => running.output.stderr).toContain("approvals decide");
  const [{ id }] = await json("approvals", "pending");
  expect(running.output.stderr).toContain(id);
  await json("approvals", "decide", id, "once");
  expect(JSON.parse((await running.done).stdout)).toMatchObject({ status: "completed", toolCalls: 1 });
  expect(readFileSync(join(docs, "out.txt"), "utf8")).toBe("x");
});

it("cancels on Ctrl-C, and follows a detached task", async () => {
  const { start, run, json, model } = await withAgent();
  const running = start(["run", "clerk", "hang"]);
  await expect.poll(() => model.requests).toHaveLength(1);
  running.child.kill("SIGINT");
  expect((await running.done).code).toBe(5);

  const id = (await run("run", "clerk", "hang", "--detach")).stdout.trim();
  expect((await run("task", "wait", id, "--timeout", "0.1")).code).toBe(4);
  expect((await json("task", "cancel", id)).status).toBe("canceled");
  expect((await run("task", "wait", id)).code).toBe(5);
});

it("chats over stdin, and resumes the conversation", async () => {
  const { start, json } = await withAgent();
  expect((await start(["chat", "clerk"], { input: "one\n\ntwo\n" }).done).stdout).toBe("2: one\n4: two\n");
  const [{ id }] = await json("conversation", "list");
  expect((await start(["chat", "--resume", id], { input: "three" }).done).stdout).toBe("6: three\n");
});

it("reads a key or a message from stdin", async () => {
  const { start, model } = await withAgent();
  await start(["model", "connect", "m", "--url", model.url, "--model", "x", "--key-stdin"], {
    input: "k-123\n",
  }).done;
  expect((await start(["run", "clerk", "-"], { input: "été\n" }).done).stdout).toBe("2: été\n");
  expect(model.headers[0].authorization).toBe("Bearer k-123");
});

it("says why the runtime does not start, and lets config mend it", async () => {
  const { run, json, home } = commandLine({ config: "prot = 1\n" });
  expect((await run("agent", "list")).stderr).toContain("line 3: api.prot: unknown key");
  expect(await run("doctor")).toMatchObject({ code: 2, stdout: expect.stringContaining("api.prot") });
  await json("config", "unset", "api.prot");
  const { port } = new URL(await serve(() => {}));
  expect(await run("start", "--detach", "--port", port)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("port_taken"),
  });

  await json("config", "set", "plugins.disabled", "model-library");
  expect((await run("model", "catalog")).stderr).toContain('needs the plugin "model-library"');
  expect(readFileSync(join(home, "apollia.toml"), "utf8")).toMatch(/disabled = \[ ?"model-library" ?\]\n$/);
});

it("exits 2 on a broken export, naming the first bad entry", async () => {
  const { run, json } = await withAgent();
  const file = join(tempFolder(), "journal.jsonl");
  await json("audit", "export", "--format", "jsonl", "--output", file);
  const elsewhere = commandLine();
  expect(
    (
      await elsewhere.json(
        "audit",
        "verify",
        "--file",
        file,
        "--key",
        (
          await json("audit", "anchor")
        ).publicKey,
      )
    ).ok,
  ).toBe(true);
  writeFileSync(file, readFileSync(file, "utf8").replace('"clerk"', '"other"'));
  expect(await run("audit", "verify", "--file", file)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("at entry 6"),
  });
});

it.runIf(process.platform === "linux")("fails when its output cannot be saved", async () => {
  const { environment } = commandLine();
  const script = `"${process.execPath}" dist/cli.js config show > /dev/full`;
  const result = await launch("sh", ["-c", script], { cwd: ROOT, env: environment }).done;
  expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining("disk_full") });
});

it("finds its runtime again after the socket was deleted", async () => {
  const { json, home } = commandLine();
  const { pid } = await json("start", "--detach");
  rmSync(join(home, "runtime.sock"));
  await json("agent", "list");
  expect((await json("status")).pid).toBe(pid);
});

it("offers the commands of an outside plugin", async () => {
  const { json, home } = commandLine({ config: '[plugins]\nextra = ["greet.mjs"]\n' });
  const plugin = `import * as z from ${JSON.stringify(new URL("../node_modules/zod/index.js", import.meta.url))};
    export default { name: "greet", needs: { operations: { name: "operations" } }, setup: ({ operations }) => operations.add({
      name: "greet", summary: "", route: "GET /greet", input: z.object({ who: z.string() }), output: z.string(),
      command: { arguments: ["who"] }, handler: ({ who }) => "Hello " + who }) };`;
  writeFileSync(join(home, "greet.mjs"), plugin);
  expect(await json("greet", "you")).toBe("Hello you");
});
