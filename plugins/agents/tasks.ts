import { setTimeout as delay } from "node:timers/promises";
import {
  ApolliaError,
  approvalClosed,
  type Budget,
  createId,
  findAddresses,
  type Log,
  lowerCeiling,
  type Question,
  startBudget,
  toApolliaError,
} from "#kernel";
import type { Model } from "#plugins/models";
import type { Frame, RunParts } from "./frame.ts";
import { type TaskRequest, type Tasks, taskChanged, taskSchema, workEnded } from "./index.ts";
import { createLanes } from "./lanes.ts";
import { runAgent } from "./running.ts";
import { modelOf } from "./sheets.ts";
import { type TaskRecord, type TaskRecords, threadOf } from "./task-records.ts";

/** In a conversation, a question that stays unanswered this long runs nothing. */
const CONVERSATION_PATIENCE_MS = 5 * 60_000;
const MOST_UNFINISHED = 10_000;
const CLAIM_RETRY_MS = 500;

export interface TaskRunner extends Tasks {
  /** Goes on with what the last runtime left. */
  open(): void;
  close(): Promise<void>;
  stopAgent(agent: string, reason: ApolliaError): Promise<void>;
  isBusy(): boolean;
  modelOf(agent: string): Model;
  assertIdle(conversation: string): void;
}

/** A task that has not ended, or whose end is not on disk yet. */
interface Live {
  task: TaskRecord;
  /** Present while it runs. */
  budget?: Budget;
  ended: Promise<TaskRecord>;
  markEnded(task: TaskRecord): void;
}

const interruption = ({ id }: TaskRecord): ApolliaError =>
  new ApolliaError(
    "interrupted",
    `The runtime stopped while this task was running. Before you run it again, see what it did: apollia-os audit journal --task ${id}`,
  );

