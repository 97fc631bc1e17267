import { ApolliaError, type Database, type Marks } from "#kernel";

// `unread` counts the characters that the holder has yet to be given.
export const MAILBOX_MIGRATION = `
  CREATE TABLE mailbox (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, agent TEXT NOT NULL, sender TEXT, sentAt INTEGER NOT NULL,
    deliveries INTEGER NOT NULL DEFAULT 0, task TEXT, within TEXT,
    leasedUntil INTEGER NOT NULL DEFAULT 0, unread INTEGER NOT NULL DEFAULT 0
  ) STRICT;
  CREATE INDEX mailbox_by_agent ON mailbox (agent);
  CREATE INDEX mailbox_by_task ON mailbox (task) WHERE task IS NOT NULL;
  CREATE TABLE mailbox_texts (
    id TEXT PRIMARY KEY REFERENCES mailbox (id) ON DELETE CASCADE, marks TEXT NOT NULL, text TEXT NOT NULL
  ) STRICT;`;

/** A trigger, so that mail goes with its agent even while this plugin is switched off. */
export const REMOVAL_MIGRATION = `
  CREATE TRIGGER mailbox_agent_removed AFTER DELETE ON agents BEGIN DELETE FROM mailbox WHERE agent = old.id; END;`;

export const LIMITS = { capacity: 1000, deliveries: 5, leaseMs: 30 * 60_000 };
export const MESSAGE_STATES = ["waiting", "leased", "set_aside"] as const;

/** One run: a task, or an agent nested in it. */
export interface Holder {
  agent: string;
  task: string;
  within?: string;
}

export interface Message {
  id: string;
  agent: string;
  /** Null for the person. */
  sender: string | null;
  text: string;
  marks: Marks;
}

export interface Envelope extends Omit<Message, "text" | "marks"> {
  state: (typeof MESSAGE_STATES)[number];
  sentAt: number;
  deliveries: number;
  /** Both are null unless it is leased. */
  task: string | null;
  leasedUntil: number | null;
}

export interface Delivery extends Message {
  /** The piece of `text` that this call hands over. */
  part: string;
  unread: number;
}

/**
 * Every change runs inside a store change. A message's state is worked out from `now`,
 * so a lease ends on time with no timer, whether or not a runtime is up.
 */
export interface Leases {
  send(message: Message, now: number): void;
  /** Goes on with a message that the holder has read in part, or else leases the oldest that waits. */
  take(holder: Holder, now: number, room: number): Delivery | undefined;
  /** Deletes the message, if the holder has a live lease on it and has been given all of it. */
  acknowledge(holder: Holder, id: string, now: number): "done" | "unread" | "stale";
  /** Gives back what the runs of a task still hold. */
  release(task: string): void;
  /** Makes up for the ends and removals that the last runtime did not live to record. */
  recover(hasEnded: (task: string) => boolean): void;
  /** For the person: ends any lease and forgets past deliveries. */
  requeue(id: string): void;
  remove(id: string): void;
  holds(task: string): boolean;
  /** Throws `not_found`. */
  get(id: string, now: number): Envelope & Message;
  list(agent: string | undefined, now: number): Envelope[];
}

const HELD = "agent = :agent AND task = :task AND within = :within AND leasedUntil > :now";
const UNLEASED = "task = NULL, within = NULL, leasedUntil = 0, unread = 0";

