import * as z from "zod";

export const MOST_NOTES = 200_000;
/** Sizes are those of an export, so that whatever can be stored can be imported again. */
export const MOST_MEMORY_BYTES = 100e6;
export const MOST_NOTE_BYTES = 1e6;

const textField = (longest: number): z.ZodString =>
  z
    .string()
    .trim()
    .min(1, "give some text")
    .max(longest, `give at most ${longest} characters`)
    .overwrite((text) => text.toWellFormed());

export const kindField = z.enum(["semantic", "episodic", "procedural"]);

export const draftSchema = z.strictObject({
  key: textField(200).describe("A short title."),
  value: textField(8000),
  kind: kindField.default("semantic").describe("A fact, an event, or how to do something."),
  score: z.number().min(0).max(1).default(0.5).describe("An event's importance, or else your confidence."),
  triggers: z.array(textField(200)).max(20).default([]).describe("When a procedure applies."),
});

export const marksSchema = z.strictObject({
  untrusted: z.array(z.string()).readonly(),
  private: z.array(z.string()).readonly(),
});

export const noteSchema = z.object({
  key: z.string(),
  value: z.string(),
  kind: kindField,
  score: z.number().describe("An event's importance, or the confidence in a fact or a procedure."),
  triggers: z.array(z.string()),
  writtenAt: z.string(),
  marks: marksSchema.describe("The containment marks of the run that wrote it."),
});
export type Note = z.output<typeof noteSchema>;

export const storedNoteSchema = z.object({ id: z.int(), ...noteSchema.shape });
export type StoredNote = z.output<typeof storedNoteSchema>;

/** A note as it is stored and exported. */
export function toLine({ key, value, kind, score, triggers, writtenAt, marks }: Note): string {
  return `${JSON.stringify({ key, value, kind, score, triggers, writtenAt, marks })}\n`;
}
