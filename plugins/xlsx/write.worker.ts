import type { WorkerTask, WorkerTools } from "#plugins/documents";
import type { Progress, WriteJob } from "./write/job.ts";

const TICK_MS = 200;

/** Gives the extension that fits what it wrote. */
async function write(job: WriteJob, tools: WorkerTools, progress: Progress): Promise<string> {
  if (job.format === "csv" || job.format === "tsv") {
    const { createCsv, patchCsv } = await import("./write/csv.ts");
    await (job.kind === "create" ? createCsv(job, progress) : patchCsv(job, progress));
    return job.format;
  }
  if (job.kind === "create") {
    await (await import("./write/new-workbook.ts")).createWorkbook(job, progress);
    return "xlsx";
  }
  const { patchWorkbook } = await import("./write/patch-workbook.ts");
  if (job.format === "xlsx") return patchWorkbook(job, tools, progress);
  const copy = await (await import("./write/values-copy.ts")).copyValues(job, tools, progress);
  return patchWorkbook({ ...job, ...copy }, tools, progress);
}

/** Yields empty signs of life while the writing advances, and then the extension. */
const writeTable: WorkerTask<WriteJob, string> = async function* (job, tools) {
  const leaving = new AbortController();
  let [advanced, ended] = [false, false];
  let wake = (): void => {};
  const written = write(job, tools, () => {
    leaving.signal.throwIfAborted();
    advanced = true;
  });
  const settled = Promise.allSettled([written]).then(() => {
    ended = true;
    wake();
  });
  const ticks = setInterval(() => advanced && wake(), TICK_MS);
  try {
    while (!ended) {
      await new Promise<void>((resolve) => (wake = resolve));
      advanced = false;
      yield "";
    }
    yield await written;
  } finally {
    clearInterval(ticks);
    leaving.abort();
    await settled;
  }
};
export default writeTable;
