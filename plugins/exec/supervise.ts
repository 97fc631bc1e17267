import { ApolliaError, type PipedProcess, type ToolScope } from "#kernel";
import { createExcerpt } from "./excerpt.ts";

/** Only an excerpt is kept, but reading a flood would take the runtime's time from other work. */
const MOST_OUTPUT = 100_000_000;
/** Left in a result for the lines around the output. */
const FRAME = 250;

/** Gives a program its input and waits for its end, within the caps. The result is for the model to read. */
export async function supervise(
  child: PipedProcess,
  input: string,
  seconds: number,
  { signal, resultLimit }: ToolScope,
): Promise<string> {
  const output = createExcerpt(resultLimit - FRAME);
  let stoppedBecause: string | undefined;
  function stop(reason: string): void {
    stoppedBecause ??= reason;
    void child.kill();
  }

  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding("utf8").on("data", (text: string) => {
      output.add(text);
      if (output.length() > MOST_OUTPUT) stop("it printed too much. Send long output to a file");
    });
  }
  const cancel = (): void => stop("its task ended");
  const timer = setTimeout(stop, seconds * 1000, `it ran past its limit of ${seconds} s (exec.timeout_secs)`);
  signal.addEventListener("abort", cancel);
  if (signal.aborted) cancel();
  child.stdin.end(input);

  const { how } = await child.ended;
  clearTimeout(timer);
  signal.removeEventListener("abort", cancel);
  const printed = output.text() || "(no output)";
  if (stoppedBecause) throw new ApolliaError("tool_failed", `Stopped, as ${stoppedBecause}.\n${printed}`);
  return `Ended with ${how}.\n${printed}`;
}
