import * as z from "zod";
import { clip, messageOf, parseInput, type Tool, toJsonSchema } from "#kernel";
import type { RunControls } from "#plugins/agents";
import type { Plan, Step, Verdict } from "./plan-records.ts";

export const MOST_STEPS = 12;
const LONGEST_REMARK = 500;

type Consulted<T> = { value: T } | { misfit: string };

/** Small models write a stand-in such as "{{result}}" or "text from step 1" where they were asked for null. */
const STAND_IN = /\{\{[^{}]{1,80}\}\}|(?:step|étape)[ _]?\d/gi;

/** What the person wrote themselves, such as step1.txt, is no stand-in. */
const hasStandIn = (input: unknown, message: string): boolean =>
  (JSON.stringify(input).match(STAND_IN) ?? []).some(
    (found) => !message.toLowerCase().includes(found.toLowerCase()),
  );

const criticSchema = z.object({ reason: z.string(), ok: z.boolean() });

/** What the tool says against these arguments, if anything. The gate gets them as written, and parses them itself. */
function faultOf(tool: Tool, input: unknown): string | undefined {
  try {
    parseInput(tool.input, input);
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}

/** The engine is held to each tool's arguments, but a plan is accepted without them: they can be worked out later. */
function planSchema(
  { tools, sheet }: RunControls,
  fewest: number,
): z.ZodType<{ steps: { goal: string; tool: string; arguments?: unknown }[] }> {
  const variants = [...tools].map(([name, tool]) => {
    const own = toJsonSchema(tool.input);
    // A reference points from the root of its schema, so it would not hold inside this one.
    const shown = JSON.stringify(own).includes('"$ref"') ? { type: "object" } : own;
    return z
      .object({
        goal: z.string(),
        tool: z.literal(name),
        arguments: z
          .unknown()
          .optional()
          .meta({ anyOf: [shown, { type: "null" }] }),
      })
      .meta({
        description: tool.describeFor?.(sheet.id) ?? tool.description,
        required: ["goal", "tool", "arguments"],
      });
  });
  const step = z.discriminatedUnion("tool", variants as [(typeof variants)[number]], {
    error: `name one of ${[...tools.keys()].join(", ")}`,
  });
  return z.object({ steps: z.array(step).min(fewest).max(MOST_STEPS) });
}

async function tryTwice<T>(
  request: string,
  attempt: (request: string) => Promise<Consulted<T>>,
): Promise<Consulted<T>> {
  const first = await attempt(request);
  if ("value" in first) return first;
  return attempt(`${request}\nYour last try was not valid: ${clip(first.misfit, LONGEST_REMARK)}`);
}

const listSteps = (steps: Step[]): string =>
  steps.map((step) => `\n- ${step.tool} ${clip(JSON.stringify(step.arguments ?? step.goal), 200)}`).join("");

export async function makeSteps(controls: RunControls, earlier: Plan[]): Promise<Consulted<Step[]>> {
  if (controls.tools.size === 0) return { value: [] };
  const done = earlier.flatMap(({ steps }) => steps).filter(({ state }) => state === "ok");
  const last = earlier.at(-1);
  const request = [
    `Plan the tool calls that this request needs: as few as possible, at most ${MOST_STEPS}, and none if no tool is needed.`,
    'Give each step its arguments. If they depend on the result of an earlier step, write "arguments": null.',
    ...(last?.approval === "revised" ? [`Change this plan as the person asks:${listSteps(last.steps)}`] : []),
    ...(done.length > 0 ? [`Already done, do not repeat:${listSteps(done)}`] : []),
  ].join("\n");
  const schema = planSchema(controls, controls.requireTool && !last ? 1 : 0);
  const made = await tryTwice(request, (text) => controls.consult("plan", text, schema));
  if ("misfit" in made) return made;
  return {
    value: made.value.steps.map(({ goal, tool, arguments: input = null }, index) => {
      const isOpen =
        faultOf(controls.tools.get(tool) as Tool, input) ||
        (index > 0 && hasStandIn(input, controls.message));
      return { goal: clip(goal, LONGEST_REMARK), tool, arguments: isOpen ? null : input, state: "pending" };
    }),
  };
}

export function extractArguments(controls: RunControls, step: Step, tool: Tool): Promise<Consulted<unknown>> {
  const schema = z.unknown().meta({ ...toJsonSchema(tool.input) });
  return tryTwice(`Next step: ${step.goal}\nGive the arguments for ${step.tool}.`, async (text) => {
    const given = await controls.consult("arguments", text, schema);
    const misfit = "value" in given && faultOf(tool, given.value);
    return misfit ? { misfit } : given;
  });
}

export async function askCritic(controls: RunControls, answer: string): Promise<Verdict> {
  const request = `Proposed answer:\n${answer}\n\nCheck it. Was all of the request done, and does the answer agree with the results above? Give a short reason, then "ok": true or false.`;
  const reply = await controls.consult("verification", request, criticSchema);
  if ("misfit" in reply) return { verdict: "unverified", reason: "The critic gave no usable verdict." };
  return { verdict: reply.value.ok ? "passed" : "failed", reason: clip(reply.value.reason, LONGEST_REMARK) };
}
