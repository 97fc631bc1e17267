import { formatBytes } from "../kernel/format.ts";
import type { Progress } from "../kernel/operation.ts";
import type { Session } from "./session.ts";
import type { EventListener } from "./socket.ts";

function formatDuration(seconds: number): string {
  const minutes = Math.round(seconds / 60);
  if (seconds < 90) return `${Math.ceil(seconds)} s`;
  return minutes < 90 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** Shows notices and progress on stderr: one line redrawn on a terminal, else a line at each tenth. */
export function showProgress(session: Session): { onEvent: EventListener; clear(): void } {
  // After a confirmation the operation runs again from its start, and repeats what it had said.
  const said = new Set<string>();
  let shown = "";
  let phase = { label: "", since: 0, from: 0 };

  function clear(): void {
    if (shown && process.stderr.isTTY) process.stderr.write("\r\x1b[K");
    shown = "";
  }

  function draw({ label, done, total, unit, detail }: Progress): void {
    if (phase.label !== label) phase = { label, since: Date.now(), from: done };
    const percent = Math.floor((100 * done) / Math.max(1, total));
    const step = `${label} ${process.stderr.isTTY ? Math.floor(Date.now() / 200) : Math.floor(percent / 10)}`;
    if (step === shown) return;
    shown = step;
    const amount = unit === "bytes" ? formatBytes : String;
    const elapsed = (Date.now() - phase.since) / 1000;
    const rate = elapsed > 2 ? (done - phase.from) / elapsed : 0;
    const pace =
      unit === "bytes"
        ? `${formatBytes(Math.round(rate))}/s`
        : `${Number((rate * 60).toPrecision(3))} a minute`;
    const left = rate > 0 ? `, ${pace}, ${formatDuration((total - done) / rate)} left` : "";
    const bar = process.stderr.isTTY ? `${"█".repeat(Math.min(100, percent) / 10).padEnd(10, "░")} ` : "";
    const line = `${bar}${label}: ${percent}% of ${amount(total)}${left}${detail ? ` (${detail})` : ""}`;
    process.stderr.write(
      process.stderr.isTTY ? `\r\x1b[K${line.slice(0, (process.stderr.columns || 100) - 1)}` : `${line}\n`,
    );
  }

  return {
    clear,
    onEvent(name, data) {
      if (name === "progress") draw(data as Progress);
      if (name !== "notice") return;
      const { message } = data as { message: string };
      if (said.has(message)) return;
      said.add(message);
      clear();
      session.notice(message);
    },
  };
}
