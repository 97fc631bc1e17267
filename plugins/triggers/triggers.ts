import { lstatSync } from "node:fs";
import {
  ApolliaError,
  codeOf,
  type Extensions,
  type Home,
  isWithin,
  type Journal,
  type Log,
  resolveRealPath,
  type Store,
  sleep,
  takeTurns,
  toApolliaError,
  untilAborted,
} from "#kernel";
import type { WorkKind } from "#plugins/agents";
import { type Look, lookAtClock } from "./clock.ts";
import { type Dispatcher, startDispatcher } from "./dispatcher.ts";
import { createFirings } from "./firings.ts";
import { createRecords } from "./records.ts";
import { scanWatch, stateOf } from "./scan.ts";
import { nextTime } from "./schedule.ts";
import { createSeenFiles } from "./seen-files.ts";
import { checkTarget } from "./targets.ts";
import { type Arrival, type Firing, isSchedule, type Trigger } from "./trigger.ts";
import { lookAtFiles } from "./watch.ts";
import type { WebhookSecrets } from "./webhook.ts";

const RETRY_MS = 10_000;

interface TriggerParts {
  home: Home;
  log: Log;
  store: Store;
  journal: Journal;
  kinds: Extensions<WorkKind>;
  secrets: WebhookSecrets;
}

export interface Triggers {
  get(id: string): Trigger;
  list(): Trigger[];
  history(id: string, limit: number): Firing[];
  /** `existing`: a watch also fires for the files that are already there. */
  add(trigger: Trigger, options: { secret?: string; existing: boolean; signal: AbortSignal }): Promise<void>;
  enable(id: string): Promise<void>;
  disable(id: string): Promise<void>;
  remove(id: string): Promise<void>;
  /** Resolves once the firing is on disk, and started if its turn has come. */
  fire(id: string, arrival: Arrival): Promise<Firing>;
  /** Switches off the triggers whose target is gone, before anything else can take its id. */
  dropOrphans(): void;
  isWebhook(id: string): boolean;
  noteOwnWrite(path: string): void;
  noteWorkEnded(): void;
  open(): Promise<void>;
  close(): Promise<void>;
}

interface Live {
  dispatcher: Dispatcher;
  armed?: AbortController;
  problem?: string;
}

