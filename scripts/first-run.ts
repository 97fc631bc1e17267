// `npm start` without arguments: gets an engine and a model, and the first time shows an agent at work.
import { execFileSync } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { locateHome } from "../kernel/home.ts";
import { ROOT, run } from "./bootstrap.mjs";

const CLI = join(ROOT, "dist", "cli.js");
const AGENT = "example";
const MISSION = "You answer questions about the person's files. Read the file before you answer.";
const QUESTION = "Read delivery-note.txt. Which company carries the delivery?";

const apollia = (...args: string[]): void => run(process.execPath, [CLI, ...args]);
const quietly = (...args: string[]): void =>
  run(process.execPath, [CLI, ...args], { stdio: ["ignore", "ignore", "inherit"] });
const query = <T>(...args: string[]): T =>
  JSON.parse(execFileSync(process.execPath, [CLI, ...args, "--json"], { encoding: "utf8" }));

apollia("setup", ...(process.stdin.isTTY && process.stderr.isTTY ? [] : ["--yes"]));

const shown = join(locateHome().root, "example-shown");
if (!existsSync(shown)) {
  const documents = join(ROOT, "examples", "documents");
  console.log(`\nAn example: an agent that may read ${documents}, and nothing else.`);
  if (!query<{ id: string }[]>("agent", "list").some(({ id }) => id === AGENT)) {
    quietly("agent", "create", AGENT, "--mission", MISSION, "--access", "file_read");
    quietly("agent", "set", AGENT, "temperature", "0");
  }
  quietly("agent", "grant", AGENT, "--folder", documents);
  console.log(`\n> ${QUESTION}`);
  apollia("run", AGENT, QUESTION);
  console.log();
  apollia("audit", "verify");
  writeFileSync(shown, "");
}

const { api } = query<{ api: { url: string } }>("status");
console.log(`
The API is at ${api.url}/api/v1. To work on your own files:
  npm start -- batch run apollia WORKBOOK --instruction TEXT --output COLUMN
  npm start -- agent grant apollia --folder PATH
  npm start -- chat`);
