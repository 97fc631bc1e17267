import { ApolliaError, bothMarks, toApolliaError } from "#kernel";
import type { Brief } from "#plugins/agents";
import type { BatchRecord } from "./batch-records.ts";
import type { Item } from "./item-records.ts";
import { briefItems, failItem, ITEM_BRIEFING, readItem, roomFor, settleItem } from "./item-run.ts";
import type { Parts } from "./parts.ts";
import { FAILURES_IN_A_ROW } from "./request.ts";

/** Keeps some of one batch's items under way. All that it holds can be rebuilt from the database. */
export interface Feeder {
  readonly brief: Brief;
  /** Whether to start items. Those under way go on regardless. */
  feed(on: boolean): void;
  /** Ends the items under way, which go back to pending unless they had acted. */
  recall(): Promise<void>;
  /** Lets go of everything, and stores nothing more. */
  close(): void;
  noteWaiting(task: string, waits: boolean): void;
  load(): { busy: number; waiting: number };
  concurrency(): number;
}

interface Listener {
  /** Nothing is under way, and nothing more will start. */
  onIdle(): void;
  onTrouble(error: ApolliaError): void;
}

interface UnderWay {
  task?: string;
  /** Aborts when the item is recalled. */
  recall: AbortController;
  done?: Promise<void>;
}

const USUAL_CONCURRENCY = 16;
/** With this many questions open, more would help nobody. */
const MOST_WAITING = 1000;

export function createFeeder(parts: Parts, batch: BatchRecord, listener: Listener): Feeder {
  const { store, agents, items } = parts;
  const { id, agent, terms } = batch;
  const brief = briefItems(batch);
  const limit = { steps: terms.maxSteps, seconds: terms.timeout };
  const underWay = new Map<number, UnderWay>();
  const waiting = new Set<string>();
  let [feeding, closed, cursor, inARow, failures] = [false, false, 0, 0, 0];
  let [width, room] = [1, 0];

  function halt(error: ApolliaError): void {
    if (!feeding) return;
    feeding = false;
    listener.onTrouble(error);
  }

  function countFailure({ task, result: { error } }: Item): void {
    // An unreadable item says nothing of the next one.
    if (task) inARow = error ? inARow + 1 : 0;
    if (error) failures += 1;
    const count = terms.maxFailures ? failures : inARow;
    if (!error || count < (terms.maxFailures ?? FAILURES_IN_A_ROW)) return;
    halt(
      new ApolliaError(
        "too_many_failures",
        `The batch halted after ${count} failed items. The last one: ${error.message} Once that is put right, run: apollia-os batch retry ${id}`,
      ),
    );
  }

  async function start(item: Item, signal: AbortSignal): Promise<Item> {
    const read = await readItem(parts, batch, item, room, signal).catch((error: unknown) => ({ error }));
    if (signal.aborted) return item;
    if ("error" in read) return failItem(item, read.error);
    const running = (task: string): Item => ({
      ...item,
      status: "running",
      task,
      result: { flags: read.flags },
    });
    const request = {
      agent,
      message: read.text,
      foreign: { marks: bothMarks(batch.source) },
      batch: id,
      briefing: ITEM_BRIEFING,
      grants: terms.grant,
      limit,
      requireTool: false,
    };
    return running((await agents.tasks.start(request, (task) => items.set(id, running(task)))).id);
  }

  async function carry(given: Item, state: UnderWay): Promise<void> {
    const { signal } = state.recall;
    let item = given.task ? given : await start(given, signal);
    let usage: Record<string, number> = {};
    if (item.task) {
      state.task = item.task;
      if (agents.tasks.get(item.task).status === "waiting") waiting.add(item.task);
      if (signal.aborted && !closed) await endTask(item.task);
      const task = await agents.tasks.ended(item.task);
      if (closed) return;
      usage = task.usage;
      item = settleItem(parts, batch, item, task, signal.aborted);
    }
    if (closed) return;
    // If this is lost in a crash, the next start reads the same end from the task.
    store.defer(() => {
      items.set(id, item);
      for (const name of ["promptTokens", "cachedTokens", "completionTokens"] as const)
        if (usage[name]) items.count(id, name, usage[name]);
    });
    if (item.status !== "pending") countFailure(item);
  }

  const endTask = (task: string): Promise<unknown> =>
    agents.tasks.stop(task, new ApolliaError("canceled", "The batch was stopped."));

  function adopt(item: Item): void {
    const state: UnderWay = { recall: new AbortController() };
    underWay.set(item.position, state);
    state.done = carry(item, state)
      .catch((error: unknown) => halt(toApolliaError(error)))
      .then(() => {
        underWay.delete(item.position);
        waiting.delete(state.task ?? "");
        fill();
      });
  }

  function fill(): void {
    if (closed) return;
    const free = feeding && waiting.size < MOST_WAITING ? width - (underWay.size - waiting.size) : 0;
    for (const item of free > 0 ? items.page(id, { status: "pending", after: cursor, limit: free }) : []) {
      cursor = item.position;
      if (!underWay.has(cursor)) adopt(item);
    }
    if (underWay.size === 0) listener.onIdle();
  }

  // Waiting and queued tasks outlive a restart, and those that were running have been marked as interrupted.
  for (const item of items.all(id, "running")) adopt(item);

  return {
    brief,
    feed(on) {
      feeding = on;
      if (on) {
        const { failed, held } = items.counts(id);
        [cursor, inARow, failures] = [0, 0, failed + held - parts.batches.get(id).forgiven];
        try {
          width = Math.min(terms.concurrency ?? USUAL_CONCURRENCY, agents.modelOf(agent).slots);
          room = roomFor(parts, agent, brief.instruction);
        } catch (error) {
          halt(toApolliaError(error));
        }
      }
      fill();
    },
    async recall() {
      feeding = false;
      const recalls = [...underWay.values()].map(async (state) => {
        state.recall.abort();
        if (state.task) await endTask(state.task);
        await state.done;
      });
      await Promise.all(recalls);
    },
    close() {
      closed = true;
      for (const { recall } of underWay.values()) recall.abort();
    },
    noteWaiting(task, waits) {
      if (!waits) return void waiting.delete(task);
      waiting.add(task);
      fill();
    },
    concurrency: () => (feeding ? width : 0),
    load: () => ({ busy: underWay.size - waiting.size, waiting: waiting.size }),
  };
}
