import { isUtf8 } from "node:buffer";
import { readFile, stat } from "node:fs/promises";
import { setImmediate as breathe } from "node:timers/promises";
import * as z from "zod";
import {
  ApolliaError,
  bothMarks,
  formatBytes,
  type Marks,
  messageOf,
  parseInput,
  parseJson,
  unlessMissing,
} from "#kernel";
import {
  draftSchema,
  MOST_MEMORY_BYTES,
  MOST_NOTE_BYTES,
  MOST_NOTES,
  marksSchema,
  type Note,
} from "./note.ts";
import { identityOf, type Notes } from "./notes.ts";

const IMPORTED = bothMarks("an imported note");
const LINES_AT_ONCE = 2000;

const lineSchema = draftSchema.extend({
  writtenAt: z.iso.datetime({ offset: true }).optional(),
  marks: marksSchema.optional(),
});

export const conflictField = z.enum(["refuse", "keep", "replace"]);
export const importedSchema = z.object({
  added: z.int(),
  unchanged: z.int().describe("Notes that the agent already had. They gain the file's marks."),
  replaced: z.int(),
  skipped: z.int().describe("Notes of the file that gave way to the agent's own."),
});

interface Entry {
  line: number;
  note: Note;
}

const joinMarks = (a: Marks, b: Marks): Marks => ({
  untrusted: [...new Set([...a.untrusted, ...b.untrusted])],
  private: [...new Set([...a.private, ...b.private])],
});

const sayTheSame = (a: Note, b: Note): boolean =>
  a.value === b.value && a.score === b.score && JSON.stringify(a.triggers) === JSON.stringify(b.triggers);

function readLine(bytes: Buffer): z.output<typeof lineSchema> | undefined {
  if (bytes.length > MOST_NOTE_BYTES) throw new Error(`it is longer than ${formatBytes(MOST_NOTE_BYTES)}.`);
  if (!isUtf8(bytes)) throw new Error("it is not UTF-8 text.");
  const text = bytes.toString().trim();
  if (!text) return undefined;
  const value = parseJson(text);
  if (value === undefined) throw new Error("it is not complete JSON. Each line holds one note.");
  return parseInput(lineSchema, value);
}

/** Reads and checks a whole JSON Lines file. `distrust` adds both marks to every note, whatever the file says. */
export async function readNoteFile(file: string, distrust: boolean, signal: AbortSignal): Promise<Entry[]> {
  const stats = await unlessMissing(stat(file));
  if (!stats?.isFile()) throw new ApolliaError("not_found", `${file} is not a file. Check the path.`);
  const tooLarge = new ApolliaError(
    "input_too_large",
    `A memory holds at most ${MOST_NOTES} notes and ${formatBytes(MOST_MEMORY_BYTES)}, and ${file} has more. Import a part of it.`,
  );
  if (stats.size > MOST_MEMORY_BYTES) throw tooLarge;

  const bytes = await readFile(file, { signal });
  const entries = new Map<string, Entry>();
  // The file's own time, so that importing it twice does not double its undated events.
  const fileTime = stats.mtime.toISOString();
  for (let [start, line] = [0, 1]; start < bytes.length; line++) {
    if (line % LINES_AT_ONCE === 0) await breathe(undefined, { signal });
    const newline = bytes.indexOf("\n", start);
    const end = newline < 0 ? bytes.length : newline;
    try {
      const read = readLine(bytes.subarray(start, end));
      if (read) {
        const given = read.marks ?? IMPORTED;
        const marks = distrust ? joinMarks(given, IMPORTED) : given;
        const note = { ...read, writtenAt: new Date(read.writtenAt ?? fileTime).toISOString(), marks };
        const twin = entries.get(identityOf(note));
        if (twin) throw new Error(`key: line ${twin.line} has the same one. Keep one, or rename it.`);
        entries.set(identityOf(note), { line, note });
      }
    } catch (error) {
      throw new ApolliaError(
        "invalid_input",
        `Nothing was imported. Line ${line} of ${file}: ${messageOf(error)}`,
      );
    }
    if (entries.size > MOST_NOTES) throw tooLarge;
    start = end + 1;
  }
  return [...entries.values()];
}

/** Inside a store change, which makes it all or nothing. */
export function mergeNotes(
  notes: Notes,
  agent: string,
  entries: Entry[],
  onConflict: z.output<typeof conflictField>,
): z.output<typeof importedSchema> {
  const counts = { added: 0, unchanged: 0, replaced: 0, skipped: 0 };
  const written: Note[] = [];
  for (const { line, note } of entries) {
    const rival = notes.rivalOf(agent, note);
    if (rival && sayTheSame(rival, note)) {
      counts.unchanged++;
      const marks = joinMarks(rival.marks, note.marks);
      if (JSON.stringify(marks) !== JSON.stringify(rival.marks)) written.push({ ...rival, marks });
    } else if (!rival || onConflict === "replace") {
      counts[rival ? "replaced" : "added"]++;
      written.push(note);
    } else if (onConflict === "keep") counts.skipped++;
    else
      throw new ApolliaError(
        "already_exists",
        `Nothing was imported. Line ${line}: "${agent}" has a different note under ${JSON.stringify(note.key)}. Choose with --on-conflict keep or replace.`,
      );
  }
  notes.put(agent, written);
  return counts;
}
