import { ApolliaError } from "../errors.ts";
import { defineEvent, type Events } from "../events.ts";
import { createId } from "../ids.ts";
import type { Journal } from "../journal/journal.ts";
import type { Store } from "../storage/store.ts";
import type { Answer } from "./decide.ts";
import type { Marks } from "./marks.ts";
import type { Permissions } from "./permissions.ts";
import type { Family } from "./tool.ts";

export const APPROVALS_MIGRATION = `
  CREATE TABLE approvals (
    id TEXT PRIMARY KEY, task TEXT NOT NULL, call TEXT NOT NULL, fingerprint TEXT NOT NULL,
    question TEXT NOT NULL, expiresAt INTEGER, outcome TEXT
  ) STRICT;
  CREATE INDEX approvals_by_task ON approvals (task);
  CREATE INDEX approvals_by_expiry ON approvals (expiresAt) WHERE outcome IS NULL;`;

export const ANSWER_TEXT_MIGRATION = "ALTER TABLE approvals ADD COLUMN value TEXT;";

/** A question as the person sees it. */
export interface Approval {
  id: string;
  kind: "permission" | "question" | "plan";
  task: string;
  /** The batch that the task is an item of. */
  batch?: string;
  agent: string;
  tool: string;
  family: Family;
  arguments: unknown;
  /** What the first argument resolves to, such as a file's real path. */
  target: string;
  reason: string;
  /** What the run has read, when that is why it asks. */
  marks?: Marks;
  answers: Answer[];
  expiresAt: string | null;
}

/** A question as the gate raises it. The fingerprint ties an answer to this exact call. */
export interface Question extends Omit<Approval, "id" | "expiresAt"> {
  call: string;
  fingerprint: string;
}

/** `covered`: a consent given since makes the question moot, so the gate decides afresh. */
export type Outcome = Answer | "expired" | "covered";

export interface Settled {
  id: string;
  fingerprint: string;
  outcome: Outcome;
  /** The text that came with `answer`. */
  value: string | null;
}

/** What a question is filed under within its task. A nested run's model may use the same call ids as its caller's. */
export const approvalKey = (within: string | undefined, call: string): string =>
  within ? `${within}/${call}` : call;

/** Thrown by a tool that runs a nested agent, when that agent must wait. The call is made again after the wait. */
export class Suspension {
  constructor(readonly questions: Question[]) {}
}

export const approvalAsked = defineEvent<Approval>("approval.asked");
export const approvalClosed = defineEvent<{ id: string; task: string; batch?: string; outcome: Outcome }>(
  "approval.closed",
);

/** A row lives from the question until the gate uses its answer. The journal keeps the history. */
export interface Approvals {
  pending(task?: string): Approval[];
  /** Inside a store change. Pass the result to `announce` once it is committed. */
  open(question: Question, patienceMs: number | undefined): Approval;
  announce(approval: Approval): void;
  answer(id: string, answer: Answer, value?: string): Promise<Approval>;
  /** Lets the calls go on that a standing consent or a grant now covers. */
  releaseCovered(): Promise<void>;
  settled(task: string, call: string): Settled | undefined;
  /** Inside a store change. Throws if the answer was used already. */
  consume(id: string): void;
  /** Inside a store change: drops the questions and the grants of a task that has ended. */
  withdraw(task: string): void;
}

