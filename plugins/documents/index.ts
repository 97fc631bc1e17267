import { defineEvent, defineExtensionPoint, defineService, type Home } from "#kernel";

export { readDocumentPart } from "./document-parts.ts";
export { normaliseLineEnds, pageOf } from "./paging.ts";
export { createRenderer, describePlace, rowText } from "./rendering.ts";
export { hasDocumentSignature } from "./signatures.ts";

/** Where some text stands in its document. Numbers start at 1. */
export interface Place {
  page?: number;
  slide?: number;
  /** The rank of a paragraph or a table row in a Word document. */
  paragraph?: number;
  /** The first line, in a text file. */
  line?: number;
  /** For text outside the body: header, footer, footnote, endnote, comment, text box or notes. */
  label?: string;
}

export interface TextBlock extends Place {
  kind: "text";
  text: string;
  /** Recognised in a picture, so it may hold mistakes. */
  ocr?: boolean;
}

/** The cells of one row that are not empty: `cells[i]` stands in column `columns[i]`. CSV has no sheet. */
export interface RowBlock {
  kind: "row";
  sheet?: string;
  row: number;
  cells: string[];
  columns: number[];
}

/** A part that gave no text. `ocr_waiting` parts will, once `recognitionReady` is emitted. */
export interface UnreadBlock {
  kind: "unread";
  page?: number;
  code: "no_text" | "ocr_off" | "ocr_waiting" | "failed";
  reason: string;
}

/** Comes first, from formats that have such parts, and describes the whole document even if only one part is read. */
export interface OutlineBlock {
  kind: "outline";
  pages?: number;
  slides?: number;
  sheets?: string[];
}

export type Block = TextBlock | RowBlock | UnreadBlock | OutlineBlock;

/** Upright 8-bit grey pixels, or one page (from 0) of a picture file. */
export type Scan = { width: number; height: number; grey: Uint8Array } | { file: string; index: number };

/** A page that is a picture. The documents service turns it into text, or into an unread part. */
export interface ScanBlock {
  kind: "scan";
  page: number;
  scan: Scan;
}

/** One page (or slide), or one sheet by its exact name. A reader skips the others without reading them. */
export interface Selection {
  page?: number;
  sheet?: string;
}

export interface ReadJob extends Selection {
  path: string;
  format: string;
}

export interface ArchiveLimits {
  entries: number;
  /** Over all the parts read, counted as they inflate, whatever sizes the archive declares. */
  inflatedBytes: number;
}

/** A zip file. Names are matched whatever their case, and a leading slash is ignored. */
export interface Archive {
  readonly names: readonly string[];
  has(name: string): boolean;
  /** Both throw `document_damaged` for a missing or broken part, and `document_too_large` past the limits. */
  bytes(name: string): AsyncIterable<Buffer>;
  /** The part as XML text, in pieces that never split a character. */
  text(name: string): AsyncIterable<string>;
}

/** What the pool lends to the code that it runs. Archives are closed when the job ends. */
export interface WorkerTools {
  openArchive(path: string, limits: ArchiveLimits): Promise<Archive>;
}

/**
 * The default export of a worker module. Each yield crosses to the runtime and waits there for room, and the
 * worker is ended if it stays silent for too long. An `ApolliaError` keeps its code; any other counts as damage.
 */
export type WorkerTask<Input, Output> = (input: Input, tools: WorkerTools) => AsyncGenerator<Output>;

/** Yields blocks in reading order, some hundreds at a time. */
export type ReadTask = WorkerTask<ReadJob, (Block | ScanBlock)[]>;

/** The reader port. A reader is offered, not added, so that `document read` finds it without a runtime. */
export interface Reader {
  readonly name: string;
  /** As lower-case extensions without the dot. A file's content decides its format where it can, and else its name. */
  readonly formats: readonly string[];
  /** The address of a module whose default export is a `ReadTask`. */
  readonly module: string;
  /** Runs in a process rather than a thread: for native code, whose crash takes a process down, and for heavy allocators. */
  readonly isolated?: boolean;
  /** Its files are text, which also makes sense as it is. */
  readonly textual?: boolean;
}

/** Turns a scan into text, in a process of its own. */
export interface Recogniser {
  readonly name: string;
  /** The address of a module whose default export is a `WorkerTask<{ scan: Scan; settings: unknown }, string>`. */
  readonly module: string;
  /** The settings to hand to that module, or what it waits for, as a sentence that says what to do. */
  prepare(home: Home, env: NodeJS.ProcessEnv): Promise<{ settings: unknown } | { waiting: string }>;
}

export interface Documents {
  /** How many documents to read at once to keep every core busy. */
  readonly concurrency: number;
  /** Whether a file of this name is worth trying: some reader handles its extension, or it has none. */
  recognises(path: string): boolean;
  /** Whether files with this name's extension make sense only through a reader. */
  needsReader(path: string): boolean;
  /** Streams a document's blocks. Stopping early stops its reader. Failures have a `document_` code. */
  read(path: string, selection: Selection, signal: AbortSignal): AsyncGenerator<Block[]>;
  /** As a lower-case extension: what the content says where it can, and else the name. */
  formatOf(path: string, signal: AbortSignal): Promise<string>;
  /** Runs a module whose default export is a `WorkerTask` in the readers' threads, under the same limits. */
  work<Output>(module: string, input: unknown, signal: AbortSignal): AsyncGenerator<Output>;
}

export const documentsService = defineService<Documents>("documents");
export const readersPoint = defineExtensionPoint<Reader>("document readers");
export const recognisersPoint = defineExtensionPoint<Recogniser>("text recognisers");

/** Some page waits for a recogniser's data. */
export const recognitionWanted = defineEvent<Record<string, never>>("recognition.wanted");
/** Emitted by a recogniser's plugin when it has what it waited for. */
export const recognitionReady = defineEvent<Record<string, never>>("recognition.ready");
