import { ApolliaError, bothMarks, checkGrants, type Extensions, type Tool } from "#kernel";
import type { Occasion, Tasks, WorkKind } from "./index.ts";
import type { Sheets } from "./sheets.ts";

function composeMessage({ message, file, payload }: Occasion): string {
  return [message, file && `File: ${file}`, payload && `Received:\n${payload}`].filter(Boolean).join("\n\n");
}

/** `agent:ID`: one task for that agent. */
export function agentWork(sheets: Sheets, tasks: Tasks, tools: Extensions<Tool>): WorkKind {
  function check(id: string, { message, grants }: Occasion): void {
    sheets.get(id);
    checkGrants(grants, tools);
    if (!message?.trim()) throw new ApolliaError("invalid_input", "message: say what the agent is to do.");
  }

  return {
    name: "agent",
    list: () =>
      sheets.list().flatMap(({ id, enabled, mission }) => (enabled ? [{ id, description: mission }] : [])),
    check,
    async start(agent, occasion) {
      check(agent, occasion);
      const message = composeMessage(occasion);
      const origin = occasion.payload ? "a webhook's body" : occasion.file;
      const foreign = origin ? { marks: bothMarks(origin), ownWords: occasion.message } : undefined;
      return (
        await tasks.start({ agent, message, foreign, grants: occasion.grants, limit: {}, requireTool: false })
      ).id;
    },
    stateOf(run) {
      const { status, endedAt } = tasks.get(run);
      return { status, ended: endedAt !== null };
    },
  };
}
