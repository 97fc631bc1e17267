/** For tests: the mailbox as a plain list, stepped beside the real SQL. Any difference throws. */
import { deepStrictEqual, strictEqual, throws } from "node:assert";
import { connect, type Database } from "#kernel";
import { createLeases, type Holder, type Leases, MAILBOX_MIGRATION } from "./leases.ts";

export const SMALL = { capacity: 2, deliveries: 2, leaseMs: 2 };
const ROOM = 2;

interface Letter {
  id: string;
  agent: string;
  text: string;
  deliveries: number;
  /** An ended lease is forgotten here, while the table keeps its stale holder. */
  lease?: { holder: Holder; ticks: number; read: number };
}

export interface Model {
  now: number;
  sent: number;
  letters: Letter[];
}

export type Action =
  | { type: "send"; agent: string }
  | { type: "take"; holder: Holder }
  | { type: "ack"; holder: Holder; id: string }
  | { type: "requeue" | "remove"; id: string }
  | { type: "end"; task: string }
  /** `ended`: the tasks that the stop cut short. The others were waiting for a person. */
  | { type: "restart"; ended: string[] }
  | { type: "tick" };

export interface System {
  database: Database;
  leases: Leases;
}

export const emptyModel = (): Model => ({ now: 1, sent: 0, letters: [] });

export function openSystem(): System {
  const database = connect(":memory:");
  database.exec(`PRAGMA foreign_keys = ON; ${MAILBOX_MIGRATION}`);
  return { database, leases: createLeases(database, SMALL) };
}

export function listActions(holders: Holder[], ids: string[]): Action[] {
  const tasks = [...new Set(holders.map(({ task }) => task))];
  const subsets = tasks.reduce<string[][]>(
    (all, task) => all.flatMap((some) => [some, [...some, task]]),
    [[]],
  );
  return [
    ...[...new Set(holders.map(({ agent }) => agent))].map((agent): Action => ({ type: "send", agent })),
    ...holders.map((holder): Action => ({ type: "take", holder })),
    ...holders.flatMap((holder) => ids.map((id): Action => ({ type: "ack", holder, id }))),
    ...ids.flatMap((id): Action[] => [
      { type: "requeue", id },
      { type: "remove", id },
    ]),
    ...tasks.map((task): Action => ({ type: "end", task })),
    ...subsets.map((ended): Action => ({ type: "restart", ended })),
    { type: "tick" },
  ];
}

const isHeldBy = ({ lease }: Letter, holder: Holder): boolean =>
  JSON.stringify(lease?.holder) === JSON.stringify(holder);
const stateOf = ({ lease, deliveries }: Letter): string =>
  lease ? "leased" : deliveries < SMALL.deliveries ? "waiting" : "set_aside";

function send(model: Model, { leases }: System, agent: string): void {
  // Every other message takes two calls to read.
  const letter = { id: `m${model.sent}`, agent, text: model.sent % 2 ? "abc" : "ab", deliveries: 0 };
  const act = (): void =>
    leases.send({ ...letter, sender: null, marks: { untrusted: [letter.id], private: [] } }, model.now);
  if (model.letters.filter((other) => other.agent === agent).length === SMALL.capacity) {
    throws(act, { code: "mailbox_full" });
    return;
  }
  act();
  model.letters.push(letter);
  model.sent += 1;
}

function take({ letters, now }: Model, { leases }: System, holder: Holder): void {
  const letter =
    letters.find((each) => isHeldBy(each, holder) && (each.lease?.read ?? 0) < each.text.length) ??
    letters.find((each) => each.agent === holder.agent && stateOf(each) === "waiting");
  const taken = leases.take(holder, now, ROOM);
  strictEqual(taken?.id, letter?.id);
  if (!letter) return;
  if (!letter.lease) letter.deliveries += 1;
  letter.lease ??= { holder, ticks: SMALL.leaseMs, read: 0 };
  strictEqual(taken?.part, letter.text.slice(letter.lease.read, letter.lease.read + ROOM));
  deepStrictEqual(taken?.marks.untrusted, [letter.id]);
  letter.lease.read += ROOM;
}

function acknowledge(model: Model, { leases }: System, holder: Holder, id: string): void {
  const held = model.letters.find((each) => each.id === id && isHeldBy(each, holder));
  const expected = !held?.lease ? "stale" : held.lease.read < held.text.length ? "unread" : "done";
  strictEqual(leases.acknowledge(holder, id, model.now), expected);
  if (expected === "done") model.letters = model.letters.filter((each) => each !== held);
}

function endLeases({ letters }: Model, tasks: string[]): void {
  for (const letter of letters) if (tasks.includes(letter.lease?.holder.task ?? "")) delete letter.lease;
}

export function step(model: Model, system: System, action: Action): void {
  switch (action.type) {
    case "send":
      send(model, system, action.agent);
      break;
    case "take":
      take(model, system, action.holder);
      break;
    case "ack":
      acknowledge(model, system, action.holder, action.id);
      break;
    case "requeue":
      system.leases.requeue(action.id);
      model.letters = model.letters.map((letter) =>
        letter.id === action.id ? { ...letter, deliveries: 0, lease: undefined } : letter,
      );
      break;
    case "remove":
      system.leases.remove(action.id);
      model.letters = model.letters.filter(({ id }) => id !== action.id);
      break;
    case "end":
      system.leases.release(action.task);
      endLeases(model, [action.task]);
      break;
    case "restart":
      system.leases = createLeases(system.database, SMALL);
      system.leases.recover((task) => action.ended.includes(task));
      endLeases(model, action.ended);
      break;
    case "tick":
      model.now += 1;
      for (const letter of model.letters) if (letter.lease && --letter.lease.ticks === 0) delete letter.lease;
  }
  deepStrictEqual(
    system.leases
      .list(undefined, model.now)
      .map(({ id, state, task, deliveries }) => [id, state, task, deliveries]),
    model.letters.map((each) => [each.id, stateOf(each), each.lease?.holder.task ?? null, each.deliveries]),
  );
}
