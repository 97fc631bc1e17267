import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, it } from "vitest";
import { bootAgent, calls, says, tempFolder } from "#testing";

/** The message is the list of calls to make, one at each step. */
function obey({ messages }) {
  const next = JSON.parse(messages[1].content)[messages.filter(({ role }) => role === "tool").length];
  return next ? calls(next) : says("Done.");
}

async function bootMemory() {
  const apollia = await bootAgent(obey, { files: { "mail.txt": "Hello." } });
  for (const id of ["a", "b"])
    await apollia.call("agent.create", { id, mission: "Help.", access: ["file_read"], sources: ["memory"] });
  await apollia.call("agent.grant", { id: "a", folder: apollia.work });
  const file = join(tempFolder(), "notes.jsonl");
  return {
    ...apollia,
    file,
    async act(agent, ...steps) {
      await apollia.run({ agent, message: JSON.stringify(steps) });
      return apollia.model.results();
    },
    load(lines, options = {}) {
      writeFileSync(
        file,
        lines.map((line) => (typeof line === "string" ? line : JSON.stringify(line))).join("\n"),
      );
      return apollia.call("memory.import", { agent: "a", file, ...options });
    },
    list: (agent = "a") => apollia.call("memory.list", { agent }),
    find: async (query) => (await apollia.call("memory.search", { agent: "a", query })).map(({ key }) => key),
  };
}
const write = (key, value, more = {}) => ["memory_write", { key, value, ...more }];
const search = (query) => ["memory_search", { query }];
const CLEAN = { untrusted: [], private: [] };

it("gives the tools to the ticked source alone, and each agent its own notes", async () => {
  const { act, call } = await bootMemory();
  await act("a", write("supplier", "Crème from Lyon"));
  expect((await act("a", search("cremes")))[0]).toContain("Crème from Lyon");
  expect((await act("b", search("creme")))[0]).toContain("No note");
  await call("agent.create", { id: "c", mission: "Help.", access: ["memory_search"] });
  expect((await act("c", search("creme")))[0]).toContain("There is no tool");
});

it("replaces facts, adds up events, and finds a procedure by its trigger", async () => {
  const { act, list, find, call } = await bootMemory();
  const event = { kind: "episodic" };
  await act(
    "a",
    ...[
      write("rate", "five"),
      write("rate", "six"),
      write("call", "one", event),
      write("call", "two", event),
    ],
    write("close", "Lock the books.", { kind: "procedural", triggers: ["month end"] }),
  );
  expect((await list()).map(({ value }) => value)).toEqual(["Lock the books.", "two", "one", "six"]);
  expect([await find("five"), await find("month")]).toEqual([[], ["close"]]);
  const forget = (input) => call("memory.forget", { agent: "a", ...input });
  await expect(forget({})).rejects.toMatchObject({ code: "invalid_input" });
  await expect(forget({ key: "call" })).rejects.toMatchObject({ code: "confirmation_required" });
  expect(await forget({ key: "rate" })).toEqual({ forgotten: 1 });
  expect(await find("six")).toEqual([]);
  expect(await forget({ all: true, yes: true })).toEqual({ forgotten: 3 });
});

it("hands a reader the marks of the notes that it is shown, and no others", async () => {
  const { act, list, work } = await bootMemory();
  await act("a", write("clean", "apple"), ["file_read", { path: "mail.txt" }], write("tainted", "pear"));
  await act("a", search("apple"), write("first", "x"), search("pear"), write("second", "x"));
  await act("a", write("tainted", "plum"));
  const marks = Object.fromEntries((await list()).map((note) => [note.key, note.marks]));
  const second = { untrusted: [work], private: [work] };
  expect(marks).toEqual({ clean: CLEAN, first: CLEAN, second, tainted: CLEAN });
});

