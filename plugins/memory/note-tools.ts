import * as z from "zod";
import { defineTool, type Permissions, type Store, type Tool } from "#kernel";
import { draftSchema, type Note } from "./note.ts";
import type { Notes } from "./notes.ts";

const MOST_HITS = 8;
const SEPARATOR = "\n\n";

function present({ key, value, kind, score, triggers, writtenAt }: Note): string {
  const weight = `${kind === "episodic" ? "importance" : "confidence"} ${score}`;
  const when = triggers.length > 0 ? `\nWhen: ${triggers.join("; ")}` : "";
  return `${key} (${kind}, ${weight}, ${writtenAt.slice(0, 10)})${when}\n${value}`;
}

/** Whole notes while they fit. The best is always shown, for the gate to cut if it must. */
function takeWithin(found: Note[], limit: number): Note[] {
  let room = limit + SEPARATOR.length;
  return found.filter((note, index) => {
    room -= present(note).length + SEPARATOR.length;
    return index === 0 || room >= 0;
  });
}

/** Neither tool says a word of a note whose marks it does not hand over: no key, no count, no "replaced". */
export function noteTools(notes: Notes, store: Store, { marks }: Permissions): Tool[] {
  return [
    defineTool({
      name: "memory_search",
      description: "Search the notes that you kept in earlier conversations and tasks.",
      family: "exempt",
      brings: "nothing",
      input: z.strictObject({ query: z.string().min(1).max(2000).describe("Words to look for.") }),
      subjectKind: "text",
      subject: ({ query }) => ({ kind: "text", value: query }),
      run: ({ query }, _subject, { agent, thread, resultLimit }) =>
        store.commit(() => {
          const shown = takeWithin(notes.search(agent, query, MOST_HITS), resultLimit);
          for (const note of shown) marks.add(thread, note.marks);
          return shown.map(present).join(SEPARATOR) || "No note matches. Try other words.";
        }),
    }),
    defineTool({
      name: "memory_write",
      description:
        "Keep a note for later conversations and tasks. A fact or procedure replaces the one with the same key.",
      family: "exempt",
      brings: "nothing",
      input: draftSchema,
      subjectKind: "text",
      subject: ({ key }) => ({ kind: "text", value: key }),
      run: (draft, _subject, { agent, thread, signal }) =>
        store.commit(() => {
          // Removing an agent stops its runs, and its successor must not receive their last write.
          signal.throwIfAborted();
          const writtenAt = new Date(store.changeTime()).toISOString();
          notes.put(agent, [{ ...draft, writtenAt, marks: marks.of(thread) }]);
          return "Noted.";
        }),
    }),
  ];
}
