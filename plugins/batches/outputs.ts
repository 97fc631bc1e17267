import * as z from "zod";
import { ApolliaError } from "#kernel";

const TYPES = ["text", "number", "date", "yes-no", "choice"] as const;
const label = z.string().trim().min(1).max(200);

export const outputSchema = z.strictObject({
  name: label,
  type: z.enum(TYPES).default("text"),
  choices: z.array(label).min(2).max(500).optional(),
  description: z.string().trim().max(4000).optional(),
});
export type Output = z.output<typeof outputSchema>;

/** null: the model does not know. */
export type Value = string | number | boolean | null;

const FORMS =
  "NAME, NAME=number, NAME=date, NAME=yes-no or NAME=a|b|c, each with an optional :DESCRIPTION, which starts at the first colon";
const refusal = (problem: string): ApolliaError => new ApolliaError("invalid_input", `output: ${problem}`);

export const foldName = (name: string): string => name.normalize().trim().replace(/\s+/g, " ").toLowerCase();
export const evidenceName = ({ name }: Output): string => `${name} evidence`;

function parseOutput(text: string): Output {
  const [, name, type = "text", description] = /^([^:=]*)(?:=([^:]*))?(?::(.*))?$/s.exec(text) ?? [];
  const form = type.includes("|")
    ? { type: "choice", choices: type.split("|") }
    : { type: foldName(type).replace(/^(yes\W?no|bool(ean)?)$/, "yes-no") };
  const { data } = outputSchema.safeParse({ name, ...form, description: description || undefined });
  if (data) return data;
  throw refusal(`"${text.slice(0, 80)}" is not one of ${FORMS}.`);
}

export function parseOutputs(given: (string | Output)[], evidence: boolean): Output[] {
  const outputs = given.map((output) => (typeof output === "string" ? parseOutput(output) : output));
  for (const { name, type, choices } of outputs) {
    if ((type === "choice") !== (choices !== undefined))
      throw refusal(`give "${name}" its choices as NAME=a|b|c, and none to another type.`);
    if (name === "__proto__") throw refusal("choose another name than __proto__.");
  }
  const names = headersOf(outputs, evidence).map(foldName);
  const repeated = names.find((name, index) => names.indexOf(name) !== index);
  if (repeated) throw refusal(`two outputs are named "${repeated}". Rename one.`);
  return outputs;
}

/** The columns that the answers fill, in order. */
export function headersOf(outputs: Output[], evidence: boolean): string[] {
  return outputs.flatMap((output) => (evidence ? [output.name, evidenceName(output)] : [output.name]));
}

function valueSchema({ type, choices = [] }: Output): z.ZodType<Value> {
  if (type === "choice") return z.literal([...new Set(choices), null]);
  const date = z.iso.date("give a real date as YYYY-MM-DD");
  return { text: z.string(), number: z.number(), date, "yes-no": z.boolean() }[type].nullable();
}

/** Evidence comes before its answer, so that the model finds the passage first. */
export function answerSchema(outputs: Output[], evidence: boolean): z.ZodType<Record<string, Value>> {
  const fields = outputs.flatMap((output) => [
    ...(evidence ? [[evidenceName(output), z.string().nullable()]] : []),
    [output.name, valueSchema(output)],
  ]);
  const shape: Record<string, z.ZodType<Value>> = Object.fromEntries(fields);
  return z.object(shape).meta({ additionalProperties: false });
}

function describeForm({ type, choices }: Output): string {
  const forms = {
    text: "text",
    number: "a number",
    date: "a date, as YYYY-MM-DD",
    "yes-no": "true or false",
  };
  return type === "choice" ? `one of ${choices?.join(", ")}` : forms[type];
}

/** For the model. */
export function describeOutputs(outputs: Output[], evidence: boolean): string {
  const lines = outputs.flatMap((output) => [
    ...(evidence ? [`- ${evidenceName(output)}: the few words that show it, copied exactly`] : []),
    `- ${output.name} (${describeForm(output)})${output.description ? `: ${output.description}` : ""}`,
  ]);
  return `Give:\n${lines.join("\n")}\nGive null for what you cannot tell.`;
}

const LONGEST_REMINDER = 80;

/** A small model gives every item the same answer unless the question also follows the item. */
export function askForOutputs(outputs: Output[]): string {
  const questions = outputs.map(({ name, choices = [] }) => {
    const list = `${choices.slice(0, -1).join(", ")} or ${choices.at(-1)}`;
    return choices.length > 0 && list.length <= LONGEST_REMINDER ? `${name}: ${list}?` : `${name}?`;
  });
  return questions.join(" ");
}

const YES_NO: Record<string, boolean> = {
  yes: true,
  oui: true,
  true: true,
  no: false,
  non: false,
  false: false,
};

/** Whether a cell's text is how this value is written, in a workbook or a CSV and in either language. */
export function readsAs(text: string, value: Value): boolean {
  if (typeof value === "number") return Number(text.replace(",", ".")) === value;
  if (typeof value === "boolean") return YES_NO[foldName(text)] === value;
  return value !== null && [text, text.replace(/^'/, "")].some((each) => foldName(each) === foldName(value));
}

/** A value as a person types it. Nothing at all empties the cell. */
export function parseValue(output: Output, typed: string): Value {
  const folded = foldName(typed);
  if (folded === "") return null;
  const readings = {
    text: typed,
    date: folded,
    // A comma before exactly three digits could also group thousands.
    number: /^-?\d+(\.\d+|,(\d\d?|\d{4,}))?$/.test(folded) ? Number(folded.replace(",", ".")) : undefined,
    "yes-no": YES_NO[folded],
    choice: output.choices?.find((choice) => foldName(choice) === folded),
  };
  const { success, data } = valueSchema(output).safeParse(readings[output.type]);
  if (success) return data;
  const hint =
    output.type === "number"
      ? " Write it without grouping, and with a point before three decimals: 1234 or 1.234."
      : "";
  throw new ApolliaError("invalid_input", `"${output.name}" takes ${describeForm(output)}.${hint}`);
}
