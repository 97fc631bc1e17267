import { ApolliaError, type ErrorBody, type Store, sha256 } from "#kernel";
import type { Answer, Flag } from "./answers.ts";
import type { SourceItem } from "./index.ts";

// The triggers keep a count of each state, so that progress costs the same at any size.
// `batch_repeats` numbers the identical items of a batch while it is listed.
export const ITEMS_MIGRATION = `
  CREATE TABLE batch_items (
    batch TEXT NOT NULL REFERENCES batches ON DELETE CASCADE, position INTEGER NOT NULL,
    name TEXT NOT NULL, digest TEXT NOT NULL, input TEXT NOT NULL, correctedHere INTEGER NOT NULL,
    status TEXT NOT NULL, task TEXT, result TEXT NOT NULL, UNIQUE (batch, position)
  ) STRICT;
  CREATE INDEX batch_items_by_status ON batch_items (batch, status, position);
  CREATE INDEX batch_items_by_digest ON batch_items (batch, digest);
  CREATE INDEX batch_items_by_name ON batch_items (batch, name);
  CREATE TABLE batch_counts (
    batch TEXT NOT NULL REFERENCES batches ON DELETE CASCADE, name TEXT NOT NULL, count INTEGER NOT NULL,
    PRIMARY KEY (batch, name)
  ) STRICT, WITHOUT ROWID;
  CREATE TRIGGER batch_item_added AFTER INSERT ON batch_items BEGIN
    INSERT INTO batch_counts VALUES (new.batch, new.status, 1) ON CONFLICT DO UPDATE SET count = count + 1;
  END;
  CREATE TRIGGER batch_item_moved AFTER UPDATE OF status ON batch_items BEGIN
    UPDATE batch_counts SET count = count - 1 WHERE batch = old.batch AND name = old.status;
    INSERT INTO batch_counts VALUES (new.batch, new.status, 1) ON CONFLICT DO UPDATE SET count = count + 1;
  END;
  CREATE TABLE batch_repeats (
    batch TEXT NOT NULL REFERENCES batches ON DELETE CASCADE, digest TEXT NOT NULL, count INTEGER NOT NULL,
    PRIMARY KEY (batch, digest)
  ) STRICT, WITHOUT ROWID;`;

export const ITEM_STATUSES = ["pending", "running", "completed", "flagged", "failed", "held"] as const;
export type ItemStatus = (typeof ITEM_STATUSES)[number];

export interface Result {
  answer?: Answer;
  flags?: Flag[];
  /** The headers whose answer is the person's, and the answers that corrections replaced. */
  corrected?: string[];
  superseded?: Answer[];
  error?: ErrorBody;
}

export interface Item {
  position: number;
  name: string;
  values: string[];
  /** The same in every batch for the same content. */
  digest: string;
  /** Its corrections were made in this batch, rather than taken over from an earlier one. */
  correctedHere: boolean;
  status: ItemStatus;
  task: string | null;
  result: Result;
}

export type Counts = Record<ItemStatus | "promptTokens" | "cachedTokens" | "completionTokens", number>;

export interface ItemRecords {
  /** These six run inside a store change. `add` tells whether one of `earlier`, newest first, had the answer. */
  add(batch: string, earlier: string[], position: number, item: SourceItem): boolean;
  closeListing(batch: string): void;
  set(batch: string, item: Item): void;
  rearm(batch: string, status: ItemStatus): number;
  count(batch: string, name: keyof Counts, amount: number): void;
  /** False once none is left. */
  eraseSome(batch: string): boolean;
  find(batch: string, key: "name" | "digest", value: string): Item | undefined;
  named(batch: string, name: string): Item;
  page(batch: string, filter: { status?: ItemStatus; after?: number; limit: number }): Item[];
  /** In order. No statement stays open between items, so the caller may wait. */
  all(batch: string, status?: ItemStatus): Iterable<Item>;
  counts(batch: string): Counts;
  batchesUnderWay(): string[];
}

type Row = Omit<Item, "values" | "correctedHere" | "result"> & {
  input: string;
  correctedHere: number;
  result: string;
};

const PAGE = 500;
const NOTHING_YET = { status: "pending", task: null, result: "{}" };
const COLUMNS =
  "SELECT position, name, digest, input, correctedHere, status, task, result FROM batch_items WHERE batch = ?";

