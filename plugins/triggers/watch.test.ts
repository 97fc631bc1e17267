import { appendFileSync, mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { expect, it } from "vitest";
import { eventsService, fileWritten } from "#kernel";
import { bootAgent, bootJobs, calls, says, tempFolder } from "#testing";

async function bootWatch(options = {}, files = {}) {
  const apollia = await bootJobs();
  const watch = join(tempFolder(), "inbox");
  renameSync(tempFolder(files), watch);
  await apollia.call("trigger.add", { id: "t", target: "job:a", watch, settle: 0.05, ...options });
  const write = (name, text = "text") => writeFileSync(join(watch, name), text);
  const all = () => apollia.jobs.started.map(({ file }) => relative(watch, file));
  let marks = 0;
  /** What has fired by the time that a file written now has. */
  async function fired() {
    const mark = `z-mark-${marks++}.csv`;
    write(mark);
    await expect.poll(all).toContain(mark);
    return all()
      .filter((name) => !name.startsWith("z-mark"))
      .sort();
  }
  return { ...apollia, watch, write, fired, all };
}

it("fires for new and changed files, and not for old, temporary, empty or linked ones, or a batch's outputs", async () => {
  const { watch, write, fired } = await bootWatch({}, { "old.csv": "a", "edited.csv": "a" });
  for (const name of [
    "~$a.xlsx",
    ".~lock.a.xlsx#",
    "a.pdf.crdownload",
    "a.TMP",
    "a.txt~",
    "Thumbs.db",
    "a (results 2027-01-02).xlsx",
    "a (résultats 2027-01-02 2).xlsx".normalize("NFD"),
    "a (results 2027-01-02) (2).csv",
    "a (sauvegarde 2027-01-02 1030).xlsx",
  ])
    write(name);
  write("empty.csv", "");
  symlinkSync(join(watch, "old.csv"), join(watch, "link.csv"));
  mkdirSync(join(watch, "sub"));
  for (const name of ["sub/deep.csv", "edited.csv", "exam (results).xlsx"]) write(name);
  expect(await fired()).toEqual(["edited.csv", "exam (results).xlsx"]);
});

it("follows its pattern into subfolders, and takes existing files when asked", async () => {
  const files = { "a.CSV": "a", "b.txt": "a", "sub/c.csv": "a", ".git/d.csv": "a" };
  const { fired } = await bootWatch({ pattern: "*.{csv,xlsx}", recursive: true, existing: true }, files);
  expect(await fired()).toEqual(["a.CSV", join("sub", "c.csv")]);
});

it("waits until a file has stopped growing", async () => {
  const { watch, all, fired } = await bootWatch({ settle: 0.4 });
  for (let piece = 0; piece < 30; piece += 1) {
    appendFileSync(join(watch, "slow.csv"), "row\n");
    await delay(30);
  }
  expect(all()).toEqual([]);
  expect(await fired()).toEqual(["slow.csv"]);
});

it.each([
  ["once", ["before.csv", "meanwhile.csv"]],
  ["skip", ["before.csv"]],
])("treats a file that came while stopped by the rule %s", async (missed, expected) => {
  const apollia = await bootWatch({ missed });
  await delay(30);
  apollia.write("before.csv");
  await apollia.fired();
  await apollia.stop();
  apollia.write("meanwhile.csv");
  const second = await apollia.restart();
  await delay(30);
  expect(await apollia.fired()).toEqual(expected);
  await second.restart();
  await delay(30);
  expect(await apollia.fired()).toEqual(expected);
});

it("fires for a file that is dropped in again, and not for a folder that was only away", async () => {
  const { watch, call, fired } = await bootWatch({}, { "a.csv": "a", "b.csv": "b" });
  renameSync(watch, `${watch}-away`);
  await expect.poll(async () => (await call("trigger.show", { id: "t" })).problem).toContain("Not found");
  renameSync(`${watch}-away`, watch);
  renameSync(join(watch, "a.csv"), `${watch}.csv`);
  expect(await fired()).toEqual([]);
  renameSync(`${watch}.csv`, join(watch, "a.csv"));
  expect(await fired()).toEqual(["a.csv"]);
});

it("queues files, and passes over one that is gone by its turn", async () => {
  const { jobs, write, watch, call, fired } = await bootWatch();
  jobs.holds = true;
  for (const name of ["a.csv", "b.csv", "c.csv"]) write(name);
  await expect
    .poll(() => call("trigger.history", { id: "t" }))
    .toMatchObject([{}, {}, { status: "running" }]);
  rmSync(join(watch, "b.csv"));
  jobs.holds = false;
  jobs.finish(0);
  expect(await fired()).toEqual(["a.csv", "c.csv"]);
});

it("watches one file, and takes a rewrite that Apollia announces as seen", async () => {
  const { jobs, call, get } = await bootJobs();
  const path = join(tempFolder({ "a.csv": "a" }), "a.csv");
  jobs.onStart = ({ file }) => {
    appendFileSync(file, ",answer");
    get(eventsService).emit(fileWritten, { path: file });
  };
  await call("trigger.add", { id: "t", target: "job:a", watch: path, settle: 0.05 });
  for (const count of [1, 2]) {
    appendFileSync(path, "\nrow");
    await expect.poll(() => jobs.started.length).toBe(count);
    await delay(300);
    expect(jobs.started).toHaveLength(count);
  }
});

it("does not fire for what its agent writes", async () => {
  const script = [calls(["file_write", { path: "summary.txt", content: "Short." }]), says("Done.")];
  const { call, work, model } = await bootAgent(script, { write: true });
  await call("trigger.add", {
    id: "t",
    target: "apollia",
    message: "Sum up.",
    watch: work,
    settle: 0.05,
    grant: ["file_write"],
  });
  writeFileSync(join(work, "note.txt"), "Long.");
  await expect.poll(() => call("trigger.history", { id: "t" })).toMatchObject([{ status: "completed" }]);
  await delay(300);
  expect(model.results()).toEqual(["Wrote summary.txt."]);
  expect(await call("trigger.history", { id: "t" })).toHaveLength(1);
});

it.each([
  [1, 26],
  [3, 400],
])("switches itself off when each run makes %i new files unannounced", async (width, most) => {
  const { jobs, write, call } = await bootWatch();
  jobs.onStart = () => {
    for (let index = 0; index < width; index += 1) write(`${jobs.started.length}-${index}.csv`);
    return delay(2);
  };
  write("seed.csv");
  await expect
    .poll(() => call("trigger.show", { id: "t" }))
    .toMatchObject({ enabled: false, problem: expect.stringContaining("starting itself") });
  expect(jobs.started.length).toBeLessThanOrEqual(most);
});
