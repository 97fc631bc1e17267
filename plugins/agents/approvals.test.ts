import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, it, vi } from "vitest";
import { approvalsService } from "#kernel";
import { bootAgent, calls, says } from "#testing";

afterEach(() => vi.useRealTimers());

const write = (path) => ["file_write", { path, content: "private words" }];
/** Writes the file that the message names, then answers. */
const writer = ({ messages }) =>
  messages.at(-1).role === "user" ? calls(write(messages.at(-1).content)) : says("Done.");
const bootWriter = (script = writer) => bootAgent(script, { write: true, files: { "a.txt": "alpha" } });

it("waits across a restart, then runs the call once and repeats nothing", async () => {
  const first = await bootWriter([calls(["file_read", { path: "a.txt" }], write("new.txt")), says("Done.")]);
  const { id } = await first.start();
  const question = await first.nextQuestion();
  expect(question).toMatchObject({
    task: id,
    agent: "apollia",
    tool: "file_write",
    family: "write_or_delete",
    arguments: { path: "new.txt", content: "private words" },
    target: join(first.work, "new.txt"),
    answers: ["once", "always", "refuse"],
  });
  expect(existsSync(question.target)).toBe(false);

  const { call } = await first.restart();
  expect((await call("task.show", { id })).status).toBe("waiting");
  await expect(call("approvals.decide", { id: question.id, answer: "answer" })).rejects.toThrow(
    "once, always, refuse",
  );
  await call("approvals.decide", { id: question.id, answer: "once" });
  expect(await call("task.wait", { id })).toMatchObject({ status: "completed", steps: 2, toolCalls: 2 });
  expect(readFileSync(question.target, "utf8")).toBe("private words");
  await expect(call("approvals.decide", { id: question.id, answer: "once" })).rejects.toMatchObject({
    code: "approval_closed",
  });

  const entries = await call("audit.journal", { task: id });
  expect(entries.filter(({ kind }) => kind === "tool.started").map(({ by }) => by)).toEqual([
    "family",
    "answer",
  ]);
  expect(JSON.stringify(entries)).not.toMatch(/private words|new\.txt/);
});

it("gives a refusal to the model as a result, and asks for each call of a step in turn", async () => {
  const { start, call, nextQuestion, model, work } = await bootWriter([
    calls(write("1"), write("2")),
    says("Done."),
  ]);
  const { id } = await start();
  for (const answer of ["refuse", "once"])
    await call("approvals.decide", { id: (await nextQuestion()).id, answer });
  expect((await call("task.wait", { id })).status).toBe("completed");
  expect(model.results()).toEqual([expect.stringContaining("refused"), "Wrote 2."]);
  expect(existsSync(join(work, "1"))).toBe(false);
});

it("lets `always` release the agent's other waiting tasks, until the consent is revoked", async () => {
  const { start, run, call, nextQuestion } = await bootWriter();
  const tasks = [await start({ message: "1" }), await start({ message: "2" })];
  await expect.poll(() => call("approvals.pending")).toHaveLength(2);
  await call("approvals.decide", { id: (await nextQuestion()).id, answer: "always" });
  for (const { id } of tasks) expect((await call("task.wait", { id })).status).toBe("completed");
  expect((await run({ message: "3" })).status).toBe("completed");

  const [consent] = await call("permissions.list");
  await call("permissions.revoke", { id: consent.id });
  await start({ message: "4" });
  expect((await nextQuestion()).arguments.path).toBe("4");
});

it("keeps a grant to its own run, and grants no code ahead", async () => {
  const { start, run, nextQuestion } = await bootWriter();
  expect((await run({ message: "1", grant: ["write_or_delete"] })).status).toBe("completed");
  await start({ message: "2" });
  expect((await nextQuestion()).arguments.path).toBe("2");
  for (const grant of ["execute_code", "file_wirte"])
    await expect(start({ grant: [grant] })).rejects.toThrow("cannot be granted");
});

