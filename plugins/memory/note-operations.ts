import { existsSync } from "node:fs";
import * as z from "zod";
import {
  ApolliaError,
  confirmationField,
  defineOperation,
  type Journal,
  type Operation,
  pathField,
  replaceFile,
  type Store,
} from "#kernel";
import type { Agents } from "#plugins/agents";
import { kindField, storedNoteSchema } from "./note.ts";
import { conflictField, importedSchema, mergeNotes, readNoteFile } from "./note-import.ts";
import { MOST_MATCHES, type Notes } from "./notes.ts";

const byAgent = z.strictObject({ agent: z.string().describe("The agent's id.") });
const kind = kindField.optional().describe("Only notes of this kind.");
const columns = ["id", "kind", "score", "key", "value"];

export function noteOperations(
  notes: Notes,
  { store, journal, agents }: { store: Store; journal: Journal; agents: Agents },
): Operation[] {
  const known = (agent: string): string => agents.sheet(agent).id;
  return [
    defineOperation({
      name: "memory.list",
      summary: "List an agent's notes, newest first.",
      route: "GET /agents/{agent}/memory",
      input: byAgent.extend({
        kind,
        before: z.int().optional().describe("The last id of the previous page."),
        limit: z.int().min(1).max(10_000).default(100).describe("How many at most."),
      }),
      output: z.array(storedNoteSchema),
      command: { arguments: ["agent"], columns, empty: "There is no note." },
      handler: ({ agent, ...page }) => notes.list(known(agent), page),
    }),
    defineOperation({
      name: "memory.search",
      summary: "Find the notes of an agent that best match some words.",
      route: "GET /agents/{agent}/memory/search",
      input: byAgent.extend({
        query: z.string().trim().min(1, "give some words").max(2000).describe("Plain words, or a question."),
        limit: z.int().min(1).max(MOST_MATCHES).default(10).describe("How many at most."),
      }),
      output: z.array(storedNoteSchema),
      command: { arguments: ["agent", "query"], columns, empty: "No note matches." },
      handler: ({ agent, query, limit }) => notes.search(known(agent), query, limit),
    }),
    defineOperation({
      name: "memory.forget",
      summary: "Delete some or all of an agent's notes. The journal keeps its own record of tool calls.",
      route: "POST /agents/{agent}/memory/forget",
      input: byAgent.extend({
        key: z.string().optional().describe("The notes under this key."),
        id: z.int().optional().describe("The note with this id."),
        all: z.boolean().default(false).describe("Every note."),
        kind,
        yes: confirmationField,
      }),
      output: z.object({ forgotten: z.int() }),
      command: { arguments: ["agent", "key"], say: "Notes forgotten: {forgotten}." },
      handler({ agent, all, yes, ...selection }) {
        if (all === (selection.key !== undefined || selection.id !== undefined))
          throw new ApolliaError("invalid_input", "Give either a key or --id, or else --all.");
        function forget(): { forgotten: number } {
          const count = notes.count(known(agent), selection);
          if (count === 0 && !all)
            throw new ApolliaError(
              "not_found",
              `There is no such note. See: apollia-os memory list ${agent}`,
            );
          if (count > (all ? 0 : 1) && !yes)
            throw new ApolliaError("confirmation_required", `Notes of "${agent}" to be deleted: ${count}.`);
          journal.append("memory.forgotten", { agent, notes: count });
          return { forgotten: notes.forget(agent, selection) };
        }
        return store.commit(forget, { durable: true });
      },
    }),
    defineOperation({
      name: "memory.export",
      summary: "Write an agent's notes, with their marks, to a JSON Lines file.",
      route: "POST /agents/{agent}/memory/export",
      input: byAgent.extend({ output: pathField("The file to write."), yes: confirmationField }),
      output: z.object({ output: z.string(), notes: z.int() }),
      command: { arguments: ["agent", "output"], say: "Wrote {output}. Notes: {notes}." },
      async handler({ agent, output, yes }) {
        known(agent);
        if (existsSync(output) && !yes)
          throw new ApolliaError("confirmation_required", `${output} exists, and will be replaced.`);
        const lines = notes.lines(agent);
        await replaceFile(output, lines.join(""), { mode: 0o600 });
        return { output, notes: lines.length };
      },
    }),
    defineOperation({
      name: "memory.import",
      summary: "Add the notes of a JSON Lines file to an agent's memory: all of them, or none.",
      route: "POST /agents/{agent}/memory/import",
      input: byAgent.extend({
        file: pathField("The file to read."),
        onConflict: conflictField
          .default("refuse")
          .describe("What becomes of a different note that the agent has under the same key."),
        untrusted: z
          .boolean()
          .default(false)
          .describe("Give every note both containment marks, whatever the file says."),
      }),
      output: importedSchema,
      command: {
        arguments: ["agent", "file"],
        say: "Added: {added}. Already there: {unchanged}. Replaced: {replaced}. Skipped: {skipped}.",
      },
      async handler({ agent, file, onConflict, untrusted }, { signal }) {
        known(agent);
        const entries = await readNoteFile(file, untrusted, signal);
        function merge(): z.output<typeof importedSchema> {
          const counts = mergeNotes(notes, known(agent), entries, onConflict);
          journal.append("memory.imported", { agent, ...counts });
          return counts;
        }
        return store.commit(merge, { durable: true });
      },
    }),
  ];
}
