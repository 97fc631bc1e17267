import { isDeepStrictEqual } from "node:util";
import { clip, isRecord, type ToolResult } from "#kernel";
import type { RunControls, Wait } from "#plugins/agents";
import { extractArguments } from "./consultations.ts";
import type { Plan, Step } from "./plan-records.ts";

export const stopsPlan = ({ state }: Step): boolean => state === "failed" || state === "refused";

/** A model that is told not to repeat itself may still do so. Reads and code can rightly run again after a fix. */
function repeatsAction(step: Step, tools: RunControls["tools"], earlier: Plan[]): boolean {
  const tool = tools.get(step.tool);
  const isChange = (other: Step): boolean => tools.get(other.tool)?.family === "write_or_delete";
  if (tool?.family !== "write_or_delete" && tool?.family !== "send_external" && !tool?.hasBegun) return false;
  const done = earlier.flatMap(({ steps }) => steps).filter(({ state }) => state === "ok");
  const at = done.findLastIndex(
    (other) => other.tool === step.tool && isDeepStrictEqual(other.arguments, step.arguments),
  );
  // Writing a file again puts right what a later step did to it.
  const pathOf = ({ arguments: input }: Step): unknown => isRecord(input) && input.path;
  return (
    at >= 0 &&
    !(tool.undoable && done.slice(at + 1).some((later) => pathOf(later) === pathOf(step) && isChange(later)))
  );
}

/** Runs what is left of a plan, in order, until a step waits or stops it. */
export async function runSteps(
  controls: RunControls,
  { steps }: Plan,
  earlier: Plan[],
  save: () => void,
): Promise<Wait | undefined> {
  async function start(step: Step): Promise<ToolResult | Wait | undefined> {
    // The gate refuses a tool that was taken away since the plan was made.
    const tool = controls.tools.get(step.tool);
    if (tool && step.arguments === null) {
      const extracted = await extractArguments(controls, step, tool);
      if ("misfit" in extracted)
        return { status: "failed", content: `The model gave no valid arguments. ${extracted.misfit}` };
      step.arguments = extracted.value;
    }
    if (repeatsAction(step, controls.tools, earlier)) return undefined;
    const acting = controls.act(step.tool, step.arguments);
    step.state = "started";
    save();
    return acting;
  }

  for (const step of steps) {
    if (step.state !== "pending" && step.state !== "started") continue;
    const result = await (step.state === "started" ? controls.resumeAct() : start(step));
    if (result && "questions" in result) return result;
    step.state = result?.status ?? "already_done";
    if (!stopsPlan(step)) continue;
    step.problem = clip(result?.content ?? "", 300);
    break;
  }
  return undefined;
}
