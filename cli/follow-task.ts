import type { Task } from "#plugins/agents";
import { EXIT } from "../kernel/error-catalogue.ts";
import { ApolliaError, toApolliaError } from "../kernel/errors.ts";
import { clip } from "../kernel/format.ts";
import { callRuntime, type Target } from "./client.ts";
import { handleQuestions, tell } from "./questions.ts";
import { harmless } from "./render.ts";
import { exitCodeOf, type Session } from "./session.ts";
import type { Input } from "./socket.ts";

/**
 * Follows a task to its end. On a terminal it streams and asks inline; otherwise it names each question on stderr.
 * With `owned`, an interrupt cancels the task instead of leaving it to run.
 */
export async function followTask(
  session: Session,
  target: Target,
  input: Input,
  owned: boolean,
): Promise<Task> {
  const live = process.stdout.isTTY && !session.json;
  const questions = handleQuestions(session, interrupt);
  const calls = new Map<string, string>();
  let taskId: string | undefined;
  let [midLine, streamed] = [false, false];

  function endLine(): void {
    if (midLine) process.stdout.write("\n");
    midLine = false;
  }

  function interrupt(): void {
    if (!owned || !taskId) process.exit(EXIT.canceled);
    void tell(session, "POST /tasks/{id}/cancel", { id: taskId });
  }

  // biome-ignore lint/suspicious/noExplicitAny: each event's name gives the type of its data
  function onEvent(name: string, data: any): void {
    taskId ??= data.task;
    questions.onEvent(name, data);
    if (live && name === "task.delta" && data.kind === "text") {
      process.stdout.write(harmless(data.text));
      [midLine, streamed] = [!data.text.endsWith("\n"), true];
    }
    if (name === "task.delta" && data.kind === "notice") session.notice(data.text);
    if (name === "task.called") {
      endLine();
      streamed = false;
      calls.set(data.call, data.tool);
      if (!session.json) session.notice(`→ ${data.tool} ${clip(data.arguments.replace(/\s+/g, " "), 200)}`);
    }
    if (name === "task.result" && data.status !== "ok" && !session.json) {
      session.notice(`✗ ${calls.get(data.call) ?? "tool"}: ${data.preview}`);
    }
  }

  process.on("SIGINT", interrupt);
  let task: Task;
  try {
    task = await callRuntime<Task>(session, target, input, onEvent);
  } catch (error) {
    if (!taskId || toApolliaError(error).code !== "runtime_unreachable") throw error;
    throw new ApolliaError(
      "runtime_unreachable",
      `The runtime stopped. To pick the task up again, run: apollia-os task wait ${taskId}`,
    );
  } finally {
    process.off("SIGINT", interrupt);
    await questions.close();
    endLine();
  }

  // A task joined late was streamed only in part.
  session.print(task, () => (streamed && owned ? "" : (task.output ?? "")));
  if (task.error) {
    const exitCode = exitCodeOf(task.error);
    session.report(
      task.error,
      exitCode === EXIT.timeout || exitCode === EXIT.canceled ? exitCode : EXIT.taskFailed,
    );
  }
  return task;
}
