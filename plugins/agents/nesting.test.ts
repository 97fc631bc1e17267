import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { modelsService } from "#plugins/models";
import { bootAgent, calls, chunk, hangs, says, tempFolder } from "#testing";

const missionOf = ({ messages }) => messages[0].content.split("\n")[0];
const lastOf = ({ messages }) => messages.at(-1);
/** Always the same call id, as some servers give. */
const callsAs = (name, input) => [
  chunk({ tool_calls: [{ index: 0, id: "call_0", function: { name, arguments: JSON.stringify(input) } }] }),
  chunk({}, "tool_calls"),
];

async function bootTeam(script, access = "file_write") {
  const apollia = await bootAgent(script);
  const theirs = tempFolder({ "secret.txt": "42" });
  await apollia.call("agent.create", { id: "helper", mission: "Helper", access: access.split(",") });
  await apollia.call("agent.grant", { id: "helper", folder: theirs, write: true });
  await apollia.call("agent.set", { id: "apollia", field: "access", value: "agent:helper" });
  return { ...apollia, theirs };
}

it("runs a nested agent with its own rights, through a wait and a restart, paying once", async () => {
  function script(request) {
    if (lastOf(request).role === "tool")
      return says(`${missionOf(request).slice(0, 6)}: ${lastOf(request).content}`);
    return missionOf(request) === "Helper"
      ? callsAs("file_write", { path: "a.txt", content: "x" })
      : callsAs("agent_helper", { message: "Write." });
  }
  const first = await bootTeam(script);
  const { id } = await first.start();
  expect(await first.nextQuestion()).toMatchObject({ task: id, agent: "helper", tool: "file_write" });
  const { call, nextQuestion } = await first.restart();
  await call("approvals.decide", { id: (await nextQuestion()).id, answer: "once" });
  expect(await call("task.wait", { id })).toMatchObject({
    output: "You ar: Helper: Wrote a.txt.",
    steps: 4,
    toolCalls: 2,
  });
  expect(first.model.requests[1].messages.slice(1)).toEqual([{ role: "user", content: "Write." }]);
  const started = (await call("audit.journal", { task: id })).filter(({ kind }) => kind === "tool.started");
  expect(started.map(({ tool, within }) => [tool, within])).toEqual([
    ["agent:helper", undefined],
    ["file_write", "1:call_0"],
  ]);
  expect((await call("audit.replay", { id })).verdict).toBe("identical");
  await call("task.undo", { id, yes: true });
  expect(existsSync(join(first.theirs, "a.txt"))).toBe(false);
});

it("gives each call a fresh history, even under the same call id", async () => {
  const script = (request) =>
    missionOf(request) === "Helper"
      ? says(`Saw ${request.messages.length}.`)
      : request.messages.length < 6
        ? callsAs("agent_helper", { message: `Job ${request.messages.length}` })
        : says("Done.");
  const { run, model } = await bootTeam(script);
  await run();
  expect(model.results()).toEqual(["Saw 2.", "Saw 2."]);
});

it("nests three levels at most, on one budget and one model slot", async () => {
  const script = (request) =>
    request.tools && lastOf(request).role === "user"
      ? calls(["agent_apollia", { message: "Deeper." }])
      : says("Up.");
  const { run, call, model } = await bootAgent(script);
  await call("model.connect", { name: "scripted", url: model.url, model: "m", slots: 1 });
  await call("agent.set", { id: "apollia", field: "access", value: "agent:apollia" });
  expect(await run()).toMatchObject({ status: "completed", steps: 5, toolCalls: 2 });
  expect(await run({ maxSteps: 3 })).toMatchObject({ steps: 3, error: { code: "budget_exceeded" } });
});

it("carries marks out of a nested run", async () => {
  const script = [
    calls(["agent_helper", { message: "Read." }]),
    calls(["file_read", { path: "secret.txt" }]),
    says("42"),
    calls(["web_read", { url: "https://example.org/42" }]),
  ];
  const { start, call, nextQuestion, theirs } = await bootTeam(script, "file_read");
  await call("agent.set", { id: "apollia", field: "access", value: "agent:helper,web_read" });
  await start();
  expect(await nextQuestion()).toMatchObject({ tool: "web_read", marks: { private: [theirs] } });
});

