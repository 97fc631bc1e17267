import fc from "fast-check";
import { it } from "vitest";
import { bootBudgetTrial } from "#testing";

it("keeps to the budget and to three levels, whatever the model and the person choose", async () => {
  const { check, expectCoverage } = await bootBudgetTrial();
  const terms = fc.record({
    planning: fc.constantFrom("always", "auto"),
    autonomy: fc.constantFrom("assisted", "supervised", "bounded_autonomous"),
    maxSteps: fc.integer({ min: 1, max: 20 }),
    maxToolCalls: fc.nat(6),
  });
  // First options nest, approve and reject, which is what spends a budget.
  const choices = fc.infiniteStream(fc.oneof(fc.constant(0), fc.nat(11), fc.nat(11)));
  await fc.assert(
    fc.asyncProperty(terms, choices, (bounds, stream) =>
      check(bounds, (count) => stream.next().value % count),
    ),
    { numRuns: 80 },
  );
  expectCoverage();
});
