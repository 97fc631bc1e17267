import { posix } from "node:path";
import * as z from "zod";
import { ApolliaError, defineTool, type Tool } from "#kernel";
import type { Agents } from "#plugins/agents";
import { MANIFEST } from "./folder.ts";
import type { Library, SkillSummary } from "./library.ts";

const DESCRIPTION = "Read a skill's instructions before a job that it covers, or one of its files.";
/** The most that `pageOf` adds to the text. */
const FOOTER_LENGTH = 100;

function pageOf(text: string, offset: number, limit: number): string {
  if (text === "") return "[It is empty.]";
  if (offset >= text.length)
    throw new ApolliaError("tool_failed", `The text has ${text.length} characters. Give a lower offset.`);
  const page = text
    .slice(offset, offset + limit - FOOTER_LENGTH)
    .replace(/[\ud800-\udbff]$/, "")
    .toWellFormed();
  const next = offset + page.length;
  return next < text.length
    ? `${page}\n[${text.length - next} more characters: call again with offset ${next}.]`
    : page;
}

export function readTool(library: Library, agents: Agents): Tool {
  const ticked = (sources: readonly string[]): SkillSummary[] =>
    library.list().filter(({ source }) => sources.includes(source));

  function instructionsOf(name: string): string {
    const { instructions, files } = library.get(name);
    const others = files
      .filter(({ path, readable }) => readable && path !== MANIFEST)
      .map(({ path }) => path);
    if (others.length === 0) return instructions;
    return `${instructions}\n\n[Its other files, which you can read but not run:]\n${others.join("\n")}`;
  }

  function textOf(name: string, path: string): string {
    if (path === MANIFEST) return instructionsOf(name);
    const file = library.file(name, path);
    if (typeof file?.text === "string") return file.text;
    const problem = file ? "That file is not text." : "The skill has no such file.";
    throw new ApolliaError("tool_failed", `${problem} Its files are listed at the end of its instructions.`);
  }

  return defineTool({
    name: "skill_read",
    description: DESCRIPTION,
    describeFor(agent) {
      const lines = ticked(agents.sheet(agent).sources).map(
        ({ name, description }) => `- ${name}: ${description}`,
      );
      return [`${DESCRIPTION} The skills:`, ...lines].join("\n");
    },
    family: "exempt",
    // Anyone may have written a skill, and it is not the person's data.
    brings: "untrusted",
    input: z.strictObject({
      name: z.string().max(100),
      file: z.string().max(4096).optional().describe("A path inside the skill."),
      offset: z.int().min(0).optional(),
    }),
    subjectKind: "text",
    subject({ name }, { sources }) {
      const skills = ticked(sources);
      const skill = skills.find((each) => each.name === name || each.source === name);
      if (skill) return { kind: "text", value: skill.name };
      const names = skills.map((each) => each.name).join(", ");
      throw new ApolliaError("tool_refused", `You have no such skill. Yours are: ${names}.`);
    },
    async run({ file, offset = 0 }, { value: name }, { resultLimit }) {
      return pageOf(textOf(name, posix.normalize(file || MANIFEST).normalize()), offset, resultLimit);
    },
  });
}
