import { join } from "node:path";
import { expect, it } from "vitest";
import { answers, bootAgent, calls, says, tempFolder } from "#testing";

const tick = (call) => call("agent.set", { id: "apollia", field: "sources", value: "memory,profile" });
const propose = (key, fact) => ["profile_propose", { key, fact }];

it("asks about each fact, showing all of it, whatever was granted", async () => {
  const script = [calls(propose("Diet", "No\u200b\nmeat")), calls(propose("diet", "Vegan")), says("Done.")];
  const { call, start, nextQuestion } = await bootAgent(script);
  await tick(call);
  const { id } = await start({ grant: ["write_or_delete"] });
  const first = await nextQuestion();
  expect(first).toMatchObject({ answers: ["once", "refuse"], reason: expect.stringContaining('"No meat"') });
  await call("approvals.decide", { id: first.id, answer: "once" });
  const second = await nextQuestion();
  expect(second.reason).toContain('"Vegan", instead of "No meat"');
  await call("approvals.decide", { id: second.id, answer: "refuse" });
  await call("task.wait", { id });
  expect((await call("profile.show")).facts).toMatchObject([
    { key: "diet", fact: "No meat", author: "apollia" },
  ]);
  await call("profile.forget", { key: "Diet" });
  expect(await call("profile.show")).toEqual({ fields: {}, facts: [] });
});

it("refuses a form field in any spelling, before anyone is asked", async () => {
  const keys = [
    " NAME ",
    "user.name",
    "jobFunction",
    "Rôle",
    "tool",
    "ｎａｍｅ",
    "na\u200bme",
    "n\u0430me",
    "Langue",
    "preferred_language",
  ];
  const { call, run, model } = await bootAgent([
    calls(...keys.map((key) => propose(key, "x"))),
    says("Done."),
  ]);
  await tick(call);
  await run();
  expect(model.results()).toEqual(keys.map(() => expect.stringMatching(/not a fact|one alphabet/)));
});

/** Every secret starts with "zq". */
async function bootFilled(script) {
  const apollia = await bootAgent(script);
  const { call } = apollia;
  for (const key of ["name", "role", "function", "tools", "language"])
    await call("profile.set", { key, value: `zq${key}` });
  await call("profile.set", { key: "diet", value: "zqfact", fact: true });
  await tick(call);
  await call("agent.create", {
    id: "other",
    mission: "Other",
    access: ["agent:apollia"],
    sources: ["memory", "profile"],
  });
  const folder = tempFolder({ "notes.jsonl": '{"key":"Go","value":"Go zqnote"}', "rows.csv": "Id\n1\n" });
  for (const agent of ["apollia", "other"])
    await call("memory.import", { agent, file: join(folder, "notes.jsonl") });
  return {
    ...apollia,
    folder,
    secrets: () => [...new Set(JSON.stringify(apollia.model.requests).match(/zq[a-z]+/g))].sort(),
    async chat(agent, options = {}) {
      const { id } = await call("conversation.create", { agent, ...options });
      return apollia.run({ agent, conversation: id });
    },
  };
}
const EVERYTHING = ["zqfact", "zqfunction", "zqlanguage", "zqname", "zqrole", "zqtools"];

it("sends no memory or profile text to an agent that did not ask", async () => {
  const { call, run, chat, secrets, model, folder } = await bootFilled(({ messages }) =>
    messages[0].content === "Other" && messages.at(-1).role === "user"
      ? calls(["agent_apollia", { message: "Go." }])
      : answers({ Echo: "ok" }),
  );
  const ended = [
    await run(),
    await run({ agent: "other" }),
    await chat("other"),
    await chat("apollia", { withoutProfile: true }),
  ];
  const { id } = await call("conversation.create");
  await call("conversation.profile", { id, state: "off" });
  ended.push(await run({ conversation: id }));
  const batch = { agent: "apollia", source: join(folder, "rows.csv"), instruction: "Go.", output: ["Echo"] };
  ended.push(await call("batch.run", { ...batch, wait: true }));
  expect(ended.map(({ status }) => status)).toEqual(Array(6).fill("completed"));
  // One request for each run, and two more for each of the two that nest the built-in agent.
  expect(model.requests).toHaveLength(10);
  expect(JSON.stringify(model.requests[0].tools)).toMatch(/memory_search.*profile_read/);
  expect(secrets()).toEqual([]);
});

it.each([
  ["the built-in assistant's conversation", "apollia", [], "your profile"],
  ["an agent that asks", "other", [calls(["profile_read", {}])], "profile_read"],
])("gives the profile and the private mark to %s", async (_name, agent, first, origin) => {
  const script = [...first, calls(["memory_write", { key: "witness", value: "x" }]), says("Done.")];
  const { call, chat, secrets } = await bootFilled(script);
  await chat(agent);
  expect(secrets()).toEqual(EVERYTHING);
  expect((await call("memory.list", { agent }))[0].marks).toEqual({ untrusted: [], private: [origin] });
});

it("improves a request in one call that carries three fields, and runs nothing", async () => {
  const { call, model, secrets } = await bootFilled([says(" Better. ")]);
  expect(await call("improve", { text: "do it" })).toEqual({ text: "Better." });
  expect(secrets()).toEqual(["zqfunction", "zqrole", "zqtools"]);
  expect(model.requests.map(({ tools }) => tools)).toEqual([undefined]);
  expect(await call("task.list")).toEqual([]);
});
