import * as z from "zod";
import { clip, defineTool, Suspension, type Tool } from "#kernel";
import type { Frame, RunParts } from "./frame.ts";
import type { Sheet } from "./index.ts";
import { modelOf, type Sheets } from "./sheets.ts";

/** The task's own agent counts as one. */
export const DEEPEST_NESTING = 3;

/** The agent, and every one that it can reach through `agent:ID`. */
export function teamOf(sheets: Sheets, id: string): Sheet[] {
  const ids = new Set([id]);
  for (const member of ids)
    for (const access of sheets.get(member).access) ids.add(calledAgent(access) ?? id);
  return [...ids].map(sheets.get);
}

export const calledAgent = (access: string): string | undefined => /^agent:(.+)$/.exec(access)?.[1];

const input = z.strictObject({
  message: z.string().min(1).describe("All that it needs: it sees nothing else."),
});

/** One tool for each agent that this one may call. `turn` counts the replies of the caller, since models reuse call ids. */
export function agentTools(parts: RunParts, frame: Frame, sheet: Sheet, turn: () => number): Tool[] {
  const { store, messages, sheets, models } = parts;
  const { task, depth } = frame;
  const ids = sheet.access.flatMap((access) => calledAgent(access) ?? []);
  if (ids.length === 0 || depth >= DEEPEST_NESTING) return [];

  function placeOf(call: string): { within: string; thread: string } {
    const within = [frame.within, `${turn()}:${encodeURIComponent(call.toWellFormed())}`]
      .filter(Boolean)
      .join("/");
    return { within, thread: `${task.id}/${within}` };
  }
  const hasBegun = (call: string): boolean => messages.first(placeOf(call).thread) !== undefined;

  function isElsewhere(agent: string): boolean {
    try {
      const { remote, name } = modelOf(sheets.get(agent), models);
      return remote === true && name !== frame.model.name;
    } catch {
      return true;
    }
  }

  const callable = sheets.list().filter(({ id, enabled }) => enabled && ids.includes(id));
  return callable.map(({ id: agent, mission }) =>
    defineTool({
      name: `agent:${agent}`,
      description: `Hand a job to another agent, and get its answer. Its mission: ${clip(mission, 200)}`,
      // Each of its own calls passes the gate, and marks the task that both belong to.
      family: "exempt",
      brings: "nothing",
      // Except that the message itself leaves the machine, if the other agent's model is elsewhere.
      wayOut: isElsewhere(agent),
      hasBegun,
      input,
      subjectKind: "text",
      subject: ({ message }) => ({ kind: "text", value: message }),
      async run({ message }, _subject, { call }) {
        const [place, model] = [placeOf(call), modelOf(sheets.get(agent), models)];
        if (!hasBegun(call))
          await store.commit(() =>
            messages.append(place.thread, task.id, { role: "user", content: message }),
          );
        const outcome = await frame.run({ ...frame, ...place, agent, model, depth: depth + 1 });
        if ("questions" in outcome) throw new Suspension(outcome.questions);
        return outcome.output;
      },
    }),
  );
}
