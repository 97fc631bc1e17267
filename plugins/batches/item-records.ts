import { ApolliaError, type ErrorBody, type Store, sha256 } from "#kernel";
import type { Answer, Flag } from "./answers.ts";
import type { SourceItem } from "./index.ts";

// The triggers keep a count of each state, so that progress costs the same at any size.
// `batch_repeats` numbers the identical items of a batch while it is listed.
export const ITEMS_MIGRATION = `
  CREATE TABLE batch_items (
    batch TEXT NOT NULL REFERENCES batches ON DELETE CASCADE, position INTEGER NOT NULL,
    name TEXT NOT NULL, digest TEXT NOT NULL, input TEXT NOT NULL, known INTEGER NOT NULL,
    status TEXT NOT NULL, task TEXT, result TEXT NOT NULL, UNIQUE (batch, position)
  ) STRICT;
  CREATE INDEX batch_items_by_status ON batch_items (batch, status, position);
  CREATE INDEX batch_items_by_digest ON batch_items (digest, batch);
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
  error?: ErrorBody;
}

export interface Item {
  position: number;
  name: string;
  values: string[];
  /** An earlier batch had this very item, so what its answer cells hold may be the person's own. */
  known: boolean;
  status: ItemStatus;
  task: string | null;
  result: Result;
}

export type Counts = Record<ItemStatus | "promptTokens" | "cachedTokens" | "completionTokens", number>;

export interface ItemRecords {
  /** These six run inside a store change. `add` tells whether an earlier batch of the recipe had the answer. */
  add(batch: { id: string; recipe: string; fresh: boolean }, position: number, item: SourceItem): boolean;
  closeListing(batch: string): void;
  set(batch: string, item: Item): void;
  rearm(batch: string, status: ItemStatus): number;
  count(batch: string, name: keyof Counts, amount: number): void;
  /** False once none is left. */
  eraseSome(batch: string): boolean;
  named(batch: string, name: string): Item;
  page(batch: string, filter: { status?: ItemStatus; after?: number; limit: number }): Item[];
  /** In order. No statement stays open between items, so the caller may wait. */
  all(batch: string, status?: ItemStatus): Iterable<Item>;
  counts(batch: string): Counts;
  batchesUnderWay(): string[];
}

type Row = Omit<Item, "values" | "known" | "result"> & { input: string; known: number; result: string };

const PAGE = 500;
const NOTHING_YET = { status: "pending", task: null, result: "{}" };
const COLUMNS = "SELECT position, name, input, known, status, task, result FROM batch_items WHERE batch = ?";

const fromRow = ({ position, name, input, known, status, task, result }: Row): Item => ({
  ...{ position, name, status, task },
  values: JSON.parse(input),
  known: known === 1,
  result: JSON.parse(result),
});

export function createItemRecords({ database }: Store): ItemRecords {
  const repeat = database
    .prepare(
      "INSERT INTO batch_repeats VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET count = count + 1 RETURNING count",
    )
    .pluck();
  const forgetRepeats = database.prepare("DELETE FROM batch_repeats WHERE batch = ?");
  const selectEarlier = database.prepare<[string], Row>(
    "SELECT status, task, result FROM batch_items WHERE digest = ? AND status <> 'pending' ORDER BY batch DESC LIMIT 1",
  );
  const insert = database.prepare("INSERT INTO batch_items VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)");
  const update = database.prepare(
    "UPDATE batch_items SET status = ?, task = ?, result = ?, known = ? WHERE batch = ? AND position = ?",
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
  const selectNamed = database.prepare<[string, string], Row>(`${COLUMNS} AND name = ?`);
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

  return {
    add({ id, recipe, fresh }, position, { name, fingerprint, values }) {
      const content = sha256(recipe + fingerprint).slice(0, 32);
      const digest = `${content}${repeat.get(id, content)}`;
      const earlier = fresh ? undefined : selectEarlier.get(digest);
      // A held item stays held: running it again could repeat what it did.
      const stands = earlier && ["completed", "flagged", "held"].includes(earlier.status);
      const { status, task, result } = stands ? earlier : NOTHING_YET;
      insert.run(id, position, name, digest, JSON.stringify(values), earlier ? 1 : 0, status, task, result);
      return status === "completed" || status === "flagged";
    },
    closeListing: (batch) => void forgetRepeats.run(batch),
    set: (batch, { status, task, result, known, position }) =>
      void update.run(status, task, JSON.stringify(result), Number(known), batch, position),
    rearm: (batch, status) => rearm.run(batch, status).changes,
    count: (batch, name, amount) => void count.run(batch, name, amount),
    eraseSome: (batch) => erase.run(batch).changes > 0,
    named(batch, name) {
      const row = selectNamed.get(batch, name);
      if (row) return fromRow(row);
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
