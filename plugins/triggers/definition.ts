import { realpath, stat } from "node:fs/promises";
import * as z from "zod";
import {
  ApolliaError,
  type Home,
  isWithin,
  nameField,
  pathField,
  resolveRealPath,
  signingSecretField,
} from "#kernel";
import { checkTimezone } from "./schedule.ts";
import { toFullId } from "./targets.ts";
import { isSchedule, MISSED_RULES, OVERLAP_RULES, type Source, type Trigger } from "./trigger.ts";

export const idField = nameField.describe("The trigger's id.");

export const definitionSchema = z.strictObject({
  id: idField,
  target: z.string().min(1).max(200).describe("What to start: an agent, or an earlier batch to repeat."),
  message: z.string().max(100_000).optional().describe("What the agent is to do."),
  cron: z.string().trim().max(200).optional().describe('Fire on a schedule, such as "0 8 * * MON-FRI".'),
  timezone: z
    .string()
    .max(100)
    .optional()
    .describe("The schedule's zone, such as Europe/Paris. This machine's by default."),
  every: z.string().max(40).optional().describe("Fire at an interval, such as 15m or 1h30m."),
  watch: pathField("Fire for each new or changed file of this folder, or for this file.").optional(),
  pattern: z.string().min(1).max(200).optional().describe('Only files that match, such as "*.{xlsx,csv}".'),
  recursive: z.boolean().optional().describe("Watch subfolders too."),
  settle: z
    .number()
    .min(0.05)
    .max(3600)
    .optional()
    .describe("Seconds that a file must stay unchanged to be complete. 3 by default."),
  existing: z.boolean().optional().describe("Also fire for the files that are already there."),
  webhook: z.boolean().optional().describe("Fire on a signed POST to /webhooks/ID."),
  secret: signingSecretField,
  missed: z
    .enum(MISSED_RULES)
    .default("once")
    .describe("What becomes of firings that fell while the runtime was stopped."),
  overlap: z
    .enum(OVERLAP_RULES)
    .optional()
    .describe(
      "What becomes of a firing while a run goes on. By default, schedules skip and the others queue.",
    ),
  grant: z
    .array(z.string())
    .max(500)
    .default([])
    .describe("Tools or families that its runs may use without asking."),
});
type Definition = z.output<typeof definitionSchema>;

/** Each source, with the fields that only it reads. */
const SOURCES = {
  cron: ["timezone"],
  every: [],
  watch: ["pattern", "recursive", "settle", "existing"],
  webhook: ["secret"],
} as const;

const invalid = (message: string): ApolliaError => new ApolliaError("invalid_input", message);

async function toSource(input: Definition, home: Home): Promise<Source> {
  const isGiven = (field: string): boolean => (input[field as keyof Definition] ?? false) !== false;
  if (Object.keys(SOURCES).filter(isGiven).length !== 1)
    throw invalid("Give exactly one of cron, every, watch and webhook.");
  for (const [source, fields] of Object.entries(SOURCES)) {
    const stray = isGiven(source) ? undefined : fields.find(isGiven);
    if (stray) throw invalid(`${stray}: it goes only with ${source}. Leave it out.`);
  }

  const { id, cron, every, watch, pattern, recursive = false, settle = 3 } = input;
  if (cron !== undefined) return { type: "cron", schedule: cron, timezone: checkTimezone(input.timezone) };
  if (every !== undefined) return { type: "interval", every };
  if (watch === undefined) return { type: "webhook", route: `POST /webhooks/${id}` };

  const path = await realpath(watch);
  if (isWithin(resolveRealPath(home.root), path))
    throw invalid("watch: this is in Apollia's data folder. Choose another place.");
  const stats = await stat(path);
  if (!stats.isDirectory() && (!stats.isFile() || pattern || recursive))
    throw invalid("watch: give a folder, or a plain file without pattern and recursive.");
  if (pattern?.includes("/") && !recursive) throw invalid("pattern: it names subfolders, so add recursive.");
  if (input.existing && input.missed === "skip")
    throw invalid("existing: missed skip would leave those files out. Drop one of the two.");
  return { type: "file_watch", path, pattern, recursive, settle };
}

export async function toTrigger(input: Definition, home: Home): Promise<Trigger> {
  const { id, target, message, grant: grants, missed } = input;
  const source = await toSource(input, home);
  const overlap = input.overlap ?? (isSchedule(source) ? "skip" : "queue");
  return { id, target: toFullId(target), source, message, grants, missed, overlap, enabled: true };
}
