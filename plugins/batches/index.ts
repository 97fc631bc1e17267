import * as z from "zod";
import { defineEvent, defineExtensionPoint } from "#kernel";
import { usageSchema } from "#plugins/agents";

export const BATCH_STATUSES = ["running", "waiting", "paused", "stopped", "completed", "failed"] as const;

export const batchSchema = z.object({
  id: z.string(),
  agent: z.string(),
  source: z.string(),
  status: z.enum(BATCH_STATUSES).describe("`waiting` when all that is under way waits for your answer."),
  total: z.int(),
  completed: z.int().describe("Items with an answer, flagged and reused ones included."),
  flagged: z.int().describe("Answered items that need a look."),
  reused: z.int().describe("Items that an earlier batch had answered."),
  failed: z.int(),
  held: z.int().describe("Items cut short after they had changed something."),
  waiting: z.int().describe("Items that wait for your answer."),
  concurrency: z.int().describe("How many items it runs at once. 0 when it starts none."),
  usage: usageSchema,
  resultFile: z.string().nullable(),
  backupFile: z.string().nullable(),
  summary: z.string().nullable(),
  error: z.object({ code: z.string(), message: z.string() }).nullable(),
  createdAt: z.string(),
  endedAt: z.string().nullable(),
});
export type Batch = z.output<typeof batchSchema>;

export const batchChanged = defineEvent<Batch>("batch.changed");

export interface SourceRequest {
  source: string;
  sheet?: string;
  headerRow?: number;
  lastRow?: number;
  /** The headers of the only columns to show the model. */
  columns?: string[];
  /** The headers that the answers will go under. */
  headers: string[];
  /** Those of them that an earlier batch wrote into this very file, each with the header it got there. */
  written: Record<string, string>;
  /** A folder of this batch's own, which lasts as long as it does. */
  folder: string;
  /** True for a real path that the agent may not read. */
  isHidden(path: string): boolean;
}

export interface SourceItem {
  /** What the person knows it by, and unique in its source: a row's number, a file's name. */
  name: string;
  /** The same whenever its content is, so that an earlier answer can stand. */
  fingerprint: string;
  /** What `read` and exports need, one for each of the layout's `fields`. Trailing ones may be missing. */
  values: string[];
}

/** Where the answers go in a table. */
export interface TablePlace {
  snapshot: string;
  /** The SHA-256 of the snapshot. */
  hash: string;
  sheet?: string;
  headerRow: number;
  /** One for each header asked for. */
  columns: { header: string; at?: number }[];
}

export interface Layout {
  /** What an item is, such as "row". */
  noun: string;
  /** The names of an item's values. */
  fields: string[];
  /** Where they are not all shown to the model: the indexes of those that are. */
  shown?: number[];
  /** The path, without an extension, that result files are named after. */
  stem: string;
  /** Without it, results go to a new workbook. */
  table?: TablePlace;
  /** What the person should know of how the source was read, as sentences. */
  notes: string[];
}

/** Something that a batch can run over. */
export interface BatchSource {
  readonly name: string;
  /** The one spelling of `source`, such as its real path, if it is of this sort. */
  claim(source: string): string | undefined;
  /** Hands every item to `take`, in order and some at a time. */
  list(
    request: SourceRequest,
    take: (items: SourceItem[]) => Promise<void>,
    signal: AbortSignal,
  ): Promise<Layout>;
  /** The item as the model reads it, piece by piece. `missing` says why a part is left out. Throwing fails the item. */
  read(
    item: Pick<SourceItem, "name" | "values">,
    from: { source: string; layout: Layout; isHidden(path: string): boolean },
    signal: AbortSignal,
  ): AsyncIterable<{ text: string } | { missing: string }>;
}

export const batchSourcesPoint = defineExtensionPoint<BatchSource>("batch sources");
