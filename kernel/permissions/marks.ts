import type { Store } from "../storage/store.ts";

export const MARKS_MIGRATION = `
  CREATE TABLE thread_marks (
    thread TEXT NOT NULL, kind TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (thread, kind, value)
  ) STRICT, WITHOUT ROWID;`;

/** What a run has read, by origin: a folder, a mailbox, a server, a site. */
export interface Marks {
  /** Where it read something that a stranger could have written. */
  untrusted: readonly string[];
  /** Where it read the person's data. */
  private: readonly string[];
}

export const NO_MARKS: Marks = { untrusted: [], private: [] };
export const bothMarks = (...origins: string[]): Marks => ({ untrusted: origins, private: origins });

/**
 * The marks of each thread: a conversation, or a task that stands alone. They only grow.
 * Every method runs inside a store change, where it sees all that was handed in before, committed or not.
 */
export interface ThreadMarks {
  of(thread: string): Marks;
  add(thread: string, marks: Partial<Marks>): void;
  /** Notes the addresses in a text that no model wrote, so that they carry nothing that a run has read. */
  vouch(thread: string, addresses: readonly string[]): void;
  isVouched(thread: string, address: string): boolean;
  erase(thread: string): void;
}

/** The form in which addresses are compared. A fragment is never sent. */
export function exactAddress(text: string): string | undefined {
  const url = URL.parse(text);
  if (url) url.hash = "";
  return url?.href;
}

const MOST_ADDRESSES = 1000;

/** A sentence's punctuation may or may not belong to the address that it follows, so both readings count. */
export function findAddresses(text: string): string[] {
  const found = text.match(/\b(?:https?:\/\/|www\.)[^\s<>"`]{1,4000}/gi) ?? [];
  return found.slice(0, MOST_ADDRESSES).flatMap((typed) => {
    const whole = /^www\./i.test(typed) ? `https://${typed}` : typed;
    const readings = [
      whole,
      whole.replace(/[.,;:!?'»’”]{1,8}$/, ""),
      whole.replace(/[.,;:!?'»’”)\]]{1,8}$/, ""),
    ];
    return [...new Set(readings)].flatMap((reading) => exactAddress(reading) ?? []);
  });
}

export function createThreadMarks({ database }: Store): ThreadMarks {
  const insert = database.prepare("INSERT OR IGNORE INTO thread_marks VALUES (?, ?, ?)");
  const select = database
    .prepare<[string, string], string>("SELECT value FROM thread_marks WHERE thread = ? AND kind = ?")
    .pluck();
  const selectAddress = database.prepare(
    "SELECT 1 FROM thread_marks WHERE thread = ? AND kind = 'address' AND value = ?",
  );
  const erase = database.prepare("DELETE FROM thread_marks WHERE thread = ?");
  return {
    of: (thread) => ({ untrusted: select.all(thread, "untrusted"), private: select.all(thread, "private") }),
    add(thread, marks) {
      for (const origin of marks.untrusted ?? []) insert.run(thread, "untrusted", origin);
      for (const origin of marks.private ?? []) insert.run(thread, "private", origin);
    },
    vouch(thread, addresses) {
      for (const address of addresses.flatMap((each) => exactAddress(each) ?? []))
        insert.run(thread, "address", address);
    },
    isVouched: (thread, address) => selectAddress.get(thread, exactAddress(address) ?? "") !== undefined,
    erase: (thread) => void erase.run(thread),
  };
}
