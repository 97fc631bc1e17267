import { join } from "node:path";
import { expect, it } from "vitest";
import { commandLine, echo, itemOf, linesOf, numbered, scriptedModel, tempFolder } from "#testing";

const ROWS = Number(process.env.BATCH_ROWS ?? 1500);
const [KILLS, SLOTS] = [3, 8];

it("gives each row exactly one result, though killed on the way", {
  timeout: 60_000 + ROWS * 10,
}, async () => {
  const cli = commandLine({ config: '[desktop]\nlanguage = "en"' });
  const asked = new Uint8Array(ROWS + 1);
  let [calls, kills, pid] = [0, 0, undefined];
  const model = await scriptedModel((request) => {
    model.requests.length = model.headers.length = 0;
    asked[/Id: (\d+)/.exec(itemOf(request))[1]] += 1;
    if (++calls > ((kills + 1) * ROWS) / (KILLS + 1) && kills < KILLS && pid) {
      process.kill(pid, "SIGKILL");
      [kills, pid] = [kills + 1, undefined];
    }
    return echo(request);
  });
  await cli.json("model", "connect", "m", "--url", model.url, "--model", "x", "--slots", String(SLOTS));
  const source = join(tempFolder({ "rows.csv": numbered(ROWS) }), "rows.csv");
  pid = (await cli.json("status")).pid;
  const { id } = await cli.json(
    "batch",
    "run",
    "apollia",
    source,
    "--instruction",
    "Echo, please.",
    "--output",
    "Echo:the id, as it is",
    "--detach",
  );

  let end = await cli.run("batch", "wait", id, "--json");
  while (end.code !== 0) {
    expect(JSON.parse(end.stdout).error.code).toBe("runtime_unreachable");
    pid = (await cli.json("start", "--detach")).pid;
    end = await cli.run("batch", "wait", id, "--json");
  }
  const batch = JSON.parse(end.stdout);
  expect([kills, batch]).toMatchObject([
    KILLS,
    { status: "completed", total: ROWS, completed: ROWS, failed: 0 },
  ]);
  expect(
    linesOf(batch.resultFile)
      .slice(1)
      .filter((line, at) => line === `${at + 1},text ${at + 1},id ${at + 1}`),
  ).toHaveLength(ROWS);
  // Only the rows under way at a kill are asked again, and no row has two tasks that completed.
  expect(asked.filter((count) => count > 1).length).toBeLessThanOrEqual(KILLS * SLOTS);
  expect(
    await cli.json("task", "list", "--batch", id, "--status", "completed", "--limit", "100000"),
  ).toHaveLength(ROWS);
  expect((await cli.json("audit", "verify")).ok).toBe(true);
});
