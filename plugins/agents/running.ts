import { ApolliaError } from "#kernel";
import type { Frame, RunParts } from "./frame.ts";
import { runLoop } from "./loop.ts";
import type { RunOutcome } from "./planning.ts";
import { assembleRun } from "./run-assembly.ts";
import { createControls, runKey } from "./run-controls.ts";
import { summariseIfCrowded } from "./summarising.ts";

export const noPlanner = (): ApolliaError =>
  new ApolliaError(
    "feature_unavailable",
    'No plugin that is ready plans. Set planning to "never", or see: apollia-os status',
  );

/** Runs an agent, directly or by a plan, until it answers or must wait. */
export async function runAgent(parts: RunParts, frame: Frame): Promise<RunOutcome> {
  let run = assembleRun(parts, frame);
  if (frame.task.conversation && (await summariseIfCrowded(parts, frame, run)))
    run = assembleRun(parts, frame);
  if (frame.task.batch) return runLoop(run);
  const [planner] = parts.planners.list();
  if (parts.sheets.get(frame.agent).planning === "never" && !planner?.hasPlan(runKey(frame)))
    return runLoop(run);
  if (!planner) throw noPlanner();
  return planner.run(createControls(parts, frame, run));
}
