import * as z from "zod";
import { defineOperation, fromCommand, type Operation } from "#kernel";
import { type Envelope, MESSAGE_STATES } from "./leases.ts";
import { findRecipient, type Parts, sendMessage, textField } from "./sending.ts";

const agentField = z.string().max(100).describe("The agent whose mailbox it is.");
const named = z.strictObject({ id: z.string().max(100).describe("The message's id.") });
const receiptSchema = z.object({ id: z.string(), agent: z.string() });
const envelopeSchema = receiptSchema.extend({
  sender: z.string().nullable().describe("An agent, or null for the person."),
  state: z.enum(MESSAGE_STATES),
  deliveries: z.int(),
  sentAt: z.string(),
  task: z.string().nullable().describe("The task that holds the lease."),
  leasedUntil: z.string().nullable(),
});

const withDates = (envelope: Envelope): z.output<typeof envelopeSchema> => ({
  ...envelope,
  sentAt: new Date(envelope.sentAt).toISOString(),
  leasedUntil: envelope.leasedUntil === null ? null : new Date(envelope.leasedUntil).toISOString(),
});

export function mailboxOperations(parts: Parts): Operation[] {
  const { store, journal, agents, leases } = parts;

  function change(
    id: string,
    entry: string,
    apply: (id: string) => void,
  ): Promise<{ id: string; agent: string }> {
    return store.commit(
      () => {
        const { agent } = leases.get(id, store.changeTime());
        apply(id);
        journal.append(entry, { message: id, to: agent });
        return { id, agent };
      },
      { durable: true },
    );
  }

  return [
    defineOperation({
      name: "mailbox.send",
      summary: "Leave a message in an agent's mailbox. This does not start the agent.",
      route: "POST /mailbox",
      input: z.strictObject({
        agent: agentField,
        message: textField.meta({ description: "The text. - reads standard input.", ...fromCommand("dash") }),
      }),
      output: receiptSchema,
      command: { arguments: ["agent", "message"], say: "Sent {id} to {agent}." },
      async handler({ agent, message }, { notice }) {
        const receipt = await sendMessage(parts, agent, message);
        const { access } = agents.sheet(receipt.agent);
        const missing = ["mailbox_take", "mailbox_ack"].filter((tool) => !access.includes(tool));
        if (missing.length > 0)
          notice(`To deal with its mail, "${receipt.agent}" needs ${missing.join(" and ")} in its access.`);
        return receipt;
      },
    }),
    defineOperation({
      name: "mailbox.list",
      summary: "List the messages that have not been acknowledged, oldest first.",
      route: "GET /mailbox",
      input: z.strictObject({ agent: agentField.optional() }),
      output: z.array(envelopeSchema),
      command: {
        arguments: ["agent"],
        columns: ["id", "agent", "sender", "state", "deliveries", "sentAt"],
        empty: "There is no message.",
      },
      handler: ({ agent }) =>
        leases.list(agent === undefined ? agent : findRecipient(agents, agent), Date.now()).map(withDates),
    }),
    defineOperation({
      name: "mailbox.show",
      summary: "Show a message with its text and its marks, without taking it.",
      route: "GET /mailbox/{id}",
      input: named,
      output: envelopeSchema.extend({
        marks: z.object({
          untrusted: z.array(z.string()).readonly(),
          private: z.array(z.string()).readonly(),
        }),
        message: z.string(),
      }),
      command: { arguments: ["id"] },
      handler({ id }) {
        const { text, marks, ...envelope } = leases.get(id, Date.now());
        return { ...withDates(envelope), marks, message: text };
      },
    }),
    defineOperation({
      name: "mailbox.requeue",
      summary: "Put a leased or set-aside message back in its place in the queue.",
      route: "POST /mailbox/{id}/requeue",
      input: named,
      output: receiptSchema,
      command: { arguments: ["id"], say: "{id} waits for {agent}." },
      handler: ({ id }) => change(id, "mailbox.requeued", leases.requeue),
    }),
    defineOperation({
      name: "mailbox.remove",
      summary: "Delete a message, whatever its state.",
      route: "DELETE /mailbox/{id}",
      input: named,
      output: receiptSchema,
      command: { arguments: ["id"], say: "Removed {id}." },
      handler: ({ id }) => change(id, "mailbox.removed", leases.remove),
    }),
  ];
}
