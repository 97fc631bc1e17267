import * as z from "zod";
import { parseJson, wireName } from "#kernel";
import type { Entry } from "./erasures.ts";

export const verdictSchema = z.enum(["identical", "divergent", "incomplete"]);

const callSchema = z.object({
  id: z.string(),
  tool: z.string(),
  status: z.string().describe("ok, failed, refused, started (no result) or asked (never started)."),
  by: z.string().optional().describe("What allowed or refused it."),
  arguments: z.string().optional(),
  result: z.string().optional(),
});

export const stepSchema = z.object({
  seq: z.int().describe("The entry of the model's reply."),
  within: z.string().optional().describe("For a nested run, the calls that led to it."),
  text: z.string().optional(),
  calls: z.array(callSchema),
});

type Call = z.output<typeof callSchema>;
type Step = z.output<typeof stepSchema>;

export interface Finding {
  verdict: z.output<typeof verdictSchema>;
  reason: string;
}

/** An entry of the task, with its content if that is there and matches its hash. */
export interface Captured extends Entry {
  within?: string;
  step?: number;
  steps?: number;
  call?: string;
  tool?: string;
  by?: string;
  approval?: string;
  outcome?: string;
  status?: string;
  error?: string;
  captured?: string;
  /** What was wrong with the entry itself. */
  fault?: Finding;
}

const replySchema = z.object({
  content: z.string(),
  calls: z.array(z.object({ id: z.string(), name: z.string(), arguments: z.string() })),
});
const refusalSchema = z.object({ arguments: z.string(), result: z.string() });

const isOpen = ({ status }: Call): boolean => status === "asked" || status === "started";
const nameOf = ({ tool, id }: Call): string => `${tool} (${id})`;

/**
 * Pairs each model reply with the results of its calls. What contradicts the record is `divergent`,
 * and outranks what is absent from it, which is `incomplete`. The reason is the first of its rank.
 */
export function replayTask(entries: Iterable<Captured>): Finding & { steps: Step[] } {
  const steps: Step[] = [];
  const answers = new Map<string | undefined, string | undefined>();
  const found: { divergent?: string; incomplete?: string } = {};
  /** The last step of the task's own run, and of each nested one. */
  const latest = new Map<string | undefined, Step>();
  let [created, spent] = [false, 0];
  let ended: Captured | undefined;
  // Without the reply, its calls are known only from their own entries.
  let blind = false;

  const diverges = ({ seq }: Entry, problem: string): void => {
    found.divergent ??= `Entry ${seq} ${problem}.`;
  };
  const lacks = (reason: string): void => {
    found.incomplete ??= reason;
  };
  const openCall = (within?: string): Call | undefined => latest.get(within)?.calls.find(isOpen);

  function countStep(entry: Captured): void {
    const step = entry.step ?? 0;
    if (step > spent + 1) lacks(`A reply is missing before entry ${entry.seq}.`);
    else if (step !== spent + 1) diverges(entry, "repeats a step");
    spent = Math.max(spent + 1, step);
  }

  function takeReply(entry: Captured): void {
    const open = openCall(entry.within);
    if (open) lacks(`The result of ${nameOf(open)} is missing before entry ${entry.seq}.`);
    if (ended) diverges(entry, "is a reply after the task's end");
    if (entry.kind === "model.replied") countStep(entry);
    const reply = replySchema.safeParse(parseJson(entry.captured ?? "")).data;
    blind = !reply;
    if (blind && entry.captured !== undefined) diverges(entry, "holds no model reply");
    const calls = (reply?.calls ?? []).map(({ name, ...call }) => ({ ...call, tool: name, status: "asked" }));
    const step = { seq: entry.seq, within: entry.within, text: reply?.content, calls };
    steps.push(step);
    latest.set(entry.within, step);
  }

  function takeCall(entry: Captured): void {
    const calls = latest.get(entry.within)?.calls ?? [];
    const { kind, call: id = "", tool, captured } = entry;
    if (blind && !calls.some((known) => known.id === id))
      calls.push({ id, tool: wireName(tool ?? "unknown"), status: "asked" });
    const call = calls.find((known) => known.id === id);
    if (!call) {
      diverges(entry, "is about a call that the model's reply did not ask for");
      return;
    }
    if (tool !== undefined && wireName(tool) !== call.tool)
      diverges(entry, `is about ${tool}, where the model asked for ${call.tool}`);
    if (call.status !== (kind === "tool.finished" ? "started" : "asked"))
      diverges(entry, `is a ${kind} of ${nameOf(call)}, which stood at "${call.status}"`);

    call.by ??= entry.by;
    if (kind === "tool.started") {
      call.status = "started";
      const answer = answers.get(entry.approval) ?? "refuse";
      if (entry.by === "answer" && ["refuse", "expired", "withdrawn"].includes(answer))
        diverges(entry, `starts ${nameOf(call)} on an approval that was not given`);
    } else if (kind === "tool.finished") Object.assign(call, { status: entry.status, result: captured });
    else {
      const refusal = refusalSchema.safeParse(parseJson(captured ?? "")).data;
      if (refusal && !blind && refusal.arguments !== call.arguments)
        diverges(entry, `refuses other arguments than those of ${nameOf(call)}`);
      Object.assign(call, { status: "refused", result: refusal?.result });
    }
  }

  for (const entry of entries) {
    if (entry.fault?.verdict === "divergent") found.divergent ??= entry.fault.reason;
    else if (entry.fault) lacks(entry.fault.reason);
    if (entry.kind === "task.created") created = true;
    else if (entry.kind === "model.replied" || entry.kind === "plan.stepped") takeReply(entry);
    else if (entry.kind === "model.consulted" || entry.kind === "model.failed") countStep(entry);
    else if (/^tool\.(started|finished|refused)$/.test(entry.kind)) takeCall(entry);
    else if (entry.kind === "approval.asked") answers.set(entry.approval, undefined);
    else if (entry.kind === "approval.closed") answers.set(entry.approval, entry.outcome);
    else if (entry.kind === "task.ended") ended = entry;
  }

  // Judged only now, since a tool that outlives its task is journaled after the end.
  const open = openCall();
  if (!created) lacks("The task's first entry is missing.");
  if (!ended) {
    const waits = [...answers.values()].includes(undefined);
    lacks(waits ? "The task waits for an approval." : "The task has not ended.");
  } else if (open) {
    const when = open.status === "asked" ? "before it started" : "and it may or may not have taken effect";
    lacks(`${nameOf(open)} has no result: the task ended (${ended.error ?? ended.status}) ${when}.`);
  } else if (ended.error === "interrupted") lacks("The runtime stopped while the task was running.");
  else if (ended.status === "completed" && (ended.steps !== spent || latest.get(undefined)?.calls.length))
    lacks("The model's last reply is missing.");

  if (found.divergent) return { verdict: "divergent", reason: found.divergent, steps };
  if (found.incomplete) return { verdict: "incomplete", reason: found.incomplete, steps };
  return { verdict: "identical", reason: "Each reply is followed by the results of its calls.", steps };
}
