import { expect, it, onTestFinished, vi } from "vitest";
import { ApolliaError, storeService } from "#kernel";
import { bootAgent, bootJobs, says, tempFolder } from "#testing";
import { KEPT_FIRINGS, MOST_QUEUED } from "./firings.ts";
import { toFullId } from "./targets.ts";

const statuses = async (apollia, id) =>
  (await apollia.call("trigger.history", { id, limit: 3000 })).map(({ status }) => status).reverse();

it("starts an agent on a schedule, and journals it", async () => {
  const apollia = await bootAgent(() => says("Done."));
  await apollia.call("trigger.add", { id: "t", target: "apollia", message: "Sum up.", cron: "* * * * * *" });
  await expect.poll(() => statuses(apollia, "t")).toContain("completed");
  await apollia.call("trigger.remove", { id: "t" });
  expect(apollia.model.requests[0].messages.at(-1).content).toContain("Sum up.");
  const journal = JSON.stringify(await apollia.call("audit.journal"));
  for (const kind of ["added", "fired", "started", "ended", "removed"])
    expect(journal).toContain(`trigger.${kind}`);
});

it("refuses a definition that could not work, and keeps nothing of it", async () => {
  const apollia = await bootJobs();
  const watch = tempFolder();
  for (const [input, code] of [
    [{}, "invalid_input"],
    [{ every: "1h", webhook: true }, "invalid_input"],
    [{ every: "1h", timezone: "UTC" }, "invalid_input"],
    [{ cron: "61 * * * *" }, "invalid_input"],
    [{ cron: "" }, "invalid_input"],
    [{ cron: "0 0 30 2 *" }, "invalid_input"],
    [{ cron: "2090-01-01T00:00:00" }, "invalid_input"],
    [{ cron: "@daily", timezone: "Mars/Olympus" }, "invalid_input"],
    [{ watch: `${watch}/absent` }, "not_found"],
    [{ watch: apollia.home.root }, "invalid_input"],
    [{ watch, pattern: "a/*.csv" }, "invalid_input"],
    [{ webhook: true, secret: "short" }, "invalid_input"],
    [{ webhook: true, target: "job:absent" }, "not_found"],
    [{ webhook: true, target: "nobody", message: "Go." }, "agent_not_found"],
    [{ webhook: true, target: "apollia" }, "invalid_input"],
    [{ webhook: true, target: "apollia", message: "Go.", grant: ["execute_code"] }, "invalid_input"],
    [{ webhook: true, target: "other:a" }, "feature_unavailable"],
  ]) {
    await expect(
      apollia.call("trigger.add", { id: "t", target: "job:a", ...input }),
      JSON.stringify(input),
    ).rejects.toMatchObject({ code });
  }
  expect(await apollia.call("trigger.list")).toEqual([]);
  expect(["a", "batch_1", "agent:batch_1"].map(toFullId)).toEqual([
    "agent:a",
    "batch:batch_1",
    "agent:batch_1",
  ]);
});

it("makes up for missed times with one run, or skips them", async () => {
  const first = await bootJobs();
  for (const missed of ["once", "skip"])
    await first.call("trigger.add", { id: missed, target: `job:${missed}`, every: "1h", missed });
  await first.stop();
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 5.5 * 3_600_000, shouldAdvanceTime: true });
  onTestFinished(() => vi.useRealTimers());
  const apollia = await first.restart();
  await expect.poll(() => statuses(apollia, "once")).toEqual(["completed"]);
  await expect.poll(() => statuses(apollia, "skip")).toEqual(["skipped"]);
  expect(first.jobs.started).toMatchObject([{ target: "once" }]);
  const { nextAt } = await apollia.call("trigger.show", { id: "once" });
  expect(Date.parse(nextAt) - Date.now()).toBeCloseTo(1_800_000, -5);
});

it.each([
  ["skip", ["running", "skipped", "skipped"]],
  ["queue", ["running", "queued", "queued"]],
  ["parallel", ["running", "running", "running"]],
])("handles overlaps by the rule %s", async (overlap, expected) => {
  const apollia = await bootJobs();
  apollia.jobs.holds = true;
  await apollia.call("trigger.add", { id: "t", target: "job:a", every: "1d", overlap });
  await Promise.all(expected.map(() => apollia.call("trigger.fire", { id: "t" })));
  expect(await statuses(apollia, "t")).toEqual(expected);
});

