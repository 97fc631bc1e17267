import type { Approval } from "#kernel";
import { toApolliaError } from "../kernel/errors.ts";
import { callRuntime } from "./client.ts";
import { outline } from "./render.ts";
import type { Session } from "./session.ts";
import type { EventListener, Input } from "./socket.ts";

/** A batch can ask the same thing a thousand times. */
const MOST_NAMED = 5;

/** Calls the runtime from beside a command that is under way, which a failure must not end. */
export function tell(session: Session, route: string, body: Input): Promise<unknown> {
  return callRuntime(session, { route, neverStarts: true }, body).catch((error) =>
    session.notice(toApolliaError(error).message),
  );
}

/** On a terminal it asks each question in turn. Otherwise it names it on stderr. */
export function handleQuestions(
  session: Session,
  onInterrupt: () => void,
): { onEvent: EventListener; isAsking(): boolean; close(): Promise<void> } {
  const open = new Map<string, AbortController>();
  let queue: Promise<void> = Promise.resolve();
  /** News of the questions that an answer covers comes a moment after it. */
  const granted = new Set<string>();
  let asking = false;

  async function ask(approval: Approval, { signal }: AbortController, rank: number): Promise<void> {
    if (signal.aborted || (granted.has(approval.tool) && approval.answers.includes("run"))) return;
    const { id, agent, tool, target, reason, answers } = approval;
    const heading = {
      permission: `${agent} wants to call ${tool} on ${JSON.stringify(target)}. ${reason}`,
      question: `${agent} asks: ${JSON.stringify(target)}`,
      plan: `${agent} has a plan. ${reason}`,
    }[approval.kind];
    const details = outline(approval.arguments).replace(/^/gm, "  │ ");
    if (!session.interactive) {
      if (rank <= MOST_NAMED)
        session.notice(
          `${heading}\n${approval.kind === "plan" ? `${details}\n` : ""}Waiting for: apollia-os approvals decide ${id} ${answers.join("|")}${answers.includes("answer") ? " [--value TEXT]" : ""}`,
        );
      else if (rank === MOST_NAMED + 1)
        session.notice("More calls are waiting. See: apollia-os approvals pending");
      return;
    }
    asking = true;
    session.notice(`\n${heading}\n${details}`);
    const { answer, value } = await (await import("./prompts.ts")).askApproval(approval, signal);
    asking = false;
    if (answer === "run") granted.add(tool);
    if (answer) await tell(session, "POST /approvals/{id}", { id, answer, value });
    else if (!signal.aborted) {
      abandon();
      onInterrupt();
    } else if (typeof signal.reason === "string") session.notice(`Closed from elsewhere: ${signal.reason}.`);
  }

  function abandon(): void {
    for (const closed of open.values()) closed.abort();
  }

  return {
    onEvent(name, data) {
      const { id, outcome } = data as { id: string; outcome?: string };
      if (name === "approval.closed") {
        open.get(id)?.abort(outcome);
        open.delete(id);
      }
      if (name !== "approval.asked" || open.has(id)) return;
      const closed = new AbortController();
      const rank = open.set(id, closed).size;
      queue = queue.then(() => ask(data as Approval, closed, rank));
    },
    isAsking: () => asking,
    close() {
      abandon();
      return queue;
    },
  };
}
