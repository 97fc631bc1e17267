import * as z from "zod";
import {
  contentCopiesPoint,
  defineOperation,
  definePlugin,
  eventsService,
  journalService,
  operationsPoint,
  storeService,
} from "#kernel";
import { agentsService, plannersPoint } from "#plugins/agents";
import { planVerified } from "./index.ts";
import { createPlanRecords, PLANS_MIGRATION, type RunState, runStateSchema } from "./plan-records.ts";
import { createPlanner } from "./planner.ts";
import { stopsPlan } from "./steps.ts";

/** A step that can no longer run is shown as skipped, however its plan or its task came to an end. */
function present({ rejected: _rejected, ...run }: RunState, hasEnded: boolean): RunState {
  for (const plan of run.plans) {
    const isDeclined = plan.approval === "refused" || plan.approval === "expired";
    if (!hasEnded && !isDeclined && plan === run.plans.at(-1) && !plan.steps.some(stopsPlan)) continue;
    for (const step of plan.steps) if (step.state === "pending") step.state = "skipped";
  }
  return run;
}

export const plansPlugin = definePlugin({
  name: "plans",
  needs: {
    store: storeService,
    journal: journalService,
    events: eventsService,
    copies: contentCopiesPoint,
    operations: operationsPoint,
    agents: agentsService,
    planners: plannersPoint,
  },
  migrations: [PLANS_MIGRATION],
  setup({ store, journal, events, copies, operations, agents, planners }) {
    const records = createPlanRecords(store, agents.tasks);
    copies.add(records.copies);
    planners.add(
      createPlanner(records, ({ task, within, sheet }, { verdict, reason }) => {
        const about = { task, within, agent: sheet.id, verdict };
        store.defer(() => journal.append(planVerified.name, about, reason));
        events.emit(planVerified, { ...about, reason });
      }),
    );
    operations.add(
      defineOperation({
        name: "task.plan",
        summary: "Show a task's plans, the state of each step, and the verdicts.",
        route: "GET /tasks/{id}/plan",
        input: z.strictObject({ id: z.string().max(200).describe("A task.") }),
        output: z.array(runStateSchema).describe("The task's own run, and each nested run that planned."),
        command: {
          arguments: ["id"],
          empty: "This task has no plan: it made none, or its content was erased.",
        },
        handler({ id }) {
          const { endedAt } = agents.tasks.get(id);
          return records.ofTask(id).map((run) => present(run, endedAt !== null));
        },
      }),
    );
  },
});
