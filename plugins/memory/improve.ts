import * as z from "zod";
import { defineOperation, fromCommand, type Journal, type Operation, type Store } from "#kernel";
import type { Models } from "#plugins/models";
import type { Profile } from "./profile.ts";

const CARRIED = ["role", "function", "tools"] as const;
const SYSTEM =
  "Rewrite the person's request to an assistant so that it is clear and precise. Keep its meaning, its language, " +
  "and every name and figure. Invent nothing, and do not answer it. Write only the rewritten request.";

export function improveOperation(
  profile: Profile,
  { models, store, journal }: { models: Models; store: Store; journal: Journal },
): Operation {
  return defineOperation({
    name: "improve",
    summary: "Have a model reword a request, knowing your role, function and tools. Nothing is run.",
    route: "POST /improvements",
    input: z.strictObject({
      text: z
        .string()
        .trim()
        .min(1, "give a request")
        .max(20_000)
        .meta({ description: "The request, or - for standard input.", ...fromCommand("dash") }),
      model: z.string().optional().describe("The model, if not the default one."),
    }),
    output: z.object({ text: z.string() }),
    command: { arguments: ["text"], say: "{text}" },
    async handler({ text, model: name }, { signal }) {
      const model = models.resolve(name ?? null);
      const fields = profile.fields();
      const carried = CARRIED.filter((field) => fields[field]);
      const about = carried.map((field) => `\n${field}: ${fields[field]}`).join("");
      const system = about ? `${SYSTEM}\n\nAbout the person:${about}` : SYSTEM;
      await store.commit(() => journal.append("request.improved", { model: model.name, carried }));
      const messages = [{ role: "user", content: text }] as const;
      const reply = await model.complete({ system, messages, tools: [], sampling: {} }, signal);
      return { text: reply.text.trim() };
    },
  });
}
