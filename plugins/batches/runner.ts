import { ApolliaError, takeTurns, toApolliaError } from "#kernel";
import { type Brief, taskChanged, workEnded } from "#plugins/agents";
import type { BatchRecord } from "./batch-records.ts";
import { createFeeder, type Feeder } from "./feeder.ts";
import { type Batch, batchChanged } from "./index.ts";
import { briefItems } from "./item-run.ts";
import type { Parts } from "./parts.ts";
import { discardBatch, listItems } from "./preparation.ts";
import { hasWrittenResults, writeResults } from "./result-files.ts";
import { sumUp } from "./summary.ts";

/** The life of batches. Changes to one batch take turns, so that a stop cannot cross its ending. */
export interface Runner {
  /** Lists a draft's items, and calls `beforeStart` before the first one runs. */
  start(draft: BatchRecord, signal: AbortSignal, beforeStart: (batch: BatchRecord) => void): Promise<Batch>;
  view(id: string): Batch;
  briefOf(id: string): Brief;
  pause(id: string): Promise<Batch>;
  /** `rearm` is a store change that puts items back to pending. */
  resume(id: string, rearm?: () => void): Promise<Batch>;
  stop(id: string): Promise<Batch>;
  remove(id: string): Promise<void>;
  inTurn<T>(id: string, work: () => Promise<T>): Promise<T>;
  isBusy(): boolean;
  open(): void;
  close(): void;
}

const RETRY_MS = 1000;
/** A trigger would otherwise store a snapshot and every row at each firing, for ever. */
const REPEATS_KEPT = 3;

/** The status, for those who are told nothing else. */
export const outcomeOf = ({ status, failed, held, error }: Batch): string =>
  status === "completed" && (error || failed + held > 0) ? "completed with failures" : status;

