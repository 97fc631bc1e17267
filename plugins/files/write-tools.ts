import { constants, existsSync } from "node:fs";
import { access, mkdir, readFile } from "node:fs/promises";
import { dirname } from "node:path";
import * as z from "zod";
import {
  decodeText,
  defineTool,
  fileWritten,
  type Permissions,
  replaceFile,
  resolveRealPath,
  type Subject,
  type Tool,
  type ToolScope,
} from "#kernel";
import type { Confinement } from "./confinement.ts";
import { type History, recordWrite } from "./history.ts";
import { pathArgument } from "./read-tool.ts";
import { failure, normaliseLineEnds, readTextFile } from "./text-files.ts";
import { hashOf } from "./undo-copies.ts";

/** Replaces the one place where `old` stands, whatever line ends the file uses, and keeps those line ends. */
export function replaceOnce(text: string, old: string, replacement: string): string {
  const lineEnd = /\r\n|\r|\n/.exec(text)?.[0] ?? "\n";
  const inFileStyle = (part: string): string => normaliseLineEnds(part).replaceAll("\n", lineEnd);
  const wanted = text.includes(inFileStyle(old)) ? inFileStyle(old) : old;
  const at = text.indexOf(wanted);
  if (at === -1) throw failure("old_text is not in the file. Read the file, and copy the passage exactly.");
  if (text.includes(wanted, at + 1))
    throw failure("old_text is in the file more than once. Add the text around it.");
  return text.slice(0, at) + inFileStyle(replacement) + text.slice(at + wanted.length);
}

export function writeTools(confinement: Confinement, history: History, permissions: Permissions): Tool[] {
  const { inTurn, events, store, records } = history;

  /** A run that got to edit someone else's text is marked already, so its own last write is enough to go by. */
  function isOwnText(path: string, bytes: Buffer, { task }: ToolScope): boolean {
    const last = records.lastWrite(path);
    return last?.task === task && last.after === hashOf(bytes);
  }

  async function save(
    path: string,
    content: string | Uint8Array,
    previous: Buffer | undefined,
    scope: ToolScope,
  ): Promise<void> {
    const { signal } = scope;
    signal.throwIfAborted();
    if (resolveRealPath(path) !== path) throw failure("The path changed while the call waited. Try again.");
    // Renaming over a file needs no right on it, so its own write protection is checked here.
    if (previous) await access(path, constants.W_OK);
    await recordWrite(history, scope, { path, previous, content }, async (tag) => {
      if (!previous) await mkdir(dirname(path), { recursive: true });
      await replaceFile(path, content, {
        tag,
        async beforeRename() {
          const unchanged = previous ? previous.equals(await readFile(path)) : !existsSync(path);
          if (!unchanged)
            throw failure("Someone changed the file meanwhile, so it was left alone. Read it again.");
          signal.throwIfAborted();
        },
      });
    });
    events.emit(fileWritten, { path });
  }

  const locate = (path: string, scope: ToolScope): Subject => ({
    kind: "path",
    value: confinement.locate(path, scope, "write"),
  });
  const shared = {
    family: "write_or_delete",
    standard: true,
    undoable: true,
    brings: "acknowledgement",
    subjectKind: "path",
    alsoDeniedBy: ["file_read", "file_write", "file_edit"],
  } as const;

  return [
    defineTool({
      ...shared,
      name: "file_write",
      description: "Create a text file, or replace all its text.",
      input: z.strictObject({
        path: pathArgument.regex(/[^\\/]$/, "name a file, not a folder"),
        content: z.string(),
      }),
      subject({ path }, scope) {
        const subject = locate(path, scope);
        return {
          ...subject,
          effect: existsSync(subject.value) ? "This replaces an existing file." : "This creates a file.",
        };
      },
      run: ({ path: shown, content }, { value: path }, scope) =>
        inTurn(async () => {
          // Reading first also refuses to put text in the place of a workbook or a picture.
          const previous = existsSync(path) ? await readTextFile(path, shown) : undefined;
          await save(path, content, previous?.bytes, scope);
          // Saying whether it was there would tell the model something of the folder, without marking the run.
          return `Wrote ${shown}.`;
        }),
    }),
    defineTool({
      ...shared,
      name: "file_edit",
      description: "Replace one exact passage of a text file.",
      input: z.strictObject({ path: pathArgument, old_text: z.string().min(1), new_text: z.string() }),
      subject: ({ path }, scope) => locate(path, scope),
      run: ({ path: shown, old_text, new_text }, { value: path }, scope) =>
        inTurn(async () => {
          const file = await readTextFile(path, shown);
          // That a passage was found confirms a guess about the file, unless the run itself wrote all of it.
          if (!isOwnText(path, file.bytes, scope))
            store.defer(() => permissions.marks.add(scope.thread, { private: [path] }));
          const edited = replaceOnce(file.text, old_text, new_text);
          const bytes = file.encode(edited);
          if (!file.bytes.equals(file.encode(file.text)) || (await decodeText(bytes))?.text !== edited) {
            throw failure(
              `${shown} is in ${file.encoding}, and this edit would damage some characters. Use file_write to save it as UTF-8.`,
            );
          }
          await save(path, bytes, file.bytes, scope);
          return `Edited ${shown}.`;
        }),
    }),
  ];
}