it("leaves nothing to a later agent of the same id, even if the plugin was off meanwhile", async () => {
  const { load, restart } = await bootMemory();
  await load([{ key: "k", value: "secret" }]);
  const off = await restart({ config: '[plugins]\ndisabled = ["memory"]\n' });
  await off.call("agent.remove", { id: "a" });
  await off.call("agent.create", { id: "a", mission: "New." });
  const { call } = await off.restart({ config: "" });
  expect(await call("memory.list", { agent: "a" })).toEqual([]);
  expect(await call("memory.search", { agent: "a", query: "secret" })).toEqual([]);
});

it("ranks all the words first, then by score, and reads any query as words", async () => {
  const { load, find } = await bootMemory();
  await load([
    { key: "k1", value: "red wine", score: 0.9 },
    { key: "k2", value: "red wine", score: 0.1 },
    { key: "k3", value: "red red red", score: 1 },
  ]);
  expect(await find("red wine")).toEqual(["k1", "k2", "k3"]);
  const noise = fc.array(
    fc.oneof(
      fc.constantFrom('"', "*", "NOT", "NEAR(", "title:", "^", "-", "\0"),
      fc.string({ unit: "binary" }),
    ),
  );
  await fc.assert(
    fc.asyncProperty(noise, async (parts) => {
      expect(await find(`wine ${parts.join(" ")}`)).toContain("k1");
    }),
  );
});

it.each([
  ['{"key":"b","val', /Line 2 .*not complete JSON/],
  [{ key: "b", value: "v", score: 3 }, /Line 2 .*score/],
  [{ key: "b", value: "v", marks: { private: [] } }, /Line 2 .*marks.untrusted/],
  [{ key: "new", value: "other" }, /Line 2 .*line 1/],
  [{ key: "old", value: "other" }, /Line 2.*--on-conflict/],
])("imports nothing from a file with %j", async (line, message) => {
  const { load, list } = await bootMemory();
  await load([{ key: "old", value: "v" }]);
  const before = await list();
  await expect(load([{ key: "new", value: "v" }, line])).rejects.toThrow(message);
  expect(await list()).toEqual(before);
});

it("never takes a mark off a text at import, and settles conflicts as told", async () => {
  const { load, list } = await bootMemory();
  const both = { untrusted: ["an imported note"], private: ["an imported note"] };
  await load([{ key: "k", value: "v" }]);
  expect(await load([{ key: "k", value: "v", marks: CLEAN }])).toMatchObject({ unchanged: 1 });
  const other = [{ key: "k", value: "w", marks: CLEAN }];
  expect(await load(other, { onConflict: "keep" })).toMatchObject({ skipped: 1 });
  expect(await list()).toMatchObject([{ value: "v", marks: both }]);
  expect(await load(other, { onConflict: "replace", untrusted: true })).toMatchObject({ replaced: 1 });
  expect(await list()).toMatchObject([{ value: "w", marks: both }]);
});

it("exports what it imported, and imports what it exported", async () => {
  const { load, call, file } = await bootMemory();
  const text = fc.string({ unit: "binary" }).map((inner) => `<${inner}>`);
  const note = fc.record({
    key: text,
    value: text,
    kind: fc.constantFrom("semantic", "episodic", "procedural"),
    score: fc.constantFrom(0, 0.3, 1),
    triggers: fc.array(text, { maxLength: 3 }),
    writtenAt: fc.constant("2026-01-02T03:04:05.000Z"),
    marks: fc.record({ untrusted: fc.uniqueArray(text), private: fc.uniqueArray(text) }),
  });
  await fc.assert(
    fc.asyncProperty(fc.uniqueArray(note, { selector: ({ key }) => key }), async (notes) => {
      await call("memory.forget", { agent: "a", all: true, yes: true });
      await load(notes);
      await call("memory.export", { agent: "a", output: file, yes: true });
      const lines = readFileSync(file, "utf8").split("\n").slice(0, -1);
      expect(lines.map((line) => JSON.parse(line))).toEqual(notes);
      expect(await call("memory.import", { agent: "a", file })).toMatchObject({ unchanged: notes.length });
    }),
    { numRuns: 20 },
  );
});
