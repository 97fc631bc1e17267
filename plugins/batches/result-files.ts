import { createReadStream } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { basename, extname, join } from "node:path";
import { ApolliaError, fileWritten, replaceFile, toApolliaError } from "#kernel";
import type { BatchRecord } from "./batch-records.ts";
import { guardExistingCells } from "./existing-cells.ts";
import { hashFile } from "./file-hash.ts";
import { folderOf, type Parts } from "./parts.ts";
import { assertUnlocked, freeName, placeNew } from "./placing.ts";
import { addedRows, itemTable } from "./result-rows.ts";
import { WORDING } from "./wording.ts";

const EARLIER_RESULT = new RegExp(` \\((${WORDING.en.results}|${WORDING.fr.results}) [\\d-]{10}( \\d+)?\\)$`);

const notPatchable = (): ApolliaError =>
  new ApolliaError(
    "invalid_input",
    "--in-place is for .xlsx and .xlsm files only. Leave it out to get a copy.",
  );

export function assertPatchable(source: string): void {
  if (!/\.xls[xm]$/i.test(source)) throw notPatchable();
}

/** Gives `work` a path in the data folder, so that nothing half made is ever seen beside the person's files. */
export async function withScratchFile<T>(
  { home }: Parts,
  id: string,
  work: (path: string) => Promise<T>,
): Promise<T> {
  const scratch = await mkdtemp(join(folderOf(home, id), "writing-"));
  return work(join(scratch, "result")).finally(() => rm(scratch, { recursive: true, force: true }));
}

async function build(
  parts: Parts,
  batch: BatchRecord,
  path: string,
  signal: AbortSignal,
): Promise<{ extension: string; patched: boolean }> {
  const wording = WORDING[parts.language()];
  const items = parts.items.all(batch.id);
  const { table } = batch.layout;
  if (table) {
    const { snapshot: source, sheet, headerRow, columns } = table;
    return parts.tables.addColumns(
      {
        source,
        sheet,
        headerRow,
        columns,
        rows: addedRows(batch, items, wording, guardExistingCells(parts, batch)),
      },
      path,
      signal,
    );
  }
  await parts.tables.create(
    { format: "xlsx", sheet: wording.results, ...itemTable(batch, items, wording) },
    path,
    signal,
  );
  return { extension: "xlsx", patched: false };
}

async function replaceOriginal(
  parts: Parts,
  { id, source, layout }: BatchRecord,
  built: string,
  announce: (path: string) => Promise<void>,
): Promise<void> {
  async function assertAsRead(): Promise<void> {
    await assertUnlocked(source);
    const hash = await hashFile(source);
    if (hash === layout.table?.hash || parts.batches.hasWritten(id, source, hash)) return;
    throw new ApolliaError(
      "file_changed",
      `${basename(source)} has changed since it was read, so it was left alone.`,
    );
  }
  await assertAsRead();
  const backup = freeName(layout.stem, WORDING[parts.language()].backup, extname(source).slice(1));
  await placeNew(source, backup, source);
  parts.events.emit(fileWritten, { path: backup });
  await parts.store.commit(() => parts.batches.update(id, { backupFile: backup }));
  await announce(source);
  await replaceFile(source, createReadStream(built), { beforeRename: assertAsRead });
}

/** Writes the answers so far into a copy of the snapshot, or into the original. `folder` takes the copy instead of the source's own. */
export async function writeResults(
  parts: Parts,
  id: string,
  { inPlace, folder, final }: { inPlace: boolean; folder?: string; final: boolean },
  signal: AbortSignal,
): Promise<void> {
  const { store, journal, events, batches } = parts;
  const batch = batches.get(id);
  const { source, layout } = batch;

  async function write(built: string): Promise<void> {
    const { extension, patched } = await build(parts, batch, built, signal);
    if (inPlace && !patched) throw notPatchable();
    const hash = await hashFile(built);
    const announce = (path: string): Promise<void> =>
      store.commit(
        () => {
          if (final) batches.update(id, { writing: { path, hash } });
          batches.noteFile(id, path, hash);
          journal.append("batch.writing", { batch: id, agent: batch.agent, path, fileHash: hash });
        },
        { durable: true },
      );

    const original = layout.stem.replace(EARLIER_RESULT, "");
    const stem = folder ? join(folder, basename(original)) : original;
    const path = inPlace ? source : freeName(stem, WORDING[parts.language()].results, extension);
    if (inPlace) await replaceOriginal(parts, batch, built, announce);
    else await announce(path).then(() => placeNew(built, path, source));
    events.emit(fileWritten, { path });
    await store.commit(() =>
      batches.update(id, { resultFile: path, ...(batch.status === "completed" && { error: null }) }),
    );
  }

  if (inPlace) assertPatchable(source);
  await withScratchFile(parts, id, write).catch((thrown: unknown) => {
    const { code, message } = toApolliaError(thrown);
    const remedy = !inPlace ? "To try again, run" : "To get them in a copy, run";
    const again = inPlace && code !== "file_changed" ? ", and add --in-place to try again" : "";
    throw new ApolliaError(
      code,
      `The results were not written. ${message} The answers are kept. ${remedy}: apollia-os batch write ${id}${again}`,
      { cause: thrown },
    );
  });
}

/** After a restart: whether the file that was about to be put in place is there. */
export async function hasWrittenResults(
  { store, batches }: Parts,
  { id, writing }: BatchRecord,
): Promise<boolean> {
  if (!writing || (await hashFile(writing.path).catch(() => "")) !== writing.hash) return false;
  await store.commit(() => batches.update(id, { resultFile: writing.path }));
  return true;
}
