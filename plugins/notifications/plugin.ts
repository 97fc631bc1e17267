import * as z from "zod";
import {
  approvalAsked,
  approvalsService,
  configService,
  definePlugin,
  defineSection,
  egressService,
  eventsService,
  journalService,
  logService,
  operationsPoint,
  runtimeService,
  secretsService,
  storeService,
} from "#kernel";
import { agentsService, workEnded } from "#plugins/agents";
import { gatherBursts } from "./bursts.ts";
import { createChannels } from "./channels.ts";
import { notificationOperations } from "./operations.ts";

const notificationsSection = defineSection("notifications", {
  desktop: z.boolean().default(true).describe("false keeps notifications off the desktop."),
  after_secs: z
    .number()
    .min(0)
    .max(3600)
    .default(10)
    .describe(
      "A task that ends sooner is not shown on the desktop. Questions are gathered this long before they are announced.",
    ),
});

const GATHER_ENDS_MS = 500;
const QUIET_MS = 30_000;

export const notificationsPlugin = definePlugin({
  name: "notifications",
  section: notificationsSection,
  needs: {
    config: configService,
    runtime: runtimeService,
    log: logService,
    store: storeService,
    journal: journalService,
    secrets: secretsService,
    egress: egressService,
    events: eventsService,
    approvals: approvalsService,
    operations: operationsPoint,
    agents: agentsService,
  },
  setup({ config, runtime, events, approvals, operations, agents, ...needs }, lifecycle) {
    const { desktop, after_secs } = config.get(notificationsSection);
    const afterMs = after_secs * 1000;
    const channels = createChannels({ ...needs, env: runtime.env, desktop });
    operations.add(...notificationOperations(channels));

    const ends = gatherBursts<{ text: string; failed: boolean }>(GATHER_ENDS_MS, QUIET_MS, (ended) => {
      const failures = ended.filter(({ failed }) => failed).length;
      const summary = `${ended.length} runs have finished${failures > 0 ? `, of which ${failures} failed` : ""}.`;
      channels.show(ended.length === 1 && ended[0] ? ended[0].text : summary);
      return true;
    });
    events.on(workEnded, ({ kind, run, agent, status }) => {
      const text = `The ${kind === "agent" ? "task" : kind} ${run} of ${agent} has finished: ${status}.`;
      channels.post({ event: "finished", text, kind, run, agent, status });
      const wasQuick = kind === "agent" && Date.now() - Date.parse(agents.tasks.get(run).createdAt) < afterMs;
      if (!wasQuick && status !== "canceled") ends.add({ text, failed: status === "failed" });
    });

    const questions = gatherBursts<string>(afterMs, QUIET_MS, (ids) => {
      const fresh = new Set(ids);
      const pending = approvals.pending();
      // While an agent's earlier question stands unanswered, its later ones are no news.
      const told = new Set(pending.flatMap(({ id, agent }) => (fresh.has(id) ? [] : agent)));
      const asking = [...new Set(pending.map(({ agent }) => agent))];
      if (asking.every((agent) => told.has(agent))) return false;
      const count = pending.length;
      const text = `Waiting for you: ${count} ${count === 1 ? "question" : "questions"} from ${asking.join(", ")}. See: apollia-os approvals pending`;
      channels.show(text);
      channels.post({ event: "waiting", text, count, agents: asking });
      return true;
    });
    events.on(approvalAsked, ({ id }) => questions.add(id));

    lifecycle.keepAwake(channels.isBusy);
    lifecycle.onStop(() => {
      ends.close();
      questions.close();
      return channels.close();
    });
  },
});
