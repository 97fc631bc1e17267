import Sqlite from "better-sqlite3";
import fc from "fast-check";
import { expect, it, vi } from "vitest";
import * as z from "zod";
import {
  approvalsService,
  FAMILIES,
  gateService,
  permissionsService,
  startBudget,
  storeService,
} from "#kernel";
import { boot } from "#testing";

const NOTHING = { steps: 0, toolCalls: 0, seconds: 0 };
const CONSENTABLE = ["read_personal", "write_or_delete", "send_external"];

/** One tool for each family, named after it, which reports each time it really runs. */
async function bootGate(onRun, normalise = (value) => value) {
  const kernel = await boot({ plugins: [] });
  const tool = (family) => ({
    name: family,
    brings: "nothing",
    family,
    input: z.strictObject({ value: z.string() }),
    subject: ({ value }) => ({ kind: "text", value: normalise(value) }),
    run: async ({ value }) => onRun(family, value) ?? "done",
  });
  const tools = new Map(FAMILIES.map((family) => [family, tool(family)]));
  const [gate, store, approvals, permissions] = [
    gateService,
    storeService,
    approvalsService,
    permissionsService,
  ].map(kernel.get);
  const caller = (agent, toolCalls = 100, grants = []) => ({
    ...{
      agent,
      task: agent,
      thread: agent,
      tools: () => tools,
      grants: new Set(grants),
      resultLimit: 1000,
      folders: () => [],
      sources: () => [],
    },
    budget: startBudget({ steps: 1, toolCalls, seconds: 60 }, NOTHING),
  });
  const answer = async ({ questions: [question] }, choice) => {
    const { id } = await store.commit(() => approvals.open(question, undefined));
    return approvals.answer(id, choice);
  };
  return { kernel, gate, store, permissions, caller, answer };
}
const request = (name, value, id = "call") => ({ id, name, arguments: JSON.stringify({ value }) });

it("runs no sensitive call without a matching decision, and no call past the budget", async () => {
  const ran = [];
  const { kernel, gate, store, permissions, caller, answer } = await bootGate((family, value) => {
    // Another connection sees only what is committed.
    const last = outside.prepare("SELECT body FROM journal ORDER BY seq DESC").pluck().get();
    ran.push({ family, value, entry: JSON.parse(last) });
  });
  const outside = new Sqlite(kernel.home.database, { readonly: true });

  const family = fc.constantFrom(...FAMILIES);
  const value = fc.constantFrom("a", "ab", "b");
  const step = fc.oneof(
    {
      weight: 6,
      arbitrary: fc.record({
        call: family,
        value,
        choice: fc.constantFrom("once", "always", "refuse", "none"),
        swapTo: fc.option(value, { freq: 2 }),
      }),
    },
    fc.record({
      rule: family,
      effect: fc.constantFrom("allow", "deny"),
      prefix: fc.option(value),
      mine: fc.boolean(),
    }),
    fc.record({ consent: family, mine: fc.boolean() }),
    fc.record({ revokeAll: fc.constant(true) }),
  );
  let round = 0;
  const seen = new Set();

  await fc.assert(
    fc.asyncProperty(
      fc.array(step, { maxLength: 16, size: "max" }),
      fc.subarray([...FAMILIES]),
      fc.nat(14),
      async (steps, grants, limit) => {
        const agent = `agent${round++}`;
        const me = caller(agent, limit, grants);
        // What the person has really decided, kept apart from the product's own tables.
        let known = { rules: [], consents: [] };
        let started = 0;

        async function attempt(name, text, id, answered) {
          const ruled = (effect) =>
            known.rules.some(
              (rule) => rule.effect === effect && rule.rule === name && text.startsWith(rule.prefix ?? ""),
            );
          const standing =
            CONSENTABLE.includes(name) &&
            (ruled("allow") || known.consents.includes(name) || grants.includes(name));
          const approved = answered?.value === text && answered.choice !== "refuse";
          const entitled =
            !ruled("deny") &&
            answered?.choice !== "refuse" &&
            (["read", "exempt"].includes(name) || standing || approved);
          ran.length = 0;
          const outcome = await gate
            .call(me, request(name, text, id), id !== "fresh")
            .catch((error) => error);
          started += ran.length;
          expect(ran.length).toBe(entitled && outcome.code !== "budget_exceeded" ? 1 : 0);
          for (const { entry } of ran) {
            expect(entry).toMatchObject({ kind: "tool.started", agent, tool: name });
            seen.add(entry.by);
          }
          seen.add(outcome.code ?? outcome.status);
          return outcome;
        }

        for (const [index, next] of steps.entries()) {
          const owner = next.mine ? agent : "someone-else";
          if (next.rule) {
            await store.commit(() =>
              permissions.addRule({
                effect: next.effect,
                tool: next.rule,
                prefix: next.prefix,
                agent: owner,
              }),
            );
            if (next.mine) known.rules.push(next);
          } else if (next.consent) {
            await store.commit(() => permissions.addConsent(owner, next.consent));
            if (next.mine) known.consents.push(next.consent);
          } else if (next.revokeAll) {
            await store.commit(() => permissions.forgetAgent(agent));
            known = { rules: [], consents: [] };
          } else {
            const outcome = await attempt(next.call, next.value, `call${index}`);
            if (outcome.status !== "ask") continue;
            const offered = outcome.questions[0].answers.includes(next.choice);
            if (offered) await answer(outcome, next.choice);
            if (offered && next.choice === "always") known.consents.push(next.call);
            await attempt(next.call, next.swapTo ?? next.value, `call${index}`, offered ? next : undefined);
            await store.commit(() => {});
            // An answer is used once: the same call again is on its own.
            await attempt(next.call, next.value, `call${index}`);
          }
        }
        me.budget.close();
        expect(started).toBeLessThanOrEqual(limit);
      },
    ),
    { numRuns: 150 },
  );
  outside.close();
  const branches = ["family", "rule", "consent", "grant", "answer", "ask", "refused", "budget_exceeded"];
  expect([...seen]).toEqual(expect.arrayContaining(branches));
});

