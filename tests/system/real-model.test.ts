import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { commandLine, isAlive, launch, tempFolder } from "#testing";
import { freshClone, shellEnvironment } from "./fresh-clone.ts";
import { scannedPdf } from "./scanned-pdf.ts";

const FINDER = "You answer from the person's documents. Search them first, and cite the page.";
const LEASE = [
  ["LEASE AGREEMENT", "The flat is on the third floor of 12 Mill Lane.", "The lease runs for three years."],
  ["The tenant pays a deposit of 1850 euros on signing.", "It is returned within one month of leaving."],
  ["Pets are allowed with the written consent of the owner.", "The notice period is two months."],
];

const TOPICS = "Topic defect billing delivery defect billing delivery defect billing".split(" ");

const QUESTIONS = [
  ["Read delivery-note.txt. Which dock is the delivery for?", /\b3\b/],
  ["Read expenses.csv. How much did the train tickets cost?", /186/],
  ["According to delivery-note.txt, how many oak shelves were ordered?", /36/],
  ["What does expenses.csv give as the category of the packing tape?", /warehouse/i],
  ["When will the scratched shelves be replaced? See delivery-note.txt.", /21/],
];

it("goes from a fresh clone to a real model's answer, read from a file and journaled", async () => {
  const clone = freshClone();
  const { json, home } = commandLine({
    command: [process.execPath, join(clone, "dist/cli.js")],
    env: { APOLLIA_SECRETS: "age" },
  });
  const npmStart = (...args) =>
    launch("npm", ["start", ...args], { cwd: clone, env: shellEnvironment({ APOLLIA_HOME: home }) }).done;

  const { code, stdout, stderr } = await npmStart();
  console.log(stderr.replace(/^(Downloading|Converting): .*\n/gm, ""), stdout);
  expect(code).toBe(0);
  expect(stderr).toMatch(/Downloading .* \([\d.]+ [MG]B/);
  expect(stdout).toContain("Bluefinch");
  expect(stdout).toContain("The journal verifies");

  const [task] = await json("task", "list");
  const entries = await json("audit", "journal", "--task", task.id, "--content");
  expect(entries).toContainEqual(
    expect.objectContaining({
      kind: "tool.finished",
      tool: "file_read",
      captured: expect.stringContaining("Bluefinch"),
    }),
  );
  const [first, second] = entries.filter(({ kind }) => kind === "model.replied").map(({ usage }) => usage);
  expect(second.cachedTokens).toBeGreaterThanOrEqual(first.promptTokens - 10);

  const [example] = /^npm start -- batch run (.*\\\n)*.*/m.exec(
    readFileSync(join(clone, "README.md"), "utf8"),
  );
  const printed = await launch("sh", ["-c", example], {
    cwd: clone,
    env: shellEnvironment({ APOLLIA_HOME: home }),
  }).done;
  expect(printed).toMatchObject({ code: 0, stdout: expect.stringContaining("8 of 8 answered") });
  const [{ resultFile, usage }] = await json("batch", "list");
  const topics = (await json("document", "read", resultFile)).segments.filter(({ column }) => column === 3);
  console.log(topics.map(({ text }) => text).join(), usage);
  expect(topics.filter(({ text }, at) => text === TOPICS[at]).length).toBeGreaterThanOrEqual(7);
  expect(usage.cachedTokens).toBeGreaterThan(usage.promptTokens / 3);

  // No call is forced. A small model misses now and then, so a majority must pass.
  let passed = 0;
  for (const [question, fact] of QUESTIONS) {
    const { output, toolCalls } = JSON.parse(
      (await npmStart("--silent", "--", "run", "example", question, "--json")).stdout,
    );
    console.log(question, "→", output);
    if (toolCalls > 0 && fact.test(output)) passed += 1;
  }
  console.log(`Unforced answers from a file: ${passed} of ${QUESTIONS.length}`);
  expect(passed).toBeGreaterThan(QUESTIONS.length / 2);

  const scans = tempFolder({ "lease.pdf": await scannedPdf(LEASE) });
  expect(await json("source", "add", "scans", scans, "--wait")).toMatchObject({ documents: 1, notRead: 0 });
  await json("agent", "create", "finder", "--mission", FINDER, "--access", "", "--sources", "scans");
  await json("agent", "set", "finder", "temperature", "0");
  const cited = await json(
    "run",
    "finder",
    "Search my documents: how much is the deposit, and on which page is it stated?",
  );
  console.log(cited.output);
  expect(cited.output).toMatch(/1,?850/);
  expect(cited.output).toMatch(/page (number )?2\b/i);

  const processes = execFileSync("ps", ["-A", "-ww", "-o", "pid=,args="], { encoding: "utf8" }).split("\n");
  const engines = processes
    .filter((line) => line.includes(join(home, "llama.sock")))
    .map((line) => Number.parseInt(line, 10));
  expect(engines).not.toEqual([]);
  const { id } = await json("run", "example", "Write a long story.", "--detach");
  await expect.poll(async () => (await json("task", "show", id)).status).toBe("running");
  process.kill((await json("status")).pid, "SIGKILL");
  await expect.poll(() => engines.filter(isAlive)).toEqual([]);
  expect((await json("task", "show", id)).error.code).toBe("interrupted");
  expect((await json("audit", "verify")).ok).toBe(true);
});
