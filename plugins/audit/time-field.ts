import * as z from "zod";

const spelling = z.union([z.iso.date(), z.iso.datetime({ offset: true })]);

/** Gives the instant as entries spell it, so that times compare as text. */
export function timeField(description: string): z.ZodType<string, string> {
  return z
    .string()
    .describe(
      `${description} A day in UTC (2026-03-31), or a time with its zone (2026-03-31T08:00:00+02:00).`,
    )
    .refine(
      (text) => spelling.safeParse(text).success && /^\d/.test(new Date(text).toISOString()),
      "give a day such as 2026-03-31, or a time such as 2026-03-31T08:00:00Z",
    )
    .transform((text) => new Date(text).toISOString());
}
