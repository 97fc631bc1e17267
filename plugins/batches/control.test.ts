import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import ExcelJS from "exceljs";
import { describe, expect, it } from "vitest";
import { answers, bootBatch, calls, echo, fails, hangs, itemOf, linesOf, numbered } from "#testing";

const idOf = (request) => Number(/Id: (\d+)/.exec(itemOf(request))[1]);
const hasResult = (request) => request.messages.at(-1).role === "tool";
const writes = (request) => calls(["file_write", { path: `${idOf(request)}.txt`, content: "x" }]);

it("keeps as many items under way as the model has slots, and no more", async () => {
  let [now, most] = [0, 0];
  async function script(request) {
    most = Math.max(most, ++now);
    await new Promise((resolve) => setTimeout(resolve, 20));
    now -= 1;
    return echo(request);
  }
  const { run } = await bootBatch(script, { "t.csv": numbered(20) }, { slots: 3 });
  await run();
  expect(most).toBe(3);
  most = 0;
  await run({ concurrency: 1, fresh: true, limit: 4 });
  expect(most).toBe(1);
});

it("lets items wait while others go on, and releases them all with one answer that ends with the batch", async () => {
  const script = (request) =>
    idOf(request) % 2 === 0 && !hasResult(request) ? writes(request) : echo(request);
  const first = await bootBatch(script, { "t.csv": numbered(12) }, { slots: 2 });
  await first.call("agent.grant", { id: "clerk", folder: first.work, write: true });
  const { id } = await first.start();
  expect(first.notices.join()).toContain("will ask before they run: file_write, file_edit");
  await expect
    .poll(() => first.call("batch.status", { id }))
    .toMatchObject({ status: "waiting", completed: 6, waiting: 6 });

  const { call } = await first.restart();
  expect(await call("batch.status", { id })).toMatchObject({ status: "waiting", waiting: 6 });
  const [question] = await call("approvals.pending");
  expect(question).toMatchObject({ batch: id, answers: ["once", "run", "always", "refuse"] });
  await call("approvals.decide", { id: question.id, answer: "run" });
  expect(await call("batch.wait", { id })).toMatchObject({ status: "completed", completed: 12 });
  expect(existsSync(join(first.work, "12.txt"))).toBe(true);

  await call("batch.retry", { id, item: ["3"] });
  await expect.poll(() => call("batch.status", { id })).toMatchObject({ status: "waiting", waiting: 1 });
  expect(await call("batch.stop", { id })).toMatchObject({
    status: "stopped",
    completed: 11,
    failed: 0,
    waiting: 0,
  });
  expect(await call("approvals.pending")).toEqual([]);
});

it("takes grants ahead, but not for code", async () => {
  const { run, call, work } = await bootBatch(
    (request) => (hasResult(request) ? echo(request) : writes(request)),
    { "t.csv": numbered(2) },
  );
  await call("agent.grant", { id: "clerk", folder: work, write: true });
  await expect(run({ grant: ["execute_code"] })).rejects.toThrow("cannot be granted ahead");
  expect((await run({ grant: ["file_write"] })).completed).toBe(2);
});

it("gives each item its own budget", async () => {
  const script = (request, count) =>
    idOf(request) === 1 ? calls(["file_read", { path: `${count}` }]) : echo(request);
  const { run, call, work } = await bootBatch(script, { "t.csv": numbered(3) });
  await call("agent.grant", { id: "clerk", folder: work });
  const { id, completed } = await run({ maxSteps: 2 });
  expect([completed, (await call("batch.items", { id }))[0].error.code]).toEqual([2, "budget_exceeded"]);
});

