import * as z from "zod";
import { ApolliaError, explainIssue, messageOf } from "#kernel";

const LONGEST_FRONT_MATTER = 16_000;
const FENCED = /^\s*---[ \t]*\n(?:(.*?)\n)??---[ \t]*(?:\n|$)/s;

/** A description reaches the model unmarked, so it holds nothing that the person cannot see when it is shown. */
const toVisibleLine = (text: string): string =>
  text
    .replace(/[\s\p{Cc}]/gu, " ")
    .replace(/[\p{C}\p{Default_Ignorable_Code_Point}]/gu, "")
    .replace(/ +/g, " ")
    .trim();

export const skillNameField = z
  .string()
  .max(64)
  .regex(/^[a-z0-9]+(-[a-z0-9]+)*$/, "use a-z and 0-9, with single hyphens between them");

const fieldsSchema = z.object({
  name: skillNameField,
  description: z.string().overwrite(toVisibleLine).min(1, "say what the skill is for").max(1024),
  "allowed-tools": z.unknown().optional(),
});

export interface Manifest {
  name: string;
  description: string;
  instructions: string;
  asksForTools: boolean;
}

const invalid = (problem: string): ApolliaError => new ApolliaError("skill_invalid", `SKILL.md: ${problem}`);

export async function parseManifest(source: string): Promise<Manifest> {
  const text = source.replace(/\r\n?/g, "\n");
  const [header, yaml = ""] = FENCED.exec(text) ?? [];
  if (header === undefined)
    throw invalid('begin with a line "---", then "name:" and "description:", then another line "---".');
  if (yaml.length > LONGEST_FRONT_MATTER)
    throw invalid(`the front matter is over ${LONGEST_FRONT_MATTER} characters. Move text below it.`);

  const { parseYAML } = await import("confbox/yaml");
  let data: unknown;
  try {
    // The first line break stands for the fence, so that an error names the line of the file.
    data = parseYAML(`\n${yaml}`);
  } catch (error) {
    const [reason] = messageOf(error).split("\n");
    throw invalid(`the front matter is not valid YAML: ${reason}. A value that holds ": " needs quotes.`);
  }
  const fields = fieldsSchema.safeParse(data ?? {}, { error: explainIssue });
  if (!fields.success) {
    const problems = fields.error.issues.map(
      ({ path, message }) => `${path[0]?.toString() ?? "front matter"}: ${message}`,
    );
    throw invalid(`${problems.join("; ")}.`);
  }
  const { name, description, "allowed-tools": tools } = fields.data;
  return {
    name,
    description,
    instructions: text.slice(header.length).trim(),
    asksForTools: tools !== undefined,
  };
}