export function createRunner(parts: Parts): Runner {
  const { store, journal, events, permissions, agents, batches, items, log } = parts;
  const feeders = new Map<string, Feeder>();
  const turns = new Map<string, { take: ReturnType<typeof takeTurns>; users: number }>();
  const closing = new AbortController();

  function inTurn<T>(id: string, work: () => Promise<T>): Promise<T> {
    const turn = turns.get(id) ?? { take: takeTurns(), users: 0 };
    turns.set(id, turn);
    turn.users += 1;
    return turn.take(work).finally(() => --turn.users === 0 && turns.delete(id));
  }

  function view(id: string): Batch {
    const { agent, source, status, reused, resultFile, backupFile, summary, error, createdAt, endedAt } =
      batches.get(id);
    const { pending, running, completed, flagged, failed, held, ...usage } = items.counts(id);
    const { busy = 0, waiting = 0 } = feeders.get(id)?.load() ?? {};
    const going = waiting > 0 && busy === 0 ? "waiting" : "running";
    return {
      ...{ id, agent, source, status: status === "running" || status === "preparing" ? going : status },
      total: pending + running + completed + flagged + failed + held,
      ...{ completed: completed + flagged, flagged, reused, failed, held, waiting, usage },
      concurrency: feeders.get(id)?.concurrency() ?? 0,
      ...{ resultFile, backupFile, summary, error, createdAt, endedAt },
    };
  }

  async function change(id: string, changes: Partial<BatchRecord>, alongside?: () => void): Promise<Batch> {
    const ends = changes.status !== "running" && changes.status !== "paused";
    await store.commit(
      () => {
        const { agent, status, error } = batches.update(id, {
          ...changes,
          endedAt: ends ? new Date().toISOString() : null,
        });
        alongside?.();
        if (ends) permissions.runGrants.end(id);
        journal.append("batch.changed", { batch: id, agent, status, error: error?.code });
      },
      { durable: true },
    );
    const batch = view(id);
    events.emit(batchChanged, batch);
    if (ends)
      events.emit(workEnded, { kind: "batch", run: id, agent: batch.agent, status: outcomeOf(batch) });
    return batch;
  }

  /** For what nobody waits on. While the disk refuses, it is tried again. */
  function inBackground(id: string, work: () => Promise<unknown>): void {
    if (closing.signal.aborted) return;
    inTurn(id, work).catch((error: unknown) => {
      const { code } = toApolliaError(error);
      if (code === "disk_full" || code === "storage_failed")
        setTimeout(inBackground, RETRY_MS, id, work).unref();
      else if (!closing.signal.aborted && code !== "not_found")
        log.error({ err: error, batch: id }, "a batch could not go on");
    });
  }

  /** A failed write or summary leaves the answers whole, so the batch is completed, with that error. */
  async function conclude(batch: BatchRecord): Promise<void> {
    const { id, terms } = batch;
    const { completed, flagged } = items.counts(id);
    let error: ApolliaError | undefined;
    const note = (thrown: unknown): undefined => {
      error ??= toApolliaError(thrown);
    };
    if (completed + flagged === 0) {
      const [first] = items.page(id, { limit: 1 });
      const message = `No item was answered. The first: ${first?.result.error?.message}`;
      return void (await change(id, { status: "failed", error: { code: "too_many_failures", message } }));
    }
    if (!(await hasWrittenResults(parts, batch)))
      await writeResults(parts, id, { inPlace: terms.inPlace, final: true }, closing.signal).catch(note);
    const summary = terms.summary ? await sumUp(parts, batch).catch(note) : null;
    closing.signal.throwIfAborted();
    await change(id, { status: "completed", summary: summary ?? null, error: error?.toJSON() ?? null });
  }

  async function whenIdle(id: string): Promise<void> {
    // The ends of the last items are stored first.
    await store.commit(() => {});
    const feeder = feeders.get(id);
    if (!feeder || Object.values(feeder.load()).some(Boolean)) return;
    const batch = batches.get(id);
    if (batch.status === "running" && items.counts(id).pending > 0) return feeder.feed(true);
    if (batch.status === "running") await conclude(batch);
    // The questions of a batch that has halted stay open, and their answers may have granted more.
    else if (batch.endedAt) await store.commit(() => permissions.runGrants.end(id));
    feeders.delete(id);
  }

  function feederOf(id: string): Feeder {
    const feeder =
      feeders.get(id) ??
      createFeeder(parts, batches.get(id), {
        onIdle: () => inBackground(id, () => whenIdle(id)),
        onTrouble: (error) =>
          inBackground(id, async () => {
            feeders.get(id)?.feed(false);
            if (batches.get(id).status === "running")
              await change(id, { status: "failed", error: error.toJSON() });
          }),
      });
    feeders.set(id, feeder);
    return feeder;
  }

  function expect(id: string, verb: string, ...allowed: BatchRecord["status"][]): BatchRecord {
    const batch = batches.get(id);
    if (allowed.includes(batch.status)) return batch;
    throw new ApolliaError("batch_state", `${id} is ${batch.status}, so it cannot be ${verb}.`);
  }

  async function stop(id: string): Promise<Batch> {
    const { summaryTask } = batches.get(id);
    if (summaryTask)
      await agents.tasks.stop(summaryTask, new ApolliaError("canceled", "The summary was stopped."));
    return inTurn(id, async () => {
      await feeders.get(id)?.recall();
      const { status } = batches.get(id);
      return status !== "completed" && status !== "stopped" ? change(id, { status: "stopped" }) : view(id);
    });
  }

  /** Two batches on the same items would each act on them. One that was only paused hands its answers over. */
  async function makeWay({ recipe, source }: BatchRecord): Promise<void> {
    for (const { id, status } of batches.withRecipe(recipe)) {
      if (status === "running") {
        throw new ApolliaError(
          "already_exists",
          `${id} is already doing this on ${source}. Follow it with: apollia-os batch wait ${id}`,
        );
      }
      await inTurn(id, async () => feeders.get(id)?.recall());
    }
    await store.commit(() => {});
  }

  /** A trial with a limit takes over from nothing. */
  async function takeOver({ id: own, recipe, terms }: BatchRecord): Promise<void> {
    const earlier = terms.limit ? [] : batches.withRecipe(recipe).filter(({ id }) => id < own);
    for (const { id, status } of earlier) if (status === "paused") await stop(id);
    for (const { id } of earlier.filter(({ repeated }) => repeated).slice(0, -REPEATS_KEPT))
      inBackground(id, () => remove(id));
  }

  async function remove(id: string): Promise<void> {
    expect(id, "removed before it is stopped", "stopped", "completed", "failed");
    await feeders.get(id)?.recall();
    feeders.delete(id);
    await store.commit(() => {
      batches.update(id, { status: "preparing" });
      permissions.runGrants.end(id);
      journal.append("batch.removed", { batch: id });
    });
    await discardBatch(parts, id);
  }

  async function resume(id: string, rearm: (() => void) | undefined): Promise<Batch> {
    const batch = batches.get(id);
    if (!rearm && batch.status === "running") return view(id);
    if (!rearm) expect(id, "resumed", "paused", "stopped", "failed");
    agents.modelOf(batch.agent);
    const rival = batches
      .withRecipe(batch.recipe)
      .find(
        (other) =>
          other.id !== id &&
          (other.status === "running" ||
            (other.id > id && !other.terms.limit && other.status !== "preparing")),
      );
    if (rival)
      throw new ApolliaError(
        "batch_state",
        `${rival.id} has taken over from ${id}. Follow, resume or retry that one.`,
      );
    await change(id, { status: "running", error: null, writing: null, summaryTask: null }, () => {
      rearm?.();
      const { failed, held } = items.counts(id);
      batches.update(id, { forgiven: failed + held });
    });
    feederOf(id).feed(true);
    return view(id);
  }

  events.on(taskChanged, ({ batch, id, status, endedAt }) => {
    if (batch && !endedAt) feeders.get(batch)?.noteWaiting(id, status === "waiting");
  });

  return {
    start: (draft, signal, beforeStart) =>
      inTurn(draft.recipe, async () => {
        await makeWay(draft);
        const batch = await listItems(parts, draft, AbortSignal.any([signal, closing.signal]));
        const { id, agent, source, terms, layout } = batch;
        beforeStart(batch);
        const about = { batch: id, agent, source, sourceHash: layout.table?.hash, grants: terms.grant };
        await takeOver(batch);
        await change(id, { status: "running" }, () =>
          journal.append("batch.created", about, JSON.stringify(terms)),
        );
        feederOf(id).feed(true);
        return view(id);
      }),
    view,
    briefOf: (id) => feeders.get(id)?.brief ?? briefItems(batches.get(id)),
    pause: (id) =>
      inTurn(id, async () => {
        if (expect(id, "paused", "running", "paused").status === "paused") return view(id);
        const paused = await change(id, { status: "paused" });
        feederOf(id).feed(false);
        return paused;
      }),
    resume: (id, rearm) => inTurn(batches.get(id).recipe, () => inTurn(id, () => resume(id, rearm))),
    stop,
    remove: (id) => inTurn(id, () => remove(id)),
    inTurn,
    isBusy: () => turns.size > 0 || [...feeders.values()].some((feeder) => feeder.load().busy > 0),
    open() {
      for (const { id } of batches.withStatus("preparing")) inBackground(id, () => discardBatch(parts, id));
      for (const id of items.batchesUnderWay()) feederOf(id);
      for (const { id } of batches.withStatus("running")) feederOf(id).feed(true);
    },
    close() {
      closing.abort(new ApolliaError("interrupted", "The runtime is stopping."));
      for (const feeder of feeders.values()) feeder.close();
    },
  };
}