export function createLeases(database: Database, limits: typeof LIMITS = LIMITS): Leases {
  const envelopes = `
    SELECT id, agent, sender, sentAt, deliveries,
      iif(leasedUntil > :now, task, NULL) AS task, iif(leasedUntil > :now, leasedUntil, NULL) AS leasedUntil,
      CASE WHEN leasedUntil > :now THEN 'leased' WHEN deliveries < ${limits.deliveries} THEN 'waiting'
        ELSE 'set_aside' END AS state
    FROM mailbox`;
  const query = <Row>(sql: string) => database.prepare<unknown[], Row>(sql);
  const selectOne = query<Envelope>(`${envelopes} WHERE id = :id`);
  const selectMany = query<Envelope>(`${envelopes} WHERE :agent IS NULL OR agent = :agent ORDER BY position`);
  const selectText = query<{ marks: string; text: string }>(
    "SELECT marks, text FROM mailbox_texts WHERE id = ?",
  );
  const selectBegun = query<{ id: string; unread: number }>(
    `SELECT id, unread FROM mailbox WHERE ${HELD} AND unread > 0`,
  );
  const selectUnread = query<number>(`SELECT unread FROM mailbox WHERE id = :id AND ${HELD}`).pluck();
  const selectHeld = query("SELECT 1 FROM mailbox WHERE task = ?");
  const count = query<number>("SELECT count(*) FROM mailbox WHERE agent = ?").pluck();
  const insert = query("INSERT INTO mailbox (id, agent, sender, sentAt) VALUES (?, ?, ?, ?)");
  const insertText = query("INSERT INTO mailbox_texts VALUES (?, ?, ?)");
  const leaseNext = query<string>(`
    UPDATE mailbox SET task = :task, within = :within, leasedUntil = :now + ${limits.leaseMs}, deliveries = deliveries + 1
    WHERE position = (
      SELECT min(position) FROM mailbox WHERE agent = :agent AND leasedUntil <= :now AND deliveries < ${limits.deliveries}
    ) RETURNING id`).pluck();
  const setUnread = query("UPDATE mailbox SET unread = ? WHERE id = ?");
  const release = query(`UPDATE mailbox SET ${UNLEASED} WHERE task = ?`);
  const requeue = query(`UPDATE mailbox SET ${UNLEASED}, deliveries = 0 WHERE id = ?`);
  const remove = query("DELETE FROM mailbox WHERE id = ?");

  const keyOf = ({ agent, task, within = "" }: Holder, now: number): object => ({ agent, task, within, now });
  const distinct = (column: "task" | "agent"): string[] =>
    query<string>(`SELECT DISTINCT ${column} FROM mailbox WHERE ${column} IS NOT NULL`).pluck().all();

  function get(id: string, now: number): Envelope & Message {
    const [envelope, content] = [selectOne.get({ id, now }), selectText.get(id)];
    if (envelope && content) return { ...envelope, text: content.text, marks: JSON.parse(content.marks) };
    throw new ApolliaError("not_found", `There is no message ${id}. See: apollia-os mailbox list`);
  }

  return {
    get,
    list: (agent, now) => selectMany.all({ agent: agent ?? null, now }),
    holds: (task) => selectHeld.get(task) !== undefined,
    send({ id, agent, sender, text, marks }, now) {
      if ((count.get(agent) ?? 0) >= limits.capacity) {
        throw new ApolliaError(
          "mailbox_full",
          `The mailbox of "${agent}" holds ${limits.capacity} messages, so this one was not sent. Send it again once some are acknowledged or removed.`,
        );
      }
      insert.run(id, agent, sender, now);
      insertText.run(id, JSON.stringify(marks), text.toWellFormed());
    },
    take(holder, now, room) {
      const begun = selectBegun.get(keyOf(holder, now));
      const id = begun?.id ?? leaseNext.get(keyOf(holder, now));
      if (id === undefined) return undefined;
      const message = get(id, now);
      const rest = begun ? message.text.slice(-begun.unread) : message.text;
      const part = rest.slice(0, room).replace(/[\ud800-\udbff]$/, "");
      const unread = rest.length - part.length;
      setUnread.run(unread, id);
      return { ...message, part, unread };
    },
    acknowledge(holder, id, now) {
      const unread = selectUnread.get({ ...keyOf(holder, now), id });
      if (unread !== 0) return unread === undefined ? "stale" : "unread";
      remove.run(id);
      return "done";
    },
    recover(hasEnded) {
      for (const task of distinct("task").filter(hasEnded)) release.run(task);
    },
    release: (task) => void release.run(task),
    requeue: (id) => void requeue.run(id),
    remove: (id) => void remove.run(id),
  };
}
