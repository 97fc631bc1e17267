import * as z from "zod";
import {
  type Check,
  defineOperation,
  definePlugin,
  egressService,
  hasTable,
  journalService,
  noInput,
  type Operation,
  operationsPoint,
  policyService,
  readSnapshot,
  secretsService,
  storeService,
} from "#kernel";
import { connectedKind, connectOperation } from "./connected.ts";
import { type Models, modelKindsPoint, modelSummarySchema, modelsService } from "./index.ts";
import { createModels, MODELS_MIGRATION, NO_MODEL } from "./registry.ts";

const named = z.strictObject({ name: z.string().describe("The model's name.") });

const modelOperations = (models: Models): Operation[] => [
  defineOperation({
    name: "model.list",
    summary: "List the models that agents can use.",
    route: "GET /models",
    input: noInput,
    output: z.array(modelSummarySchema),
    command: { columns: ["name", "kind", "default", "source"], empty: "No model yet. Run: apollia-os setup" },
    handler: () => models.list(),
  }),
  defineOperation({
    name: "model.use",
    summary: "Choose the default model.",
    route: "POST /models/{name}/use",
    input: named,
    output: modelSummarySchema,
    command: { arguments: ["name"], say: "{name} is now the default model." },
    handler: ({ name }) => models.use(name),
  }),
  defineOperation({
    name: "model.remove",
    summary: "Remove a model, with its file or its key. No other takes its place as the default.",
    route: "DELETE /models/{name}",
    input: named,
    output: z.object({ name: z.string() }),
    command: { arguments: ["name"], say: "Removed {name}." },
    async handler({ name }) {
      await models.remove(name);
      return { name };
    },
  }),
];

const defaultModelCheck: Check = {
  name: "model",
  async run({ home }) {
    const name = await readSnapshot(home.database, (database) =>
      hasTable(database, "models")
        ? database.prepare<[], string>("SELECT name FROM models WHERE isDefault").pluck().get()
        : undefined,
    );
    return name
      ? { status: "ok", detail: `The default is ${name}.` }
      : { status: "warning", detail: NO_MODEL };
  },
};

export const modelsPlugin = definePlugin({
  name: "models",
  needs: {
    store: storeService,
    journal: journalService,
    policy: policyService,
    egress: egressService,
    secrets: secretsService,
    operations: operationsPoint,
    kinds: modelKindsPoint,
  },
  provides: { models: modelsService },
  points: [modelKindsPoint],
  migrations: [MODELS_MIGRATION],
  checks: [defaultModelCheck],
  setup({ store, journal, policy, egress, secrets, operations, kinds }) {
    const models = createModels(store, journal, kinds);
    kinds.add(connectedKind(egress, secrets, policy));
    operations.add(connectOperation(models, egress, secrets, policy), ...modelOperations(models));
    return { models };
  },
});
