import { basename } from "node:path";
import * as z from "zod";
import { clip, defineOperation, noInput, type Operation, pathField, resolveRealPath } from "#kernel";
import { readSkillFolder, type SkillFolder } from "./folder.ts";
import { skillNameField } from "./front-matter.ts";
import type { Library } from "./library.ts";

const named = z.strictObject({ name: skillNameField.describe("The skill's name.") });
const summarySchema = z.object({
  name: z.string(),
  source: z.string().describe("The name to tick in an agent's sources."),
  description: z.string().describe("Exactly as agents see it."),
  addedAt: z.string(),
});

function listRemarks({ name, asksForTools, skipped, files }: SkillFolder, folder: string): string[] {
  const binary = files.filter(({ text }) => text === null).map(({ path }) => path);
  return [
    name !== basename(folder) && `The skill is named "${name}", as its SKILL.md says, not after its folder.`,
    asksForTools && "allowed-tools is ignored: a skill grants nothing.",
    skipped.length > 0 && `Left out: ${clip(skipped.join(", "), 300)}`,
    binary.length > 0 && `Not text, so not copied: ${clip(binary.join(", "), 300)}`,
  ].filter((remark) => remark !== false);
}

export function skillOperations(library: Library, checkPath: (path: string) => void): Operation[] {
  return [
    defineOperation({
      name: "skill.add",
      summary: "Copy in a skill: a folder with a SKILL.md.",
      route: "POST /skills",
      input: z.strictObject({
        folder: pathField("The folder that holds SKILL.md."),
        replace: z.boolean().default(false).describe("Update the skill of that name. It stays ticked."),
      }),
      output: summarySchema,
      command: {
        arguments: ["folder"],
        say: "Added {name}. An agent with {source} in its sources is told: {description}",
      },
      async handler({ folder, replace }, { notice }) {
        const skill = await readSkillFolder(resolveRealPath(folder), checkPath);
        await library.add(skill, replace);
        for (const remark of listRemarks(skill, folder)) notice(remark);
        return library.get(skill.name);
      },
    }),
    defineOperation({
      name: "skill.list",
      summary: "List the skills.",
      route: "GET /skills",
      input: noInput,
      output: z.array(summarySchema),
      command: {
        columns: ["name", "description"],
        empty: "There is no skill yet. Add one: apollia-os skill add FOLDER",
      },
      handler: library.list,
    }),
    defineOperation({
      name: "skill.show",
      summary: "Show a skill's instructions and list its files.",
      route: "GET /skills/{name}",
      input: named,
      output: summarySchema.extend({
        files: z.array(z.object({ path: z.string(), bytes: z.int(), readable: z.boolean() })),
        instructions: z.string(),
      }),
      command: { arguments: ["name"] },
      handler: ({ name }) => library.get(name),
    }),
    defineOperation({
      name: "skill.remove",
      summary: "Remove a skill, and untick it for every agent.",
      route: "DELETE /skills/{name}",
      input: named,
      output: z.object({ name: z.string() }),
      command: { arguments: ["name"], say: "Removed {name}." },
      async handler({ name }) {
        await library.remove(name);
        return { name };
      },
    }),
  ];
}
