import { expect, it } from "vitest";
import { emptyModel, listActions, openSystem, step } from "../../plugins/mailbox/lease-model.ts";

// The bounds: three messages, and three runs of one agent, one of them nested. With those of `SMALL`:
// a mailbox of two, two deliveries, and a lease of two ticks.
const IDS = ["m0", "m1", "m2"];
const HOLDERS = [
  { agent: "a", task: "t1" },
  { agent: "a", task: "t1", within: "1:call" },
  { agent: "a", task: "t2" },
];
const TABLES = ["mailbox", "mailbox_texts"];

/** Two states with one key differ only by a shift of the clock, so they have the same futures. */
function keyOf({ model: { now, sent, letters }, rows: [envelopes] }) {
  const relative = envelopes.map(({ sentAt: _sentAt, leasedUntil, ...row }) => [
    row,
    Math.max(0, leasedUntil - now),
  ]);
  return JSON.stringify([sent, letters, relative]);
}

it("behaves as its model for every action in every state that can be reached", () => {
  const system = openSystem();
  const { database } = system;
  const dumps = TABLES.map((table) => database.prepare(`SELECT * FROM ${table} ORDER BY 1`));
  const inserts = dumps.map((dump, index) => {
    const names = dump.columns().map(({ name }) => `:${name}`);
    return database.prepare(`INSERT INTO ${TABLES[index]} VALUES (${names})`);
  });
  const actions = listActions(HOLDERS, IDS);
  const queue = [{ model: emptyModel(), rows: [[], []], path: [] }];
  const seen = new Set(queue.map(keyOf));
  let transitions = 0;

  // The search ends when no action gives a new state, which covers interleavings of any length.
  for (const state of queue) {
    database.exec("DELETE FROM mailbox");
    for (const [index, rows] of state.rows.entries()) for (const row of rows) inserts[index].run(row);
    for (const action of actions) {
      const [model, path] = [structuredClone(state.model), [...state.path, action]];
      database.exec("BEGIN");
      try {
        step(model, system, action);
      } catch (cause) {
        throw new Error(`The mailbox left its model after ${JSON.stringify(path)}`, { cause });
      }
      const next = { model, rows: dumps.map((dump) => dump.all()), path };
      database.exec("ROLLBACK");
      transitions += 1;
      const key = keyOf(next);
      if (model.sent > IDS.length || seen.has(key)) continue;
      seen.add(key);
      queue.push(next);
    }
  }
  console.info(`${seen.size} states, ${transitions} transitions, depth ${queue.at(-1).path.length}`);
  expect(seen.size).toBeGreaterThan(1000);
}, 120_000);
