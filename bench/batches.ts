// The runtime's own share of a batch, on an instant scripted model, and the write-back beside exceljs.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import { promisify } from "node:util";
import { built, node } from "./contenders.ts";
import { elapsed, figures, goal, heading, interleave, median, memory } from "./measure.ts";
import { writeWorkbook } from "./samples.ts";

const ROWS = 100_000;
const scratch = mkdtempSync(join(tmpdir(), "apollia-bench-"));
const book = join(scratch, "book.xlsx");
const env = { APOLLIA_HOME: join(scratch, "home"), APOLLIA_SECRETS: "age", APOLLIA_DESKTOP: "none" };

async function apollia<T>(...args: string[]): Promise<T> {
  const options = { env: { ...process.env, ...env }, maxBuffer: 2 ** 30 };
  return JSON.parse(
    (await promisify(execFile)(process.execPath, [built("dist/cli.js"), ...args, "--json"], options)).stdout,
  );
}
process.on("exit", () => {
  node([built("dist/cli.js"), "stop"], env);
  rmSync(scratch, { recursive: true });
});

const model = createServer(async (request, response) => {
  const content = JSON.stringify({ Copy: /REF-\d+/.exec(await text(request))?.[0] });
  const event = JSON.stringify({ choices: [{ index: 0, delta: { content }, finish_reason: "stop" }] });
  response.writeHead(200, { "content-type": "text/event-stream" }).end(`data: ${event}\n\ndata: [DONE]\n\n`);
});
await once(model.listen(0, "127.0.0.1").unref(), "listening");
await writeWorkbook(book, ROWS);
await apollia("config", "set", "api.port", "0");
await apollia(
  "model",
  "connect",
  "scripted",
  "--url",
  `http://127.0.0.1:${(model.address() as AddressInfo).port}/v1`,
  "--model",
  "m",
);
const { pid } = await apollia<{ pid: number }>("status");

const start = performance.now();
const options = ["--header-row", "0", "--instruction", "Copy the reference.", "--output", "Copy", "--detach"];
const { id } = await apollia<{ id: string }>("batch", "run", "apollia", book, ...options);
const listed = performance.now();
const samples: number[] = [];
let ended: number | undefined;
const ending = apollia<{ resultFile: string }>("batch", "wait", id).finally(
  () => (ended = performance.now()),
);
while (ended === undefined) {
  samples.push(memory(pid, "VmRSS"));
  await delay(200);
}
const { segments } = await apollia<{ segments: { text: string; row: number; column: number }[] }>(
  "document",
  "read",
  (await ending).resultFile,
);
const right = segments.filter(
  ({ text, row, column }) => column === 11 && text === `REF-${1e6 + row - 1}`,
).length;
if (right !== ROWS) throw new Error(`Only ${right} rows have their answer.`);

const [write = 0, exceljs = 0] = await interleave(
  [
    () => elapsed(() => node([built("dist/cli.js"), "batch", "write", id], env)),
    () => elapsed(() => node([built("peers/exceljs-column.js"), book, join(scratch, "peer.xlsx")])),
  ],
  0,
  3,
);

const fifths = [0, 1, 2, 3, 4].map((rank) =>
  median(samples.slice((rank * samples.length) / 5, ((rank + 1) * samples.length) / 5)),
);
heading([`A batch of ${ROWS} rows by 10`, "Measured"]);
figures("Reading and storing the rows (ms)", [listed - start]);
figures("Rows a second after that, write-back included", [(ROWS * 1000) / (ended - listed)]);
console.log(`| The runtime's memory in each fifth of the run (MiB) | ${fifths.map(Math.round).join(", ")} |`);
figures("`batch write` (ms)", [write]);
figures("An exceljs load, new column and save (ms)", [exceljs]);
heading(["Goal", "Measured", "Target", "Result"]);
goal("Write-back time over exceljs's", write / exceljs, "at most", 1 / 3);
process.exit();
