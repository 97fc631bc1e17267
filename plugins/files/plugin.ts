import {
  configService,
  definePlugin,
  eventsService,
  homeService,
  journalService,
  logService,
  operationsPoint,
  permissionsService,
  storeService,
  takeTurns,
  toolsPoint,
} from "#kernel";
import { agentsService, attachmentReadersPoint, workKindsPoint } from "#plugins/agents";
import { documentsService } from "#plugins/documents";
import { attachmentReader } from "./attachments.ts";
import { createConfinement } from "./confinement.ts";
import type { History } from "./history.ts";
import { readTool } from "./read-tool.ts";
import { globTool, grepTool, listTool } from "./search-tools.ts";
import { COPIES_MIGRATION, createCopies, undoSection } from "./undo-copies.ts";
import { undoOperations } from "./undo-operations.ts";
import { createUndoRecords, UNDO_MIGRATION } from "./undo-records.ts";
import { writeTools } from "./write-tools.ts";

const EXPIRY_INTERVAL_MS = 3_600_000;

export const filesPlugin = definePlugin({
  name: "files",
  needs: {
    home: homeService,
    config: configService,
    log: logService,
    store: storeService,
    journal: journalService,
    events: eventsService,
    tools: toolsPoint,
    operations: operationsPoint,
    documents: documentsService,
    agents: agentsService,
    workKinds: workKindsPoint,
    permissions: permissionsService,
    attachments: attachmentReadersPoint,
  },
  section: undoSection,
  migrations: [UNDO_MIGRATION + COPIES_MIGRATION],
  setup({ home, config, log, store, journal, events, tools, operations, documents, ...work }, lifecycle) {
    const copies = createCopies(home, store, config);
    const inTurn = takeTurns();
    const history: History = { store, journal, events, copies, inTurn, records: createUndoRecords(store) };
    const confinement = createConfinement(home);
    const searches = [listTool, globTool, grepTool].map((create) => create(confinement));
    const all = [
      readTool(confinement, documents),
      ...searches,
      ...writeTools(confinement, history, work.permissions),
    ];
    tools.add(...all.map((tool) => ({ ...tool, needsFolder: true })));
    work.attachments.add(attachmentReader(home, work.permissions, documents));
    operations.add(...undoOperations({ history, tools, ...work }));

    const tidy = (): void =>
      void inTurn(() => copies.expire().then(copies.sweep)).catch((error: unknown) =>
        log.warn({ err: error }, "expired undo copies were not deleted"),
      );
    const timer = setInterval(tidy, EXPIRY_INTERVAL_MS).unref();
    lifecycle.onReady(tidy);
    lifecycle.onStop(() => clearInterval(timer));
  },
});
