import { it } from "vitest";
import { bootBudgetTrial } from "#testing";

/** Within each of these, every sequence of the replies and answers that `bootBudgetTrial` offers is run. */
const BOUNDS = [
  { planning: "always", autonomy: "bounded_autonomous", maxSteps: 8, maxToolCalls: 3 },
  { planning: "always", autonomy: "supervised", maxSteps: 5, maxToolCalls: 2 },
  { planning: "auto", autonomy: "long_autonomous", maxSteps: 6, maxToolCalls: 2 },
];

it("keeps to the budget and to three levels under every sequence of choices", async () => {
  const { check, reached, expectCoverage } = await bootBudgetTrial();
  for (const bounds of BOUNDS) {
    // An odometer over the tree of choices: each run follows the path so far, and extends it with first options.
    const path = [];
    do {
      let position = 0;
      await check(bounds, (count) => {
        path[position] ??= { taken: 0, count };
        if (path[position].count !== count) throw new Error("The same choices led to another run.");
        return path[position++].taken;
      }).catch((error) => {
        throw new Error(JSON.stringify({ bounds, path }), { cause: error });
      });
      while (path.length > 0 && ++path.at(-1).taken === path.at(-1).count) path.pop();
    } while (path.length > 0);
  }
  expectCoverage();
  console.info(reached);
}, 240_000);