it("asks again when the target has changed since the answer", async () => {
  let target = "/before";
  const onRun = vi.fn();
  const { gate, caller, answer } = await bootGate(onRun, () => target);
  const me = caller("a");
  await answer(await gate.call(me, request("write_or_delete", "link")), "once");
  target = "/after";
  expect(await gate.call(me, request("write_or_delete", "link"), true)).toMatchObject({
    questions: [{ target: "/after" }],
  });
  expect(onRun).not.toHaveBeenCalled();
});

it("does not run on a consent that is revoked in the same commit, nor once the run is stopped", async () => {
  const onRun = vi.fn();
  const { gate, store, permissions, caller } = await bootGate(onRun);
  const { id } = await store.commit(() => permissions.addConsent("a", "write_or_delete"));
  void store.commit(() => permissions.revoke(id));
  expect((await gate.call(caller("a"), request("write_or_delete", "x"))).status).toBe("ask");

  const [me, reason] = [caller("a", 1, ["write_or_delete"]), new Error("stopped")];
  const call = gate.call(me, request("write_or_delete", "x"));
  me.budget.stop(reason);
  await expect(call).rejects.toBe(reason);
  expect(onRun).not.toHaveBeenCalled();
});

it("syncs the entry of a sensitive call to disk, and not that of a read", async () => {
  const { gate, store, caller } = await bootGate(() => {});
  const levels = [];
  const me = caller("a", 10, ["write_or_delete"]);
  for (const name of ["read", "write_or_delete", "read"]) {
    store.defer(() => levels.push(store.database.pragma("synchronous", { simple: true })));
    await gate.call(me, request(name, "x"));
  }
  expect(levels).toEqual([1, 2, 1]);
});

it("runs nothing when the journal cannot be written", async () => {
  const onRun = vi.fn();
  const { gate, store, caller } = await bootGate(onRun);
  await store.commit(() => {});
  store.database.pragma("max_page_count = 1");
  await expect(gate.call(caller("a"), request("read", "x".repeat(50_000)))).rejects.toMatchObject({
    code: "disk_full",
  });
  expect(onRun).not.toHaveBeenCalled();
});

it("does not wait for a tool that hangs once the run is stopped, and caps a long result", async () => {
  const { gate, caller } = await bootGate((_family, value) =>
    value === "hang" ? new Promise(() => me.budget.stop(reason)) : "x".repeat(5000),
  );
  const [me, reason] = [caller("a"), new Error("stopped")];
  expect((await gate.call(me, request("read", "long"))).content).toMatch(/^x{1000}… \[4000 more/);
  await expect(gate.call(me, request("read", "hang"))).rejects.toBe(reason);
});
