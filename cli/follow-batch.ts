import type { Batch } from "#plugins/batches";
import { EXIT } from "../kernel/error-catalogue.ts";
import { ApolliaError, toApolliaError } from "../kernel/errors.ts";
import { callRuntime, type Target } from "./client.ts";
import { showProgress } from "./progress.ts";
import { handleQuestions, tell } from "./questions.ts";
import type { Session } from "./session.ts";
import type { Input } from "./socket.ts";

function describeEnd(batch: Batch): string {
  const { id, status, total, completed, reused, flagged, failed, held, resultFile, summary } = batch;
  const next = (when: unknown, text: string, command: string): string[] =>
    when ? [`${text} apollia-os batch ${command}`] : [];
  return [
    `${id} ${status}: ${completed} of ${total} answered${reused ? `, ${reused} of them by an earlier batch` : ""}.`,
    ...next(flagged, `${flagged} flagged. See why:`, `items ${id} --status flagged`),
    ...next(failed, `${failed} failed. See why:`, `items ${id} --status failed`),
    ...next(held, `${held} held, having acted before they were cut short. See:`, `items ${id} --status held`),
    ...next(status === "paused", "To go on, run:", `resume ${id}`),
    ...(resultFile ? [`Results: ${resultFile}`] : []),
    ...(batch.backupFile ? [`Backup: ${batch.backupFile}`] : []),
    ...(summary ? ["", summary] : []),
  ].join("\n");
}

/** Follows a batch until it ends or pauses. With `owned`, an interrupt pauses it instead of leaving it to run. */
export async function followBatch(
  session: Session,
  target: Target,
  input: Input,
  owned: boolean,
): Promise<void> {
  const progress = showProgress(session);
  const questions = handleQuestions(session, interrupt);
  let id: string | undefined;

  function interrupt(): void {
    if (!owned || !id) process.exit(EXIT.canceled);
    void tell(session, "POST /batches/{id}/pause", { id });
  }

  function onEvent(name: string, data: unknown): void {
    if (name === "batch.changed") id = (data as Batch).id;
    if (name === "approval.asked") progress.clear();
    questions.onEvent(name, data);
    if (!questions.isAsking()) progress.onEvent(name, data);
  }

  process.on("SIGINT", interrupt);
  let batch: Batch;
  try {
    batch = await callRuntime<Batch>(session, target, input, onEvent);
  } catch (error) {
    if (!id || toApolliaError(error).code !== "runtime_unreachable") throw error;
    throw new ApolliaError(
      "runtime_unreachable",
      `The runtime stopped. To go on, run: apollia-os batch wait ${id}`,
    );
  } finally {
    process.off("SIGINT", interrupt);
    progress.clear();
    await questions.close();
  }

  session.print(batch, () => describeEnd(batch));
  if (batch.error) session.report(batch.error, batch.status === "failed" ? EXIT.taskFailed : undefined);
  else if (batch.status !== "completed") process.exitCode = EXIT.canceled;
  else if (batch.failed + batch.held > 0) process.exitCode = EXIT.taskFailed;
}