export function createApprovals(
  store: Store,
  journal: Journal,
  permissions: Permissions,
  events: Events,
): Approvals & { close(): void } {
  const { database } = store;
  const selectAll = database
    .prepare<[], string>("SELECT question FROM approvals WHERE outcome IS NULL ORDER BY id")
    .pluck();
  const selectOfTask = database
    .prepare<[string], string>("SELECT question FROM approvals WHERE task = ? AND outcome IS NULL")
    .pluck();
  const selectOne = database.prepare<[string], string>(
    "SELECT question FROM approvals WHERE id = ? AND outcome IS NULL",
  );
  const selectSettled = database.prepare<[string, string], Settled>(
    "SELECT id, fingerprint, outcome, value FROM approvals WHERE task = ? AND call = ? AND outcome IS NOT NULL",
  );
  const nextExpiry = database.prepare<[], number | null>(
    "SELECT min(expiresAt) FROM approvals WHERE outcome IS NULL",
  );
  const insert = database.prepare("INSERT INTO approvals VALUES (?, ?, ?, ?, ?, ?, NULL, NULL)");
  const setOutcome = database.prepare("UPDATE approvals SET outcome = ?, value = ? WHERE id = ?");
  const deleteOne = database.prepare("DELETE FROM approvals WHERE id = ?");
  const deleteOfTask = database.prepare("DELETE FROM approvals WHERE task = ?");
  let timer: NodeJS.Timeout | undefined;

  const pending = (task?: string): Approval[] =>
    (task === undefined ? selectAll.all() : selectOfTask.all(task)).map((question) => JSON.parse(question));
  const isExpired = ({ expiresAt }: Approval): boolean =>
    expiresAt !== null && Date.parse(expiresAt) <= Date.now();

  function record(
    kind: string,
    { id, task, agent, tool, family }: Approval,
    outcome?: Outcome | "withdrawn",
  ): void {
    journal.append(kind, { task, agent, approval: id, tool, family, outcome });
  }

  /** Closes what `choose` picks, in one durable commit, then tells those who wait. */
  async function close(outcome: Outcome, choose: () => Approval[], value?: string): Promise<Approval[]> {
    const closeChosen = (): Approval[] =>
      choose().map((approval) => {
        setOutcome.run(outcome, value ?? null, approval.id);
        record("approval.closed", approval, outcome);
        if (outcome === "always") permissions.addConsent(approval.agent, approval.family);
        if (outcome === "run") permissions.runGrants.add(approval, approval.tool);
        return approval;
      });
    const closed = await store.commit(closeChosen, { durable: true });
    for (const { id, task, batch } of closed) events.emit(approvalClosed, { id, task, batch, outcome });
    return closed;
  }

  function watchExpiry(atLeastMs: number = 0): void {
    clearTimeout(timer);
    const next = database.open ? nextExpiry.pluck().get() : null;
    if (typeof next !== "number") return;
    const expire = (): Promise<void> =>
      close("expired", () => pending().filter(isExpired)).then(
        () => watchExpiry(),
        () => watchExpiry(1000),
      );
    timer = setTimeout(expire, Math.max(atLeastMs, next - Date.now())).unref();
  }

  function answerable(id: string, answer: Answer, value: string | undefined): Approval {
    const stored = selectOne.pluck().get(id);
    const approval: Approval | undefined = stored === undefined ? undefined : JSON.parse(stored);
    if (!approval || isExpired(approval)) {
      throw new ApolliaError(
        "approval_closed",
        `${id} is not waiting for an answer. See: apollia-os approvals pending`,
      );
    }
    if (!approval.answers.includes(answer))
      throw new ApolliaError("invalid_input", `This question takes one of: ${approval.answers.join(", ")}.`);
    if ((answer === "answer") !== Boolean(value?.trim()))
      throw new ApolliaError(
        "invalid_input",
        'value: give your text as --value, with "answer" and with nothing else.',
      );
    return approval;
  }

  function isCovered(approval: Approval): boolean {
    const { agent, tool, family, answers } = approval;
    if (answers.includes("run") && permissions.runGrants.has(approval, tool)) return true;
    return answers.includes("always") && permissions.consentsOf(agent).has(family);
  }

  async function releaseCovered(): Promise<void> {
    await close("covered", () => pending().filter(isCovered));
  }

  watchExpiry();
  return {
    pending,
    open({ call, fingerprint, ...shown }, patienceMs) {
      const expiry = patienceMs === undefined ? null : Date.now() + patienceMs;
      const approval = {
        id: createId("ask"),
        ...shown,
        expiresAt: expiry === null ? null : new Date(expiry).toISOString(),
      };
      insert.run(approval.id, approval.task, call, fingerprint, JSON.stringify(approval), expiry);
      record("approval.asked", approval);
      return approval;
    },
    announce(approval) {
      watchExpiry();
      // An answer to another question may have come between the gate's decision and this one's commit.
      if (isCovered(approval)) releaseCovered().catch(() => events.emit(approvalAsked, approval));
      else events.emit(approvalAsked, approval);
    },
    async answer(id, answer, value) {
      const [approval] = await close(answer, () => [answerable(id, answer, value)], value);
      if (answer === "always" || answer === "run") await releaseCovered();
      return approval as Approval;
    },
    releaseCovered,
    settled: (task, call) => selectSettled.get(task, call),
    consume(id) {
      if (deleteOne.run(id).changes === 0)
        throw new ApolliaError("approval_closed", `${id} was used already.`);
    },
    withdraw(task) {
      for (const approval of pending(task)) record("approval.closed", approval, "withdrawn");
      deleteOfTask.run(task);
      permissions.runGrants.end(task);
    },
    close: () => clearTimeout(timer),
  };
}
