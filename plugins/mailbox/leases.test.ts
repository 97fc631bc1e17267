import fc from "fast-check";
import { expect, it } from "vitest";
import { emptyModel, listActions, openSystem, step } from "./lease-model.ts";

const HOLDERS = [
  { agent: "a", task: "t1" },
  { agent: "a", task: "t1", within: "1:call" },
  { agent: "a", task: "t2" },
  { agent: "b", task: "t2", within: "1:call" },
];

it("behaves as its model under any interleaving", () => {
  const actions = listActions(HOLDERS, ["m0", "m1", "m2", "m3"]);
  const often = actions.filter(({ type }) => ["send", "take", "tick"].includes(type));
  const action = fc.oneof(fc.constantFrom(...actions), fc.constantFrom(...often));
  fc.assert(
    fc.property(fc.array(action, { maxLength: 60, size: "max" }), (sequence) => {
      const [model, system] = [emptyModel(), openSystem()];
      for (const next of sequence) step(model, system, next);
      system.database.close();
    }),
    { numRuns: 200 },
  );
});

it("hands any text over whole, in parts that split no character", () => {
  const { leases } = openSystem();
  fc.assert(
    fc.property(fc.string({ unit: "binary", minLength: 1 }), fc.integer({ min: 2, max: 9 }), (text, room) => {
      leases.send({ id: "m", agent: "a", sender: null, text, marks: { untrusted: [], private: [] } }, 1);
      const parts = [];
      while (leases.acknowledge(HOLDERS[0], "m", 1) !== "done")
        parts.push(leases.take(HOLDERS[0], 1, room).part);
      expect(parts.join("")).toBe(text);
      expect(parts.every((part) => part.isWellFormed() && part.length <= room)).toBe(true);
    }),
  );
});
