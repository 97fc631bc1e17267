import type { Store } from "../storage/store.ts";
import type { Gate } from "./gate.ts";
import { changesSomething, type Family } from "./tool.ts";

/** A model's own slips, which it can put right, are not among these. */
const BY_RIGHTS = ["policy", "rule", "answer", "silence"];

export function readHistory({ database }: Store): Gate["historyOf"] {
  const select = database
    .prepare<[string], string>(
      "SELECT body FROM journal WHERE body ->> 'task' = ? AND body ->> 'kind' IN ('tool.started', 'tool.refused', 'approval.closed')",
    )
    .pluck();
  return (task) => {
    const entries: { kind: string; tool: string; family: Family; by: string; outcome?: string }[] = select
      .all(task)
      .map((body) => JSON.parse(body));
    const refused = entries.filter(
      ({ kind, by, outcome }) =>
        outcome === "refuse" || outcome === "expired" || (kind === "tool.refused" && BY_RIGHTS.includes(by)),
    );
    return {
      acted: entries.some(({ kind, family }) => kind === "tool.started" && changesSomething(family)),
      refused: [...new Set(refused.map(({ tool }) => tool))],
    };
  };
}
