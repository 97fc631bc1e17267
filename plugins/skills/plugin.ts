import {
  ApolliaError,
  definePlugin,
  enforce,
  homeService,
  journalService,
  matchReserved,
  operationsPoint,
  policyService,
  storeService,
  toolsPoint,
} from "#kernel";
import { agentsService, sourceKindsPoint } from "#plugins/agents";
import { createLibrary, SKILLS_MIGRATION } from "./library.ts";
import { skillOperations } from "./operations.ts";
import { readTool } from "./read-tool.ts";

export const skillsPlugin = definePlugin({
  name: "skills",
  needs: {
    home: homeService,
    policy: policyService,
    store: storeService,
    journal: journalService,
    tools: toolsPoint,
    operations: operationsPoint,
    agents: agentsService,
    sourceKinds: sourceKindsPoint,
  },
  migrations: [SKILLS_MIGRATION],
  setup(needs) {
    const library = createLibrary(needs);
    const tool = readTool(library, needs.agents);
    const isReserved = matchReserved(needs.home);

    /** A skill must not be a way to hand an agent what no grant could. */
    function checkPath(path: string): void {
      enforce(needs.policy.forbidsPath(path));
      if (isReserved(path))
        throw new ApolliaError(
          "invalid_input",
          `${path} belongs to Apollia's data folder. Keep the skill elsewhere.`,
        );
    }

    needs.tools.add(tool);
    needs.sourceKinds.add({
      name: "skills",
      tools: [tool.name],
      list: () => library.list().map(({ source }) => source),
    });
    needs.operations.add(...skillOperations(library, checkPath));
  },
});
