import * as z from "zod";
import { fromCommand, pathField } from "#kernel";
import { type Output, outputSchema } from "./outputs.ts";

export const MOST_ITEMS = 2_000_000;
/** Items that fail one after another point to the model or the instruction, and the rest would fail too. */
export const FAILURES_IN_A_ROW = 10;

const flag = (description: string): z.ZodDefault<z.ZodBoolean> =>
  z.boolean().default(false).describe(description);
const prose = z.string().trim().min(1).max(100_000);

export const requestSchema = z.strictObject({
  agent: z.string().describe("The agent's id."),
  source: pathField("A workbook, a CSV file or a folder."),
  instruction: prose.describe("What to do with each item."),
  output: z
    .array(z.union([z.string(), outputSchema]))
    .min(1)
    .max(100)
    .meta({
      description:
        "A column to fill, as NAME[=TYPE][:DESCRIPTION]. TYPE is text, number, date, yes-no, or choices as a|b|c. Repeat it for each.",
      ...fromCommand("whole"),
    }),
  sheet: z.string().optional().describe("By default, the first that has a value."),
  headerRow: z
    .int()
    .min(0)
    .optional()
    .describe("The header's row, where it is not found by itself. 0 for none."),
  lastRow: z
    .int()
    .min(1)
    .optional()
    .describe("The last row to work on. By default, a total or a footer is left out."),
  columns: z
    .array(z.string())
    .min(1)
    .max(1000)
    .optional()
    .describe("Show the model only these columns, by header or letter."),
  limit: z.int().min(1).optional().describe("Only the first items, to try it out."),
  concurrency: z
    .int()
    .min(1)
    .max(256)
    .optional()
    .describe("Items at once. By default, the model's slots, up to 16."),
  evidence: flag("Add the passage that supports each answer, checked to occur in the item."),
  grant: z
    .array(z.string())
    .max(100)
    .default([])
    .describe("Tools or families that this batch may use without asking."),
  withoutTools: flag("Offer none of the agent's tools, which makes each item one call."),
  truncate: flag(
    "Read the start of an item that is too long for the model, and flag it, instead of failing it.",
  ),
  fresh: flag("Run every item, even those that an earlier batch answered."),
  maxFailures: z
    .int()
    .min(1)
    .optional()
    .describe(`Halt at this many failed items. By default, at ${FAILURES_IN_A_ROW} in a row.`),
  timeout: z.number().positive().optional().describe("Lowers each item's time limit, in seconds."),
  maxSteps: z.int().min(1).optional().describe("Lowers each item's ceiling of steps."),
  summary: prose.optional().describe("An instruction for one last run, over the table of answers."),
  inPlace: flag("Write into the .xlsx or .xlsm file itself, after a dated backup."),
});
export type BatchRequest = z.output<typeof requestSchema>;

/** A request once it has been checked. */
export type Terms = Omit<BatchRequest, "agent" | "source" | "output"> & { outputs: Output[] };
