import { isDeepStrictEqual } from "node:util";
import { clip, type Tool, type ToolResult } from "#kernel";
import type { RunControls, Wait } from "#plugins/agents";
import { extractArguments } from "./consultations.ts";
import type { Plan, Step } from "./plan-records.ts";

export const stopsPlan = ({ state }: Step): boolean => state === "failed" || state === "refused";

/** A model that is told not to repeat itself may still do so. Reads and code can rightly run again after a fix. */
function repeatsAction(step: Step, tool: Tool | undefined, earlier: Plan[]): boolean {
  if (tool?.family !== "write_or_delete" && tool?.family !== "send_external") return false;
  const isSame = (done: Step): boolean =>
    done.state === "ok" && done.tool === step.tool && isDeepStrictEqual(done.arguments, step.arguments);
  return earlier.some(({ steps }) => steps.some(isSame));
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
    if (repeatsAction(step, tool, earlier)) return undefined;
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