export function createTriggers(needs: TriggerParts): Triggers {
  const { home, log, store, journal, kinds, secrets } = needs;
  const [records, firings, seen] = [
    createRecords(store, journal),
    createFirings(store, journal),
    createSeenFiles(store),
  ];
  const parts = { ...needs, records, firings, seen, switchOff };
  const live = new Map<string, Live>();
  const inTurn = takeTurns();
  let isOpen = false;

  const change = (apply: () => void): Promise<void> => store.commit(apply, { durable: true });

  function switchOff(id: string, problem?: string): void {
    records.update(id, { enabled: false, nextAt: undefined, ...(problem && { problem }) });
    journal.append("trigger.disabled", { trigger: id, reason: problem });
  }

  async function keepLooking(id: string, entry: Live, look: Look, signal: AbortSignal): Promise<void> {
    while (!signal.aborted && records.find(id)?.enabled) {
      const { fired, waitMs, problem } = await untilAborted(look(signal), signal).catch((error: unknown) => ({
        fired: false,
        waitMs: RETRY_MS,
        problem: toApolliaError(error).message,
      }));
      if (signal.aborted) return;
      entry.problem = problem;
      if (fired) void entry.dispatcher.advance();
      await sleep(waitMs, signal).catch(() => {});
    }
  }

  /** Brings what runs for a trigger in line with its record. */
  function arm(id: string): void {
    if (!isOpen) return;
    const entry = live.get(id) ?? { dispatcher: startDispatcher(id, parts) };
    live.set(id, entry);
    entry.armed?.abort();
    entry.armed = new AbortController();
    entry.problem = undefined;
    void entry.dispatcher.advance();
    const { source } = records.get(id);
    if (source.type === "webhook") return;
    const look = isSchedule(source) ? lookAtClock(id, source, parts) : lookAtFiles(id, source, parts);
    keepLooking(id, entry, look, entry.armed.signal).catch((error: unknown) =>
      log.error({ err: error, trigger: id }, "a trigger stopped"),
    );
  }

  async function release(id: string): Promise<void> {
    const entry = live.get(id);
    live.delete(id);
    entry?.armed?.abort();
    await entry?.dispatcher.close();
  }

  function withProblem(trigger: Trigger): Trigger {
    if (!trigger.enabled) return trigger;
    return {
      ...trigger,
      problem: live.get(trigger.id)?.problem ?? firings.nextQueued(trigger.id)?.reason ?? undefined,
    };
  }

  const firstTime = async ({ source }: Trigger): Promise<string | undefined> =>
    isSchedule(source) ? nextTime(source, Date.now()) : undefined;

  function dropOrphans(): void {
    for (const trigger of records.list()) {
      try {
        checkTarget(kinds, trigger);
      } catch (error) {
        if (!["agent_not_found", "not_found"].includes(codeOf(error))) continue;
        const problem = `${trigger.target}, or its agent, was removed. Once enabled, this starts whatever has that id.`;
        if (trigger.problem !== problem)
          store.defer(() => records.find(trigger.id) && switchOff(trigger.id, problem));
      }
    }
  }

  return {
    dropOrphans,
    isWebhook: (id) => records.find(id)?.source.type === "webhook",
    get: (id) => withProblem(records.get(id)),
    list: () => records.list().map(withProblem),
    history: (id, limit) => firings.history(records.get(id).id, limit),
    async add(trigger, { secret, existing, signal }) {
      const { id, source } = trigger;
      const isFresh = source.type === "file_watch" && !existing;
      const present = isFresh ? (await scanWatch(source, resolveRealPath(home.root), signal)).files : [];
      await inTurn(async () => {
        records.assertRoomFor(id);
        const nextAt = await firstTime(trigger);
        if (secret) await secrets.set(id, secret);
        try {
          await change(() => {
            checkTarget(kinds, trigger);
            records.insert({ ...trigger, nextAt });
            for (const [path, state] of present) seen.put(id, path, state);
          });
        } catch (error) {
          if (secret) await secrets.delete(id);
          throw error;
        }
        arm(id);
      });
    },
    enable: (id) =>
      inTurn(async () => {
        // A removal that has just switched it off may not be written yet.
        await store.commit(() => {});
        const trigger = records.get(id);
        if (trigger.enabled) return live.get(id)?.dispatcher.advance();
        const nextAt = await firstTime(trigger);
        await change(() => {
          checkTarget(kinds, trigger);
          records.update(id, { enabled: true, problem: undefined, nextAt });
          firings.resetDepths(id);
          journal.append("trigger.enabled", { trigger: id });
        });
        arm(id);
      }),
    disable: (id) =>
      inTurn(async () => {
        await change(() => switchOff(id));
        arm(id);
      }),
    remove: (id) =>
      inTurn(async () => {
        const { source } = records.get(id);
        await release(id);
        await change(() => {
          records.remove(id);
          firings.forget(id);
          seen.forget(id);
        }).catch((error: unknown) => {
          arm(id);
          throw error;
        });
        if (source.type === "webhook") await secrets.delete(id);
      }),
    async fire(id, arrival) {
      const queue = (): Firing => {
        const trigger = records.get(id);
        if (!trigger.enabled)
          throw new ApolliaError(
            "trigger_disabled",
            `"${id}" is switched off. Run: apollia-os trigger enable ${id}`,
          );
        return firings.get(firings.add(trigger, arrival)) as Firing;
      };
      const firing = await store.commit(queue, { durable: true });
      const advancing = live.get(id)?.dispatcher.advance();
      // A webhook's sender waits only a few seconds, and a start may take longer.
      if (arrival.cause === "webhook") return firing;
      await advancing;
      return firings.get(firing.id) ?? firing;
    },
    noteOwnWrite(written) {
      const path = resolveRealPath(written);
      const watches = records
        .list()
        .filter(({ source }) => source.type === "file_watch" && isWithin(source.path, path));
      // Read at once: a later state could be someone else's.
      const stats = watches.length > 0 && lstatSync(path, { throwIfNoEntry: false });
      if (!stats) return;
      for (const { id } of watches) store.defer(() => records.find(id) && seen.put(id, path, stateOf(stats)));
    },
    noteWorkEnded() {
      for (const [id, { dispatcher }] of live) if (firings.active(id).length > 0) void dispatcher.advance();
    },
    async open() {
      dropOrphans();
      await store.commit(() => {}).catch(() => {});
      isOpen = true;
      for (const { id } of records.list()) arm(id);
    },
    async close() {
      isOpen = false;
      await Promise.all([...live.keys()].map(release));
    },
  };
}
