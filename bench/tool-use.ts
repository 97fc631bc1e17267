// Small tool-use tasks on a real model, through Apollia's API and through a plain AI SDK loop with the same tools.
import { fork } from "node:child_process";
import { once } from "node:events";
import { readFileSync, realpathSync } from "node:fs";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { json, text } from "node:stream/consumers";
import { built } from "./contenders.ts";
import { figures, goal, heading } from "./measure.ts";
import { apollia, home, importModel, modelName, scratch, withPlainServer } from "./real-model.ts";
import {
  type Attempt,
  type Mark,
  MISSION,
  MOST_STEPS,
  MOST_TOKENS,
  type Opening,
  resetFolder,
  runTasks,
  TASKS,
} from "./tool-tasks.ts";

const TASK_SECONDS = 120;
const count = Number(process.env.BENCH_TASKS ?? TASKS.length);
if (!Number.isInteger(count) || count < 1)
  throw new Error(`Set BENCH_TASKS to a number from 1 to ${TASKS.length}.`);
const folder = join(realpathSync(scratch), "files");

resetFolder(folder);
importModel();
apollia("agent", "create", "clerk", "--mission", MISSION);
apollia("agent", "grant", "clerk", "--folder", folder, "--write");
apollia("agent", "set", "clerk", "temperature", "0");
apollia("agent", "set", "clerk", "max_tokens", String(MOST_TOKENS));
// Loads the model, through an agent whose prompt is short and unlike the one that is timed.
apollia("agent", "create", "greeter", "--mission", "Be brief.", "--access", "file_list");
apollia("agent", "set", "greeter", "max_tokens", String(MOST_TOKENS));
apollia("stop");
const { api } = JSON.parse(apollia("start", "--detach", "--json"));
const authorization = `Bearer ${readFileSync(join(home, "api-token"), "utf8").trim()}`;

async function send(
  method: string,
  path: string,
  body: object,
  accept: string = "application/json",
): Promise<string> {
  const call = request(`${api.url}/api/v1${path}`, { method, headers: { authorization, accept } });
  const [response] = await once(call.end(JSON.stringify(body)), "response");
  const reply = await text(response);
  if (response.statusCode >= 300) throw new Error(`${method} ${path}: ${reply}`);
  return reply;
}

async function attempt(message: string, agent: string = "clerk"): Promise<Attempt> {
  const task = {
    agent,
    message,
    wait: true,
    grant: ["write_or_delete"],
    maxSteps: MOST_STEPS,
    timeout: TASK_SECONDS,
  };
  const stream = await send("POST", "/tasks", task, "text/event-stream");
  const events = [...stream.matchAll(/^event: (.+)\ndata: (.+)$/gm)].map(([, name, data = ""]) => ({
    name,
    data: JSON.parse(data),
  }));
  const ended = events.findLast(({ data }) => data.endedAt)?.data;
  if (!ended) throw new Error(`The task did not end: ${stream}`);
  const calls = events.flatMap(({ name, data }) =>
    name === "task.called" ? `${data.tool} ${data.arguments}` : [],
  );
  return { answer: ended.output ?? "", calls, error: ended.error?.code };
}

/** Points the agent at a server that only listens, so that the peer's prompt and tools cannot drift from ours. */
async function recordOpening(): Promise<Opening> {
  let opening: Opening | undefined;
  const recorder = createServer(async (call, response) => {
    if (call.method !== "POST") return void response.writeHead(404).end();
    const body = (await json(call)) as {
      messages: { content: string }[];
      tools?: { function: Opening["tools"][0] }[];
    };
    opening = {
      system: body.messages[0]?.content ?? "",
      tools: body.tools?.map((tool) => tool.function) ?? [],
    };
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify({ choices: [{ message: { content: "Done." }, finish_reason: "stop" }] }));
  }).listen(0, "127.0.0.1");
  await once(recorder, "listening");
  const url = `http://127.0.0.1:${(recorder.address() as AddressInfo).port}/v1`;
  await send("PUT", "/models/recorder", { url, model: "recorder" });
  await send("PUT", "/agents/clerk/overrides/model", { value: "recorder" });
  await attempt("Hello.");
  recorder.close();
  await send("PUT", "/agents/clerk/overrides/model", { value: null });
  if (!opening?.tools.length) throw new Error("The agent offered no tools.");
  return opening;
}

const opening = await recordOpening();
await attempt("Say hello in one word.", "greeter");
const ours = await runTasks("Apollia", folder, count, attempt);
apollia("stop");
const theirs = await withPlainServer(async (baseUrl) => {
  let marks: Mark[] | undefined;
  const peer = fork(built("peers/ai-sdk-tools.js"), [
    baseUrl,
    folder,
    String(ours.length),
    JSON.stringify(opening),
  ]);
  peer.on("message", (message) => {
    marks = message as Mark[];
  });
  await once(peer, "close");
  if (!marks) throw new Error("The AI SDK loop did not finish.");
  return marks;
});

// Only the tasks that both sides had time for.
const sides = [ours.slice(0, theirs.length), theirs];
const passed = sides.map((marks) => marks.filter((mark) => mark.passed).length);
const rates = passed.map((successes) => (100 * successes) / theirs.length);
heading([`${theirs.length} tasks on ${modelName}`, "Apollia", "AI SDK"]);
figures("Tasks passed", passed);
figures("Success rate (%)", rates, 1);
figures(
  "Time (s)",
  sides.map((marks) => marks.reduce((sum, { seconds }) => sum + seconds, 0)),
  1,
);
heading(["Goal", "Measured", "Target", "Result"]);
goal("Points of success over the plain loop's", (rates[0] ?? 0) - (rates[1] ?? 0), "at least", 0);
