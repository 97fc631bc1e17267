import { ApolliaError, checkGrants } from "#kernel";
import type { Occasion, WorkKind } from "#plugins/agents";
import type { Parts } from "./parts.ts";
import { draftBatch } from "./preparation.ts";
import { outcomeOf, type Runner } from "./runner.ts";

const LISTED_BATCHES = 20;

/** `batch:ID`: that batch once more, whole, on its own source or on a file that has arrived. Its grants ended with it. */
export function batchWork(parts: Parts, runner: Runner): WorkKind {
  function check(id: string, { message, grants }: Occasion): void {
    parts.agents.sheet(parts.batches.get(id).agent);
    checkGrants(grants, parts.tools);
    if (message)
      throw new ApolliaError("invalid_input", "message: a batch has its own instruction. Leave it out.");
  }

  return {
    name: "batch",
    list: () =>
      parts.batches.list(LISTED_BATCHES).map(({ id, terms }) => ({ id, description: terms.instruction })),
    check,
    async start(id, occasion) {
      check(id, occasion);
      const { agent, source, layout, terms } = parts.batches.get(id);
      const { outputs: output, limit: _trial, ...rest } = terms;
      // A file that arrives in a batch's folder is one more item of it.
      const next = (layout.table && occasion.file) || source;
      const draft = draftBatch(parts, {
        ...rest,
        agent,
        source: next,
        output,
        grant: occasion.grants,
        fresh: false,
      });
      return (await runner.start({ ...draft, repeated: true }, new AbortController().signal, () => {})).id;
    },
    stateOf(run) {
      const batch = runner.view(run);
      return { status: outcomeOf(batch), ended: batch.endedAt !== null };
    },
  };
}