it("keeps its queue in order over a restart, and holds it while switched off", async () => {
  const first = await bootJobs();
  const { jobs } = first;
  jobs.holds = true;
  await first.call("trigger.add", { id: "t", target: "job:a", webhook: true, grant: ["file_write"] });
  for (const payload of ["a", "b", "c"]) await first.call("trigger.fire", { id: "t", payload });
  const apollia = await first.restart();
  await apollia.call("trigger.disable", { id: "t" });
  jobs.holds = false;
  jobs.finish(0);
  await expect.poll(() => statuses(apollia, "t")).toEqual(["completed", "queued", "queued"]);
  await expect(apollia.call("trigger.fire", { id: "t" })).rejects.toMatchObject({ code: "trigger_disabled" });
  await apollia.call("trigger.enable", { id: "t" });
  await expect
    .poll(() => jobs.started)
    .toMatchObject(["a", "b", "c"].map((payload) => ({ payload, grants: ["file_write"] })));
});

it("keeps a firing whose target is not ready, fails one that is refused, and never repeats one cut short", async () => {
  const first = await bootJobs();
  const refuseWith = (code) => {
    first.jobs.onStart = () => Promise.reject(new ApolliaError(code, "Not now."));
  };
  await first.call("trigger.add", { id: "t", target: "job:a", webhook: true });
  refuseWith("document_damaged");
  expect(await first.call("trigger.fire", { id: "t" })).toMatchObject({
    status: "failed",
    reason: "Not now.",
  });
  refuseWith("model_not_found");
  const { id } = await first.call("trigger.fire", { id: "t", payload: "cut" });
  await first.call("trigger.fire", { id: "t", payload: "kept" });
  expect(await first.call("trigger.show", { id: "t" })).toMatchObject({ enabled: true, problem: "Not now." });
  first
    .get(storeService)
    .database.prepare("UPDATE trigger_firings SET status = 'starting' WHERE id = ?")
    .run(id);
  first.jobs.onStart = undefined;
  const apollia = await first.restart();
  await expect.poll(() => statuses(apollia, "t")).toEqual(["failed", "failed", "completed"]);
  expect(first.jobs.started).toMatchObject([{ payload: "kept" }]);
});

it("bounds its queue and its history", async () => {
  const apollia = await bootJobs();
  apollia.jobs.holds = true;
  const fire = (id, count) =>
    Promise.all(Array.from({ length: count }, () => apollia.call("trigger.fire", { id })));
  for (const overlap of ["queue", "skip"]) {
    await apollia.call("trigger.add", { id: overlap, target: "job:a", every: "1d", overlap });
    await fire(overlap, 1);
    await fire(overlap, MOST_QUEUED);
  }
  await expect(fire("queue", 1)).rejects.toMatchObject({ code: "trigger_busy" });
  expect(await statuses(apollia, "skip")).toEqual(["running", ...Array(KEPT_FIRINGS).fill("skipped")]);
});

it("does not pass a trigger to a later agent of the same id", async () => {
  const apollia = await bootJobs();
  const create = () => apollia.call("agent.create", { id: "clerk", mission: "File things." });
  await create();
  await apollia.call("trigger.add", { id: "t", target: "clerk", message: "Go.", every: "1d" });
  await apollia.call("trigger.add", { id: "u", target: "apollia", message: "Go.", every: "1d" });
  await apollia.call("agent.remove", { id: "clerk" });
  await expect(apollia.call("trigger.enable", { id: "t" })).rejects.toMatchObject({
    code: "agent_not_found",
  });
  await create();
  expect(await apollia.call("trigger.list")).toMatchObject([
    { enabled: false, problem: expect.stringContaining("removed") },
    { enabled: true },
  ]);
  expect(await apollia.call("trigger.enable", { id: "t" })).toMatchObject({
    enabled: true,
    problem: undefined,
  });
});
