import { ApolliaError, codeOf, workerModule } from "#kernel";
import type { Documents } from "#plugins/documents";
import type { Download } from "./download.ts";

export interface Hit {
  url: string;
  title: string;
  snippet: string;
}

/** What the worker can make of a body. `text` and `readable` are undefined for one that is not text. */
export interface Conversions {
  text: string | undefined;
  /** Markdown for HTML, and any other text as it is. */
  readable: string | undefined;
  duckduckgo: Hit[] | "challenge" | "unknown";
}

export interface ConversionJob {
  to: keyof Conversions;
  url: string;
  type: string;
  bytes: Uint8Array;
}

/** In a worker, so that no page can stall the runtime. */
export async function convert<To extends keyof Conversions>(
  documents: Documents,
  to: To,
  { url, type, bytes }: Download,
  signal: AbortSignal,
): Promise<Conversions[To]> {
  const job: ConversionJob = { to, url, type, bytes };
  let result: unknown;
  try {
    for await (const value of documents.work(workerModule("web", "convert"), job, signal)) result = value;
  } catch (error) {
    // The pool's own messages tell a person to save their file again.
    if (!codeOf(error).startsWith("document_")) throw error;
    throw new ApolliaError("tool_failed", "The page is too tangled to be read. Try another address.", {
      cause: error,
    });
  }
  return result as Conversions[To];
}
