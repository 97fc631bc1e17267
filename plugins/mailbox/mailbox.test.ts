import { expect, it, onTestFinished, vi } from "vitest";
import { connect } from "#kernel";
import { bootAgent, calls, hangs, says } from "#testing";
import { LIMITS } from "./leases.ts";

const TAKE = calls(["mailbox_take", {}]);
const ASK = calls(["ask_user", { question: "Go on?" }]);
const ack = (id) => calls(["mailbox_ack", { id }]);

/** `script` can be filled once the ids are known. */
async function bootMail(options) {
  const script = [];
  const apollia = await bootAgent(script, options);
  const access = ["mailbox_take", "mailbox_ack", "mailbox_send", "ask_user", "file_read"];
  await apollia.call("agent.create", { id: "clerk", mission: "Clerk", access });
  await apollia.call("agent.set", {
    id: "apollia",
    field: "access",
    value: [...access, "agent:apollia"].join(),
  });
  const send = async (message = "Hello.", agent = "apollia") =>
    (await apollia.call("mailbox.send", { agent, message })).id;
  return { ...apollia, script, send };
}
const states = async ({ call }) => (await call("mailbox.list")).map(({ state }) => state);

it("delivers in order, and again when the task ends without acknowledging", async () => {
  const mail = await bootMail();
  const [first, second] = [await mail.send("One."), await mail.send("Two.")];
  mail.script.push(TAKE, TAKE, TAKE, ack(first), says("Done."));
  const { id } = await mail.run();
  expect(mail.model.results()).toEqual([
    expect.stringContaining(`${first}. From the person.]\nOne.`),
    expect.stringContaining("Two."),
    "No message is waiting.",
    `Acknowledged ${first}.`,
  ]);
  await expect
    .poll(() => mail.call("mailbox.list"))
    .toMatchObject([{ id: second, state: "waiting", deliveries: 1 }]);
  expect((await mail.call("audit.replay", { id })).verdict).toBe("identical");
});

it("lets a holder whose lease ran out neither acknowledge nor give back", async () => {
  const mail = await bootMail();
  const id = await mail.send();
  mail.script.push(TAKE, ASK, TAKE, ASK, ack(id), says("Done."));
  const stale = await mail.start();
  const question = await mail.nextQuestion();
  vi.setSystemTime(Date.now() + LIMITS.leaseMs);
  onTestFinished(() => vi.useRealTimers());
  const holder = await mail.start();
  await expect.poll(() => mail.call("approvals.pending")).toHaveLength(2);
  await mail.call("approvals.decide", { id: question.id, answer: "answer", value: "Yes." });
  await mail.call("task.wait", { id: stale.id });
  expect(mail.model.results().at(-1)).toContain("holds no lease");
  expect(await (await mail.restart()).call("mailbox.list")).toMatchObject([
    { state: "leased", task: holder.id },
  ]);
});

it("keeps a nested run's lease from its caller", async () => {
  const mail = await bootMail();
  const id = await mail.send();
  mail.script.push(
    calls(["agent_apollia", { message: "Take." }]),
    TAKE,
    says("Taken."),
    ack(id),
    says("Done."),
  );
  await mail.run();
  expect(mail.model.results()).toEqual(["Taken.", expect.stringContaining("holds no lease")]);
});

it("makes up at the start for an end and a removal that a crash left unrecorded", async () => {
  const mail = await bootMail();
  await mail.send();
  await mail.send("For the clerk.", "clerk");
  mail.script.push(TAKE, hangs());
  const { id } = await mail.start();
  await expect.poll(() => mail.model.requests).toHaveLength(2);
  await mail.stop();
  const database = connect(mail.home.database);
  database.prepare("UPDATE mailbox SET task = ?, leasedUntil = ?").run(id, Date.now() + LIMITS.leaseMs);
  database
    .exec("UPDATE tasks SET status = 'running', endedAt = NULL; DELETE FROM agents WHERE id = 'clerk'")
    .close();
  const next = await mail.restart();
  await expect.poll(() => states(next)).toEqual(["waiting"]);
});

it("sets aside a message that keeps coming back, until the person requeues it", async () => {
  const mail = await bootMail();
  const id = await mail.send("Poison.");
  await mail.send("Next.");
  for (let round = 0; round <= LIMITS.deliveries; round++) {
    mail.script.push(TAKE, says("Done."));
    await mail.run();
  }
  expect(mail.model.results()[0]).toContain("Next.");
  await expect.poll(() => states(mail)).toEqual(["set_aside", "waiting"]);
  await mail.call("mailbox.requeue", { id });
  expect(await states(mail)).toEqual(["waiting", "waiting"]);
  await mail.call("mailbox.remove", { id });
  await expect(mail.call("mailbox.show", { id })).rejects.toMatchObject({ code: "not_found" });
});

it("carries the sender's marks to the run that takes the message", async () => {
  const mail = await bootMail({ files: { "a.txt": "Figures." } });
  const forward = (agent) => calls(["mailbox_send", { agent, message: "Figures." }]);
  mail.script.push(calls(["file_read", { path: "a.txt" }]), forward("agent:clerk"), says("Sent."));
  await mail.run({ grant: ["mailbox_send"] });
  await mail.call("permissions.consent", { agent: "clerk", family: "write_or_delete" });
  mail.script.push(forward("apollia"), TAKE, forward("apollia"));
  await mail.start({ agent: "clerk" });
  expect((await mail.nextQuestion()).marks).toEqual({ untrusted: [mail.work], private: [mail.work] });
  expect(mail.model.results()).toEqual([
    expect.stringContaining("Sent"),
    expect.stringContaining("From agent:apollia"),
  ]);
});

it("refuses to acknowledge a long message that was read in part", async () => {
  const mail = await bootMail({ context: 8192 });
  const id = await mail.send("word ".repeat(4000));
  mail.script.push(TAKE, ack(id), says("Done."));
  await mail.run();
  expect(mail.model.results()).toEqual([
    expect.stringMatching(/call mailbox_take again\.\]$/),
    expect.stringContaining("not read all"),
  ]);
});

it("refuses the sender when full, and leaves no mail to a later agent of the same id", async () => {
  const mail = await bootMail();
  await Promise.all(Array.from({ length: LIMITS.capacity }, () => mail.send("Hello.", "clerk")));
  await expect(mail.send("More.", "clerk")).rejects.toMatchObject({ code: "mailbox_full" });
  expect(await states(mail)).toHaveLength(LIMITS.capacity);
  await expect(mail.call("agent.remove", { id: "clerk" })).rejects.toThrow("deletes for good its messages");
  await mail.call("agent.remove", { id: "clerk", yes: true });
  await expect(mail.send("More.", "clerk")).rejects.toMatchObject({ code: "agent_not_found" });
  await mail.call("agent.create", { id: "clerk", mission: "Another" });
  expect(await states(mail)).toEqual([]);
});

it("lists and starts work by full id, and refuses a short one", async () => {
  const { call, script } = await bootMail();
  await call("agent.disable", { id: "apollia" });
  expect(await call("dispatch.list")).toEqual([{ id: "agent:clerk", kind: "agent", description: "Clerk" }]);
  const start = (id) => call("dispatch.start", { id, message: "Go." });
  await expect(start("clerk")).rejects.toThrow("such as agent:clerk");
  await expect(start("agent:cle")).rejects.toMatchObject({ code: "agent_not_found" });
  script.push(says("Done."));
  const { run } = await start("agent:clerk");
  expect(await call("task.wait", { id: run })).toMatchObject({ agent: "clerk", output: "Done." });
});
