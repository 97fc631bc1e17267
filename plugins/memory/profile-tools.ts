import * as z from "zod";
import { defineTool, findTerms, parseQuery, type Tool } from "#kernel";
import { describeProfile, keyField, type Profile, valueField } from "./profile.ts";

export function profileTools(profile: Profile): Tool[] {
  return [
    defineTool({
      name: "profile_read",
      description: "Read the person's profile: who they are, and facts about them.",
      family: "read",
      brings: "private",
      input: z.strictObject({
        query: z.string().max(2000).optional().describe("Facts with these words come first."),
      }),
      subjectKind: "text",
      subject: ({ query = "" }) => ({ kind: "text", value: query }),
      async run({ query = "" }, _subject, { resultLimit }) {
        const { terms } = parseQuery(query);
        const facts = profile
          .facts()
          .map((each) => ({ ...each, hits: findTerms(`${each.key} ${each.fact}`, terms).length }))
          .sort((a, b) => b.hits - a.hits);
        return describeProfile(profile.fields(), facts, resultLimit) || "The profile is empty.";
      },
    }),
    defineTool({
      name: "profile_propose",
      description:
        "Propose a lasting fact about the person for their profile. They are asked each time. Not their name, role, tools or language.",
      family: "write_or_delete",
      alwaysAsks: true,
      brings: "acknowledgement",
      input: z.strictObject({ key: keyField.describe("A short title."), fact: valueField }),
      subjectKind: "text",
      subject({ key, fact }) {
        const previous = profile.checkKey(key);
        const replaces = previous ? `, instead of ${JSON.stringify(previous.fact)}` : "";
        return {
          kind: "text",
          value: key,
          effect: `Your profile will say ${JSON.stringify(fact)}${replaces}.`,
        };
      },
      async run({ key, fact }, _subject, { agent }) {
        await profile.keepFact(key, fact, agent);
        return "The fact is in the profile.";
      },
    }),
  ];
}
