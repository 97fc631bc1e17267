import * as z from "zod";
import { ApolliaError, defineTool, findAddresses, type Tool } from "#kernel";
import type { Delivery } from "./leases.ts";
import { findRecipient, type Parts, sendMessage, textField } from "./sending.ts";

/** The most that `present` adds to a message's text. */
const FRAME_LENGTH = 260;

const NOT_ACKNOWLEDGED = {
  stale:
    "This run holds no lease on that message, so nothing was acknowledged. The id is wrong, it is already acknowledged, or the lease has ended.",
  unread: "You have not read all of that message. Call mailbox_take for the rest, then acknowledge it.",
};

function present({ id, sender, text, part, unread }: Delivery): string {
  const continued = part.length + unread < text.length ? ", continued" : "";
  const next =
    unread > 0
      ? `${unread} more characters: call mailbox_take again.`
      : "End of the message. Once you have dealt with it, call mailbox_ack with its id.";
  return `[Id: ${id}. From ${sender ? `agent:${sender}` : "the person"}${continued}.]\n${part}\n[${next}]`;
}

export function mailboxTools(parts: Parts): Tool[] {
  const { store, permissions, agents, leases } = parts;
  return [
    defineTool({
      name: "mailbox_send",
      description:
        "Leave a message in another agent's mailbox. It reads it later, and you get no answer now.",
      family: "write_or_delete",
      brings: "nothing",
      input: z.strictObject({ agent: z.string().max(100).describe("Its id."), message: textField }),
      subjectKind: "text",
      subject: ({ agent }) => ({ kind: "text", value: findRecipient(agents, agent) }),
      async run({ message }, { value }, scope) {
        const { id, agent } = await sendMessage(parts, value, message, scope);
        return `Sent ${id} to ${agent}.`;
      },
    }),
    defineTool({
      name: "mailbox_take",
      description: "Take the next message from your mailbox. It comes back unless you acknowledge it.",
      family: "exempt",
      brings: "nothing",
      input: z.strictObject({}),
      subjectKind: "text",
      subject: () => ({ kind: "text", value: "" }),
      run: (_input, _subject, scope) =>
        store.commit(() => {
          // A run that was stopped meanwhile would hold the lease past its end.
          scope.signal.throwIfAborted();
          const delivery = leases.take(scope, store.changeTime(), scope.resultLimit - FRAME_LENGTH);
          if (!delivery) return "No message is waiting.";
          permissions.marks.add(scope.thread, delivery.marks);
          if (delivery.sender === null) permissions.marks.vouch(scope.thread, findAddresses(delivery.text));
          return present(delivery);
        }),
    }),
    defineTool({
      name: "mailbox_ack",
      description: "Acknowledge a message that you took and have dealt with. This deletes it.",
      family: "exempt",
      brings: "nothing",
      input: z.strictObject({ id: z.string().trim().max(100) }),
      subjectKind: "text",
      subject: ({ id }) => ({ kind: "text", value: id }),
      async run({ id }, _subject, scope) {
        const outcome = await store.commit(() => leases.acknowledge(scope, id, store.changeTime()));
        if (outcome !== "done") throw new ApolliaError("tool_failed", NOT_ACKNOWLEDGED[outcome]);
        return `Acknowledged ${id}.`;
      },
    }),
  ];
}
