import { spawn } from "node:child_process";
import { generateKeyPairSync, hash, sign } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import Sqlite from "better-sqlite3";
import { built, node } from "./contenders.ts";
import { elapsed, figures, goal, heading, interleave, median, memory } from "./measure.ts";
import { fileName, fileText } from "./workload.ts";

const ENTRIES = Number(process.env.JOURNAL_ENTRIES ?? 1_000_000);
const ENTRIES_A_TASK = 20;
const TASKS_A_BATCH = 1000;
const START = Date.parse("2026-01-01");
const CLI = built("dist/cli.js");
const scratch = mkdtempSync(join(tmpdir(), "apollia-bench-"));
process.on("exit", () => rmSync(scratch, { recursive: true }));

const timeOf = (seq: number): string => new Date(START + seq * 1000).toISOString();

/** Entries as tasks of six tool calls leave them. */
function entryAt(seq: number): { fields: object; content?: string } {
  const [number, place] = [Math.floor((seq - 1) / ENTRIES_A_TASK), (seq - 1) % ENTRIES_A_TASK];
  const about = { task: `task_${String(number).padStart(16, "0")}`, agent: `agent-${number % 5}` };
  const batch = `batch_${Math.floor(number / TASKS_A_BATCH)}`;
  if (place === 0) return { fields: { kind: "task.created", ...about, batch }, content: fileText(seq) };
  if (place === ENTRIES_A_TASK - 1) return { fields: { kind: "task.ended", ...about, status: "completed" } };
  const call = { call: `call_${Math.ceil(place / 3)}`, tool: "file_read" };
  const input = { path: fileName(seq) };
  if (place % 3 === 1) {
    const calls = [{ id: call.call, name: call.tool, arguments: JSON.stringify(input) }];
    const fields = { kind: "model.replied", ...about, model: "local", step: Math.ceil(place / 3) };
    return { fields, content: JSON.stringify({ role: "assistant", content: "", calls }) };
  }
  if (place % 3 === 0)
    return { fields: { kind: "tool.finished", ...about, ...call, status: "ok" }, content: fileText(seq) };
  const fields = { kind: "tool.started", ...about, ...call, family: "read", by: "family" };
  return { fields, content: JSON.stringify({ arguments: input }) };
}

/** A data folder made by the runtime, whose journal is then written by the documented format under a key of its own. */
function writeJournal(entries: number): { env: Record<string, string>; key: string; bodies: string[] } {
  const env = { APOLLIA_HOME: join(scratch, String(entries)), APOLLIA_SECRETS: "age" };
  for (const command of ["config set api.port 0", "start --detach", "stop"])
    node([CLI, ...command.split(" ")], env);
  const { publicKey, privateKey } = generateKeyPairSync("ed25519");
  const key = Buffer.from(publicKey.export({ format: "jwk" }).x ?? "", "base64url").toString("hex");
  const database = new Sqlite(join(env.APOLLIA_HOME, "apollia.db"));
  const insert = database.prepare("INSERT INTO journal VALUES (?, ?, ?, ?)");
  const bodies: string[] = [];
  database.transaction(() => {
    database.exec("DELETE FROM journal");
    let last = "0".repeat(64);
    for (let seq = 1; seq <= entries; seq++) {
      const { fields, content } = entryAt(seq);
      const body = JSON.stringify({
        seq,
        time: timeOf(seq),
        ...fields,
        content: content && hash("sha256", content),
      });
      last = hash("sha256", last + body);
      insert.run(seq, body, last, content ?? null);
      bodies.push(body);
    }
    const signature = sign(null, Buffer.from(`apollia-journal-v1\n${entries}\n${last}`), privateKey);
    database
      .prepare("REPLACE INTO journal_head VALUES (1, ?, ?, ?, ?)")
      .run(entries, last, key, signature.toString("hex"));
  })();
  database.close();
  return { env, key, bodies };
}

async function audit(
  env: Record<string, string>,
  args: string[],
): Promise<{ time: number; peak: number; output: string }> {
  const start = performance.now();
  const child = spawn(process.execPath, [CLI, "audit", ...args, "--json"], {
    env: { ...process.env, ...env },
    stdio: ["ignore", "pipe", "ignore"],
  });
  let peak = 0;
  const watch = setInterval(() => (peak = memory(child.pid ?? 0, "VmHWM") || peak), 5);
  const [output, [code]] = await Promise.all([text(child.stdout), once(child, "exit")]);
  clearInterval(watch);
  if (code !== 0) throw new Error(`audit ${args.join(" ")} gave ${output}`);
  return { time: performance.now() - start, peak, output };
}

async function measure(entries: number): Promise<{ env: Record<string, string>; values: number[] }> {
  const { env, key, bodies } = writeJournal(entries);
  const file = join(scratch, `${entries}.jsonl`);
  await audit(env, ["export", "--output", file]);
  const peaks: number[][] = [[], []];
  const verifications = [[], ["--file", file]].map((source, index) => async (): Promise<number> => {
    const { time, peak, output } = await audit(env, ["verify", "--key", key, ...source]);
    if (JSON.parse(output).entries !== entries) throw new Error(`verify gave ${output}`);
    peaks[index]?.push(peak);
    return time;
  });
  const hashAll = (): number =>
    elapsed(() => {
      for (const body of bodies) hash("sha256", body);
    });
  return { env, values: [...(await interleave([hashAll, ...verifications], 1, 3)), ...peaks.map(median)] };
}

const [small, large] = [await measure(ENTRIES / 10), await measure(ENTRIES)];
heading([
  "Entries",
  "SHA-256 alone, ms",
  "Verify, ms",
  "Verify an export, ms",
  "Peak, MiB",
  "Peak for an export, MiB",
]);
figures(String(ENTRIES / 10), small.values);
figures(String(ENTRIES), large.values);

heading([`audit journal over ${ENTRIES} entries`, "Whole command, ms"]);
const SEARCHES = {
  "The latest": [],
  "One task": ["--task", `task_${"7".padStart(16, "0")}`],
  "One batch": ["--batch", "batch_0"],
  "One agent": ["--agent", "agent-1"],
  "The first hour": ["--since", timeOf(0), "--until", timeOf(3600)],
  "A tool never used": ["--tool", "file_write"],
};
for (const [name, filters] of Object.entries(SEARCHES))
  figures(name, await interleave([async () => (await audit(large.env, ["journal", ...filters])).time], 1, 3));

const [hashing = 0, stored = 0, exported = 0, peak = 0] = large.values;
heading(["Goal", "Measured", "Bound", "Result"]);
goal("Verify, over SHA-256 alone", stored / hashing, "at most", 10);
goal("Verify an export, over SHA-256 alone", exported / hashing, "at most", 10);
goal("Peak memory, over that for a tenth of the entries", peak / (small.values[3] ?? 0), "at most", 1.2);
