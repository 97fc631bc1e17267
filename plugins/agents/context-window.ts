import { clip, type ToolCall } from "#kernel";
import type { Message } from "#plugins/models";
import type { StoredMessage } from "./messages.ts";
import { estimateTokens } from "./token-estimate.ts";

/** The part of a thread that the model sees. Shrinking it never needs a model. */
export interface ContextWindow {
  add(message: StoredMessage): void;
  /** The calls of the last reply that have no result yet. */
  unanswered(): ToolCall[];
  callsInStep(): number;
  /** Shrinks to at most `limit` tokens. False if even the current message alone is more. */
  fit(limit: number): boolean;
  /** Whether fitting has taken out a result of the current turn. */
  hasLostResults(): boolean;
  tokens(): number;
  messages(): Message[];
}

/** A message with the results of its calls. They stay or go together: a result without its call is an error. */
interface Round {
  lead: Message;
  results: (Message | undefined)[];
  /** Kept apart, so that cutting a result cannot cut it off. */
  notice?: string;
  tokens: number;
}

const REMOVED = "[This result was removed to save room. Call the tool again if you need it.]";
const SHORTENED = "[Some earlier messages were removed to save room.]\n\n";
const NO_RESULT = "[The task stopped here. This call may or may not have run.]";
const NO_ANSWER = "[No answer was given.]";
const PER_MESSAGE = 8;

/** Shrinking well under the limit keeps the prompt's start stable, and so cached, for many steps. */
const SHRINK_TO = 0.7;

const callsOf = (message: Message): readonly ToolCall[] =>
  message.role === "assistant" ? message.calls : [];

function weigh(message: Message | undefined): number {
  if (!message) return 0;
  const calls = callsOf(message).reduce(
    (sum, call) => sum + PER_MESSAGE + estimateTokens(call.name + call.arguments),
    0,
  );
  return PER_MESSAGE + estimateTokens(message.content) + calls;
}

export function createContextWindow(): ContextWindow {
  const rounds: Round[] = [];
  let total = 0;

  function reweigh(round: Round, before: Message | undefined, after: Message): void {
    const difference = weigh(after) - weigh(before);
    round.tokens += difference;
    total += difference;
  }

  function push(lead: Message): void {
    const round = { lead, results: callsOf(lead).map(() => undefined), tokens: 0 };
    rounds.push(round);
    reweigh(round, undefined, lead);
  }

  function setResult(round: Round, index: number, content: string): void {
    const result: Message = { role: "tool", callId: callsOf(round.lead)[index]?.id ?? "", content };
    reweigh(round, round.results[index], result);
    round.results[index] = result;
  }

  /** Templates want every call answered and the turns alternating, even after a task that was cut short. */
  function closeTurn(last: Round): void {
    for (const [index, result] of last.results.entries()) if (!result) setResult(last, index, NO_RESULT);
    if (last.lead.role === "user" || last.results.length > 0 || last.notice)
      push({ role: "assistant", content: NO_ANSWER, calls: [] });
  }

  function dropRounds(start: number, count: number): void {
    for (const round of rounds.splice(start, count)) total -= round.tokens;
    const [first] = rounds;
    if (!first || first.lead.content.startsWith(SHORTENED)) return;
    const lead: Message = { role: "user", content: SHORTENED + first.lead.content };
    reweigh(first, first.lead, lead);
    first.lead = lead;
  }

  function removeResults(round: Round): void {
    for (const [index, result] of round.results.entries()) {
      if (result && result.content.length > REMOVED.length) setResult(round, index, REMOVED);
    }
  }

  function fit(limit: number): boolean {
    if (total <= limit) return true;
    const target = limit * SHRINK_TO;
    for (const round of rounds.slice(0, -1)) if (total > target) removeResults(round);

    // Then earlier turns, each whole, then this turn's earlier steps. Its message and last step always stay.
    while (total > target) {
      const nextTurn = rounds.findIndex((round, index) => index > 0 && round.lead.role === "user");
      if (nextTurn > 0) dropRounds(0, nextTurn);
      else if (rounds.length > 2) dropRounds(1, 1);
      else break;
    }

    const last = rounds.at(-1);
    const whole = last?.results.slice() ?? [];
    let length = Math.max(0, ...whole.map((result) => result?.content.length ?? 0));
    while (last && total > limit && length > 50) {
      length = Math.floor(length * SHRINK_TO);
      for (const [index, result] of whole.entries())
        if (result) setResult(last, index, clip(result.content, length));
    }
    return total <= limit;
  }

  return {
    add(message) {
      const last = rounds.at(-1);
      if (message.role === "user" && last) closeTurn(last);
      if (message.role === "user" || message.role === "assistant") push(message);
      else if (last && message.role === "tool") {
        const index = callsOf(last.lead).findIndex((call) => call.id === message.callId);
        setResult(last, index, message.content);
      } else if (last) {
        last.notice = `${last.notice ?? ""}\n\n${message.content}`;
        reweigh(last, undefined, { role: "user", content: `\n\n${message.content}` });
      }
    },
    unanswered() {
      const last = rounds.at(-1);
      return last ? callsOf(last.lead).filter((_call, index) => !last.results[index]) : [];
    },
    callsInStep: () => rounds.at(-1)?.results.length ?? 0,
    fit,
    hasLostResults: () =>
      rounds
        .slice(rounds.findLastIndex(({ lead }) => lead.role === "user"))
        .some(({ results }) => results.some((result) => result?.content === REMOVED)),
    tokens: () => total,
    messages() {
      const messages: Message[] = [];
      for (const { lead, results, notice } of rounds) {
        messages.push(lead);
        for (const result of results) if (result) messages.push(result);
        if (!notice) continue;
        // A notice rides on the last result: templates refuse a late system message, and some a user turn here.
        const carrier = messages.at(-1)?.role !== "assistant" && messages.pop();
        messages.push(
          carrier
            ? { ...carrier, content: carrier.content + notice }
            : { role: "user", content: notice.trim() },
        );
      }
      return messages;
    },
  };
}
