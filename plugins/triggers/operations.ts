import { stat } from "node:fs/promises";
import * as z from "zod";
import {
  createSigningSecret,
  defineOperation,
  fromCommand,
  type Home,
  noInput,
  type Operation,
  pathField,
} from "#kernel";
import { definitionSchema, idField, toTrigger } from "./definition.ts";
import { KEPT_FIRINGS, MOST_QUEUED } from "./firings.ts";
import { firingSchema, type Source, triggerSchema } from "./trigger.ts";
import type { Triggers } from "./triggers.ts";
import { LARGEST_PAYLOAD } from "./webhook.ts";

const named = z.strictObject({ id: idField });

function describeSource(source: Source): string {
  if (source.type === "cron") return `${source.schedule} (${source.timezone})`;
  if (source.type === "interval") return `every ${source.every}`;
  return source.type === "webhook" ? source.route : `${source.pattern ?? "files"} in ${source.path}`;
}

export function triggerOperations(triggers: Triggers, home: Home): Operation[] {
  const toggle = (verb: "enable" | "disable", summary: string): Operation =>
    defineOperation({
      name: `trigger.${verb}`,
      summary,
      route: `POST /triggers/{id}/${verb}`,
      input: named,
      output: triggerSchema,
      command: { arguments: ["id"], say: `{id} is ${verb}d. Its target is {target}.` },
      async handler({ id }) {
        await triggers[verb](id);
        return triggers.get(id);
      },
    });

  return [
    defineOperation({
      name: "trigger.add",
      summary: "Start an agent or a batch on a schedule, when a file arrives, or on a signed webhook.",
      route: "POST /triggers",
      input: definitionSchema,
      output: triggerSchema.extend({
        secret: z.string().optional().describe("A generated secret, shown only here."),
      }),
      command: { arguments: ["id", "target"] },
      async handler(input, { signal, notice }) {
        const generated = input.webhook && !input.secret ? createSigningSecret() : undefined;
        const options = { secret: input.secret ?? generated, existing: input.existing ?? false, signal };
        await triggers.add(await toTrigger(input, home), options);
        if (generated) notice("Copy the secret now: it is not shown again.");
        return { ...triggers.get(input.id), secret: generated };
      },
    }),
    defineOperation({
      name: "trigger.list",
      summary: "List the triggers.",
      route: "GET /triggers",
      input: noInput,
      output: z.array(triggerSchema.extend({ when: z.string().describe("The source, in a few words.") })),
      command: {
        columns: ["id", "target", "when", "enabled", "nextAt", "problem"],
        empty: "There is no trigger yet. See: apollia-os trigger add --help",
      },
      handler: () => triggers.list().map((trigger) => ({ ...trigger, when: describeSource(trigger.source) })),
    }),
    defineOperation({
      name: "trigger.show",
      summary: "Show a trigger.",
      route: "GET /triggers/{id}",
      input: named,
      output: triggerSchema,
      command: { arguments: ["id"] },
      handler: ({ id }) => triggers.get(id),
    }),
    toggle("enable", "Switch a trigger on. Its queued firings go on."),
    toggle("disable", "Switch a trigger off. Its runs go on, and its queued firings wait."),
    defineOperation({
      name: "trigger.remove",
      summary: "Remove a trigger with its history, its queue and its secret. Its runs go on.",
      route: "DELETE /triggers/{id}",
      input: named,
      output: z.object({ id: z.string() }),
      command: { arguments: ["id"], say: "Removed {id}." },
      async handler({ id }) {
        await triggers.remove(id);
        return { id };
      },
    }),
    defineOperation({
      name: "trigger.fire",
      summary: "Fire a trigger now, under its rule for overlaps.",
      route: "POST /triggers/{id}/fire",
      input: named.extend({
        file: pathField("As if this file had arrived.").optional(),
        payload: z
          .string()
          .max(LARGEST_PAYLOAD)
          .optional()
          .meta({
            description: "As if a webhook had sent this. - reads standard input.",
            ...fromCommand("dash"),
          }),
      }),
      output: firingSchema,
      command: { arguments: ["id"] },
      async handler({ id, file, payload }) {
        if (file) await stat(file);
        return triggers.fire(id, { cause: "manual", file, payload });
      },
    }),
    defineOperation({
      name: "trigger.history",
      summary: "List a trigger's firings, newest first.",
      route: "GET /triggers/{id}/history",
      input: named.extend({
        limit: z
          .int()
          .min(1)
          .max(2 * (KEPT_FIRINGS + MOST_QUEUED))
          .default(50)
          .describe("How many at most."),
      }),
      output: z.array(firingSchema),
      command: {
        arguments: ["id"],
        columns: ["firedAt", "cause", "status", "run", "file", "reason"],
        empty: "It has not fired yet.",
      },
      handler: ({ id, limit }) => triggers.history(id, limit),
    }),
  ];
}
