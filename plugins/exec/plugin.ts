import { readdir } from "node:fs/promises";
import { join } from "node:path";
import * as z from "zod";
import {
  configService,
  defineOperation,
  definePlugin,
  defineSection,
  eventsService,
  homeService,
  logService,
  operationsPoint,
  permissionsService,
  policyService,
  runtimeService,
  toApolliaError,
  toolsPoint,
  unlessMissing,
} from "#kernel";
import { agentRemoved, agentsService } from "#plugins/agents";
import { pythonService, sandboxService } from "#plugins/sandbox";
import { execTools } from "./tools.ts";

const execSection = defineSection("exec", {
  timeout_secs: z.int().min(1).max(3600).default(120).describe("How long one command or script may run."),
});

const requirement = z
  .string()
  .max(200)
  .regex(/^[A-Za-z0-9][\w.,[\]<>=!~*+-]*$/, "give a package's name, such as pandas or pandas==2.2.3");

export const execPlugin = definePlugin({
  name: "exec",
  section: execSection,
  needs: {
    home: homeService,
    config: configService,
    log: logService,
    events: eventsService,
    runtime: runtimeService,
    permissions: permissionsService,
    policy: policyService,
    tools: toolsPoint,
    operations: operationsPoint,
    agents: agentsService,
    sandbox: sandboxService,
    python: pythonService,
  },
  setup(
    { home, config, log, events, runtime, permissions, policy, tools, operations, agents, sandbox, python },
    lifecycle,
  ) {
    const environments = join(home.root, "python", "agents");
    const folderOf = (agent: string): string => join(environments, encodeURIComponent(agent));
    const forget = (agent: string): Promise<void> =>
      python.remove(folderOf(agent)).catch((err) => log.warn({ err, agent }, "a Python environment stays"));

    events.on(agentRemoved, ({ agent }) => void forget(agent));
    // A runtime can stop between the two removals, and a later agent of the same id must inherit nothing.
    lifecycle.onReady(async () => {
      for (const agent of ((await unlessMissing(readdir(environments))) ?? []).map(decodeURIComponent)) {
        try {
          agents.sheet(agent);
        } catch (error) {
          if (toApolliaError(error).code === "agent_not_found") await forget(agent);
        }
      }
    });

    tools.add(
      ...execTools({
        sandbox,
        permissions,
        policy,
        env: runtime.env,
        seconds: config.get(execSection).timeout_secs,
        environmentOf: (agent) => python.prepare(folderOf(agent)),
      }),
    );
    operations.add(
      defineOperation({
        name: "agent.pip",
        summary: "Install packages into an agent's Python environment.",
        route: "POST /agents/{id}/python-packages",
        input: z.strictObject({
          id: z.string().describe("The agent's id."),
          packages: z.array(requirement).min(1).max(100).describe("Names, each with or without a version."),
        }),
        output: z.object({ id: z.string(), packages: z.array(z.string()) }),
        command: { arguments: ["id", "packages"], say: "Installed for {id}: {packages}" },
        async handler({ id, packages }, call) {
          await python.install(folderOf(agents.sheet(id).id), packages, call.signal);
          return { id, packages };
        },
      }),
    );
  },
});
