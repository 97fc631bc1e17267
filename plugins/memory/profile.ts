import * as z from "zod";
import { ApolliaError, type Journal, type Store } from "#kernel";
import { FIELDS, type Field, fieldNamed, mixesAlphabets } from "./profile-form.ts";

export const PROFILE_MIGRATION = `
  CREATE TABLE profile_fields (field TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;
  CREATE TABLE profile_facts (key TEXT PRIMARY KEY, fact TEXT NOT NULL, author TEXT, writtenAt TEXT NOT NULL) STRICT;`;

const MOST_FACTS = 500;

/** One line with nothing invisible, so that the person approves all that a model will read. */
const lineField = (longest: number): z.ZodString =>
  z
    .string()
    .max(longest, `give at most ${longest} characters`)
    .overwrite((text) =>
      text
        .toWellFormed()
        .replace(/[\p{Default_Ignorable_Code_Point}\p{Cf}]/gu, "")
        .replace(/[\s\p{Cc}]+/gu, " ")
        .trim(),
    )
    .min(1, "give some text");
export const keyField = lineField(80).toLowerCase();
export const valueField = lineField(500);

export const factSchema = z.object({
  key: z.string(),
  fact: z.string(),
  author: z.string().nullable().describe("The agent that proposed it, or null if you wrote it."),
  writtenAt: z.string(),
});
export type Fact = z.output<typeof factSchema>;

export interface Profile {
  fields(): Partial<Record<Field, string>>;
  /** Newest first. */
  facts(): Fact[];
  /** Undefined clears the field. */
  setField(field: Field, value: string | undefined): Promise<void>;
  /** Throws unless a fact can be kept under this key. Gives the one that it would replace. */
  checkKey(key: string): Fact | undefined;
  keepFact(key: string, fact: string, author: string | null): Promise<void>;
  forgetFact(key: string): Promise<void>;
}

export function createProfile({ store, journal }: { store: Store; journal: Journal }): Profile {
  const { database } = store;
  const selectField = database
    .prepare<[string], string>("SELECT value FROM profile_fields WHERE field = ?")
    .pluck();
  const saveField = database.prepare("INSERT OR REPLACE INTO profile_fields VALUES (?, ?)");
  const deleteField = database.prepare("DELETE FROM profile_fields WHERE field = ?");
  const selectFacts = database.prepare<[], Fact>("SELECT * FROM profile_facts ORDER BY rowid DESC");
  const saveFact = database.prepare("INSERT OR REPLACE INTO profile_facts VALUES (?, ?, ?, ?)");
  const deleteFact = database.prepare("DELETE FROM profile_facts WHERE key = ?");

  /** The journal's entries cannot be erased, so they hold none of the profile's text. */
  function change(entry: Record<string, string | undefined>, apply: () => void): Promise<void> {
    function applyAndRecord(): void {
      apply();
      journal.append("profile.changed", entry);
    }
    return store.commit(applyAndRecord, { durable: true });
  }

  function checkKey(key: string): Fact | undefined {
    const field = fieldNamed(key);
    if (field)
      throw new ApolliaError(
        "invalid_input",
        `That is the profile's "${field}" field, not a fact. The person sets it with: apollia-os profile set ${field} VALUE`,
      );
    if (mixesAlphabets(key)) throw new ApolliaError("invalid_input", "Write the key in one alphabet.");
    const facts = selectFacts.all();
    const previous = facts.find((fact) => fact.key === key);
    if (previous || facts.length < MOST_FACTS) return previous;
    throw new ApolliaError(
      "input_too_large",
      `The profile holds at most ${MOST_FACTS} facts. The person makes room with: apollia-os profile forget KEY`,
    );
  }

  return {
    fields: () =>
      Object.fromEntries(FIELDS.map((field) => [field, selectField.get(field)]).filter(([, value]) => value)),
    facts: () => selectFacts.all(),
    checkKey,
    setField: (field, value) =>
      change({ change: value ? "set" : "unset", field }, () =>
        value ? saveField.run(field, value) : deleteField.run(field),
      ),
    keepFact: (key, fact, author) =>
      change({ change: "fact", agent: author ?? undefined }, () => {
        checkKey(key);
        saveFact.run(key, fact, author, new Date(store.changeTime()).toISOString());
      }),
    forgetFact: (key) =>
      change({ change: "forget" }, () => {
        if (deleteFact.run(key).changes === 0)
          throw new ApolliaError("not_found", `There is no fact "${key}". See: apollia-os profile show`);
      }),
  };
}

/** The fields, then as many of `facts` as fit in `room` characters. Empty when there is nothing to tell. */
export function describeProfile(fields: Record<string, string>, facts: Fact[], room: number): string {
  const lines = Object.entries(fields).map(([field, value]) => `${field}: ${value}`);
  const notice = (count: number): string => `[Facts left out: ${count}]`;
  let left = room - lines.join("\n").length - notice(MOST_FACTS).length - 1;
  for (const [index, { key, fact }] of facts.entries()) {
    const line = `- ${key}: ${fact}`;
    left -= line.length + 1;
    lines.push(left < 0 ? notice(facts.length - index) : line);
    if (left < 0) break;
  }
  return lines.join("\n");
}
