import { join } from "node:path";
import { expect, it } from "vitest";
import { boot, bootAgent, calls, hangs, says } from "#testing";

it("keeps defaults and overrides apart, across a restart", async () => {
  const first = await boot();
  await first.call("agent.create", { id: "clerk", mission: "Sort.", access: ["file_read"] });
  await first.call("agent.set", { id: "clerk", field: "access", value: "file_list, file_glob" });
  await first.call("agent.set", { id: "clerk", field: "temperature", value: "0.5" });
  const { call } = await first.restart();
  expect(await call("agent.show", { id: "clerk" })).toMatchObject({
    access: ["file_list", "file_glob"],
    planning: "never",
    autonomy: "assisted",
    defaults: { access: ["file_read"] },
    overrides: { temperature: 0.5 },
  });
  expect(await call("agent.reset", { id: "clerk", field: "access" })).toMatchObject({
    access: ["file_read"],
    temperature: 0.5,
  });
  expect((await call("agent.reset", { id: "clerk" })).overrides).toEqual({});
});

it("gives a coded error for each wrong request", async () => {
  const { call, home } = await boot();
  const cases = [
    ["agent.create", { id: "apollia", mission: "x" }, "already_exists"],
    ["agent.create", { id: "Bad Id", mission: "x" }, "invalid_input"],
    ["agent.create", { id: "a", mission: "x", access: ["file_raed"] }, "invalid_input"],
    ["agent.create", { id: "a", mission: "x", model: "absent" }, "model_not_found"],
    ["agent.create", { id: "a", mission: "x", sources: ["absent"] }, "not_found"],
    ["agent.set", { id: "apollia", field: "temperature", value: "hot" }, "invalid_input"],
    ["agent.grant", { id: "apollia", folder: home.root }, "invalid_input"],
    ["agent.grant", { id: "apollia", folder: join(home.root, "..", "apollia-absent") }, "invalid_input"],
    ["agent.remove", { id: "apollia" }, "invalid_input"],
    ["task.create", { agent: "nobody", message: "x" }, "agent_not_found"],
    ["task.create", { agent: "apollia", message: " " }, "invalid_input"],
    ["task.show", { id: "task_0" }, "not_found"],
  ];
  for (const [name, input, code] of cases)
    await expect(call(name, input), name).rejects.toMatchObject({ code });
  expect(await call("agent.list")).toHaveLength(1);
});

it("passes nothing from a removed agent to a later one with its id", async () => {
  const { call } = await boot();
  await call("agent.create", { id: "a", mission: "x" });
  await call("permissions.consent", { agent: "a", family: "write_or_delete" });
  await call("permissions.add", { effect: "allow", tool: "file_write", agent: "a" });
  await call("agent.remove", { id: "a" });
  expect(await call("permissions.list")).toEqual([]);
});

it("stores a conversation, and applies a changed sheet to its next message", async () => {
  const first = await bootAgent([calls(["file_list", {}]), says("One."), says("Two.")]);
  const conversation = (await first.call("conversation.create")).id;
  await first.run({ message: "First", conversation });
  const { call } = await first.restart();
  await call("agent.set", { id: "apollia", field: "mission", value: "Be French." });
  await call("task.create", { agent: "apollia", message: "Second", conversation, wait: true });

  const { messages } = first.model.requests.at(-1);
  expect(messages.map(({ role }) => role)).toEqual([
    "system",
    "user",
    "assistant",
    "tool",
    "assistant",
    "user",
  ]);
  expect(messages[0].content).toMatch(/^Be French\./);
  expect(await call("conversation.list")).toMatchObject([{ id: conversation, title: "First" }]);
  expect((await call("conversation.show", { id: conversation })).messages.at(-1).content).toBe("Two.");
  await call("conversation.remove", { id: conversation });
  expect(await call("task.list")).toEqual([]);
});

it("takes one message at a time in a conversation, and goes on after a canceled one", async () => {
  const { call, start, run, model } = await bootAgent([hangs(), says("ok")]);
  const conversation = (await call("conversation.create")).id;
  const { id } = await start({ conversation });
  await expect(start({ conversation })).rejects.toMatchObject({ code: "conversation_busy" });
  await expect.poll(() => model.requests).toHaveLength(1);
  await call("task.cancel", { id });
  expect((await run({ conversation })).output).toBe("ok");
  expect(model.requests[1].messages.map(({ role }) => role)).toEqual(["system", "user", "assistant", "user"]);
});
