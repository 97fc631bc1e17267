import { ApolliaError, clip, codeOf, toApolliaError } from "#kernel";
import type { Planner, RunControls, RunOutcome, Wait } from "#plugins/agents";
import { askCritic, makeSteps } from "./consultations.ts";
import type { Plan, PlanRecords, RunState, Verdict } from "./plan-records.ts";
import { readsAsSeveralSteps } from "./several-steps.ts";
import { runSteps, stopsPlan } from "./steps.ts";

const MOST_REPLANS = 2;

const TIERS: Record<RunState["autonomy"], { waits: boolean; verifies: boolean }> = {
  assisted: { waits: true, verifies: false },
  supervised: { waits: true, verifies: true },
  bounded_autonomous: { waits: false, verifies: true },
  long_autonomous: { waits: false, verifies: true },
};

export type VerdictListener = (controls: RunControls, verdict: Verdict) => void;

/** Comes first in the answer, where neither a preview nor a calling agent's limit can cut it off. */
const marked = (marks: (string | undefined)[], answer: string): string =>
  [...marks.flatMap((mark) => (mark ? [`[${mark}]`] : [])), answer].join("\n");

/** A later plan makes up for one that stopped only if it ran something. */
function describeStop(plans: Plan[]): string | undefined {
  const steps =
    plans.findLast((plan) => plan.steps.some((step) => step.state === "ok" || stopsPlan(step)))?.steps ?? [];
  const index = steps.findIndex(stopsPlan);
  const step = steps[index];
  if (!step) return undefined;
  const what = step.state === "failed" ? "failed" : "was refused";
  return `The plan stopped: step ${index + 1} of ${steps.length} (${step.tool}) ${what}. ${step.problem}`;
}