const fromRow = ({ input, correctedHere, result, ...row }: Row): Item => ({
  ...row,
  values: JSON.parse(input),
  correctedHere: correctedHere === 1,
  result: JSON.parse(result),
});

export function createItemRecords({ database }: Store): ItemRecords {
  const repeat = database
    .prepare(
      "INSERT INTO batch_repeats VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET count = count + 1 RETURNING count",
    )
    .pluck();
  const forgetRepeats = database.prepare("DELETE FROM batch_repeats WHERE batch = ?");
  const insert = database.prepare("INSERT INTO batch_items VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)");
  const update = database.prepare(
    "UPDATE batch_items SET status = ?, task = ?, result = ?, correctedHere = ? WHERE batch = ? AND position = ?",
  );
  const rearm = database.prepare(
    "UPDATE batch_items SET status = 'pending', task = NULL, result = '{}' WHERE batch = ? AND status = ?",
  );
  const count = database.prepare(
    "INSERT INTO batch_counts VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count",
  );
  const erase = database.prepare(
    `DELETE FROM batch_items WHERE rowid IN (SELECT rowid FROM batch_items WHERE batch = ? LIMIT ${PAGE})`,
  );
  const selectBy = {
    name: database.prepare<[string, string], Row>(`${COLUMNS} AND name = ?`),
    digest: database.prepare<[string, string], Row>(`${COLUMNS} AND digest = ?`),
  };
  const selectPage = database.prepare<unknown[], Row>(
    `${COLUMNS} AND position > ? ORDER BY position LIMIT ?`,
  );
  const selectPageIn = database.prepare<unknown[], Row>(
    `${COLUMNS} AND status = ? AND position > ? ORDER BY position LIMIT ?`,
  );
  const selectCounts = database
    .prepare<[string], [string, number]>("SELECT name, count FROM batch_counts WHERE batch = ?")
    .raw();
  const selectUnderWay = database
    .prepare<[], string>("SELECT batch FROM batch_counts WHERE name = 'running' AND count > 0")
    .pluck();

  const page: ItemRecords["page"] = (batch, { status, after = 0, limit }) =>
    (status ? selectPageIn.all(batch, status, after, limit) : selectPage.all(batch, after, limit)).map(
      fromRow,
    );

  function find(batch: string, key: "name" | "digest", value: string): Item | undefined {
    const row = selectBy[key].get(batch, value);
    return row && fromRow(row);
  }

  function findStanding(batches: string[], digest: string): Row | undefined {
    for (const batch of batches) {
      const row = selectBy.digest.get(batch, digest);
      // A held item stays held: running it again could repeat what it did.
      if (row && ["completed", "flagged", "held"].includes(row.status)) return row;
    }
    return undefined;
  }

  return {
    find,
    add(batch, earlier, position, { name, fingerprint, values }) {
      const content = sha256(fingerprint).slice(0, 32);
      const digest = `${content}${repeat.get(batch, content)}`;
      const { status, task, result } = findStanding(earlier, digest) ?? NOTHING_YET;
      insert.run(batch, position, name, digest, JSON.stringify(values), 0, status, task, result);
      return status === "completed" || status === "flagged";
    },
    closeListing: (batch) => void forgetRepeats.run(batch),
    set: (batch, { status, task, result, correctedHere, position }) =>
      void update.run(status, task, JSON.stringify(result), Number(correctedHere), batch, position),
    rearm: (batch, status) => rearm.run(batch, status).changes,
    count: (batch, name, amount) => void count.run(batch, name, amount),
    eraseSome: (batch) => erase.run(batch).changes > 0,
    named(batch, name) {
      const item = find(batch, "name", name);
      if (item) return item;
      throw new ApolliaError(
        "not_found",
        `The batch has no item "${name}". See: apollia-os batch items ${batch}`,
      );
    },
    page,
    *all(batch, status) {
      for (let after: number | undefined = 0; after !== undefined; ) {
        const items = page(batch, { status, after, limit: PAGE });
        yield* items;
        after = items.at(-1)?.position;
      }
    },
    counts: (batch) => ({
      ...{ pending: 0, running: 0, completed: 0, flagged: 0, failed: 0, held: 0 },
      ...{ promptTokens: 0, cachedTokens: 0, completionTokens: 0 },
      ...Object.fromEntries(selectCounts.all(batch)),
    }),
    batchesUnderWay: () => selectUnderWay.all(),
  };
}
