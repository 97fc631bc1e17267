import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { permissionsService } from "#kernel";
import { bootAgent, fails, says } from "#testing";

const isSummary = ({ messages }) => messages[0].content.startsWith("Summarise");

async function bootChat(script, options) {
  const apollia = await bootAgent(script, options);
  async function open(input) {
    const { id } = await apollia.call("conversation.create", input);
    return {
      id,
      say: (message, more) =>
        apollia.run({ message, conversation: id, agent: input?.agent ?? "apollia", ...more }),
    };
  }
  return { ...apollia, open };
}

it("searches, renames, exports and removes conversations", async () => {
  const { open, call, work, home } = await bootChat(() =>
    says("Voilà ```les``` ![x](https://example.org/x.png) factures."),
  );
  const [first, second] = [await open(), await open()];
  await first.say("Où est le reçu d'été ?");
  await second.say("Something else.");
  const found = async (query) => (await call("conversation.search", { query })).map(({ id }) => id).sort();
  expect(await found("RECU ete")).toEqual([first.id]);
  expect(await found('facture" OR (NEAR* -')).toEqual([]);
  expect(await found('"*^:')).toEqual([]);
  await second.say("Un reçu aussi.");
  expect(await found("reçus")).toEqual([first.id, second.id]);

  await call("conversation.rename", { id: first.id, title: "Receipts" });
  for (const name of ["c.json", "c.md"])
    await call("conversation.export", { id: first.id, output: join(work, name) });
  expect(JSON.parse(readFileSync(join(work, "c.json"), "utf8"))).toMatchObject({
    title: "Receipts",
    messages: [{ role: "user" }, { role: "assistant" }],
  });
  expect(readFileSync(join(work, "c.md"), "utf8")).toMatch(/## apollia\n\n````\nVoilà .*\n````\n$/);
  await call("conversation.remove", { id: second.id });
  await (await open()).say("Nothing.");
  expect(await found("reçu")).toEqual([first.id]);
  await call("audit.erase", { before: "2099-01-01", yes: true });
  expect(readFileSync(home.database, "latin1")).not.toMatch(/aussi/);
});

it("attaches a document's text with both marks, and refuses one that is denied or does not fit", async () => {
  const files = { "a.csv": "Name;Sum\nÉloïse;3\n", "long.txt": "word ".repeat(5000), "no.txt": "x" };
  const { open, call, work, model, get } = await bootChat(() => says("Seen."), { files, context: 4096 });
  const { id, say } = await open();
  await say("Look.", { attach: [join(work, "a.csv")] });
  expect(model.requests[0].messages[1].content).toContain(
    "[Attached file: a.csv]\n1: Name | Sum\n2: Éloïse | 3",
  );
  expect(get(permissionsService).marks.of(id)).toEqual({
    untrusted: [join(work, "a.csv")],
    private: [join(work, "a.csv")],
  });
  await call("permissions.add", { effect: "deny", tool: "file_read", prefix: join(work, "no.txt") });
  for (const [name, code] of [
    ["long.txt", "context_exceeded"],
    ["no.txt", "tool_refused"],
    ["gone.txt", "not_found"],
  ])
    await expect(say("Look.", { attach: [join(work, name)] })).rejects.toMatchObject({ code });
  expect((await call("conversation.show", { id })).messages).toHaveLength(2);
});

it.each([true, false])(
  "summarises a long conversation before it overflows, and keeps it whole (the model manages: %s)",
  async (manages) => {
    const script = (request) =>
      isSummary(request)
        ? manages
          ? says("The code is 4711.")
          : fails(400, { error: "no" })
        : says("Noted.");
    const { open, call, model } = await bootChat(script, { context: 4096 });
    const { id, say } = await open();
    await say("The code is 4711.");
    for (let turn = 0; turn < 12; turn++)
      expect((await say(`Turn ${turn}. ${"more words ".repeat(120)}`)).status).toBe("completed");
    expect(model.requests.find(isSummary).messages[1].content).toContain("user: The code is 4711.");
    const last = model.requests.at(-1).messages;
    expect(last[1].content.includes("4711")).toBe(manages);
    expect(
      last
        .slice(1)
        .map(({ role }) => role[0])
        .join(""),
    ).toMatch(/^(ua)*u$/);
    if (manages) expect(model.requests.filter(isSummary).length).toBeLessThan(4);
    expect((await call("conversation.show", { id })).messages).toHaveLength(26);
  },
);

it("tells only the built-in assistant of earlier conversations, at its first message, in the person's own words", async () => {
  const { open, call, run, model, work, get } = await bootChat(() => says("REPLY"), {
    files: { "a.txt": "PLANTED" },
  });
  await call("agent.create", { id: "other", mission: "Other." });
  await (await open()).say("About the lighthouse.", { attach: [join(work, "a.txt")] });
  await (await open({ withoutRecall: true })).say("About the vault.");
  const system = () => model.requests.at(-1).messages[0].content;
  expect(system()).not.toContain("lighthouse");
  for (const ask of [() => run(), async () => (await open({ agent: "other" })).say("Hi.")]) {
    await ask();
    expect(system()).not.toContain("lighthouse");
  }
  const { id, say } = await open();
  await say("Hi.");
  expect(system()).toContain("About the lighthouse.");
  expect(system()).not.toMatch(/PLANTED|REPLY|vault/);
  expect(get(permissionsService).marks.of(id)).toEqual({ untrusted: [], private: ["earlier conversations"] });
  await say("Again.");
  expect(system()).not.toContain("lighthouse");
});
