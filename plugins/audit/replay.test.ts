import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { expect, it } from "vitest";
import { journalService, storeService } from "#kernel";
import { boot, bootAgent, bootBatch, calls, echo, fails, hangs, numbered, says } from "#testing";

const read = (path) => ["file_read", { path }];
const WRITE = ["file_write", { path: "out.txt", content: "written" }];
const statuses = ({ steps }) => steps.map((step) => step.calls.map(({ status, by }) => `${status} ${by}`));

async function bootFinished() {
  const script = [
    calls(read("a.txt"), read("absent.txt"), read("../x"), ["nothing", {}], ["file_read", "{"]),
    says("Done."),
  ];
  const apollia = await bootAgent(script, { files: { "a.txt": "first words" } });
  const { id } = await apollia.run();
  return { ...apollia, id, replay: (input) => apollia.call("audit.replay", { id, ...input }) };
}

it("pairs parallel calls with their results and refusals, without the model, over its route too", async () => {
  const { replay, model, call, home, id } = await bootFinished();
  const replayed = await replay({ content: true });
  expect(replayed.verdict).toBe("identical");
  expect(replayed.steps[0].calls.map(({ status }) => status)).toEqual([
    "ok",
    "failed",
    "refused",
    "refused",
    "refused",
  ]);
  expect(replayed.steps[0].calls.map(({ result }) => result)).toEqual(model.results());
  expect(replayed.steps[1].text).toBe("Done.");
  expect(JSON.stringify(await replay())).not.toMatch(/first words|a\.txt|Done/);

  const response = await fetch(`${(await call("status")).api.url}/api/v1/audit/replay/${id}`, {
    method: "POST",
    headers: { authorization: `Bearer ${readFileSync(home.token, "utf8").trim()}` },
  });
  expect(await response.json()).toMatchObject({ verdict: "identical" });
  expect(model.requests).toHaveLength(2);
  await expect(replay({ id: "absent" })).rejects.toMatchObject({ code: "not_found" });
});

it.each([
  ["once", "ok answer"],
  ["refuse", "refused answer"],
])("follows a wait across a restart, answered with %s, and runs no tool", async (answer, status) => {
  const first = await bootAgent([calls(WRITE), says("Done.")], { write: true });
  const { id } = await first.start();
  const question = await first.nextQuestion();
  const { call } = await first.restart();
  expect(await call("audit.replay", { id })).toMatchObject({
    verdict: "incomplete",
    reason: "The task waits for an approval.",
  });
  await call("approvals.decide", { id: question.id, answer });
  await expect.poll(async () => (await call("audit.replay", { id })).verdict).toBe("identical");
  rmSync(join(first.work, "out.txt"), { force: true });
  expect(statuses(await call("audit.replay", { id }))).toEqual([[status], []]);
  expect(existsSync(join(first.work, "out.txt"))).toBe(false);
});

it("tells a task that was canceled or interrupted from one that failed with nothing left open", async () => {
  const first = await bootAgent([calls(WRITE), calls(read("a")), fails(400, {}), hangs()], { write: true });
  const canceled = await first.start();
  await first.nextQuestion();
  await first.call("task.cancel", { id: canceled.id });
  const failed = await first.run();
  const interrupted = await first.start();
  await expect.poll(() => first.model.requests.length).toBe(4);
  const { call } = await first.restart();
  expect(
    await Promise.all([canceled, failed, interrupted].map(({ id }) => call("audit.replay", { id }))),
  ).toMatchObject([
    { verdict: "incomplete", reason: expect.stringContaining("(canceled) before it started") },
    { verdict: "identical" },
    { verdict: "incomplete", reason: expect.stringContaining("runtime stopped") },
  ]);
});

it("replays a batch's items, one or all", async () => {
  const { run, call } = await bootBatch(echo, { "rows.csv": numbered(3) });
  const { id } = await run();
  expect(await call("audit.replay", { id })).toMatchObject({ verdict: "identical", tasks: { identical: 3 } });
  const [{ task }] = await call("audit.journal", { batch: id, kind: "model.replied" });
  expect(await call("audit.replay", { id: task })).toMatchObject({ verdict: "identical" });
  await call("audit.erase", { task, yes: true });
  expect(await call("audit.replay", { id })).toMatchObject({
    verdict: "incomplete",
    reason: expect.stringContaining(task),
    tasks: { identical: 2, incomplete: 1 },
  });
});

it("is incomplete once content is erased, and still shows the calls", async () => {
  const { replay, call, id } = await bootFinished();
  const before = statuses(await replay());
  await call("audit.erase", { task: id, yes: true });
  const after = await replay();
  expect(after).toMatchObject({ verdict: "incomplete", reason: expect.stringContaining("erased") });
  expect(statuses(after).map((step) => step.toSorted())).toEqual(before.map((step) => step.toSorted()));
});

it.each([
  ["UPDATE journal SET content = 'other'", "content that was altered"],
  ["UPDATE journal SET content = NULL", "no erasure accounts"],
  [`UPDATE journal SET body = replace(body, '"failed"', '"ok"')`, "was altered"],
  ["DELETE FROM journal", "the entry before it"],
])("diverges after: %s", async (sql, reason) => {
  const { replay, home } = await bootFinished();
  new Sqlite(home.database).exec(`${sql} WHERE body ->> 'kind' = 'tool.finished'`).close();
  expect(await replay()).toMatchObject({ verdict: "divergent", reason: expect.stringContaining(reason) });
});

const started = (fields) => ["tool.started", { call: "c", tool: "file_read", ...fields }];
const FINISHED = ["tool.finished", { call: "c", tool: "file_read", status: "ok" }];
const ENDED = ["task.ended", { status: "canceled" }];

it.each([
  ["a result that comes after the end", [started(), ENDED, FINISHED], "identical", ""],
  ["a call without its result", [started(), ENDED], "incomplete", "may or may not"],
  [
    "a lost last reply",
    [started(), FINISHED, ["task.ended", { status: "completed", steps: 2 }]],
    "incomplete",
    "last reply",
  ],
  ["a call nobody asked for", [started({ call: "other" })], "divergent", "did not ask"],
  ["another tool", [started({ tool: "file_write" })], "divergent", "where the model asked"],
  ["a call run twice", [started(), FINISHED, started()], "divergent", 'stood at "ok"'],
  ["a result without a start", [FINISHED], "divergent", 'stood at "asked"'],
  ["an approval never given", [started({ by: "answer", approval: "ask" })], "divergent", "not given"],
])("judges a signed record with %s", async (_case, entries, verdict, reason) => {
  const { get, call } = await boot();
  const reply = JSON.stringify({ content: "", calls: [{ id: "c", name: "file_read", arguments: "{}" }] });
  await get(storeService).commit(() => {
    for (const [kind, fields, content] of [
      ["task.created", {}],
      ["model.replied", { step: 1 }, reply],
      ...entries,
    ])
      get(journalService).append(kind, { task: "t", ...fields }, content);
  });
  expect(await call("audit.replay", { id: "t" })).toMatchObject({
    verdict,
    reason: expect.stringContaining(reason),
  });
});
