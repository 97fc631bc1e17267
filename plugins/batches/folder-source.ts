import { readdir } from "node:fs/promises";
import { join, posix } from "node:path";
import { ApolliaError, codeOf, resolveRealPath } from "#kernel";
import { createRenderer, type Documents } from "#plugins/documents";
import { hashFile } from "./file-hash.ts";
import type { BatchSource, SourceItem } from "./index.ts";
import { claimPath } from "./table-source.ts";

const FILES_AT_ONCE = 32;
const LISTED_OMISSIONS = 3;
let collator: Intl.Collator | undefined;

function inNaturalOrder(first: { name: string }, second: { name: string }): number {
  collator ??= new Intl.Collator("en", { numeric: true });
  return collator.compare(first.name, second.name);
}

/** The documents of a folder and of its subfolders. Links are not followed, since they could lead anywhere. */
export function folderSource(documents: Documents): BatchSource {
  return {
    name: "folder",
    claim: (source) => claimPath(source, "isDirectory"),
    async list({ source, sheet, headerRow, lastRow, columns, isHidden }, take, signal) {
      if (sheet !== undefined || headerRow !== undefined || lastRow || columns)
        throw new ApolliaError(
          "invalid_input",
          "--sheet, --header-row, --last-row and --columns are for tables, and this is a folder.",
        );
      const omitted: string[] = [];
      let count = 0;

      async function toItem(name: string): Promise<SourceItem> {
        // A file that cannot be opened still gets its item, which then says why.
        const hash = await hashFile(join(source, name), signal).catch(codeOf);
        return { name, fingerprint: JSON.stringify([name, hash]), values: [hash] };
      }

      const folders = [""];
      for (const folder of folders) {
        const files: string[] = [];
        const entries = await readdir(join(source, folder), { withFileTypes: true }).catch(
          (error: unknown) => {
            if (!folder) throw error;
            omitted.push(folder);
            return [];
          },
        );
        for (const entry of entries.sort(inNaturalOrder)) {
          const name = posix.join(folder, entry.name);
          if (/^(\.|~\$)/.test(entry.name)) continue;
          if (isHidden(join(source, name))) omitted.push(name);
          else if (entry.isDirectory()) folders.push(name);
          else (entry.isFile() && documents.recognises(name) ? files : omitted).push(name);
        }
        count += files.length;
        for (let start = 0; start < files.length; start += FILES_AT_ONCE) {
          signal.throwIfAborted();
          await take(await Promise.all(files.slice(start, start + FILES_AT_ONCE).map(toItem)));
        }
      }

      const examples =
        omitted.slice(0, LISTED_OMISSIONS).join(", ") + (omitted.length > LISTED_OMISSIONS ? "…" : "");
      const notes =
        omitted.length > 0
          ? [`${omitted.length} left out as links, denied, closed or in no format that is read: ${examples}`]
          : [];
      if (count === 0)
        throw new ApolliaError("invalid_input", [`${source} holds no document.`, ...notes].join(" "));
      return { noun: "file", fields: [], stem: source, notes };
    },
    async *read({ name, values: [hash] }, { source, isHidden }, signal) {
      const path = join(source, name);
      if (resolveRealPath(path) !== path || isHidden(path))
        throw new ApolliaError("tool_refused", "The file has become a link, or a rule now denies it.");
      // Its answer is kept under the content that was listed.
      if ((await hashFile(path, signal)) !== hash)
        throw new ApolliaError(
          "file_changed",
          "The file has changed since the batch started. Run the batch again.",
        );
      const render = createRenderer();
      let [hasText, lack] = [false, "The document has no text."];
      yield { text: `File: ${name}\n\n` };
      for await (const blocks of documents.read(path, {}, signal)) {
        for (const block of blocks) {
          hasText ||= block.kind === "row" || (block.kind === "text" && block.text.trim() !== "");
          if (block.kind !== "unread" || (block.code === "no_text" && block.page)) continue;
          lack = block.reason;
          yield { missing: `${block.page ? `Page ${block.page}` : "A part"} was not read. ${block.reason}` };
        }
        yield { text: blocks.map(render).join("") };
      }
      if (!hasText) throw new ApolliaError("document_unsupported", lack);
    },
  };
}
