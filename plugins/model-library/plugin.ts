import { availableParallelism } from "node:os";
import { resolve } from "node:path";
import * as z from "zod";
import {
  configService,
  defineOperation,
  definePlugin,
  defineSection,
  egressService,
  expandTilde,
  homeService,
  noInput,
  type Operation,
  operationsPoint,
  pathField,
  policyService,
  runtimeService,
} from "#kernel";
import { enginesService, machineMemory } from "#plugins/engines";
import { modelKindsPoint, modelNameField, modelSummarySchema, modelsService } from "#plugins/models";
import { CATALOGUE, fits, type Hardware } from "./catalogue.ts";
import { createHub, type Hub } from "./hub.ts";
import { createLibrary, type Library } from "./library.ts";
import { nameFromFile, planPull } from "./pull-plan.ts";
import { setupOperation } from "./setup.ts";

const modelsSection = defineSection("models", {
  dir: z
    .string()
    .min(1)
    .default("models")
    .describe("Where model files are kept: absolute, or from the data folder."),
  registry_enabled: z.boolean().optional().describe("For builds with an online catalogue."),
  registry_url: z.string().optional().describe("For builds with an online catalogue."),
});

const naming = {
  name: modelNameField.optional().describe("The name to know it by."),
  default: z.boolean().default(false).describe("Make it the default model."),
};

const libraryOperations = (library: Library, hub: Hub, hardware: Hardware): Operation[] => [
  defineOperation({
    name: "model.catalog",
    summary: "List the models that set-up chooses from, best first.",
    route: "GET /catalog",
    input: noInput,
    output: z.array(
      z.object({ name: z.string(), repository: z.string(), downloadBytes: z.number(), fits: z.boolean() }),
    ),
    command: { columns: ["name", "fits", "downloadBytes", "repository"] },
    handler: () => CATALOGUE.map((entry) => ({ ...entry, fits: fits(entry, hardware) })),
  }),
  defineOperation({
    name: "model.pull",
    summary: "Download a model from Hugging Face. Run it again to resume.",
    route: "POST /models/pull",
    input: z.strictObject({
      model: z.string().max(300).describe("A name from the catalogue, or OWNER/REPOSITORY."),
      file: z.string().optional().describe("The GGUF file to take. By default, the Q4_K_M one."),
      revision: z.string().optional().describe("A branch, tag or commit. By default, main."),
      ...naming,
    }),
    output: modelSummarySchema,
    command: { arguments: ["model"] },
    handler: async (input, call) =>
      library.pull(await planPull(hub, input, call.signal), input.default, call),
  }),
  defineOperation({
    name: "model.import",
    summary: "Copy a model in from disk.",
    route: "POST /models/import",
    input: z.strictObject({
      path: pathField("A GGUF file, or a folder of original weights to convert."),
      sha256: z
        .string()
        .regex(/^[0-9a-fA-F]{64}$/, "give 64 hex digits")
        .optional()
        .describe("Refuse the GGUF file unless this is its SHA-256."),
      ...naming,
    }),
    output: modelSummarySchema,
    command: { arguments: ["path"] },
    handler: (input, call) =>
      library.import(
        { path: input.path, sha256: input.sha256?.toLowerCase() },
        input.name ?? nameFromFile(input.path),
        input.default,
        call,
      ),
  }),
];

export const modelLibraryPlugin = definePlugin({
  name: "model-library",
  section: modelsSection,
  needs: {
    home: homeService,
    config: configService,
    policy: policyService,
    egress: egressService,
    runtime: runtimeService,
    operations: operationsPoint,
    models: modelsService,
    kinds: modelKindsPoint,
    engines: enginesService,
  },
  setup({ home, config, policy, egress, runtime, operations, models, kinds, engines }) {
    const hub = createHub(egress.operator, runtime.env);
    const library = createLibrary(
      resolve(home.root, expandTilde(config.get(modelsSection).dir)),
      hub,
      models,
      engines,
      policy,
    );
    const accelerated = process.platform === "darwin" && process.arch === "arm64";
    const hardware = { memory: machineMemory(), cores: availableParallelism(), accelerated };
    kinds.add(library.kind);
    operations.add(
      setupOperation({ models, engines, library, hub, hardware }),
      ...libraryOperations(library, hub, hardware),
    );
  },
});
