import { ApolliaError, approvalAsked, approvalClosed, type OperationCall, untilAborted } from "#kernel";
import { type Batch, batchChanged } from "./index.ts";
import type { Parts } from "./parts.ts";
import type { Runner } from "./runner.ts";

const PROGRESS_MS = 200;
const isGoing = ({ status }: Batch): boolean => status === "running" || status === "waiting";

/** Waits until a batch ends or pauses, and relays its progress and its questions to a caller that streams. */
export async function followBatch(
  { events, approvals, batches }: Parts,
  runner: Runner,
  { id, timeout }: { id: string; timeout?: number },
  call: OperationCall,
): Promise<Batch> {
  const first = runner.view(id);
  if (!isGoing(first)) return first;
  const label = `${batches.get(id).layout.noun}s`;
  const endings: (() => void)[] = [];

  function report(): void {
    const { total, completed, failed, held, waiting } = runner.view(id);
    const others = Object.entries({ failed, held, waiting }).flatMap(([name, count]) =>
      count > 0 ? [`${count} ${name}`] : [],
    );
    call.progress({
      label,
      done: completed + failed + held,
      total,
      unit: "items",
      detail: others.join(", "),
    });
  }

  if (call.streaming) {
    call.emit(batchChanged.name, first);
    report();
    for (const approval of approvals.pending())
      if (approval.batch === id) call.emit(approvalAsked.name, approval);
    for (const type of [approvalAsked, approvalClosed])
      endings.push(
        events.on<{ batch?: string }>(type, (data) => data.batch === id && call.emit(type.name, data)),
      );
    const timer = setInterval(report, PROGRESS_MS);
    endings.push(() => clearInterval(timer));
  }
  const ended = new Promise<Batch>((resolve, reject) => {
    endings.push(events.on(batchChanged, (batch) => batch.id === id && !isGoing(batch) && resolve(batch)));
    if (timeout === undefined) return;
    const timer = setTimeout(
      reject,
      timeout * 1000,
      new ApolliaError("timeout", `${id} is still going. Wait again, or stop it.`),
    );
    endings.push(() => clearTimeout(timer));
  });
  return untilAborted(ended, call.signal).finally(() => {
    for (const end of endings) end();
  });
}
