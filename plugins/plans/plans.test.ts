import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { eventsService, storeService } from "#kernel";
import { bootAgent, calls, fails, hangs, judges, plans, says, saysJson } from "#testing";
import { planVerified } from "./index.ts";
import { readsAsSeveralSteps } from "./several-steps.ts";

const READ = ["file_read", { path: "a.txt" }];
const write = (path) => ["file_write", { path, content: "x" }];
const GRANTED = { grant: ["write_or_delete"] };
const lastText = (request) => request.messages.at(-1).content;

async function bootPlanner(script, autonomy = "bounded_autonomous", planning = "always") {
  const apollia = await bootAgent(script, { files: { "a.txt": "plums" }, write: true });
  const access = "file_read,file_write,ask_user,agent:apollia";
  for (const [field, value] of Object.entries({ planning, autonomy, access }))
    await apollia.call("agent.set", { id: "apollia", field, value });
  return apollia;
}

async function decide({ call, nextQuestion }, kind, answer, value) {
  const question = await nextQuestion();
  expect(question.kind).toBe(kind);
  await call("approvals.decide", { id: question.id, answer, value });
}

async function expectRecord({ call }, id, states) {
  const [run] = await call("task.plan", { id });
  expect(run.plans.map(({ steps }) => steps.map(({ state }) => state))).toEqual(states);
  expect((await call("audit.replay", { id })).verdict).toBe("identical");
}

it.each([null, { path: "b.txt" }, { path: "b.txt", content: "{{result}}" }])(
  "works out at run time the arguments given as %j, and verifies",
  async (open) => {
    const script = [
      plans(READ, ["file_write", open]),
      saysJson({ path: "b.txt", content: "plums" }),
      says("Copied."),
      judges(true),
    ];
    const apollia = await bootPlanner(script);
    const heard = [];
    apollia.get(eventsService).on(planVerified, ({ verdict }) => heard.push(verdict));
    const { id, ...task } = await apollia.run(GRANTED);
    expect(task).toMatchObject({ output: "Copied.", steps: 4, toolCalls: 2 });
    expect(readFileSync(join(apollia.work, "b.txt"), "utf8")).toBe("plums");
    const [plan, extraction] = apollia.model.requests.map(
      (request) => request.response_format?.json_schema.schema,
    );
    const variants = plan.properties.steps.items.oneOf;
    expect(variants.map(({ properties }) => properties.tool.const).sort()).toEqual([
      "agent_apollia",
      "ask_user",
      "file_read",
      "file_write",
    ]);
    for (const { required } of variants) expect(required).toContain("arguments");
    expect(variants.map(({ properties }) => properties.arguments.anyOf[0])).toContainEqual(extraction);
    expect(lastText(apollia.model.requests[1])).toContain("plums");
    expect(heard).toEqual(["passed"]);
    expect(await apollia.call("audit.journal", { task: id, kind: "plan.verified" })).toMatchObject([
      { verdict: "passed" },
    ]);
    await expectRecord(apollia, id, [["ok", "ok"]]);
  },
);

it("survives a restart at each kind of wait, nested too, and runs no step twice", async () => {
  const first = await bootPlanner(
    [
      plans(write("no.txt")),
      plans(READ, write("b.txt"), ["agent_apollia", { message: "Ask." }]),
      plans(["ask_user", { question: "Year?" }]),
      says("2026"),
      says("Done."),
    ],
    "assisted",
  );
  const { id } = await first.start();
  let apollia = first;
  for (const answer of [
    ["plan", "answer", "Use b.txt."],
    ["plan", "once"],
    ["permission", "once"],
    ["plan", "once"],
    ["question", "answer", "2026"],
  ]) {
    await apollia.nextQuestion();
    apollia = await apollia.restart();
    await decide(apollia, ...answer);
  }
  expect(await apollia.call("task.wait", { id })).toMatchObject({ output: "Done.", steps: 5, toolCalls: 4 });
  expect(lastText(first.model.requests[1])).toMatch(/Use b\.txt.*no\.txt/s);
  expect(await apollia.call("audit.journal", { task: id, kind: "tool.started" })).toHaveLength(4);
  expect(await apollia.call("task.plan", { id })).toHaveLength(2);
  await expectRecord(apollia, id, [["skipped"], ["ok", "ok", "ok"]]);
});