it("pauses, resumes and stops, and runs no row twice", async () => {
  const held = [];
  let open = false;
  async function script(request) {
    if (!open) await new Promise((resolve) => held.push(resolve));
    return echo(request);
  }
  const { start, call, model } = await bootBatch(script, { "t.csv": numbered(8) }, { slots: 2 });
  const { id } = await start();
  await expect(start()).rejects.toMatchObject({ code: "already_exists" });
  await expect.poll(() => held.length).toBe(2);
  await call("batch.pause", { id });
  for (const release of held.splice(0)) release();
  await expect.poll(() => call("batch.status", { id })).toMatchObject({ status: "paused", completed: 2 });
  expect(model.requests).toHaveLength(2);

  await call("batch.resume", { id });
  await expect.poll(() => held.length).toBe(2);
  expect(await call("batch.stop", { id })).toMatchObject({
    status: "stopped",
    completed: 2,
    failed: 0,
    resultFile: null,
  });
  open = true;
  await call("batch.resume", { id });
  expect(await call("batch.wait", { id })).toMatchObject({ status: "completed", completed: 8 });
  expect(model.requests.map(idOf).sort()).toEqual([1, 2, 3, 3, 4, 4, 5, 6, 7, 8]);
  await call("batch.remove", { id });
  expect(await call("batch.list")).toEqual([]);
});

it("never runs a stopped batch beside its successor, and lets no trial or mistake strand a paused one", async () => {
  let stuck = true;
  const { start, run, call, model } = await bootBatch((request) => (stuck ? hangs() : echo(request)), {
    "t.csv": numbered(6),
  });
  const { id } = await start();
  await call("batch.pause", { id });
  await expect(start({ columns: ["nothing"] })).rejects.toThrow("no column");
  stuck = false;
  await run({ limit: 1 });
  expect((await call("batch.status", { id })).status).toBe("paused");
  model.requests.length = 0;
  const [next, resumed] = await Promise.allSettled([run(), call("batch.resume", { id })]);
  expect([next.value.completed, resumed.reason.code]).toEqual([6, "batch_state"]);
  expect(model.requests.map(idOf).sort()).toEqual([2, 3, 4, 5, 6]);
});

it("flags an item whose call the person refused", async () => {
  const { start, call, work, nextQuestion } = await bootBatch(
    (request) => (hasResult(request) ? echo(request) : writes(request)),
    { "t.csv": numbered(1) },
  );
  await call("agent.grant", { id: "clerk", folder: work, write: true });
  const { id } = await start();
  await call("approvals.decide", { id: (await nextQuestion()).id, answer: "refuse" });
  await call("batch.wait", { id });
  expect(await call("batch.items", { id })).toMatchObject([
    { status: "flagged", note: "A call of file_write was refused." },
  ]);
});

it("halts at its failure threshold, and retries only what failed or did not run", async () => {
  let broken = true;
  const script = (request) =>
    broken && idOf(request) > 2 ? fails(400, { error: "out of order" }) : echo(request);
  const { run, call, model } = await bootBatch(script, { "t.csv": numbered(30) }, { slots: 1 });
  const batch = await run();
  expect(batch).toMatchObject({
    status: "failed",
    completed: 2,
    failed: 10,
    error: { code: "too_many_failures", message: expect.stringContaining("out of order") },
  });
  expect(await run({ maxFailures: 3, fresh: true, instruction: "Other." })).toMatchObject({
    status: "failed",
    failed: 3,
  });
  broken = false;
  model.requests.length = 0;
  expect(await call("batch.retry", { id: batch.id, wait: true })).toMatchObject({
    status: "completed",
    completed: 30,
    error: null,
  });
  expect(model.requests).toHaveLength(28);
});

it("after a restart runs a cut item again, unless it had acted", async () => {
  let stuck = true;
  function script(request) {
    if (idOf(request) === 2 && !hasResult(request)) return writes(request);
    return stuck && idOf(request) > 1 ? hangs() : echo(request);
  }
  const first = await bootBatch(script, { "t.csv": numbered(3) });
  await first.call("agent.grant", { id: "clerk", folder: first.work, write: true });
  const { id } = await first.start({ grant: ["file_write"] });
  await expect
    .poll(async () => [first.model.requests.length, (await first.call("batch.status", { id })).completed])
    .toEqual([4, 1]);
  stuck = false;
  const { call } = await first.restart();
  expect(await call("batch.wait", { id })).toMatchObject({ status: "completed", completed: 2, held: 1 });
  expect(first.model.requests.slice(4).map(idOf)).toEqual([3]);
  await expect(call("batch.retry", { id })).rejects.toThrow("--held");
  expect(await call("batch.retry", { id, held: true, wait: true })).toMatchObject({ completed: 3, held: 0 });
});