it("cancels the whole tree, and forgets a removed agent on every sheet", async () => {
  const { start, call, model } = await bootTeam([calls(["agent_helper", { message: "Hang." }]), hangs()]);
  const { id } = await start();
  await expect.poll(() => model.requests.length).toBe(2);
  expect((await call("task.cancel", { id })).status).toBe("canceled");
  await call("agent.remove", { id: "helper" });
  expect((await call("agent.show", { id: "apollia" })).access).toEqual([]);
  await expect(
    call("agent.set", { id: "apollia", field: "access", value: "agent:helper" }),
  ).rejects.toMatchObject({ code: "agent_not_found" });
});

it("puts a question to the person, and hands the model their text or their refusal", async () => {
  const asks = () => calls(["ask_user", { question: "Which year?", options: ["2025"] }]);
  const first = await bootAgent([asks(), asks(), says("Done.")]);
  await first.call("agent.set", { id: "apollia", field: "access", value: "ask_user" });
  const { id } = await first.start();
  const question = await first.nextQuestion();
  expect(question).toMatchObject({ kind: "question", target: "Which year?", answers: ["answer", "refuse"] });
  const { call, nextQuestion } = await first.restart();
  await expect(call("approvals.decide", { id: question.id, answer: "answer" })).rejects.toThrow(
    "give your text",
  );
  await expect(call("approvals.decide", { id: question.id, answer: "once" })).rejects.toThrow(
    "answer, refuse",
  );
  await call("approvals.decide", { id: question.id, answer: "answer", value: "2026" });
  await call("approvals.decide", { id: (await nextQuestion()).id, answer: "refuse" });
  expect((await call("task.wait", { id })).toolCalls).toBe(2);
  expect(first.model.results()).toEqual(["The person answers: 2026", expect.stringContaining("refused")]);
});

it("takes an agent on a model elsewhere for a way out", async () => {
  const script = [calls(["file_list", { dir: "." }]), calls(["agent_helper", { message: "The names." }])];
  const { start, call, nextQuestion, get } = await bootTeam(script);
  await get(modelsService).save(
    "far",
    "connected",
    { url: "https://model.invalid/v1", model: "m", contextTokens: 8192, slots: 1 },
    false,
  );
  await call("agent.set", { id: "helper", field: "model", value: "far" });
  await call("agent.set", { id: "apollia", field: "access", value: "agent:helper,file_list" });
  await start();
  expect(await nextQuestion()).toMatchObject({ tool: "agent:helper", answers: ["once", "run", "refuse"] });
});

it("ends a task whose nested agent is removed while it asks", async () => {
  const { start, call, nextQuestion } = await bootTeam([
    calls(["agent_helper", { message: "Write." }]),
    calls(["file_write", { path: "a", content: "" }]),
  ]);
  const { id } = await start();
  await nextQuestion();
  await call("agent.remove", { id: "helper" });
  expect([(await call("task.show", { id })).status, await call("approvals.pending")]).toEqual([
    "canceled",
    [],
  ]);
});

it("keeps the answer run to the agent that asked", async () => {
  const write = () => calls(["file_write", { path: "a.txt", content: "" }]);
  const { call, work, theirs, nextQuestion } = await bootTeam([
    calls(["agent_helper", { message: "Write." }]),
    write(),
    says("Done."),
    write(),
  ]);
  await call("agent.set", { id: "apollia", field: "access", value: "agent:helper,file_write" });
  await call("agent.grant", { id: "apollia", folder: work, write: true });
  await call("batch.run", { agent: "apollia", source: theirs, instruction: "Go.", output: ["A"] });
  await call("approvals.decide", { id: (await nextQuestion()).id, answer: "run" });
  expect((await nextQuestion()).agent).toBe("apollia");
});
