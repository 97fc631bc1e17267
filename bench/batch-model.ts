// A batch on a real model, beside a plain AI SDK loop on the same llama-server with its default settings.
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { built } from "./contenders.ts";
import { figures, goal, heading } from "./measure.ts";
import { apollia, importModel, modelName, scratch, withPlainServer } from "./real-model.ts";
import { INSTRUCTION, MISSION, MOST_TOKENS, makeTickets, TOPICS } from "./tickets.ts";

interface Outcome {
  answers: (string | null)[];
  usage: { promptTokens: number; cachedTokens: number; completionTokens: number };
}

const { BENCH_ROWS = "200" } = process.env;
const tickets = makeTickets(Number(BENCH_ROWS));

/** The clock starts with the model loaded and no prompt cached. */
async function timed(work: () => Promise<Outcome>): Promise<Outcome & { rate: number }> {
  const start = performance.now();
  const outcome = await work();
  return { ...outcome, rate: (tickets.length * 60_000) / (performance.now() - start) };
}

function runPeer(concurrency: number): Promise<Outcome & { rate: number }> {
  return withPlainServer((baseUrl) => {
    const script = [built("peers/ai-sdk-batch.js"), baseUrl, BENCH_ROWS, String(concurrency)];
    return timed(async () => JSON.parse((await promisify(execFile)(process.execPath, script)).stdout));
  });
}

const source = join(scratch, "tickets.csv");
writeFileSync(
  source,
  `Reference,Message\n${tickets.map(({ reference, message }) => `${reference},"${message}"\n`).join("")}`,
);
importModel();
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
heading([`${tickets.length} rows on ${modelName}`, "Apollia", "AI SDK, in turn", `AI SDK, ${slots} at once`]);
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
