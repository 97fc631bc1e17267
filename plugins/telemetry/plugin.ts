import * as z from "zod";
import {
  configService,
  definePlugin,
  defineSection,
  egressService,
  eventsService,
  journalService,
  logService,
  operationsPoint,
  secretsService,
  storeService,
} from "#kernel";
import { agentsService } from "#plugins/agents";
import { createAuthorization } from "./authorization.ts";
import { createExporter } from "./exporter.ts";
import { createOpenCalls, MIGRATIONS } from "./open-calls.ts";
import { tracesAddress } from "./otlp.ts";
import { traceRuns } from "./tracing.ts";

function holdsNoCredentials(address: string): boolean {
  const url = URL.parse(address);
  return !url?.username && !url?.password;
}

const telemetrySection = defineSection("telemetry", {
  endpoint: z
    .url({ protocol: /^https?$/ })
    .refine(holdsNoCredentials, "leave credentials out, and give them to: apollia-os telemetry connect")
    .optional()
    .describe("An OTLP/HTTP collector, such as http://localhost:4318. Without one, nothing is traced."),
  capture_content: z
    .boolean()
    .default(false)
    .describe("true also sends messages, answers, and tools' arguments and results."),
});

export const telemetryPlugin = definePlugin({
  name: "telemetry",
  section: telemetrySection,
  migrations: MIGRATIONS,
  needs: {
    config: configService,
    log: logService,
    store: storeService,
    journal: journalService,
    secrets: secretsService,
    egress: egressService,
    events: eventsService,
    operations: operationsPoint,
    agents: agentsService,
  },
  setup({ config, log, store, journal, secrets, egress, events, operations, agents: { tasks } }, lifecycle) {
    const { endpoint, capture_content: captureContent } = config.get(telemetrySection);
    const url = endpoint ? tracesAddress(endpoint) : undefined;
    const authorization = createAuthorization({ store, journal, secrets }, url);
    operations.add(...authorization.operations);
    if (!url) return;

    const { add, close } = createExporter({
      client: egress.operator,
      url,
      authorization: authorization.read,
      log,
    });
    const openCalls = createOpenCalls(store, tasks);
    traceRuns({ events, tasks, openCalls, captureContent, add });
    lifecycle.onStop(close);
  },
});
