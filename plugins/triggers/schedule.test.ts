import fc from "fast-check";
import { expect, it } from "vitest";
import { nextTime, parseInterval } from "./schedule.ts";

async function timesAfter(start, schedule, count) {
  const times = [start];
  while (times.length <= count)
    times.push(
      await nextTime({ type: "cron", schedule, timezone: "Europe/Paris" }, Date.parse(times.at(-1))),
    );
  return times.slice(1).map((time) => time.slice(5, 16));
}

it("fires a daily time once on the days when the clocks change, and an hourly one every hour", async () => {
  expect(await timesAfter("2027-03-27T00:00Z", "30 2 * * *", 3)).toEqual([
    "03-27T01:30",
    "03-28T01:00",
    "03-29T00:30",
  ]);
  expect(await timesAfter("2027-10-30T00:00Z", "30 2 * * *", 3)).toEqual([
    "10-30T00:30",
    "10-31T00:30",
    "11-01T01:30",
  ]);
  expect(await timesAfter("2027-10-30T23:30Z", "0 * * * *", 3)).toEqual([
    "10-31T00:00",
    "10-31T01:00",
    "10-31T02:00",
  ]);
});

it("reads any interval that it can be given, and refuses the rest with a code", () => {
  fc.assert(
    fc.property(fc.nat(300), fc.nat(99), fc.integer({ min: 1, max: 999 }), (days, minutes, seconds) => {
      expect(parseInterval(`${days}d${minutes}m${seconds}s`)).toBe(
        ((days * 1440 + minutes) * 60 + seconds) * 1000,
      );
    }),
  );
  for (const text of ["", "5", "0s", "1.5h", "-1m", "367d", "1h 5m", "5ms"])
    expect(() => parseInterval(text), text).toThrow(expect.objectContaining({ code: "invalid_input" }));
});

it("keeps an interval in step however late it looks", async () => {
  await fc.assert(
    fc.asyncProperty(fc.integer({ min: 1, max: 9999 }), fc.nat(), fc.nat(), async (seconds, last, late) => {
      const next = Date.parse(await nextTime({ type: "interval", every: `${seconds}s` }, last + late, last));
      expect((next - last) % (seconds * 1000)).toBe(0);
      expect(next - last - late).toBeGreaterThan(0);
      expect(next - last - late).toBeLessThanOrEqual(seconds * 1000);
    }),
  );
});
