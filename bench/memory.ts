import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { built, node } from "./contenders.ts";
import { elapsed, figures, heading, interleave } from "./measure.ts";

const NOTES = Number(process.env.MEMORY_NOTES ?? 100_000);
const SUBJECTS = ["invoice", "contract", "delivery", "meeting", "refund"];
const CITIES = ["Lyon", "Lille", "Nantes", "Rennes", "Dijon", "Brest", "Nice"];
const KINDS = ["semantic", "episodic", "procedural"];

const scratch = mkdtempSync(join(tmpdir(), "apollia-bench-"));
const at = (name: string): string => join(scratch, name);
const apollia = (...args: string[]): string =>
  node([built("dist/cli.js"), ...args], { APOLLIA_HOME: at("home"), APOLLIA_SECRETS: "age" });
process.on("exit", () => {
  apollia("stop");
  rmSync(scratch, { recursive: true });
});

const noteAt = (index: number): string =>
  JSON.stringify({
    key: `note ${index}`,
    kind: KINDS[index % KINDS.length],
    value: `The customer in ${CITIES[index % CITIES.length]} asked about the ${SUBJECTS[index % SUBJECTS.length]} ref${index}. The amount was agreed by telephone, and a written confirmation is due next week.`,
  });
writeFileSync(at("notes.jsonl"), Array.from({ length: NOTES }, (_, index) => noteAt(index)).join("\n"));

apollia("config", "set", "api.port", "0");
const { api } = JSON.parse(apollia("start", "--detach", "--json"));
const headers = { authorization: `Bearer ${readFileSync(at("home/api-token"), "utf8").trim()}` };

const importing = elapsed(() => {
  const { added } = JSON.parse(apollia("memory", "import", "apollia", at("notes.jsonl"), "--json"));
  if (added !== NOTES) throw new Error(`The import added ${added} notes instead of ${NOTES}`);
});

/** The first `count` notes found must each hold all of `expected`. */
async function timeSearch(query: string, expected: string[], count: number): Promise<number> {
  const start = performance.now();
  const url = `${api.url}/api/v1/agents/apollia/memory/search?${new URLSearchParams({ query })}`;
  const [response] = await once(request(url, { headers }).end(), "response");
  const found = (await json(response)) as { value: string }[];
  const time = performance.now() - start;
  const right = found.slice(0, count).filter(({ value }) => expected.every((word) => value.includes(word)));
  if (right.length !== count) throw new Error(`"${query}" gave ${JSON.stringify(found)}`);
  return time;
}

function timeRareWord(before: string): Promise<number> {
  const word = `ref${Math.floor(Math.random() * NOTES)}`;
  return timeSearch(`${before} ${word}`, [`${word}.`], 1);
}

const [rare = 0, mixed = 0, common = 0] = await interleave(
  [
    () => timeRareWord(""),
    () => timeRareWord("what amount did the customer confirm for"),
    () => timeSearch("customer invoice Lyon", ["customer", "invoice", "Lyon"], 10),
  ],
  5,
  51,
);

heading([`A memory of ${NOTES} notes`, "ms"]);
figures("Import", [importing]);
figures("Search for a rare word", [rare], 1);
figures("Search for a question of words that every note has, and a rare one", [mixed], 1);
figures("Search for three common words", [common], 1);
