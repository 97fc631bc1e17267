import * as z from "zod";

export const MISSED_RULES = ["once", "skip"] as const;
export const OVERLAP_RULES = ["skip", "queue", "parallel"] as const;

const sourceSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("cron"), schedule: z.string(), timezone: z.string() }),
  z.object({ type: z.literal("interval"), every: z.string() }),
  z.object({
    type: z.literal("file_watch"),
    path: z.string(),
    pattern: z.string().optional(),
    recursive: z.boolean(),
    settle: z.number(),
  }),
  z.object({ type: z.literal("webhook"), route: z.string() }),
]);
export type Source = z.output<typeof sourceSchema>;
export type Schedule = Extract<Source, { type: "cron" | "interval" }>;
export type Watch = Extract<Source, { type: "file_watch" }>;

export const triggerSchema = z.object({
  id: z.string(),
  target: z.string().describe("The full id of what it starts."),
  source: sourceSchema,
  message: z.string().optional(),
  grants: z.array(z.string()),
  missed: z.enum(MISSED_RULES),
  overlap: z.enum(OVERLAP_RULES),
  enabled: z.boolean(),
  problem: z.string().optional().describe("Why it was switched off, or what holds it up."),
  nextAt: z.string().optional(),
});
export type Trigger = z.output<typeof triggerSchema>;

export const firingSchema = z.object({
  id: z.int(),
  trigger: z.string(),
  cause: z.enum(["schedule", "missed", "file", "webhook", "manual"]),
  file: z.string().nullable(),
  status: z.string().describe("queued, starting, running, skipped, or how the run ended."),
  run: z.string().nullable().describe("The task or batch that it started."),
  reason: z.string().nullable(),
  firedAt: z.string(),
  startedAt: z.string().nullable(),
  endedAt: z.string().nullable(),
});
export type Firing = z.output<typeof firingSchema>;

/** Something that happened, and asks for a run. */
export interface Arrival {
  cause: Firing["cause"];
  file?: string;
  payload?: string;
  /** How many runs in a row may each have caused the next, up to this one. */
  depth?: number;
  /** Records it without a run, for this reason. */
  skip?: string;
}

export const isSchedule = (source: Source): source is Schedule =>
  source.type === "cron" || source.type === "interval";
