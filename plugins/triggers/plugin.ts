import {
  definePlugin,
  eventsService,
  fileWritten,
  homeService,
  journalService,
  logService,
  operationsPoint,
  secretsService,
  storeService,
} from "#kernel";
import { agentRemoved, workEnded, workKindsPoint } from "#plugins/agents";
import { openRoutesPoint } from "#plugins/api";
import { FIRINGS_MIGRATION } from "./firings.ts";
import { triggerOperations } from "./operations.ts";
import { TRIGGERS_MIGRATION } from "./records.ts";
import { SEEN_MIGRATION } from "./seen-files.ts";
import { createTriggers } from "./triggers.ts";
import { createWebhookSecrets, webhookRoute } from "./webhook.ts";

export const triggersPlugin = definePlugin({
  name: "triggers",
  needs: {
    home: homeService,
    log: logService,
    store: storeService,
    journal: journalService,
    events: eventsService,
    secrets: secretsService,
    operations: operationsPoint,
    openRoutes: openRoutesPoint,
    kinds: workKindsPoint,
  },
  migrations: [TRIGGERS_MIGRATION + FIRINGS_MIGRATION + SEEN_MIGRATION],
  setup({ events, operations, openRoutes, ...needs }, lifecycle) {
    const secrets = createWebhookSecrets(needs.secrets);
    const triggers = createTriggers({ ...needs, secrets });
    operations.add(...triggerOperations(triggers, needs.home));
    openRoutes.add(webhookRoute(triggers, secrets));
    events.on(agentRemoved, triggers.dropOrphans);
    events.on(fileWritten, ({ path }) => triggers.noteOwnWrite(path));
    events.on(workEnded, triggers.noteWorkEnded);
    lifecycle.onReady(triggers.open);
    lifecycle.onDrain(triggers.close);
    lifecycle.keepAwake(() => triggers.list().some(({ enabled }) => enabled));
  },
});
