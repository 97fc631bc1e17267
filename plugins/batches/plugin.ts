import {
  approvalsService,
  configService,
  definePlugin,
  desktopSection,
  eventsService,
  gateService,
  homeService,
  journalService,
  logService,
  matchReserved,
  operationsPoint,
  permissionsService,
  storeService,
  toolsPoint,
} from "#kernel";
import { agentsService, briefingsPoint, workKindsPoint } from "#plugins/agents";
import { documentsService } from "#plugins/documents";
import { tablesService } from "#plugins/xlsx";
import { BATCHES_MIGRATION, createBatchRecords } from "./batch-records.ts";
import { batchWork } from "./batch-work.ts";
import { folderSource } from "./folder-source.ts";
import { batchSourcesPoint } from "./index.ts";
import { itemOperations } from "./item-operations.ts";
import { createItemRecords, ITEMS_MIGRATION } from "./item-records.ts";
import { ITEM_BRIEFING } from "./item-run.ts";
import { batchOperations } from "./operations.ts";
import type { Parts } from "./parts.ts";
import { createRunner } from "./runner.ts";
import { briefSummary, SUMMARY_BRIEFING } from "./summary.ts";
import { tableSource } from "./table-source.ts";

const systemLanguage = (): "en" | "fr" =>
  Intl.DateTimeFormat().resolvedOptions().locale.startsWith("fr") ? "fr" : "en";

export const batchesPlugin = definePlugin({
  name: "batches",
  needs: {
    home: homeService,
    config: configService,
    log: logService,
    store: storeService,
    journal: journalService,
    events: eventsService,
    gate: gateService,
    permissions: permissionsService,
    approvals: approvalsService,
    tools: toolsPoint,
    operations: operationsPoint,
    agents: agentsService,
    briefings: briefingsPoint,
    workKinds: workKindsPoint,
    documents: documentsService,
    tables: tablesService,
    sources: batchSourcesPoint,
  },
  points: [batchSourcesPoint],
  migrations: [BATCHES_MIGRATION + ITEMS_MIGRATION],
  setup({ config, operations, briefings, workKinds, documents, ...needs }, lifecycle) {
    const isReserved = matchReserved(needs.home);
    const parts: Parts = {
      ...needs,
      batches: createBatchRecords(needs.store),
      items: createItemRecords(needs.store),
      language: () => config.get(desktopSection).language ?? systemLanguage(),
      hiddenFrom(agent) {
        const isDenied = needs.permissions.hiddenFrom(agent);
        return (path) => isReserved(path) || isDenied(path);
      },
    };
    const runner = createRunner(parts);
    needs.sources.add(tableSource(documents), folderSource(documents));
    briefings.add(
      { name: ITEM_BRIEFING, briefOf: runner.briefOf },
      { name: SUMMARY_BRIEFING, briefOf: (id) => briefSummary(parts.batches.get(id)) },
    );
    workKinds.add(batchWork(parts, runner));
    operations.add(...batchOperations(parts, runner), ...itemOperations(parts, runner));
    lifecycle.onReady(runner.open);
    lifecycle.onDrain(runner.close);
    lifecycle.keepAwake(runner.isBusy);
  },
});
