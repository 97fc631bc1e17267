import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import * as z from "zod";
import { storeService } from "#kernel";
import { bootAgent, calls, chunk, fails, hangs, says, scriptedModel } from "#testing";

function deferred() {
  const parts = {};
  parts.promise = new Promise((resolve) => Object.assign(parts, { resolve }));
  return parts;
}

const files = { "a.txt": "alpha", "b.txt": "beta" };
const read = (path) => ["file_read", { path }];
const withTool = (run) => ({
  name: "probe",
  needs: { tools: { name: "tools" } },
  setup: ({ tools }) =>
    tools.add({
      name: "probe",
      description: "",
      family: "read",
      standard: true,
      input: z.looseObject({}),
      subject: () => ({ kind: "text", value: "" }),
      run,
    }),
});

it("answers from a file, and journals each step", async () => {
  const { run, call, model } = await bootAgent([calls(read("a.txt")), says("It says alpha.")], { files });
  const task = await run();
  expect(task).toMatchObject({
    status: "completed",
    output: "It says alpha.",
    error: null,
    steps: 2,
    toolCalls: 1,
  });
  expect(model.results()).toEqual(["alpha"]);
  expect(await call("task.show", { id: task.id })).toEqual(task);
  const kinds = (await call("audit.journal", { task: task.id })).map(({ kind }) => kind);
  expect(kinds).toEqual([
    "task.created",
    "model.replied",
    "tool.started",
    "tool.finished",
    "model.replied",
    "task.ended",
  ]);
});

it("only ever appends to the prompt, and starts every task with the same bytes", async () => {
  const { run, model } = await bootAgent([calls(read("a.txt")), says("1"), says("2")], { files });
  await run();
  await run();
  const [first, second, third] = model.requests;
  expect(second).toEqual({ ...first, messages: [...first.messages, expect.anything(), expect.anything()] });
  expect(third).toEqual(first);
});

it("runs reads together and gives their results in the order of the calls", async () => {
  const { promise: second, resolve: release } = deferred();
  const probe = withTool(async ({ n }) => {
    if (n === 1) return second.then(() => "one");
    setImmediate(release);
    return "two";
  });
  const { run, model } = await bootAgent([calls(["probe", { n: 1 }], ["probe", { n: 2 }]), says("ok")], {
    extra: [probe],
  });
  await run();
  expect(model.results()).toEqual(["one", "two"]);
});

it("keeps a write in its place among reads", async () => {
  const step = calls(read("a.txt"), ["file_write", { path: "a.txt", content: "new" }], read("a.txt"));
  const { run, model } = await bootAgent([step, says("ok")], { files, write: true });
  await run({ grant: ["file_write"] });
  expect(model.results()).toEqual(["alpha", "Wrote a.txt.", "new"]);
});

it("tells the model what was wrong with a call, and runs none of it", async () => {
  const step = calls(
    ["file_write", '{"path":"x","content":"cut'],
    ["file_read", { limit: "few" }],
    ["shell", {}],
    ["file_read", { path: "a.txt", limit: "1" }],
  );
  const { run, model, work } = await bootAgent([step, says("ok")], { files, write: true });
  expect(await run({ grant: ["write_or_delete"] })).toMatchObject({ status: "completed", toolCalls: 1 });
  expect(model.results()).toEqual([
    expect.stringContaining("not complete JSON"),
    expect.stringMatching(/path: required; limit: /),
    expect.stringContaining("no tool named shell"),
    "alpha",
  ]);
  expect(existsSync(join(work, "x"))).toBe(false);
});

