import { existsSync, readFileSync } from "node:fs";
import Sqlite from "better-sqlite3";
import fc from "fast-check";
import { expect, it, onTestFinished, vi } from "vitest";
import { journalService, storeService } from "#kernel";
import { boot, bootAgent, says, signedPolicy } from "#testing";

const DAY = 86_400_000;

/** Each note is [task, content, age in days]. */
function write(apollia, notes) {
  const [store, journal] = [apollia.get(storeService), apollia.get(journalService)];
  const now = Date.now();
  const clock = vi.spyOn(Date, "now");
  const commits = notes.map(([task, content, age = 0]) => {
    clock.mockReturnValue(now - age * DAY);
    return store.commit(() => journal.append("note", { task }, content));
  });
  clock.mockRestore();
  return Promise.all(commits);
}

const onDisk = ({ home }) =>
  [home.database, `${home.database}-wal`]
    .map((path) => (existsSync(path) ? readFileSync(path, "latin1") : ""))
    .join();
const kept = async ({ call }) =>
  (await call("audit.journal", { kind: "note", content: true, limit: 100_000 })).flatMap(
    ({ captured }) => captured ?? [],
  );
const daysAgo = (days) => new Date(Date.now() - days * DAY).toISOString();

it("leaves no byte of erased content in the database or its log, whatever the sizes and the order", async () => {
  const notes = fc.array(fc.tuple(fc.nat(7), fc.oneof(fc.nat(60), fc.nat(900))), {
    minLength: 400,
    maxLength: 600,
  });
  await fc.assert(
    fc.asyncProperty(notes, async (list) => {
      const apollia = await boot();
      await write(
        apollia,
        list.map(([task, length]) => [`t${task}`, `<mark${task}>`.repeat(length + 1)]),
      );
      for (const task of new Set(list.map(([task]) => task))) {
        expect(onDisk(apollia).includes(`<mark${task}>`)).toBe(true);
        expect(await apollia.call("audit.erase", { task: `t${task}`, yes: true })).toEqual({
          erased: list.filter(([other]) => other === task).length,
          wiped: true,
        });
        expect(onDisk(apollia).includes(`<mark${task}>`)).toBe(false);
      }
      expect(await apollia.call("audit.verify")).toMatchObject({ ok: true });
      await apollia.stop();
    }),
    { numRuns: 8, endOnFailure: true },
  );
});

it("erases by date in journaled steps, even where the clock was set back", async () => {
  const apollia = await boot();
  await write(apollia, [
    ["a", "new", 1],
    ...Array(1200).fill(["a", "old", 40]),
    ["a", "next", -400],
    ["a", "", 50],
  ]);
  expect(await apollia.call("audit.erase", { before: daysAgo(30), yes: true })).toMatchObject({
    erased: 1201,
  });
  expect(await kept(apollia)).toEqual(["new", "next"]);
  const erasures = await apollia.call("audit.journal", { kind: "journal.erased" });
  expect(erasures).toMatchObject([500, 500, 201].map((entries) => ({ entries, by: "request" })));
  expect(await apollia.call("audit.verify")).toMatchObject({ ok: true });
});

it("keeps everything until a retention is set, then erases what is older", async () => {
  const first = await boot();
  await write(first, [
    ["a", "stale words", 31],
    ["a", "recent", 29],
  ]);
  const second = await first.restart();
  await second.call("audit.erase", { before: "2000-01-01", yes: true });
  expect(await kept(second)).toHaveLength(2);
  const third = await second.restart({ config: "[journal]\nretention_days = 30" });
  await expect.poll(() => onDisk(third).includes("stale words")).toBe(false);
  expect(await kept(third)).toEqual(["recent"]);
  expect(await third.call("audit.journal", { kind: "journal.erased" })).toMatchObject([{ by: "retention" }]);
  expect(await third.call("audit.verify")).toMatchObject({ ok: true });
});

it.each([
  ["of another task", { task: "a" }, "other"],
  ["written after its task's erasure", { task: "a" }, "later"],
  ["newer than the erasure's date", { before: daysAgo(5) }, "other"],
  ["written after an erasure with a future date", { before: "2999-01-01" }, "later"],
])("reports missing content %s", async (_case, scope, content) => {
  const apollia = await boot();
  await write(apollia, [
    ["a", "first", 10],
    ["b", "other"],
  ]);
  await apollia.call("audit.erase", { ...scope, yes: true });
  await write(apollia, [["a", "later"]]);
  const outside = new Sqlite(apollia.home.database);
  const { seq } = outside
    .prepare("UPDATE journal SET content = NULL WHERE content = ? RETURNING seq")
    .get(content);
  outside.close();
  expect(await apollia.call("audit.verify")).toMatchObject({ ok: false, firstBad: seq });
});

it("says so when a reader keeps the old bytes on disk, and wipes them on the next request", async () => {
  const apollia = await boot();
  await write(apollia, [["a", "held words"]]);
  const reader = new Sqlite(apollia.home.database, { readonly: true });
  onTestFinished(() => void reader.close());
  reader.exec("BEGIN; SELECT * FROM journal");
  expect(await apollia.call("audit.erase", { task: "a", yes: true })).toEqual({ erased: 1, wiped: false });
  reader.exec("COMMIT");
  expect(await apollia.call("audit.erase", { task: "a", yes: true })).toEqual({ erased: 0, wiped: true });
  expect(onDisk(apollia).includes("held words")).toBe(false);
});

it.each([
  [{ yes: true }, "invalid_input"],
  [{ task: "a", before: "2020-01-01", yes: true }, "invalid_input"],
  [{ before: "2020-02-30", yes: true }, "invalid_input"],
  [{ before: "9999-12-31T23:00:00-05:00", yes: true }, "invalid_input"],
  [{ task: "absent", yes: true }, "not_found"],
  [{ task: "a" }, "confirmation_required"],
])("erases nothing on %j", async (input, code) => {
  const apollia = await boot();
  await write(apollia, [["a", "words", 9000]]);
  await expect(apollia.call("audit.erase", input)).rejects.toMatchObject({ code });
  expect(await kept(apollia)).toEqual(["words"]);
});

it.each(["retention_days = 400", "required = true"])(
  "erases nothing on request under a policy with %s",
  async (rule) => {
    const { run, call } = await bootAgent([says("Done.")], { policy: signedPolicy(`[journal]\n${rule}`) });
    await expect(call("audit.erase", { task: (await run()).id, yes: true })).rejects.toMatchObject({
      code: "policy_refused",
    });
  },
);

it("erases a task's own messages and output with it, and no other task's", async () => {
  const { run, call, home } = await bootAgent([says("Quinces."), says("Medlars.")]);
  const [erased, kept] = [await run({ message: "Name a zanzibar fruit." }), await run()];
  await call("audit.erase", { task: erased.id, yes: true });
  expect(readFileSync(home.database, "latin1")).not.toMatch(/zanzibar|Quinces/);
  expect((await call("task.show", { id: kept.id })).output).toBe("Medlars.");
});
