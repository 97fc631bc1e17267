import { mkdir, rm } from "node:fs/promises";
import { isAbsolute } from "node:path";
import { ApolliaError, checkGrants, createId, type OperationCall, sha256 } from "#kernel";
import type { BatchRecord } from "./batch-records.ts";
import { earlierWriters } from "./existing-cells.ts";
import type { BatchSource, SourceItem } from "./index.ts";
import { headersOf, parseOutputs } from "./outputs.ts";
import { folderOf, type Parts } from "./parts.ts";
import { type BatchRequest, MOST_ITEMS, type Terms } from "./request.ts";
import { assertPatchable } from "./result-files.ts";

/** Each batch takes over the answers that stand, so only trials make it worth looking further back than the last. */
const BATCHES_CONSULTED = 20;

function findSource(
  { sources, hiddenFrom }: Parts,
  { agent, source: typed }: BatchRequest,
): [BatchSource, string] {
  for (const kind of sources.list()) {
    const source = kind.claim(typed);
    if (source === undefined) continue;
    if (!isAbsolute(source) || !hiddenFrom(agent)(source)) return [kind, source];
    throw new ApolliaError(
      "tool_refused",
      `${typed} is denied to "${agent}" by a rule or by the policy, or is in Apollia's data folder.`,
    );
  }
  throw new ApolliaError("not_found", `${typed} is not a file or a folder. Check the path.`);
}

/** All that an answer depends on, besides its item. */
function recipeOf({ agents }: Parts, agent: string, origin: string, terms: Terms): string {
  const sheets = agents
    .teamOf(agent)
    .map(({ name, enabled, folders, defaults, overrides, ...sheet }) => sheet);
  const { instruction, outputs, evidence, withoutTools } = terms;
  const model = agents.modelOf(agent).source;
  return sha256(JSON.stringify([origin, sheets, model, instruction, outputs, evidence, withoutTools]));
}

/** The headers under which these batches wrote each of `headers`. */
function headersWritten(writers: BatchRecord[], headers: string[]): Record<string, string> {
  const pairs = writers.flatMap(({ terms, layout }) =>
    headersOf(terms.outputs, terms.evidence).map(
      (name, index) => [name, layout.table?.columns[index]?.header ?? name] as const,
    ),
  );
  return Object.fromEntries(pairs.filter(([name]) => headers.includes(name)));
}

/** Checks a request, and stores nothing. */
export function draftBatch(parts: Parts, request: BatchRequest): BatchRecord {
  const { agent, source: _typed, output, ...rest } = request;
  const terms = { ...rest, outputs: parseOutputs(output, rest.evidence) };
  parts.agents.modelOf(agent);
  checkGrants(terms.grant, parts.tools);
  const [kind, source] = findSource(parts, request);
  if (terms.inPlace) assertPatchable(source);
  const origin = parts.batches.writersOf(source).at(-1)?.origin ?? source;
  return {
    ...{ id: createId("batch"), status: "preparing", agent, source, kind: kind.name, origin, terms },
    recipe: recipeOf(parts, agent, origin, terms),
    layout: { noun: "item", fields: [], stem: source, notes: [] },
    ...{
      reused: 0,
      forgiven: 0,
      writing: null,
      resultFile: null,
      backupFile: null,
      summaryTask: null,
      summary: null,
      error: null,
    },
    createdAt: new Date().toISOString(),
    endedAt: null,
  };
}

/** Stores a draft with all its items, still `preparing`. If it fails, nothing is left. */
export async function listItems(parts: Parts, draft: BatchRecord, signal: AbortSignal): Promise<BatchRecord> {
  const { home, store, batches, items, sources, hiddenFrom } = parts;
  const { id, recipe, agent, source, terms } = draft;
  const { limit = Number.POSITIVE_INFINITY, fresh, sheet, headerRow, lastRow, columns } = terms;
  const headers = headersOf(terms.outputs, terms.evidence);
  const written = headersWritten(earlierWriters(parts, draft), headers);
  const earlier = fresh
    ? []
    : batches.withRecipe(recipe).flatMap((other) => (other.status === "preparing" ? [] : other.id));
  const consulted = earlier.slice(-BATCHES_CONSULTED).reverse();
  const folder = folderOf(home, id);
  let [total, reused] = [0, 0];

  async function take(given: SourceItem[]): Promise<void> {
    const some = given.slice(0, limit - total);
    if (total + some.length > MOST_ITEMS)
      throw new ApolliaError(
        "input_too_large",
        `A batch takes ${MOST_ITEMS} items at most. Split the source.`,
      );
    if (some.length === 0) return;
    reused += await store.commit(
      () => some.filter((item, index) => items.add(id, consulted, total + index + 1, item)).length,
    );
    total += some.length;
  }

  await store.commit(() => batches.insert(draft));
  try {
    await mkdir(folder, { recursive: true });
    const request = {
      source,
      sheet,
      headerRow,
      lastRow,
      columns,
      headers,
      written,
      folder,
      isHidden: hiddenFrom(agent),
    };
    const layout = await (sources.get(draft.kind) as BatchSource).list(request, take, signal);
    return await store.commit(() => {
      items.closeListing(id);
      return batches.update(id, { layout, reused });
    });
  } catch (error) {
    await discardBatch(parts, id).catch(() => {});
    throw error;
  }
}

/** In steps, so that a large one does not hold the runtime up. One that is cut short is finished at the next start. */
export async function discardBatch({ home, store, batches, items }: Parts, id: string): Promise<void> {
  await rm(folderOf(home, id), { recursive: true, force: true });
  while (await store.commit(() => items.eraseSome(id)));
  await store.commit(() => batches.remove(id));
}

/** The tools that would stop an item to ask. */
export function toolsThatAsk({ agents, gate }: Parts, { agent, terms }: BatchRecord): string[] {
  const asking = (terms.withoutTools ? [] : agents.teamOf(agent)).flatMap(({ id }) =>
    agents.usableTools(id).filter((tool) => gate.wouldAsk(id, tool, terms.grant)),
  );
  return [...new Set(asking.map(({ name }) => name))];
}

export function announcePlan(parts: Parts, batch: BatchRecord, call: Pick<OperationCall, "notice">): void {
  for (const note of batch.layout.notes) call.notice(note);
  if (batch.reused > 0)
    call.notice(`Reusing ${batch.reused} earlier answers. To run them again, add --fresh.`);
  const asking = toolsThatAsk(parts, batch);
  if (asking.length === 0) return;
  call.notice(
    `These tools will ask before they run: ${asking.join(", ")}. Answer "run" to allow one for the whole batch, or start with --grant TOOL. Code always asks.`,
  );
}