describe("budget", () => {
  it("is never exceeded, whatever the model does", async () => {
    let [widths, ran, serial] = [[], 0, 0];
    const script = (_body, count) =>
      calls(...Array.from({ length: widths[count % widths.length] }, () => ["probe", { n: serial++ }]));
    const { run, model } = await bootAgent(script, { extra: [withTool(async () => `result ${ran++}`)] });
    const limit = fc.option(fc.oneof(fc.integer({ min: 1, max: 12 }), fc.constant(5000)), { nil: undefined });
    await fc.assert(
      fc.asyncProperty(
        fc.array(fc.integer({ min: 1, max: 30 }), { minLength: 1, maxLength: 4 }),
        limit,
        limit,
        async (list, maxSteps, maxToolCalls) => {
          [widths, ran, model.requests.length] = [list, 0, 0];
          const task = await run({ maxSteps, maxToolCalls });
          expect(task).toMatchObject({
            error: { code: "budget_exceeded" },
            steps: model.requests.length,
            toolCalls: ran,
          });
          const left = [
            Math.min(100, maxSteps ?? 100) - task.steps,
            Math.min(200, maxToolCalls ?? 200) - ran,
          ];
          expect(Math.min(...left)).toBe(0);
        },
      ),
      { numRuns: 40, examples: [[[1], 5000, 5000]] },
    );
  });

  it("ends the wait for a model that never answers, and hangs up on it", async () => {
    let hungUp = false;
    const { start, call } = await bootAgent([(response) => response.on("close", () => (hungUp = true))]);
    const { id } = await start({ timeout: 1 });
    expect(await call("task.wait", { id })).toMatchObject({ status: "failed", error: { code: "timeout" } });
    await expect.poll(() => hungUp).toBe(true);
  });
});

it.each([
  ["repeats a call", () => calls(read("a.txt")), 4],
  ["alternates two", (_body, count) => calls(read(count % 2 ? "a.txt" : "b.txt")), 5],
  ["keeps naming unknown tools", (_body, count) => calls([`tool${count}`, {}]), 4],
  ["keeps making refused calls", (_body, count) => calls(read(`/outside/${count}`)), 4],
])("warns once, then fails the run, when the model %s", async (_case, script, steps) => {
  const { run, model } = await bootAgent(script, { files });
  expect(await run()).toMatchObject({ status: "failed", error: { code: "loop_detected" }, steps });
  expect(model.results().filter((result) => result.includes("[Warning"))).toHaveLength(1);
  expect(model.requests.at(-1).messages.filter(({ role }) => role === "system")).toHaveLength(1);
});

it("lets a model go on that heeds the warning, or repeats a call whose result changes", async () => {
  let count = 0;
  const script = [...Array(3).fill(calls(read("a.txt"))), ...Array(6).fill(calls(["probe", {}])), says("ok")];
  const { run } = await bootAgent(script, { files, extra: [withTool(async () => `${count++}`)] });
  expect((await run()).status).toBe("completed");
});

describe("context", () => {
  const bulky = withTool(async ({ n }) => `result ${n} ${"lorem ipsum ".repeat(50_000)}`);
  const rounds = (_body, count) => (count < 20 ? calls(["probe", { n: count }]) : says("ok"));
  const size = (body) => JSON.stringify(body).length;

  it("holds twenty rounds of results that are each larger than the context", async () => {
    const { run, model } = await bootAgent(rounds, { extra: [bulky], context: 4096 });
    expect((await run({ message: "The question" })).status).toBe("completed");
    expect(Math.max(...model.requests.map(size))).toBeLessThan(4096 * 4);
    expect(model.requests.at(-1).messages[1].content).toContain("The question");
    expect(model.results().at(-1)).toMatch(/^result 19 lorem/);
  });

  it("sends less when the server's context is smaller than it was said to be", async () => {
    let answered = 0;
    const script = (body) =>
      size(body) > 9000
        ? fails(400, { error: { code: "context_length_exceeded" } })
        : rounds(body, answered++);
    const { run } = await bootAgent(script, { extra: [bulky], context: 100_000 });
    expect(await run()).toMatchObject({ status: "completed", steps: 21 });
  });

  it("refuses a message that cannot fit, rather than cut it", async () => {
    const { run, model } = await bootAgent([], { context: 4096 });
    expect((await run({ message: "word ".repeat(10_000) })).error.code).toBe("context_exceeded");
    expect(model.requests).toEqual([]);
  });
});

