import { availableParallelism } from "node:os";
import * as z from "zod";
import { ApolliaError, type Config, defineSection, type Home, workerModule } from "#kernel";
import { openProcess, openThread } from "./channels.ts";
import { extensionOf, identify, isBinaryExtension } from "./identify.ts";
import type { Block, Documents, Reader, Recogniser, ScanBlock, Selection } from "./index.ts";
import { createPool } from "./pool.ts";
import { type Recognise, withScansRead } from "./recognition.ts";

import { readSelected } from "./selection.ts";

export const documentsSection = defineSection("documents", {
  timeout_secs: z
    .int()
    .min(1)
    .max(86_400)
    .default(120)
    .describe("A reader that makes no progress for this long is ended."),
});

export const TEXT_READER: Reader = {
  name: "text",
  textual: true,
  formats: [
    "txt",
    "text",
    "md",
    "markdown",
    "rst",
    "log",
    "json",
    "xml",
    "yaml",
    "yml",
    "toml",
    "ini",
    "html",
    "htm",
  ],
  module: workerModule("documents", "text"),
};

interface DocumentParts {
  home: Home;
  env: NodeJS.ProcessEnv;
  config: Config;
  readers(): Reader[];
  recogniser(): Recogniser | undefined;
  onWaiting(): void;
}

/** Workers beyond the cores, so that indexing never makes an agent wait for a free one. */
const SPARE_WORKERS = 2;

function refusalOf(format: string, path: string): ApolliaError | undefined {
  const save = { doc: ".docx", rtf: ".docx", ppt: ".pptx" }[format];
  if (save) {
    return new ApolliaError(
      "document_legacy_format",
      `The old .${format} format is not read; .docx, .pptx, .pdf and workbooks are. Save the file as ${save}.`,
    );
  }
  if (format === "zip" || format === "compound") {
    const code = isBinaryExtension(path) ? "document_damaged" : "document_unsupported";
    return new ApolliaError(
      code,
      "The file is an archive with no document's parts in it. Unpack it, or save the document again.",
    );
  }
  if (/^(png|jpg|tif)$/.test(format)) {
    return new ApolliaError(
      "document_unsupported",
      "Pictures are read by text recognition, which is off. Run: apollia-os config set features.ocr true",
    );
  }
  if (format !== "odt" && format !== "odp" && !isBinaryExtension(`x.${format}`)) return undefined;
  return new ApolliaError(
    "document_unsupported",
    `No plugin that is on reads .${format} files. See: apollia-os status, or save the file as a PDF.`,
  );
}

export function createDocuments(parts: DocumentParts): Documents & { close(): void } {
  const patienceMs = parts.config.get(documentsSection).timeout_secs * 1000;
  const cores = availableParallelism();
  const threads = createPool(openThread, cores + SPARE_WORKERS, patienceMs);
  const processes = createPool(openProcess, cores + SPARE_WORKERS, patienceMs);
  // Apart from the readers, which hold their worker while their scans wait for one.
  const recognisers = createPool(openProcess, cores, patienceMs);
  let openDocuments = 0;
  /** Each waiting scan is megabytes of pixels, so open documents share the cores' worth between them. */
  const ahead = (): number => Math.ceil(cores / openDocuments);
  const readerOf = (format: string): Reader | undefined =>
    parts.readers().find(({ formats }) => formats.includes(format));

  async function formatOf(path: string, signal: AbortSignal): Promise<string> {
    const found = await identify(path);
    if (found !== "zip" && found !== "compound") return found;
    let format = found;
    for await (const inner of threads.run<string>(
      workerModule("documents", "container"),
      { path, container: found },
      signal,
    ))
      format = inner;
    // An outside reader's format may be a container that is not known here.
    return format === found && readerOf(extensionOf(path)) && !isBinaryExtension(path)
      ? extensionOf(path)
      : format;
  }

  function recogniseWith(signal: AbortSignal): Recognise {
    const recogniser = parts.recogniser();
    let prepared: ReturnType<Recogniser["prepare"]> | undefined;
    return async ({ page, scan }) => {
      if (!recogniser)
        return {
          kind: "unread",
          page,
          code: "ocr_off",
          reason: "The page is a scan, and text recognition (features.ocr) is off.",
        };
      prepared ??= recogniser.prepare(parts.home, parts.env);
      const state = await prepared;
      if ("waiting" in state) {
        parts.onWaiting();
        return { kind: "unread", page, code: "ocr_waiting", reason: state.waiting };
      }
      let text = "";
      for await (const piece of recognisers.run<string>(
        recogniser.module,
        { scan, settings: state.settings },
        signal,
      ))
        text += piece;
      return text;
    };
  }

  async function* read(path: string, selection: Selection, outer: AbortSignal): AsyncGenerator<Block[]> {
    const format = await formatOf(path, outer);
    const refusal = readerOf(format) ? undefined : refusalOf(format, path);
    if (refusal) throw refusal;
    const { module, isolated } = readerOf(format) ?? TEXT_READER;

    // Pages recognised ahead of a caller that has stopped are dropped.
    const leaving = new AbortController();
    const signal = AbortSignal.any([outer, leaving.signal]);
    const job = (isolated ? processes : threads).run<(Block | ScanBlock)[]>(
      module,
      { ...selection, path, format },
      signal,
    );
    openDocuments += 1;
    try {
      for await (const blocks of withScansRead(job, recogniseWith(signal), ahead)) {
        outer.throwIfAborted();
        yield blocks;
      }
    } finally {
      openDocuments -= 1;
      leaving.abort();
    }
  }

  return {
    concurrency: cores,
    recognises(path) {
      const extension = extensionOf(path);
      // "Invoice 12.03.2024" has no extension, whatever its dots.
      return readerOf(extension) !== undefined || isBinaryExtension(path) || !/^\w*[a-z]\w*$/.test(extension);
    },
    needsReader(path) {
      const reader = readerOf(extensionOf(path));
      return reader ? !reader.textual : isBinaryExtension(path);
    },
    read: (path, selection, signal) => readSelected((part) => read(path, part, signal), selection),
    formatOf,
    work: threads.run,
    close() {
      for (const pool of [threads, processes, recognisers]) pool.close();
    },
  };
}
