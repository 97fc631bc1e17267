import { expect } from "vitest";
import * as z from "zod";
import { approvalAsked, definePlugin, defineTool, eventsService, toolsPoint } from "#kernel";
import { bootAgent } from "./boot.ts";
import { calls, says } from "./scripted-model.ts";

export const saysJson = (value) => says(JSON.stringify(value));
export const plans = (...steps: [string, unknown][]) =>
  saysJson({ steps: steps.map(([tool, input]) => ({ goal: `Use ${tool}.`, tool, arguments: input })) });
export const judges = (ok: boolean, reason = "Because.") => saysJson({ reason, ok });

const NESTED = ["agent_apollia", { message: "Look, then report." }];

/** All that the model may reply to a request. */
function repliesTo({ response_format, tools }, serial: number) {
  const asked = response_format?.json_schema.schema.properties ?? {};
  const act = ["act", { what: String(serial) }];
  if (asked.steps) return [plans(NESTED), plans(act, ["act", null]), plans(), says("Nonsense.")];
  if (asked.ok) return [judges(false), judges(true), says("Nonsense.")];
  if (asked.what) return [saysJson(act[1]), says("Nonsense.")];
  return tools ? [calls(NESTED), calls(act), says("Done.")] : [says("Done.")];
}

/**
 * An agent that can call itself and `act`, a tool that asks each time. `check` runs one task, in which `choose` picks
 * each reply of the model and each answer to a plan, and compares what was seen from outside with the limits.
 */
export async function bootBudgetTrial() {
  let [pick, acts] = [(options) => options[0], 0];
  const probe = definePlugin({
    name: "probe",
    needs: { tools: toolsPoint },
    setup({ tools }) {
      tools.add(
        defineTool({
          name: "act",
          description: "Act.",
          family: "write_or_delete",
          input: z.strictObject({ what: z.string() }),
          subjectKind: "text",
          subject: ({ what }) => ({ kind: "text", value: what }),
          run: async () => `Act ${++acts}.`,
        }),
      );
    },
  });
  const { call, get, run, model } = await bootAgent((request, serial) => pick(repliesTo(request, serial)), {
    extra: [probe],
  });
  await call("agent.set", { id: "apollia", field: "access", value: "act,agent:apollia" });
  get(eventsService).on(approvalAsked, ({ id, kind }) => {
    const answers = [{ answer: "once" }, { answer: "answer", value: "Change it." }, { answer: "refuse" }];
    void call("approvals.decide", { id, ...(kind === "plan" ? pick(answers) : answers[0]) });
  });
  const reached = { tasks: 0, depth: 0, replans: 0, waits: 0, allSteps: 0, allCalls: 0 };
  let mode = "never";

  async function check({ planning, ...terms }, choose: (count: number) => number) {
    if (planning !== mode) await call("agent.set", { id: "apollia", field: "planning", value: planning });
    [mode, acts, model.requests.length] = [planning, 0, 0];
    pick = (options) => options[choose(options.length)];
    const task = await run({ message: "Look, then report.", ...terms });
    const entries = await call("audit.journal", { task: task.id, limit: 1000 });
    const starts = entries.filter(({ kind }) => kind === "tool.started");
    const depth = Math.max(...entries.map(({ within }) => (within ? within.split("/").length + 1 : 1)));
    const failures = entries.filter(({ verdict, within }) => verdict === "failed" && !within).length;

    expect([undefined, "budget_exceeded", "plan_invalid", "loop_detected"]).toContain(task.error?.code);
    expect(model.requests.length).toBeLessThanOrEqual(terms.maxSteps);
    expect(starts.length).toBeLessThanOrEqual(terms.maxToolCalls);
    expect(depth).toBeLessThanOrEqual(3);
    expect(failures).toBeLessThanOrEqual(3);
    expect(task.steps).toBe(model.requests.length);
    expect(starts.filter(({ tool }) => tool === "act")).toHaveLength(acts);
    if (failures > 0) expect(task.status).toBe("completed");
    if (planning === "always")
      expect((await call("audit.replay", { id: task.id })).verdict).toBe("identical");

    reached.tasks += 1;
    reached.depth = Math.max(reached.depth, depth);
    reached.replans += Number(failures > 0);
    reached.waits += Number(entries.some(({ kind }) => kind === "approval.asked"));
    reached.allSteps += Number(task.steps === terms.maxSteps);
    reached.allCalls += Number(starts.length === terms.maxToolCalls);
  }

  /** A trial that never came near a limit would prove nothing. */
  function expectCoverage() {
    expect(reached.depth).toBe(3);
    for (const [name, count] of Object.entries(reached)) expect(count, name).toBeGreaterThan(0);
  }
  return { check, reached, expectCoverage };
}
