import { setMaxListeners } from "node:events";
import { setImmediate } from "node:timers/promises";
import type { Query } from "#kernel";
import { ApolliaError, type Log, sleep, toApolliaError } from "#kernel";
import type { SourceRecord } from "./disk.ts";
import { deleteIndexFile, isDamage, openIndexFile } from "./index-file.ts";
import { createIndexReader, type IndexReader, type Match } from "./index-reader.ts";
import { createIndexWriter, type IndexWriter } from "./index-writer.ts";
import { type Reading, startReading, type Work } from "./reading.ts";
import { type LeftOut, type Scanning, startScanning } from "./scanning.ts";

export const STATES = ["ready", "indexing", "missing", "disk_full", "failed"] as const;

export interface SourceReport extends SourceRecord, LeftOut {
  state: (typeof STATES)[number];
  problem?: string;
  documents: number;
  passages: number;
  pending: number;
}

export interface Wait {
  signal: AbortSignal;
  /** Without it, the whole source is scanned again and the wait lasts until all is read. */
  patienceMs?: number;
  onProgress?(done: number, total: number): void;
}

/** One source: its index, and the work that keeps it in step with the disk. */
export interface Source {
  readonly record: SourceRecord;
  catchUp(wait: Wait): Promise<void>;
  /** Gives undefined when the index turned out to be damaged, and is being built again. */
  search(query: Query, limit: number, isHidden: (path: string) => boolean): Match[] | undefined;
  report(): SourceReport;
  onRecognitionReady(): void;
  isBusy(): boolean;
  close(): void;
}

export interface SourceParts extends Pick<Work, "documents" | "inSlot" | "isReserved"> {
  log: Log;
}

const RETRY_MS = 30_000;
const POLL_MS = 15;
const CHANGING = "The file keeps changing, so its latest text may be missing. It will be read again.";

export function openSource(record: SourceRecord, file: string, parts: SourceParts): Source {
  let index: { reader: IndexReader; writer: IndexWriter; close(): void } | undefined;
  let running: { reading: Reading; scanning: Scanning } | undefined;
  let stopping = new AbortController();
  let fault: ApolliaError | undefined;
  let timer: NodeJS.Timeout | undefined;
  let [closed, rebuiltAt] = [false, 0];

  function halt(): void {
    clearTimeout(timer);
    stopping.abort(new ApolliaError("interrupted", "Indexing was stopped."));
    running = undefined;
  }

  function start(afresh: boolean = false): void {
    halt();
    stopping = new AbortController();
    fault = undefined;
    const { signal } = stopping;
    setMaxListeners(0, signal);
    try {
      if (afresh) {
        index?.close();
        index = undefined;
        deleteIndexFile(file);
      }
      index ??= openIndexFile(file, (database) => ({
        reader: createIndexReader(database),
        writer: createIndexWriter(database),
        close: () => void database.close(),
      }));
      const onFault = (error: unknown): void => (signal.aborted ? undefined : recover(error));
      const work = { ...parts, source: record, index: index.writer, signal, onFault };
      const reading = startReading(work);
      reading.retry("start");
      running = { reading, scanning: startScanning(work, reading) };
    } catch (error) {
      recover(error);
    }
  }

  /** Damage is mended at once, unless that was just tried. After any other fault, what is indexed stays searchable. */
  function recover(error: unknown): void {
    parts.log.warn({ err: error, source: record.name }, "a source's index failed");
    if (isDamage(error) && Date.now() - rebuiltAt > RETRY_MS) {
      rebuiltAt = Date.now();
      start(true);
      return;
    }
    halt();
    fault = toApolliaError(error);
    timer = setTimeout(() => start(isDamage(error)), RETRY_MS).unref();
  }

  function consult<T>(ask: (reader: IndexReader) => T): T | undefined {
    try {
      return index && ask(index.reader);
    } catch (error) {
      recover(error);
      return undefined;
    }
  }

  const isBusy = (): boolean =>
    running !== undefined && (running.scanning.isBusy() || running.reading.isBusy());

  function describeState(): Pick<SourceReport, "state" | "problem"> {
    if (fault) return { state: fault.code === "disk_full" ? "disk_full" : "failed", problem: fault.message };
    if (!running?.scanning.isMissing()) return { state: isBusy() ? "indexing" : "ready" };
    const kept = record.kind === "folder" ? " Searches use what was indexed before." : "";
    return {
      state: "missing",
      problem: `${record.path} is not there.${kept} Put it back, or remove the source.`,
    };
  }

  start();
  return {
    record,
    isBusy,
    async catchUp({ signal, patienceMs, onProgress }) {
      const deadline = Date.now() + (patienceMs ?? Number.POSITIVE_INFINITY);
      // Two turns of the event loop deliver the changes that the system has already noted.
      await setImmediate();
      await setImmediate();
      if (fault && !closed && patienceMs === undefined) start();
      running?.scanning.hurry(patienceMs === undefined);
      const before = running?.reading.progress().done ?? 0;
      for (;;) {
        const { done = 0, pending = 0 } = running?.reading.progress() ?? {};
        const since = Math.max(0, done - before);
        if (since + pending > 0) onProgress?.(since, since + pending);
        if (!isBusy() || Date.now() >= deadline) return;
        await sleep(POLL_MS, signal);
      }
    },
    search: (query, limit, isHidden) => consult((reader) => reader.search(query, limit, isHidden)),
    report() {
      const stored = consult((reader) => ({ ...reader.count(), unread: reader.unread() }));
      const { unsupported = [], links = [], unread = [] } = running?.scanning.leftOut() ?? {};
      const restless = running?.reading.restless() ?? [];
      return {
        ...{ ...record, ...describeState(), documents: 0, passages: 0, ...stored, unsupported, links },
        pending: running?.reading.progress().pending ?? 0,
        unread: [
          ...unread,
          ...restless.map((document) => ({ document, code: "changing", reason: CHANGING })),
          ...(stored?.unread ?? []),
        ],
      };
    },
    onRecognitionReady: () => consult(() => running?.reading.retry("recognition")),
    close() {
      closed = true;
      halt();
      index?.close();
      index = undefined;
    },
  };
}