/** One stretch of a planned run: from its start or a wait, to its answer or the next wait. */
async function runStretch(
  controls: RunControls,
  state: RunState,
  save: () => void,
  onVerdict: VerdictListener,
): Promise<RunOutcome> {
  const { plans } = state;
  const { waits, verifies } = TIERS[state.autonomy];

  /** A stop from outside ends the task. Running out of steps, calls or time only ends the checking. */
  function explain(error: unknown): string {
    const isStopped = controls.signal.aborted && codeOf(controls.signal.reason) !== "timeout";
    const { code, message } = toApolliaError(error);
    if (isStopped || code === "internal") throw error;
    return message;
  }

  function keepRejected(
    { answer, reason, plan }: NonNullable<RunState["rejected"]>,
    why: string,
  ): RunOutcome {
    const since = plans
      .slice(plan + 1)
      .flatMap(({ steps }) =>
        steps.filter((step) => step.state !== "pending" && step.state !== "already_done"),
      )
      .map((step) => `${step.tool} (${step.state})`);
    const marks = [
      `Failed verification: ${reason}`,
      `It was not corrected. ${why}`,
      since.length > 0 ? `Steps since this answer was written: ${since.join(", ")}.` : undefined,
      describeStop(plans.slice(0, plan + 1)),
    ];
    return controls.conclude(marked(marks, answer));
  }

  function seekApproval(plan: Plan): Wait | undefined {
    const name = String(plans.length);
    const { outcome, value } = controls.takeAnswer(name) ?? {};
    if (!outcome) {
      const steps = plan.steps.map(({ goal, tool, arguments: input }) => ({
        goal,
        tool,
        arguments: input ?? "worked out when the step runs",
      }));
      const reason = "Approving it grants no permission: a step that needs one still asks.";
      return {
        questions: [
          controls.ask(name, { reason, arguments: { steps }, answers: ["once", "answer", "refuse"] }),
        ],
      };
    }
    if (outcome === "once") plan.approval = "approved";
    else if (outcome === "answer") {
      plan.approval = "revised";
      controls.note(`The person read the plan and asks: ${value}`);
    } else plan.approval = outcome === "expired" ? "expired" : "refused";
    return undefined;
  }

  async function verify(plan: Plan, answer: string): Promise<Verdict> {
    // A negative verdict would send the model looking for a way round the refusal.
    if (plan.steps.some((step) => step.state === "refused"))
      return { verdict: "unverified", reason: "A step was refused." };
    controls.notice("Checking the answer.");
    return askCritic(controls, answer).catch((error: unknown) => ({
      verdict: "unverified",
      reason: explain(error),
    }));
  }

  /** Gives nothing when another plan is due. */
  async function follow(plan: Plan): Promise<RunOutcome | undefined> {
    const question = plan.approval === "pending" && seekApproval(plan);
    if (question) return question;
    if (plan.approval === "revised") return undefined;
    if (plan.approval === "refused" || plan.approval === "expired") {
      const why = `The plan was ${plan.approval === "refused" ? "refused" : "not approved in time"}, so none of its steps ran.`;
      return state.rejected ? keepRejected(state.rejected, why) : controls.conclude(why);
    }

    const wait = await runSteps(controls, plan, plans.slice(0, -1), save);
    if (wait) return wait;
    save();
    const stop = describeStop(plans);
    const answer = await controls.draft(
      stop
        ? `${stop}\nTell the person what was done and what was not.`
        : "Now answer the request. Call no tool.",
    );
    const gap = controls.hasLostResults()
      ? "Some results did not fit the model's context, so this was written without them."
      : undefined;
    if (!verifies) return controls.conclude(marked([stop, gap], answer));

    const { verdict, reason } = await verify(plan, answer);
    plan.verification = { verdict, reason };
    onVerdict(controls, plan.verification);
    const failures = plans.filter(({ verification }) => verification?.verdict === "failed").length;
    if (verdict !== "failed" || failures > MOST_REPLANS) {
      const label = { passed: undefined, failed: "Failed verification", unverified: "Not verified" }[verdict];
      return controls.conclude(marked([label && `${label}: ${reason}`, stop, gap], answer));
    }
    state.rejected = { answer, reason, plan: plans.length - 1 };
    controls.note(`You answered: ${clip(answer, 1000)}\nA check of your answer found a problem: ${reason}`);
    controls.notice(`The answer failed its check, so a new plan follows. ${reason}`);
    return undefined;
  }

  try {
    for (let plan = plans.at(-1); ; plan = undefined) {
      if (!plan) {
        controls.notice("Planning.");
        const made = await makeSteps(controls, plans);
        if ("misfit" in made) {
          // Once the person has seen a plan, acting without one would go behind their back.
          if (plans.length === 0 && controls.sheet.planning === "auto") {
            controls.notice("The model gave no valid plan, so it goes on without one.");
            return await controls.proceed();
          }
          throw new ApolliaError(
            "plan_invalid",
            `The model gave no valid plan in two tries. ${made.misfit} Ask for less at once, set planning to "auto" or "never", or use a stronger model.`,
          );
        }
        plan = { approval: waits && made.value.length > 0 ? "pending" : "not_needed", steps: made.value };
        plans.push(plan);
      }
      const outcome = await follow(plan);
      if (outcome) return outcome;
      save();
    }
  } catch (error) {
    if (!state.rejected) throw error;
    return keepRejected(state.rejected, explain(error));
  } finally {
    if (plans.length > 0) save();
  }
}

export function createPlanner(records: PlanRecords, onVerdict: VerdictListener): Planner {
  return {
    name: "plans",
    hasPlan: (key) => records.read(key) !== undefined,
    run(controls) {
      const { key, sheet, within, message, tools, hasOpenCall } = controls;
      const stored = records.read(key);
      const wantsPlan = sheet.planning === "always" || (tools.size > 0 && readsAsSeveralSteps(message));
      // An open call without a plan belongs to a run that began directly, and so goes on directly.
      if (!stored && (hasOpenCall || !wantsPlan)) return controls.proceed();
      const state = stored ?? { agent: sheet.id, within, autonomy: sheet.autonomy, plans: [] };
      return runStretch(controls, state, () => records.save(controls, state), onVerdict);
    },
  };
}
