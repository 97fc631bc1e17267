import * as z from "zod";
import { defineTool, type Tool } from "#kernel";
import { type Documents, hasDocumentSignature, pageOf, readDocumentPart } from "#plugins/documents";
import type { Confinement } from "./confinement.ts";
import { checkFile, decodeFile, failure, normaliseLineEnds, readBytes } from "./text-files.ts";

export const pathArgument = z.string().min(1).max(4096);

/** Room for the line that says how to go on. */
const FOOTER = 200;

export function readTool(confinement: Confinement, documents: Documents): Tool {
  const position = z.int().min(0).optional();
  return defineTool({
    name: "file_read",
    description: "Read a file: text, PDF, Word, slides, workbook or scan.",
    family: "read",
    standard: true,
    subjectKind: "path",
    input: z.strictObject({
      path: pathArgument,
      offset: position.describe("First line, from 1"),
      limit: position.describe("Number of lines"),
      page: position.describe("Only this page or slide"),
      sheet: z.string().optional().describe("Only this sheet"),
      column: position.describe("Only to continue a long line"),
    }),
    subject: ({ path }, scope) => ({ kind: "path", value: confinement.locate(path, scope, "read") }),
    async run({ path: shown, page, sheet, ...range }, { value: path }, scope) {
      const room = scope.resultLimit - FOOTER;
      const stats = checkFile(path, shown);
      // Text is read here, as it is, so that what the model sees is what file_edit finds.
      const bytes = documents.needsReader(path) ? undefined : await readBytes(path, shown, stats);
      if (!bytes || hasDocumentSignature(bytes)) {
        const selection = { page: page || undefined, sheet: sheet || undefined };
        return readDocumentPart(documents.read(path, selection, scope.signal), selection, range, room);
      }
      if (page && page > 1) throw failure(`${shown} has no pages. Use offset.`);
      return pageOf(normaliseLineEnds((await decodeFile(bytes, shown)).text), range, room);
    },
  });
}
