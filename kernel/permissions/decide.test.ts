import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { decide } from "./decide.ts";
import { findAddresses } from "./marks.ts";
import { matchesPrefix } from "./rules.ts";
import { FAMILIES } from "./tool.ts";

const rule = (effect, prefix = null) => ({ id: effect, effect, tool: "t", prefix, agent: null });
const verdict = (family, facts = {}) => {
  const subject = { kind: "text", value: "x" };
  const base = {
    tool: { name: "t", family },
    subject,
    marks: { untrusted: [], private: [] },
    rules: [],
    consents: new Set(),
    grants: new Set(),
    developerMode: false,
  };
  const decision = decide({ ...base, ...facts });
  return decision.verdict === "ask" ? decision.answers.join() : `${decision.verdict} by ${decision.by}`;
};
const everything = (family) => ({
  rules: [rule("allow")],
  consents: new Set([family]),
  grants: new Set(["t", family]),
});

describe("decide", () => {
  it("lets a deny rule win over everything, even for a read", () => {
    for (const family of ["read", "exempt", "write_or_delete"]) {
      expect(verdict(family, { ...everything(family), rules: [rule("allow"), rule("deny")] })).toBe(
        "refuse by rule",
      );
    }
  });

  it("allows reads, and asks for the rest unless a rule, a consent or a grant covers it", () => {
    expect(verdict("read")).toBe("allow by family");
    expect(verdict("send_external")).toBe("once,always,refuse");
    expect(verdict("send_external", { rules: [rule("allow", "x")] })).toBe("allow by rule");
    expect(verdict("send_external", { rules: [rule("allow", "y")] })).toBe("once,always,refuse");
    expect(verdict("send_external", { consents: new Set(["send_external"]) })).toBe("allow by consent");
    expect(verdict("send_external", { consents: new Set(["write_or_delete"]) })).toBe("once,always,refuse");
    expect(verdict("send_external", { grants: new Set(["t"]) })).toBe("allow by grant");
  });

  it("always asks for unclassified tools and for those that say so", () => {
    expect(verdict("unclassified", everything("unclassified"))).toBe("once,refuse");
    const tool = { name: "t", family: "write_or_delete", alwaysAsks: true };
    expect(verdict(tool.family, { ...everything(tool.family), tool })).toBe("once,refuse");
  });

  it("waives the question for code only with developer mode, a prefix and a simple command together", () => {
    const subject = { kind: "command", value: "git status", simple: true };
    const all = {
      ...everything("execute_code"),
      subject,
      rules: [rule("allow", "git")],
      developerMode: true,
    };
    expect(verdict("execute_code", all)).toBe("allow by rule");
    for (const lack of [
      { developerMode: false },
      { rules: [rule("allow")] },
      { subject: { ...subject, simple: false } },
    ]) {
      expect(verdict("execute_code", { ...all, ...lack })).toBe("once,refuse");
    }
  });
});

describe("containment", () => {
  const both = { untrusted: ["site"], private: ["folder"] };
  const web = { name: "t", family: "read", wayOut: true };
  const get = { kind: "url", value: "https://example.org/", bare: true };

  it("asks for a way out only with both marks, and not for a bare GET that is vouched for", () => {
    expect(verdict("read", { tool: web, marks: both })).toBe("once,run,refuse");
    expect(verdict("read", { tool: web, marks: { ...both, private: [] } })).toBe("allow by family");
    expect(verdict("read", { tool: web, marks: { ...both, untrusted: [] } })).toBe("allow by family");
    expect(verdict("read", { tool: { ...web, connection: "folder" }, marks: both })).toBe("allow by family");
    expect(verdict("read", { tool: web, marks: both, subject: get, vouched: true })).toBe("allow by family");
    expect(verdict("read", { tool: web, marks: both, subject: { ...get, bare: false }, vouched: true })).toBe(
      "once,run,refuse",
    );
  });

  it("asks for a change that cannot be undone, unless a rule or a grant names the tool", () => {
    const family = "write_or_delete";
    const held = { marks: { ...both, private: [] }, consents: new Set([family]), grants: new Set([family]) };
    expect(verdict(family, held)).toBe("once,run,refuse");
    expect(verdict(family, { ...held, tool: { name: "t", family, undoable: true } })).toBe(
      "allow by consent",
    );
    expect(verdict(family, { ...held, grants: new Set(["t"]) })).toBe("allow by grant");
    expect(verdict(family, { ...held, rules: [rule("allow")] })).toBe("allow by rule");
    expect(verdict("unclassified", { ...everything("unclassified"), marks: both })).toBe("once,refuse");
  });

  it("only ever adds questions", () => {
    const some = (...values) => fc.subarray(values);
    const flag = fc.boolean();
    const facts = fc.record({
      tool: fc.record({
        name: fc.constant("t"),
        family: fc.constantFrom(...FAMILIES),
        wayOut: flag,
        undoable: flag,
        alwaysAsks: flag,
      }),
      subject: fc.constantFrom(
        get,
        { kind: "command", value: "x", simple: true },
        { kind: "text", value: "x" },
      ),
      rules: some(rule("allow"), rule("allow", "x"), rule("deny", "x")),
      consents: some(...FAMILIES).map((list) => new Set(list)),
      grants: some("t", ...FAMILIES).map((list) => new Set(list)),
      ...{ vouched: flag, inBatch: flag, developerMode: flag },
    });
    fc.assert(
      fc.property(facts, (given) => {
        const [plain, marked] = [verdict("", given), verdict("", { ...given, marks: both })];
        if (plain.startsWith("refuse") || plain === "once,refuse") expect(marked).toBe(plain);
        if (marked.startsWith("allow")) expect(plain).toMatch(/^allow/);
      }),
      { numRuns: 2000 },
    );
  });

  it("finds the addresses in a sentence, with and without its punctuation", () => {
    expect(findAddresses("See (https://Example.org/a_(b)#top), then www.example.net.")).toEqual(
      expect.arrayContaining(["https://example.org/a_(b)", "https://www.example.net/"]),
    );
  });
});

it.each([
  ["allow", "path", "/a/b", "/a/b/c", true],
  ["allow", "path", "/a/b", "/a/bc", false],
  ["deny", "path", "/caf\u00e9", "/cafe\u0301/x", true],
  ["allow", "command", "git", "gitx status", false],
  ["allow", "command", "git status", "git  status -s", true],
  ["allow", "url", "https://example.org/docs", "https://example.org/docs/a?b", true],
  ["allow", "url", "https://example.org/docs", "https://example.org/docs-old", false],
  ["allow", "url", "https://example.org/docs", "https://example.org/docs/../admin", false],
  ["allow", "url", "https://example.org/", "https://example.org.example.net/", false],
  ["allow", "url", "https://example.org/", "https://example.org@example.net/", false],
  ["deny", "url", "https://example.org/admin", "http://WWW.example.org.:8080//%61dmin/x", true],
  ["deny", "url", "https://example.org/", "https://notexample.org/", false],
])("%s %s prefix %s against %s: %s", (effect, kind, prefix, value, expected) => {
  expect(matchesPrefix(rule(effect, prefix), { kind, value })).toBe(expected);
});
