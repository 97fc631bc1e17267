import { rmSync, symlinkSync, truncateSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, it } from "vitest";
import { boot, bootAgent, calls, says, tempFolder } from "#testing";
import { LIMITS } from "./folder.ts";
import { parseManifest } from "./front-matter.ts";

const manifest = (name, more = "") =>
  `---\nname: ${name}\ndescription: About ${name}.\n${more}---\nSteps of ${name}.`;
const read = (input) => calls(["skill_read", { name: "invoices", ...input }]);

async function bootSkilled(script, files = {}, options = {}) {
  const apollia = await bootAgent(script, options);
  const folder = tempFolder({ "SKILL.md": manifest("invoices", "allowed-tools: file_write\n"), ...files });
  await apollia.call("skill.add", { folder });
  rmSync(folder, { recursive: true });
  await apollia.call("skill.add", { folder: tempFolder({ "SKILL.md": manifest("other") }) });
  await apollia.call("agent.create", {
    id: "clerk",
    mission: "Clerk",
    access: [],
    sources: ["skill:invoices"],
  });
  return apollia;
}

it("shows an agent the descriptions of its own skills, and grants only skill_read", async () => {
  const script = [
    read({}),
    read({ file: "./notes/rates.md" }),
    read({ name: "other" }),
    ...["../other/SKILL.md", ".env", "logo.png"].map((file) => read({ file })),
    says("Done."),
  ];
  const logo = Buffer.from("89504e470d0a1a0a0000000d4948445200000001", "hex");
  const { run, model } = await bootSkilled(script, {
    "notes/rates.md": "20 %",
    ".env": "KEY=1",
    "logo.png": logo,
  });
  await run({ agent: "clerk" });
  expect(model.requests[0].tools.map((tool) => tool.function.name)).toEqual(["skill_read"]);
  expect(model.requests[0].tools[0].function.description).toMatch(/skills:\n- invoices: About invoices\.$/);
  expect(JSON.stringify(model.requests[0])).not.toContain("Steps of");
  expect(model.results()).toEqual([
    expect.stringMatching(/^Steps of invoices\.\n\n.*\nnotes\/rates\.md$/),
    "20 %",
    "You have no such skill. Yours are: invoices.",
    expect.stringContaining("no such file"),
    expect.stringContaining("no such file"),
    expect.stringContaining("not text"),
  ]);
});

it("pages a long file without losing a character", async () => {
  const text = Array.from({ length: 1500 }, (_, index) => `${index} é😀`).join("\n");
  let whole = "";
  function script({ messages }) {
    const { role, content } = messages.at(-1);
    if (role !== "tool") return read({ file: "long.md" });
    const [, page = content, offset] = /^(.*)\n\[\d+ more characters: .* (\d+)\.\]$/s.exec(content) ?? [];
    whole += page;
    return offset ? read({ file: "long.md", offset }) : says("Done.");
  }
  const { run } = await bootSkilled(script, { "long.md": text }, { context: 8192 });
  expect((await run({ agent: "clerk" })).toolCalls).toBeGreaterThan(1);
  expect(whole).toBe(text);
});

it("marks a run that read a skill as untrusted, and not as private", async () => {
  const { call, start, nextQuestion } = await bootSkilled([
    read({}),
    calls(["mailbox_send", { agent: "clerk", message: "Hi." }]),
  ]);
  await call("agent.set", { id: "clerk", field: "access", value: "mailbox_send" });
  await call("permissions.consent", { agent: "clerk", family: "write_or_delete" });
  await start({ agent: "clerk" });
  expect((await nextQuestion()).marks).toEqual({ untrusted: ["skill_read"], private: [] });
});

it("keeps a replaced skill ticked, and unticks a removed one", async () => {
  const { call } = await bootSkilled([], { "old.md": "Old." });
  const folder = tempFolder({ "SKILL.md": manifest("invoices") });
  await expect(call("skill.add", { folder })).rejects.toMatchObject({ code: "already_exists" });
  await call("skill.add", { folder, replace: true });
  expect((await call("skill.show", { name: "invoices" })).files).toMatchObject([{ path: "SKILL.md" }]);
  expect((await call("agent.show", { id: "clerk" })).sources).toEqual(["skill:invoices"]);
  await call("skill.remove", { name: "invoices" });
  await call("skill.add", { folder });
  expect((await call("agent.show", { id: "clerk" })).sources).toEqual([]);
});

it("reads SKILL.md as editors save it", async () => {
  const { call } = await boot();
  const text =
    "\ufeff--- \r\nname: devis\r\ndescription: >\r\n  Rédige un devis :\r\n  prix en €.\r\n---\r\nUn.\r\n---\r\nDeux.\r\n";
  for (const encoding of ["utf8", "utf16le"]) {
    await call("skill.add", {
      folder: tempFolder({ "SKILL.md": Buffer.from(text, encoding) }),
      replace: true,
    });
    expect(await call("skill.show", { name: "devis" })).toMatchObject({
      description: "Rédige un devis : prix en €.",
      instructions: "Un.\n---\nDeux.",
    });
  }
});

it("refuses what is not a skill, and keeps nothing of it", async () => {
  const { call, home } = await boot();
  const holding = (text) => tempFolder({ "SKILL.md": text, "big.md": "" });
  const [linked, large] = [holding(manifest("a")), holding(manifest("a"))];
  symlinkSync(tempFolder(), join(linked, "outside"));
  truncateSync(join(large, "big.md"), LIMITS.fileBytes + 1);
  for (const [folder, message] of [
    [tempFolder(), "has no SKILL.md"],
    [join(linked, "SKILL.md"), "is not a folder"],
    [join(linked, "absent"), "is not a folder"],
    [holding("Just text."), 'begin with a line "---"'],
    [holding("---\n---\n"), "name: required"],
    [holding(manifest("Bad--Name")), "single hyphens"],
    [holding("---\nname: a\ndescription: Use when: ever\n---\n"), /\(3:\d+\).*needs quotes/],
    [linked, "outside is a link"],
    [large, "big.md is over 10 MB"],
    [home.root, "data folder"],
  ])
    await expect(call("skill.add", { folder })).rejects.toThrow(message);
  expect(await call("skill.list")).toEqual([]);
});

it("gives one visible line or a coded error, whatever the front matter holds", async () => {
  const escaped = (text) =>
    [...text].map((each) => `\\U${each.codePointAt(0).toString(16).padStart(8, "0")}`).join("");
  const hiding = fc.string({
    unit: fc.constantFrom("a", " ", "\n", "\x1b", "\u200b", "\u202e", "\u{e0041}", "\ufe01"),
  });
  await fc.assert(
    fc.asyncProperty(hiding, async (text) => {
      const { description } = await parseManifest(`---\nname: a\ndescription: "a${escaped(text)}"\n---`);
      expect(description).toMatch(/^a+( a+)*$/);
    }),
  );
  const noise = fc.string({ unit: fc.constantFrom(..."[]{}:-&*!|>'\"#? \na", "---", "description: ") });
  await fc.assert(
    fc.asyncProperty(noise, async (text) => {
      const outcome = await parseManifest(`---\nname: a\n${text}\n---`).then(
        ({ name }) => name,
        ({ code }) => code,
      );
      expect(["a", "skill_invalid"]).toContain(outcome);
    }),
  );
});
