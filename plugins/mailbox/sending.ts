import * as z from "zod";
import { createId, type Journal, type Permissions, type Store, type ToolScope } from "#kernel";
import type { Agents } from "#plugins/agents";
import type { Leases } from "./leases.ts";

export interface Parts {
  store: Store;
  journal: Journal;
  permissions: Permissions;
  agents: Agents;
  leases: Leases;
}

export const textField = z.string().max(100_000).regex(/\S/, "write something");

/** Takes `ID` or `agent:ID`, and gives the first. Throws `agent_not_found`. */
export const findRecipient = (agents: Agents, name: string): string =>
  agents.sheet(name.replace(/^agent:/, "")).id;

/** Resolves once the message is synced to disk. Without `from`, the person sends it, and it bears no mark. */
export function sendMessage(
  { store, journal, permissions, agents, leases }: Parts,
  to: string,
  text: string,
  from?: ToolScope,
): Promise<{ id: string; agent: string }> {
  const id = createId("message");
  return store.commit(
    () => {
      // Looked up here, so that nothing lands in the mailbox of an agent that has just been removed.
      const agent = findRecipient(agents, to);
      const marks = from ? permissions.marks.of(from.thread) : { untrusted: [], private: [] };
      leases.send({ id, agent, sender: from?.agent ?? null, text, marks }, store.changeTime());
      const run = { task: from?.task, within: from?.within, agent: from?.agent };
      journal.append("mailbox.sent", { ...run, message: id, to: agent }, text);
      return { id, agent };
    },
    { durable: true },
  );
}
