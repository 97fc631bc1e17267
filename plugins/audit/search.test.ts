import fc from "fast-check";
import { expect, it, vi } from "vitest";
import { journalService, storeService } from "#kernel";
import { boot } from "#testing";
import { matching } from "./search.ts";

const day = (number) => `2020-01-0${number}`;
const maybe = (...values) => fc.constantFrom(undefined, ...values);
const KINDS = ["tool.started", "tool.refused", "toolbox.opened", "task.ended"];

async function bootEntries() {
  const apollia = await boot();
  const [store, journal] = [apollia.get(storeService), apollia.get(journalService)];
  const entry = fc.record({
    kind: fc.constantFrom(...KINDS),
    day: fc.integer({ min: 1, max: 9 }),
    task: maybe("t1", "t2", "t3"),
    agent: maybe("a", "b"),
    tool: maybe("x", "y"),
  });
  const fixed = [
    { kind: "batch.created", day: 1, batch: "b1" },
    { kind: "task.created", day: 1, batch: "b1", task: "t1" },
    { kind: "task.created", day: 1, batch: "b2", task: "t2" },
  ];
  const entries = [...fixed, ...fc.sample(entry, 200)];
  const clock = vi.spyOn(Date, "now");
  const commits = entries.map(({ kind, day: number, ...fields }) => {
    clock.mockReturnValue(Date.parse(day(number)));
    return store.commit(() => journal.append(kind, fields));
  });
  clock.mockRestore();
  await Promise.all(commits);
  return apollia;
}

it("finds exactly the entries that match every filter, whatever the order of their times", async () => {
  const { call } = await bootEntries();
  const all = await call("audit.journal");
  const tests = {
    batch: (entry, batch) => entry.batch === batch || entry.task === batch.replace("b", "t"),
    kind: (entry, kind) => entry.kind === kind || entry.kind.startsWith(`${kind}.`),
    since: (entry, time) => Date.parse(entry.time) >= Date.parse(time),
    until: (entry, time) => Date.parse(entry.time) < Date.parse(time),
  };
  const filters = fc.record(
    {
      task: maybe("t1"),
      batch: maybe("b1", "b2"),
      agent: maybe("a"),
      tool: maybe("x"),
      kind: maybe("tool", "tool.refused"),
      since: maybe(day(3), `${day(3)}T01:00:00+02:00`),
      until: maybe(day(7)),
    },
    { requiredKeys: [] },
  );
  await fc.assert(
    fc.asyncProperty(filters, async (wanted) => {
      const fits = (entry) =>
        Object.entries(wanted).every(
          ([name, value]) => !value || (tests[name] ? tests[name](entry, value) : entry[name] === value),
        );
      expect(await call("audit.journal", { ...wanted })).toEqual(all.filter(fits));
    }),
  );
});

it("pages both ways, by the option that its notice gives", async () => {
  const { call, notices } = await bootEntries();
  const all = await call("audit.journal", { kind: "tool" });
  for (const first of [{}, { after: 0 }]) {
    let [page, seen] = [first, []];
    while (page) {
      const entries = await call("audit.journal", { kind: "tool", limit: 7, ...page });
      seen = "after" in first ? [...seen, ...entries] : [...entries, ...seen];
      const [, option, seq] = /--(\w+) (\d+)/.exec(notices.pop()) ?? [];
      page = option && { [option]: Number(seq) };
    }
    expect(seen).toEqual(all);
  }
});

it.each([
  [{ task: "t" }, "journal_by_task"],
  [{ batch: "b" }, "journal_by_batch"],
  [
    { agent: "a", tool: "x", kind: "tool", since: "0", until: "9", after: 1 },
    "COVERING INDEX journal_outline",
  ],
])("searches by %j without reading through the table", async (filters, index) => {
  const { database } = (await boot()).get(storeService);
  const plan = database.prepare(`EXPLAIN QUERY PLAN SELECT seq ${matching(database, filters)} ORDER BY seq`);
  const details = plan
    .all(filters)
    .map(({ detail }) => detail)
    .join("\n");
  expect(details).toContain(index);
  expect(details).not.toMatch(/SCAN journal$/m);
});