it("queues tasks beyond the model's slots, cancels in any state, and goes on with the queue after a restart", async () => {
  const model = await scriptedModel((body) => (body.messages[1].content === "hang" ? hangs() : says("ok")));
  const apollia = await bootAgent([]);
  await apollia.call("model.connect", {
    name: "narrow",
    url: model.url,
    model: "m",
    slots: 1,
    default: true,
  });
  const tasks = [];
  for (const message of ["hang", "never", "hang", "later"]) tasks.push(await apollia.start({ message }));
  expect((await apollia.call("task.list")).map(({ status }) => status)).toEqual([
    "queued",
    "queued",
    "queued",
    "running",
  ]);

  for (const { id } of [tasks[1], tasks[0]])
    expect((await apollia.call("task.cancel", { id })).status).toBe("canceled");
  await expect
    .poll(() => apollia.call("task.show", { id: tasks[2].id }))
    .toMatchObject({ status: "running" });
  const { call } = await apollia.restart();
  expect((await call("task.wait", { id: tasks[2].id })).error.code).toBe("interrupted");
  expect((await call("task.wait", { id: tasks[3].id })).output).toBe("ok");
  expect(model.requests.map(({ messages }) => messages[1].content)).not.toContain("never");
});

it("on a full disk, fails the task before it writes, and stores that once there is room", async () => {
  const write = calls(["file_write", { path: "a.txt", content: "x".repeat(200_000) }]);
  const fillDiskThenWrite = () => {
    database.pragma("max_page_count = 1");
    return write;
  };
  const apollia = await bootAgent(fillDiskThenWrite, {
    files,
    write: true,
  });
  const { database } = apollia.get(storeService);
  const task = await apollia.run({ grant: ["file_write"] });
  expect(task.error.code).toBe("disk_full");
  expect(readFileSync(join(apollia.work, "a.txt"), "utf8")).toBe("alpha");
  await expect(apollia.start()).rejects.toMatchObject({ code: "disk_full" });

  database.pragma("max_page_count = 100000");
  const { call } = await apollia.restart();
  expect(await call("task.list")).toEqual([task]);
  expect((await call("audit.verify")).ok).toBe(true);
});

it("keeps queued tasks queued while the disk refuses, and does not claim to have canceled one", async () => {
  const { promise: opened, resolve: open } = deferred();
  const model = await scriptedModel(() => opened.then(() => says("ok")));
  const { call, start, get } = await bootAgent([]);
  await call("model.connect", { name: "narrow", url: model.url, model: "m", slots: 1, default: true });
  const tasks = [await start(), await start(), await start()];
  const { database } = get(storeService);
  database.pragma("query_only = ON");
  open();
  await call("task.wait", { id: tasks[0].id });
  await expect(call("task.cancel", { id: tasks[2].id })).rejects.toMatchObject({ code: "storage_failed" });
  expect(model.requests).toHaveLength(1);

  database.pragma("query_only = OFF");
  for (const { id } of tasks) expect((await call("task.wait", { id })).status).toBe("completed");
  expect(model.requests).toHaveLength(3);
});

it("takes a tool back from a task under way, and cancels it when its agent is disabled", async () => {
  const takeToolBack = () =>
    apollia
      .call("agent.set", { id: "apollia", field: "access", value: "file_list" })
      .then(() => calls(read("a.txt")));
  const apollia = await bootAgent((_body, count) => (count === 0 ? takeToolBack() : hangs()), { files });
  const { id } = await apollia.start();
  await expect.poll(() => apollia.model.requests).toHaveLength(2);
  expect(apollia.model.results()).toEqual([expect.stringContaining("no tool named file_read")]);
  await apollia.call("agent.disable", { id: "apollia" });
  expect((await apollia.call("task.show", { id })).status).toBe("canceled");
});

it("shows the warning even when results are cut to fit", async () => {
  const step = calls(...[1, 2, 3].map((n) => ["probe", { n }]));
  const { run, model } = await bootAgent(() => step, {
    context: 4096,
    extra: [withTool(async () => "1,".repeat(9000))],
  });
  expect((await run()).error.code).toBe("loop_detected");
  expect(model.results().at(-1)).toContain("[Warning");
});

it("fails on a cut reply but keeps its text, and names the server's error when time runs out on it", async () => {
  const { run, call } = await bootAgent((_body, count) =>
    count === 0 ? [chunk({ content: "The ans" }, "length")] : fails(503, { error: "warming up" }),
  );
  expect(await run()).toMatchObject({
    status: "failed",
    output: "The ans",
    error: { code: "model_reply_cut" },
  });
  const { id } = await run({ timeout: 1, wait: false });
  expect((await call("task.wait", { id })).error).toEqual({
    code: "timeout",
    message: expect.stringContaining("warming up"),
  });
});
