import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import type { Task } from "#plugins/agents";
import { ApolliaError, toApolliaError } from "../kernel/errors.ts";
import { expandTilde } from "../kernel/paths.ts";
import { callRuntime } from "./client.ts";
import { followTask } from "./follow-task.ts";
import type { Session } from "./session.ts";

interface Conversation {
  id: string;
  agent: string;
  messages?: { role: string; content: string }[];
}

const RECALLED = 6;

/** On a terminal each line gets a reader of its own, which leaves the keyboard free for questions in between. */
async function* typedLines(): AsyncGenerator<string> {
  const history: string[] = [];
  for (;;) {
    const reader = createInterface({ input: process.stdin, output: process.stderr, history, prompt: "\n> " });
    const lines: string[] = [];
    await new Promise((done) => {
      // The lines of a pasted text arrive together, and make one message.
      reader.on("line", (line) => lines.push(line) === 1 && setTimeout(done, 20));
      reader.on("close", done).prompt();
    });
    const message = [...lines, reader.line].join("\n").trim();
    if (reader.line !== "") process.stderr.write("\n");
    reader.close();
    if (lines.length === 0) return;
    yield message;
  }
}

export async function chat(
  session: Session,
  agent: string | undefined,
  { resume, ...switches }: { resume?: string; withoutProfile?: boolean; withoutRecall?: boolean },
): Promise<void> {
  const target = (route: string): { route: string; plugin: string } => ({ route, plugin: "agents" });
  const conversation = await (resume
    ? callRuntime<Conversation>(session, target("GET /conversations/{id}"), { id: resume })
    : callRuntime<Conversation>(session, target("POST /conversations"), { agent, ...switches }));
  if (resume && switches.withoutProfile)
    await callRuntime(session, target("PUT /conversations/{id}/profile"), { id: resume, state: "off" });
  const { id } = conversation;
  if (agent && agent !== conversation.agent)
    throw new ApolliaError(
      "invalid_input",
      `That conversation is with "${conversation.agent}". Leave the agent out.`,
    );
  session.notice(
    `Talking to ${conversation.agent}. End with /exit or Ctrl-D; come back with: apollia-os chat --resume ${id}`,
  );
  const spoken = (conversation.messages ?? []).filter(
    ({ role, content }) => content && (role === "user" || role === "assistant"),
  );
  if (session.interactive) {
    for (const { role, content } of spoken.slice(-RECALLED))
      session.notice(role === "user" ? `\n> ${content}` : content);
  }

  // With --json, stdout holds one value: the list of the tasks, at the end.
  const turn: Session = session.json ? { ...session, print: () => {} } : session;
  const tasks: Task[] = [];
  const attach: string[] = [];
  for await (const line of session.interactive ? typedLines() : createInterface({ input: process.stdin })) {
    if (line.trim() === "/exit") break;
    if (line.trim() === "") continue;
    const file = /^\/attach\s+['"]?(.+?)['"]?\s*$/.exec(line)?.[1];
    if (file) {
      const path = resolve(expandTilde(file));
      if (existsSync(path)) attach.push(path);
      else if (!session.interactive)
        throw new ApolliaError("not_found", `${path} does not exist. Check the path.`);
      session.notice(existsSync(path) ? "It goes with your next message." : `${path} does not exist.`);
      continue;
    }
    if (session.interactive && /^\/(\w+$|at+ach)/.test(line)) {
      session.notice("The commands here are /attach PATH and /exit. Ctrl-C cancels an answer.");
      continue;
    }
    const input = {
      agent: agent ?? conversation.agent,
      message: line,
      conversation: id,
      attach: attach.splice(0),
      wait: true,
    };
    try {
      tasks.push(await followTask(turn, target("POST /tasks"), input, true));
    } catch (error) {
      if (input.attach.length === 0) throw error;
      session.report(toApolliaError(error));
      session.notice("The message was not sent, and nothing is attached now.");
    }
  }
  process.stdin.destroy();
  session.print(tasks, () => "");
  if (session.interactive) process.exitCode = 0;
}