it("runs nothing of a refused plan, even if planning was switched off meanwhile", async () => {
  const apollia = await bootPlanner([plans(write("b.txt")), calls(write("b.txt"))], "supervised");
  const { id } = await apollia.start(GRANTED);
  await apollia.nextQuestion();
  await apollia.call("agent.set", { id: "apollia", field: "planning", value: "never" });
  await decide(apollia, "plan", "refuse");
  expect(await apollia.call("task.wait", { id })).toMatchObject({
    output: expect.stringContaining("refused"),
    toolCalls: 0,
  });
  await expectRecord(apollia, id, [["skipped"]]);
});

it("stops at a refused step, says so whatever the model claims, and does not replan", async () => {
  const apollia = await bootPlanner([plans(write("b.txt"), READ), says("All done."), judges(false)]);
  const { id } = await apollia.start();
  await decide(apollia, "permission", "refuse");
  const { output, steps } = await apollia.call("task.wait", { id });
  expect(output).toMatch(/^\[Not verified.*step 1 of 2 \(file_write\) was refused.*All done\.$/s);
  expect(steps).toBe(2);
  await expectRecord(apollia, id, [["refused", "skipped"]]);
});

it.each([
  ["its tool", [plans(["file_read", { path: "absent" }], write("b.txt"))]],
  ["its arguments", [plans(["file_read", null], write("b.txt")), saysJson({}), says("?")]],
])("stops at a step that fails by %s", async (_case, script) => {
  const apollia = await bootPlanner([...script, says("Sorry."), judges(true)]);
  const { id, output } = await apollia.run(GRANTED);
  expect(output).toMatch(/^\[The plan stopped: step 1 of 2 \(file_read\) failed/);
  expect(existsSync(join(apollia.work, "b.txt"))).toBe(false);
  await expectRecord(apollia, id, [["failed", "skipped"]]);
});

it("fails after two invalid plans, where auto goes on directly, through a wait", async () => {
  const invalid = [plans(["shell_run", {}]), plans(...Array(13).fill(READ))];
  const always = await bootPlanner(invalid);
  expect(await always.run()).toMatchObject({ error: { code: "plan_invalid" }, steps: 2, toolCalls: 0 });
  expect(lastText(always.model.requests[1])).toContain("name one of");

  const auto = await bootPlanner(
    [...invalid, calls(write("b.txt")), says("Done."), says("Hello.")],
    "assisted",
    "auto",
  );
  const { id } = await auto.start({ message: "Read a.txt, then write b.txt." });
  await decide(auto, "permission", "once");
  expect((await auto.call("task.wait", { id })).output).toBe("Done.");
  expect(await auto.run({ message: "Hello" })).toMatchObject({ output: "Hello.", steps: 1 });
});

it("replans twice at most, with approval each time, and repeats no action", async () => {
  const round = (...steps) => [plans(...steps), says("Done."), judges(false, "Too short.")];
  const apollia = await bootPlanner(
    [...round(write("b.txt")), ...round(write("b.txt"), write("c.txt")), ...round(READ)],
    "supervised",
  );
  const { id } = await apollia.start(GRANTED);
  for (let count = 0; count < 3; count++) await decide(apollia, "plan", "once");
  expect(await apollia.call("task.wait", { id })).toMatchObject({
    output: "[Failed verification: Too short.]\nDone.",
    steps: 9,
    toolCalls: 3,
  });
  expect(lastText(apollia.model.requests[3])).toMatch(/Too short.*Already done.*b\.txt/s);
  await expectRecord(apollia, id, [["ok"], ["already_done", "ok"], ["ok"]]);
});

it.each([
  ["nonsense", [says("Banana.")], {}, "Not verified"],
  ["a failure", [fails(400, {})], {}, "Not verified"],
  [
    "an overflow",
    [fails(400, { error: { code: "context_length_exceeded", message: "maximum context length" } })],
    {},
    "Not verified",
  ],
  ["no step left", [], { maxSteps: 2 }, "Not verified"],
  ["no time left", [hangs()], { timeout: 2 }, "Not verified"],
  ["no step left to replan", [judges(false)], { maxSteps: 3 }, "Failed verification"],
  ["no call left to replan", [judges(false), plans(READ)], { maxToolCalls: 1 }, "Failed verification"],
  ["an invalid new plan", [judges(false), says("?"), says("?")], {}, "Failed verification"],
])("keeps the answer, marked, when its check meets %s", async (_case, rest, terms, mark) => {
  const { start, call } = await bootPlanner([plans(READ), says("Plums."), ...rest]);
  const { id, status, output } = await call("task.wait", { id: (await start(terms)).id });
  expect(status).toBe("completed");
  expect(output).toMatch(new RegExp(`^\\[${mark}.*\\nPlums\\.$`, "s"));
  expect((await call("audit.replay", { id })).verdict).toBe("identical");
});

it("is canceled during its check like any task", async () => {
  const { start, call, model } = await bootPlanner([plans(), says("Plums."), hangs()]);
  const { id } = await start();
  await expect.poll(() => model.requests.length).toBe(3);
  expect((await call("task.cancel", { id })).status).toBe("canceled");
});

it("erases a plan with its task's content or its conversation, but not while it waits", async () => {
  const apollia = await bootPlanner([plans(), says("A"), plans(), says("B"), plans(READ)], "assisted");
  const { call, run, start, get } = apollia;
  const stored = () =>
    get(storeService).database.prepare("SELECT task FROM plans ORDER BY task").pluck().all();
  const conversation = (await call("conversation.create", { agent: "apollia" })).id;
  const ids = [(await run()).id, (await run({ conversation })).id, (await start()).id];
  await apollia.nextQuestion();
  expect(stored()).toEqual(ids);
  await call("conversation.remove", { id: conversation });
  await call("audit.erase", { task: ids[0], yes: true });
  await call("audit.erase", { task: ids[2], yes: true }).catch(() => {});
  expect(stored()).toEqual([ids[2]]);
});

it.each([
  ["Read a.txt, then write a summary.", true],
  ["Lis le contrat et résume-le", true],
  ["Ouvre le devis puis envoie-le à la comptable", true],
  ["1. the totals\n2. a chart", true],
  ["Could you find the invoice and send it?", true],
  ["What is in the list and the copy?", false],
  ["Depuis quand puis-je partir ?", false],
  ["Read notes.txt and list.txt", false],
  ["Résume ce texte.", false],
  ["What happened then?", false],
])("reads %j as several steps: %s", (message, expected) => {
  expect(readsAsSeveralSteps(message)).toBe(expected);
});

const NESTED = ["agent_helper", { message: "Write." }];
async function bootWithHelper(script) {
  const apollia = await bootPlanner(script);
  await apollia.call("agent.create", { id: "helper", mission: "Helper." });
  await apollia.call("agent.grant", { id: "helper", folder: apollia.work, write: true });
  await apollia.call("agent.set", { id: "apollia", field: "access", value: "file_write,agent:helper" });
  return apollia;
}

it("stops at a nested agent that was refused something", async () => {
  const apollia = await bootWithHelper([
    plans(NESTED, write("c.txt")),
    calls(write("b.txt")),
    says("I could not."),
    says("Stopped."),
  ]);
  const { id } = await apollia.start();
  await decide(apollia, "permission", "refuse");
  expect((await apollia.call("task.wait", { id })).output).toContain("Its use of file_write was refused.");
  await expectRecord(apollia, id, [["refused", "skipped"]]);
});

it("does not hand a job over twice in a new plan, and does write a file again that a later step spoiled", async () => {
  const spoil = ["file_write", { path: "step1.txt", content: "spoiled" }];
  const first = [plans(NESTED, write("step1.txt"), spoil), says("Sent."), says("Done."), judges(false)];
  const apollia = await bootWithHelper([
    ...first,
    plans(NESTED, write("step1.txt")),
    says("Done."),
    judges(true),
  ]);
  const { id } = await apollia.run({ ...GRANTED, message: "Fill step1.txt." });
  await expectRecord(apollia, id, [
    ["ok", "ok", "ok"],
    ["already_done", "ok"],
  ]);
  expect(readFileSync(join(apollia.work, "step1.txt"), "utf8")).toBe("x");
});

it("says so when results did not fit the context that the answer was written from", async () => {
  const names = ["a", "b", "c", "d", "e", "f"];
  const files = Object.fromEntries(names.map((name) => [name, `${name}1 2 3 4 5\n`.repeat(2000)]));
  const script = [plans(...names.map((path) => ["file_read", { path }])), says("Sum.")];
  const { call, start, nextQuestion } = await bootAgent(script, { files, context: 8192 });
  await call("agent.set", { id: "apollia", field: "planning", value: "always" });
  const { id } = await start();
  await decide({ call, nextQuestion }, "plan", "once");
  expect((await call("task.wait", { id })).output).toMatch(/^\[Some results did not fit/);
});