/** The life of tasks: queued, running, waiting for a person, ended. */
export function createTaskRunner(
  parts: RunParts & {
    records: TaskRecords;

    log: Log;
  },
): TaskRunner {
  const { store, journal, events, approvals, permissions, sheets, messages, records, models, log } = parts;
  const live = new Map<string, Live>();
  const lanes = createLanes();
  let accepting = false;

  function track(task: TaskRecord): Live {
    let markEnded: Live["markEnded"] = () => {};
    const ended = new Promise<TaskRecord>((resolve) => {
      markEnded = resolve;
    });
    const entry = { task, ended, markEnded };
    live.set(task.id, entry);
    return entry;
  }

  const announce = (task: TaskRecord): void =>
    events.emit(taskChanged, { task: task.id, ...taskSchema.parse(task) });

  const modelFor = (agent: string): Model => modelOf(sheets.get(agent), models);

  function enqueue(entry: Live): void {
    if (entry.task.status !== "queued") {
      const task: TaskRecord = { ...entry.task, status: "queued" };
      entry.task = task;
      store.defer(() => records.update(task));
      announce(task);
    }
    try {
      lanes.enqueue(modelFor(entry.task.agent), () => execute(entry));
    } catch (error) {
      void end(entry, toApolliaError(error));
    }
  }

  /** A task runs only once that is stored. While the disk refuses, it stays queued and loses nothing. */
  async function claim(entry: Live): Promise<Budget | undefined> {
    const queued = entry.task;
    const running: TaskRecord = { ...queued, status: "running" };
    const isDue = (): boolean => accepting && entry.task === queued && queued.status === "queued";
    while (isDue()) {
      const stored = await store
        .commit(() => records.update(running))
        .then(
          () => true,
          () => false,
        );
      if (!stored) await delay(CLAIM_RETRY_MS);
      else if (isDue()) {
        entry.task = running;
        entry.budget = startBudget(running.terms.limit, running);
        announce(running);
        return entry.budget;
      } else if (entry.task === queued) store.defer(() => records.update(queued));
    }
    return undefined;
  }

  async function execute(entry: Live): Promise<void> {
    const budget = await claim(entry);
    if (!budget) return;
    try {
      const { task } = entry;
      const run: Frame["run"] = (frame) => runAgent(parts, frame);
      const result = await run({
        task,
        budget,
        agent: task.agent,
        model: modelFor(task.agent),
        thread: threadOf(task),
        depth: 1,
        run,
      });
      if ("output" in result) void end(entry, result.output);
      else await suspend(entry, budget, result.questions);
    } catch (thrown) {
      const error = toApolliaError(thrown);
      if (error.code === "internal")
        log.error({ err: thrown, task: entry.task.id }, "a task failed unexpectedly");
      void end(entry, error);
    }
  }

  function stopClock(entry: Live): void {
    entry.task = { ...entry.task, ...entry.budget?.spent() };
    entry.budget?.close();
    entry.budget = undefined;
  }

  async function suspend(entry: Live, budget: Budget, questions: Question[]): Promise<void> {
    const task: TaskRecord = { ...entry.task, ...budget.spent(), status: "waiting" };
    const patience = task.conversation ? CONVERSATION_PATIENCE_MS : undefined;
    const asked = await store.commit(() => {
      records.update(task);
      return questions.map((question) => approvals.open(question, patience));
    });
    // A shutdown leaves a waiting task as it is. Any other stop that came during the commit ends it.
    if (accepting) budget.signal.throwIfAborted();
    stopClock(entry);
    entry.task = task;
    announce(task);
    asked.forEach(approvals.announce);
  }

  /** Marks the task as ended in memory, and gives the change that stores this. */
  function conclude(entry: Live, outcome: string | ApolliaError): () => void {
    stopClock(entry);
    const error = typeof outcome === "string" ? null : outcome.toJSON();
    const status = error ? (error.code === "canceled" ? "canceled" : "failed") : "completed";
    // A reply that was cut is no success, but what it had said is kept.
    const said = typeof outcome === "string" ? outcome : outcome.code === "model_reply_cut" && outcome.cause;
    const output = said ? String(said) : null;
    const task: TaskRecord = { ...entry.task, status, output, error, endedAt: new Date().toISOString() };
    entry.task = task;
    const { id, agent, steps, toolCalls } = task;
    return () => {
      records.update(task);
      approvals.withdraw(id);
      permissions.marks.erase(id);
      journal.append("task.ended", { task: id, agent, status, error: error?.code, steps, toolCalls });
    };
  }

  function release(entry: Live): void {
    announce(entry.task);
    entry.markEnded(entry.task);
    const { id, agent, status, conversation, batch } = entry.task;
    if (!conversation && !batch) events.emit(workEnded, { kind: "agent", run: id, agent, status });
  }

  /** Waiters hear of the end once it is stored. If the disk refuses, they still get it, and it is written later. */
  async function end(entry: Live, outcome: string | ApolliaError): Promise<void> {
    store.defer(conclude(entry, outcome), () => live.delete(entry.task.id));
    await store.commit(() => {}).catch(() => {});
    release(entry);
  }

  async function stop(id: string, reason: ApolliaError): Promise<TaskRecord> {
    const entry = live.get(id);
    if (entry?.budget) entry.budget.stop(reason);
    else if (entry && !entry.task.endedAt) {
      // A queued or waiting task would go on after a restart, so its end must be stored before it is reported.
      const before = entry.task;
      await store.commit(conclude(entry, reason), { durable: true }).catch((error: unknown) => {
        entry.task = before;
        goOn(entry);
        throw error;
      });
      live.delete(id);
      release(entry);
    }
    return ended(id);
  }

  /** Puts a task in its model's queue, unless it still waits for an answer. */
  function goOn(entry: Live | undefined): void {
    if (!accepting || !entry) return;
    const { id, status } = entry.task;
    if (status === "queued" || (status === "waiting" && approvals.pending(id).length === 0)) enqueue(entry);
  }

  function assertIdle(conversation: string): void {
    const busy = [...live.values()].find(({ task }) => task.conversation === conversation && !task.endedAt);
    if (!busy) return;
    throw new ApolliaError(
      "conversation_busy",
      `Wait for the last answer, or run: apollia-os task cancel ${busy.task.id}`,
    );
  }

  async function start(request: TaskRequest, alongside?: (task: string) => void): Promise<TaskRecord> {
    const { agent, message, conversation, batch, foreign, limit, ...terms } = request;
    modelFor(agent);
    if (conversation) assertIdle(conversation);
    if (live.size >= MOST_UNFINISHED) {
      throw new ApolliaError(
        "input_too_large",
        `${MOST_UNFINISHED} tasks are unfinished. Let some end first.`,
      );
    }
    const task: TaskRecord = {
      id: createId("task"),
      agent,
      conversation: conversation ?? null,
      batch: batch ?? null,
      title: message.slice(0, 120).toWellFormed().replace(/\s+/g, " "),
      terms: { ...terms, limit: lowerCeiling(limit) },
      status: "queued",
      ...{ output: null, error: null, steps: 0, toolCalls: 0, seconds: 0 },
      usage: { promptTokens: 0, cachedTokens: 0, completionTokens: 0 },
      createdAt: new Date().toISOString(),
      endedAt: null,
    };
    const entry = track(task);
    try {
      await store.commit(() => {
        records.insert(task);
        messages.append(threadOf(task), task.id, { role: "user", content: message });
        journal.append("task.created", { task: task.id, agent, conversation, batch, ...task.terms }, message);
        permissions.marks.add(threadOf(task), foreign?.marks ?? {});
        const ownWords = foreign ? (foreign.ownWords ?? "") : message;
        permissions.marks.vouch(threadOf(task), findAddresses(ownWords));
        if (conversation) parts.conversations.addOwnWords(conversation, ownWords);
        alongside?.(task.id);
      });
    } catch (error) {
      live.delete(task.id);
      throw error;
    }
    announce(task);
    enqueue(entry);
    return entry.task;
  }

  function get(id: string): TaskRecord {
    const entry = live.get(id);
    return entry ? { ...entry.task, ...entry.budget?.spent() } : records.get(id);
  }

  const ended = async (id: string): Promise<TaskRecord> => live.get(id)?.ended ?? records.get(id);

  /** Counters are stored only when a task stops or waits, so after a crash its messages tell how far it got. */
  function progressOf(task: TaskRecord): Pick<TaskRecord, "steps" | "toolCalls"> {
    const roles = [...messages.read(threadOf(task))].flatMap((stored) =>
      stored.task === task.id ? [stored.message.role] : [],
    );
    const count = (wanted: string): number => roles.filter((role) => role === wanted).length;
    return { steps: count("assistant"), toolCalls: count("tool") };
  }

  for (const task of records.unfinished()) {
    if (task.status === "running") void end(track({ ...task, ...progressOf(task) }), interruption(task));
    else track(task);
  }
  events.on(approvalClosed, ({ task }) => goOn(live.get(task)));

  return {
    start,
    get,
    messageOf: (id) => messages.first(id)?.content ?? "",
    modelOf: modelFor,
    ended,
    assertIdle,
    stop,
    async stopAgent(agent, reason) {
      const asking = new Set(
        approvals.pending().flatMap((asked) => (asked.agent === agent ? asked.task : [])),
      );
      const own = [...live.values()].filter(({ task }) => task.agent === agent || asking.has(task.id));
      await Promise.all(own.map(({ task }) => stop(task.id, reason)));
    },
    isBusy: () => [...live.values()].some(({ task }) => task.status !== "waiting"),
    open() {
      accepting = true;
      for (const entry of [...live.values()]) goOn(entry);
    },
    async close() {
      accepting = false;
      for (const { budget, task } of live.values()) budget?.stop(interruption(task));
      await lanes.drained();
      await store.commit(() => {}).catch(() => {});
    },
  };
}
