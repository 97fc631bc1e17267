import * as z from "zod";
import {
  defineOperation,
  describeCommands,
  describePolicy,
  type Extensions,
  noInput,
  type Operation,
  type Policy,
  PRODUCT,
  policySummarySchema,
  type Runtime,
  VERSION,
} from "#kernel";
import type { OpenRoute } from "./index.ts";
import { buildOpenApi } from "./openapi.ts";

const addressSchema = z.object({ url: z.string(), socket: z.string() });
const anyObject = z.record(z.string(), z.unknown());

export function runtimeOperations(
  runtime: Runtime,
  policy: Policy,
  operations: Extensions<Operation>,
  openRoutes: Extensions<OpenRoute>,
  address: () => z.output<typeof addressSchema>,
): Operation[] {
  return [
    defineOperation({
      name: "status",
      summary: "Show the running runtime and the state of its plugins.",
      route: "GET /status",
      input: noInput,
      output: z.object({
        pid: z.int(),
        version: z.string(),
        api: addressSchema,
        server: z
          .object({ url: z.string() })
          .nullable()
          .describe("The compatible server, in a build that has one."),
        policy: policySummarySchema,
        plugins: z.array(
          z.object({
            name: z.string(),
            state: z.enum(["ready", "degraded", "disabled"]),
            reason: z.string().optional(),
          }),
        ),
      }),
      command: {
        neverStarts: true,
        say: "Apollia {version} is running as process {pid}.\nAPI: {api.url} and {api.socket}\nPolicy: {policy.detail}\n\n{plugins}",
      },
      handler: () => ({
        pid: process.pid,
        version: VERSION,
        api: address(),
        server: null,
        policy: { ...policy, detail: describePolicy(policy) },
        plugins: runtime.plugins(),
      }),
    }),
    defineOperation({
      name: "stop",
      summary:
        "Stop the runtime. Running tasks fail as interrupted; queued and waiting ones go on at the next start.",
      route: "POST /stop",
      input: noInput,
      output: z.object({ pid: z.int() }),
      command: false,
      handler() {
        setImmediate(runtime.stop);
        return { pid: process.pid };
      },
    }),
    defineOperation({
      name: "health",
      summary: "Say what listens here. It takes no token.",
      route: "GET /health",
      input: z.object({}),
      output: z.object({ product: z.literal(PRODUCT), version: z.string() }),
      command: false,
      handler: () => ({ product: PRODUCT, version: VERSION }) as const,
    }),
    defineOperation({
      name: "openapi",
      summary: "This whole contract, as an OpenAPI document.",
      route: "GET /openapi.json",
      input: noInput,
      output: anyObject,
      command: false,
      handler: () => buildOpenApi(operations.list(), openRoutes.list()),
    }),
    defineOperation({
      name: "commands",
      summary: "The operations that have a command, as the command line reads them.",
      route: "GET /commands",
      input: noInput,
      output: z.array(z.looseObject({ words: z.string() })),
      command: false,
      handler: () => describeCommands(operations).map((command) => ({ ...command })),
    }),
  ];
}
