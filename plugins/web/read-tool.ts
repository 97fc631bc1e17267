import * as z from "zod";
import { ApolliaError, clip, defineTool, type Permissions, type Tool } from "#kernel";
import {
  type Documents,
  hasDocumentSignature,
  normaliseLineEnds,
  pageOf,
  readDocumentPart,
} from "#plugins/documents";
import { addressArgument, guardRedirects, requireAddress } from "./addresses.ts";
import { convert } from "./conversion.ts";
import { type Downloader, isSuccess, MOST_REDIRECTS, withDeadline } from "./download.ts";
import type { Page, RecentPages } from "./recent-pages.ts";
import type { WebSettings } from "./section.ts";
import type { Spool } from "./spool.ts";

interface ReadParts {
  permissions: Permissions;
  documents: Documents;
  settings: WebSettings;
  download: Downloader;
  recent: RecentPages;
  spool: Spool;
}

export const WEB_READ = { name: "web_read" } as const;

const LARGEST_DOWNLOAD = 64e6;
/** Room for the line that says how to go on. */
const FOOTER = 200;

const failure = (message: string): ApolliaError => new ApolliaError("tool_failed", message);

export function readTool({ permissions, documents, settings, download, recent, spool }: ReadParts): Tool {
  async function fetchPage(address: string, guard: (next: URL) => void, signal: AbortSignal): Promise<Page> {
    const redirects: URL[] = [];
    const fetched = await download(address, {
      headers: { accept: "text/html, */*;q=0.8" },
      maxBytes: LARGEST_DOWNLOAD,
      redirects: MOST_REDIRECTS,
      beforeRedirect(next) {
        guard(next);
        redirects.push(next);
      },
      signal,
    });
    const { url, status, type, bytes } = fetched;
    if (!isSuccess(status)) throw failure(`The site answered with status ${status}. Try another address.`);
    if (hasDocumentSignature(bytes)) return { url, redirects, download: fetched };
    const text = await convert(documents, "readable", fetched, signal);
    if (text !== undefined) return { url, redirects, text: normaliseLineEnds(text) };
    throw failure(
      `This is neither text nor a document (${clip(type, 80) || "no type"}), so it cannot be read.`,
    );
  }

  const position = z.int().min(0).optional();
  return defineTool({
    ...WEB_READ,
    description: "Read a web page, or a PDF or other document on the web.",
    family: "read",
    wayOut: true,
    brings: "untrusted",
    subjectKind: "url",
    input: z.strictObject({
      url: addressArgument,
      offset: position.describe("First line, from 1"),
      page: position.describe("Only this page of a document"),
      sheet: z.string().optional().describe("Only this sheet"),
      column: position.describe("Only to continue a long line"),
    }),
    // Bare, because the other arguments only choose a part of what has arrived.
    subject: ({ url }) => ({ kind: "url", bare: true, value: requireAddress(url) }),
    async run({ offset, column, page: number, sheet }, { value: address }, scope) {
      const guard = guardRedirects(permissions, scope.agent, WEB_READ, address);
      const key = `${scope.thread} ${address}`;
      const goesOn = Boolean(sheet) || [offset, column, number].some((value = 0) => value > 1);
      const known = goesOn ? recent.get(key) : undefined;
      for (const next of known?.redirects ?? []) guard(next);
      const page =
        known ??
        (await withDeadline(settings.timeout_secs, scope.signal, (signal) =>
          fetchPage(address, guard, signal),
        ));

      const heading = page.url === address ? "" : `[Redirected to ${clip(page.url, 200)}]\n`;
      const room = Math.max(50, scope.resultLimit - FOOTER - heading.length);
      if (!known && (page.text === undefined || page.text.length > room)) recent.keep(key, page);
      if (page.text === undefined) {
        const selection = { page: number || undefined, sheet: sheet || undefined };
        const read = (path: string): Promise<string> =>
          readDocumentPart(
            documents.read(path, selection, scope.signal),
            selection,
            { offset, column },
            room,
          );
        return heading + (await spool(page.download.bytes, read));
      }
      if (number && number > 1) throw failure("This is not a document with pages. Use offset.");
      return (
        heading + (page.text === "" ? "[The page is empty.]" : pageOf(page.text, { offset, column }, room))
      );
    },
  });
}