it.each([
  ["a deny rule is added", (call) => call("permissions.add", { effect: "deny", tool: "file_write" })],
  ["the folder is revoked", (call, folder) => call("agent.revoke", { id: "apollia", folder, write: true })],
  [
    "the tool is taken away",
    (call) => call("agent.set", { id: "apollia", field: "access", value: "file_read" }),
  ],
])("does not run an approved call when %s meanwhile", async (_case, change) => {
  const { start, call, nextQuestion, work } = await bootWriter();
  const { id } = await start({ message: "1" });
  const question = await nextQuestion();
  await change(call, work);
  await call("approvals.decide", { id: question.id, answer: "once" });
  await call("task.wait", { id });
  expect(existsSync(question.target)).toBe(false);
});

it("asks again when a file has appeared where the person agreed to create one", async () => {
  const { start, call, nextQuestion } = await bootWriter();
  await start({ message: "1" });
  const { id, target, reason } = await nextQuestion();
  expect(reason).toContain("creates a file");
  writeFileSync(target, "mine");
  await call("approvals.decide", { id, answer: "once" });
  expect((await nextQuestion()).reason).toContain("replaces an existing file");
  expect(readFileSync(target, "utf8")).toBe("mine");
});

it("withdraws the question of a canceled task", async () => {
  const { start, call, nextQuestion } = await bootWriter();
  const { id } = await start({ message: "1" });
  const question = await nextQuestion();
  expect((await call("task.cancel", { id })).status).toBe("canceled");
  expect(await call("approvals.pending")).toEqual([]);
  await expect(call("approvals.decide", { id: question.id, answer: "once" })).rejects.toMatchObject({
    code: "approval_closed",
  });
});

it("ends a task that is canceled just as it begins to wait", async () => {
  const apollia = await bootWriter();
  const approvals = apollia.get(approvalsService);
  const { open } = approvals;
  vi.spyOn(approvals, "open").mockImplementation((question, patience) => {
    void apollia.call("task.cancel", { id: question.task });
    return open(question, patience);
  });
  expect((await apollia.run({ message: "1" })).status).toBe("canceled");
  expect(await apollia.call("approvals.pending")).toEqual([]);
});

it("leaves no question of a removed agent to answer", async () => {
  const { call, start, nextQuestion, work } = await bootWriter();
  await call("agent.create", { id: "clerk", mission: "x" });
  await call("agent.grant", { id: "clerk", folder: work, write: true });
  await start({ agent: "clerk", message: "1" });
  const { id } = await nextQuestion();
  await call("agent.remove", { id: "clerk" });
  await expect(call("approvals.decide", { id, answer: "always" })).rejects.toMatchObject({
    code: "approval_closed",
  });
});

it("lets a question of a conversation expire without a restart", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date"], shouldAdvanceTime: true });
  const { call, start, nextQuestion, model } = await bootWriter();
  const { id } = await start({ message: "1", conversation: (await call("conversation.create")).id });
  await nextQuestion();
  await vi.advanceTimersByTimeAsync(301_000);
  await call("task.wait", { id });
  expect(model.results()).toEqual([expect.stringContaining("Nobody answered")]);
});

it("in a conversation runs nothing after five silent minutes, while a task waits on without spending time", async () => {
  const before = await bootWriter();
  const conversation = (await before.call("conversation.create")).id;
  const [inChat, alone] = [
    await before.start({ message: "1", conversation }),
    await before.start({ message: "2", timeout: 60 }),
  ];
  await expect.poll(() => before.call("approvals.pending")).toHaveLength(2);

  await before.stop();
  vi.useFakeTimers({
    toFake: ["setTimeout", "clearTimeout", "Date", "performance"],
    shouldAdvanceTime: true,
  });
  const { call, nextQuestion } = await before.restart();
  await vi.advanceTimersByTimeAsync(4 * 60_000);
  expect(await call("approvals.pending")).toHaveLength(2);
  await vi.advanceTimersByTimeAsync(61_000);
  expect((await call("task.wait", { id: inChat.id })).status).toBe("completed");
  expect(before.model.results()).toEqual([expect.stringContaining("Nobody answered")]);
  expect(existsSync(join(before.work, "1"))).toBe(false);

  await call("approvals.decide", { id: (await nextQuestion()).id, answer: "once" });
  expect((await call("task.wait", { id: alone.id })).status).toBe("completed");
});
