// A batch on a real model, beside a plain AI SDK loop on the same llama-server with its default settings.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { get } from "node:http";
import { type AddressInfo, createServer } from "node:net";
import { availableParallelism, tmpdir } from "node:os";
import { basename, join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { promisify } from "node:util";
import { built, node } from "./contenders.ts";
import { figures, goal, heading } from "./measure.ts";
import { INSTRUCTION, MISSION, MOST_TOKENS, makeTickets, TOPICS } from "./tickets.ts";

interface Outcome {
  answers: (string | null)[];
  usage: { promptTokens: number; cachedTokens: number; completionTokens: number };
}

const { BENCH_MODEL: modelFile, BENCH_ENGINE: engine = "llama-server", BENCH_ROWS = "200" } = process.env;
if (!modelFile)
  throw new Error(
    "Set BENCH_MODEL to a GGUF file, and BENCH_ENGINE to llama-server unless it is on the PATH.",
  );
const tickets = makeTickets(Number(BENCH_ROWS));
const scratch = mkdtempSync(join(tmpdir(), "apollia-bench-"));
const env = { APOLLIA_HOME: join(scratch, "home"), APOLLIA_SECRETS: "age", APOLLIA_DESKTOP: "none" };
const apollia = (...args: string[]): string => node([built("dist/cli.js"), ...args], env);
process.on("exit", () => {
  apollia("stop");
  rmSync(scratch, { recursive: true });
});

/** The clock starts with the model loaded and no prompt cached. */
async function timed(work: () => Promise<Outcome>): Promise<Outcome & { rate: number }> {
  const start = performance.now();
  const outcome = await work();
  return { ...outcome, rate: (tickets.length * 60_000) / (performance.now() - start) };
}

async function isLoaded(origin: string): Promise<boolean> {
  const [response] = await once(get(`${origin}/health`), "response").catch(() => []);
  return response?.resume().statusCode === 200;
}

async function runPeer(concurrency: number): Promise<Outcome & { rate: number }> {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), "close");
  // Its one changed setting: left alone, it counts the host's cores rather than those that it may use.
  const args = ["--model", modelFile ?? "", "--port", port, "--threads", availableParallelism()].map(String);
  const server = spawn(engine, args, { stdio: "ignore" });
  const origin = `http://127.0.0.1:${port}`;
  try {
    while (server.exitCode === null && !(await isLoaded(origin))) await delay(100);
    const script = [built("peers/ai-sdk-batch.js"), `${origin}/v1`, BENCH_ROWS, String(concurrency)];
    return await timed(async () => JSON.parse((await promisify(execFile)(process.execPath, script)).stdout));
  } finally {
    server.kill();
  }
}

const source = join(scratch, "tickets.csv");
writeFileSync(
  source,
  `Reference,Message\n${tickets.map(({ reference, message }) => `${reference},"${message}"\n`).join("")}`,
);
apollia("config", "set", "api.port", "0");
if (engine !== "llama-server") apollia("config", "set", "engines.gguf", engine);
apollia("model", "import", modelFile, "--yes");
apollia("agent", "create", "sorter", "--mission", MISSION);
apollia("agent", "set", "sorter", "max_tokens", String(MOST_TOKENS));
apollia("run", "apollia", "Say hello in one word.");

let slots = 0;
const ours = await timed(async () => {
  const output = `Topic=${TOPICS.join("|")}`;
  const started = apollia(
    "batch",
    "run",
    "sorter",
    source,
    "--instruction",
    INSTRUCTION,
    "--output",
    output,
    "--detach",
    "--json",
  );
  const { id, concurrency } = JSON.parse(started);
  slots = concurrency;
  const { usage } = JSON.parse(apollia("batch", "wait", id, "--json"));
  const items: { answer: { Topic: string | null } }[] = JSON.parse(
    apollia("batch", "items", id, "--limit", BENCH_ROWS, "--json"),
  );
  return { usage, answers: items.map(({ answer }) => answer.Topic) };
});
apollia("stop");
const [inTurn, atOnce] = [await runPeer(1), await runPeer(slots)];

const all = [ours, inTurn, atOnce];
const accuracy = ({ answers }: Outcome): number =>
  (100 * tickets.filter(({ topic }, index) => answers[index] === topic).length) / tickets.length;
const perRow = (count: (usage: Outcome["usage"]) => number): number[] =>
  all.map(({ usage }) => count(usage) / tickets.length);
heading([
  `${tickets.length} rows on ${basename(modelFile)}`,
  "Apollia",
  "AI SDK, in turn",
  `AI SDK, ${slots} at once`,
]);
figures(
  "Rows a minute",
  all.map(({ rate }) => rate),
  1,
);
figures("Right answers (%)", all.map(accuracy), 1);
figures(
  "Prompt tokens a row",
  perRow(({ promptTokens }) => promptTokens),
  1,
);
figures(
  "Of those, evaluated anew",
  perRow(({ promptTokens, cachedTokens }) => promptTokens - cachedTokens),
  1,
);
figures(
  "Tokens generated a row",
  perRow(({ completionTokens }) => completionTokens),
  1,
);
heading(["Goal", "Measured", "Target", "Result"]);
goal("Rate over the sequential loop's", ours.rate / inTurn.rate, "at least", 2);
goal("Rate over the loop's at our concurrency", ours.rate / atOnce.rate, "at least", 1);
goal("Points of accuracy over the sequential loop's", accuracy(ours) - accuracy(inTurn), "at least", 0);