describe("write-back", () => {
  async function saveBook(path, ids) {
    const book = new ExcelJS.Workbook();
    book.addWorksheet("Empty");
    book.addWorksheet("Data").addRows([["Id", "Text"], ...ids.map((id) => [id, "t"])]);
    await book.xlsx.writeFile(path);
  }
  async function rowsOf(path) {
    const book = await new ExcelJS.Workbook().xlsx.readFile(path);
    return book
      .getWorksheet("Data")
      .getSheetValues()
      .slice(2)
      .map((row) => row.slice(1).join());
  }
  async function bootBook(script, options) {
    const apollia = await bootBatch(script, { "b.xlsx": "" }, options);
    await saveBook(apollia.source, [1, 2]);
    return apollia;
  }

  it("is not misled by a sort of the original, and then refuses to write in place", async () => {
    const { run, call, source, work } = await bootBook(
      (request) => saveBook(source, [2, 1]).then(() => echo(request)),
      { slots: 1 },
    );
    const batch = await run({ inPlace: true });
    expect(batch).toMatchObject({ status: "completed", resultFile: null, error: { code: "file_changed" } });
    expect([await rowsOf(source), readdirSync(work)]).toEqual([["2,t", "1,t"], ["b.xlsx"]]);
    const written = await call("batch.write", { id: batch.id });
    expect([await rowsOf(written.resultFile), written.error]).toEqual([["1,t,id 1", "2,t,id 2"], null]);
  });

  it("writes in place after a backup, again after a correction, and never into a locked file", async () => {
    const { run, call, source, work } = await bootBook(echo, { config: '[desktop]\nlanguage = "fr"\n' });
    const original = readFileSync(source);
    writeFileSync(join(work, "~$b.xlsx"), "");
    const { id, error } = await run({ inPlace: true });
    expect([error.code, readFileSync(source).equals(original)]).toEqual(["file_locked", true]);
    rmSync(join(work, "~$b.xlsx"));

    await call("batch.write", { id, inPlace: true });
    const [backup] = readdirSync(work).filter((name) => /^b \(sauvegarde [\d-]{10}\)\.xlsx$/.test(name));
    expect(readFileSync(join(work, backup)).equals(original)).toBe(true);
    await call("batch.correct", { id, item: "3", output: "Echo", value: "mine" });
    await call("batch.write", { id, inPlace: true });
    expect(await rowsOf(source)).toEqual(["1,t,id 1", "2,t,mine"]);
    expect(await run({ inPlace: true })).toMatchObject({ reused: 2, error: null });
    expect(await rowsOf(source)).toEqual(["1,t,id 1", "2,t,mine"]);
    expect(basename((await run()).resultFile)).toContain("(résultats ");
  });

  it("refuses --in-place for a CSV before it runs anything", async () => {
    const { run } = await bootBatch(echo, { "t.csv": numbered(1) });
    await expect(run({ inPlace: true })).rejects.toThrow(".xlsx and .xlsm");
  });

  it("keeps the answers when the copy cannot be written", async () => {
    const { run, call, work, home } = await bootBatch(
      () => rmSync(work, { recursive: true }) ?? answers({ Echo: "x" }),
      { "t.csv": numbered(1) },
    );
    const { id, error } = await run();
    expect(error.message).toContain("The answers are kept");
    expect(linesOf((await call("batch.write", { id, folder: home.root })).resultFile)[1]).toBe("1,text 1,x");
  });
});
