import {
  approvalsService,
  contentCopiesPoint,
  definePlugin,
  eventsService,
  gateService,
  homeService,
  journalService,
  logService,
  operationsPoint,
  permissionsService,
  storeService,
  toolsPoint,
} from "#kernel";
import { modelsService } from "#plugins/models";
import { agentWork } from "./agent-work.ts";
import { askTool } from "./ask-tool.ts";
import { conversationOperations } from "./conversation-operations.ts";
import {
  CONVERSATION_DETAILS_MIGRATION,
  CONVERSATIONS_MIGRATION,
  createConversationRecords,
  EARLIER_MARKS_MIGRATION,
} from "./conversation-records.ts";
import { folderOperations } from "./folder-operations.ts";
import {
  agentsService,
  attachmentReadersPoint,
  belongingsPoint,
  briefingsPoint,
  plannersPoint,
  profilesPoint,
  sourceKindsPoint,
  workKindsPoint,
} from "./index.ts";
import { createMessages, MESSAGES_MIGRATION } from "./messages.ts";
import { teamOf } from "./nested-runs.ts";
import { sheetOperations } from "./sheet-operations.ts";
import { createSheets, SHEETS_MIGRATION } from "./sheets.ts";
import { taskCopies } from "./task-copies.ts";
import { taskOperations } from "./task-operations.ts";
import { createTaskRecords, TASK_BATCH_MIGRATION, TASKS_MIGRATION } from "./task-records.ts";
import { createTaskRunner } from "./tasks.ts";
import { usableTools } from "./tool-offer.ts";

export const agentsPlugin = definePlugin({
  name: "agents",
  needs: {
    home: homeService,
    log: logService,
    store: storeService,
    journal: journalService,
    events: eventsService,
    gate: gateService,
    permissions: permissionsService,
    approvals: approvalsService,
    tools: toolsPoint,
    copies: contentCopiesPoint,
    operations: operationsPoint,
    models: modelsService,
    sourceKinds: sourceKindsPoint,
    workKinds: workKindsPoint,
    briefings: briefingsPoint,
    planners: plannersPoint,
    belongings: belongingsPoint,
    profiles: profilesPoint,
    attachments: attachmentReadersPoint,
  },
  provides: { agents: agentsService },
  points: [
    belongingsPoint,
    sourceKindsPoint,
    workKindsPoint,
    briefingsPoint,
    plannersPoint,
    profilesPoint,
    attachmentReadersPoint,
  ],
  migrations: [
    SHEETS_MIGRATION + TASKS_MIGRATION + MESSAGES_MIGRATION + CONVERSATIONS_MIGRATION,
    TASK_BATCH_MIGRATION + EARLIER_MARKS_MIGRATION,
    CONVERSATION_DETAILS_MIGRATION,
  ],
  setup(needs, lifecycle) {
    const sheets = createSheets(needs);
    const parts = {
      ...needs,
      sheets,
      messages: createMessages(needs.store),
      conversations: createConversationRecords(needs.store),
      records: createTaskRecords(needs.store),
    };
    const tasks = createTaskRunner(parts);
    needs.tools.add(askTool);
    needs.copies.add(taskCopies(needs.store));

    needs.operations.add(
      ...taskOperations({ ...parts, tasks }),
      ...sheetOperations({ ...parts, tasks }),
      ...folderOperations(sheets, needs.home),
      ...conversationOperations({ ...parts, tasks }),
    );
    needs.workKinds.add(agentWork(sheets, tasks, needs.tools));
    lifecycle.onReady(tasks.open);
    lifecycle.onDrain(tasks.close);
    lifecycle.keepAwake(tasks.isBusy);
    return {
      agents: {
        sheet: sheets.get,
        teamOf: (id) => teamOf(sheets, id),
        usableTools: (id) => usableTools(parts, sheets.get(id)),
        modelOf: tasks.modelOf,
        forgetSource: sheets.forgetSource,
        itemTasks: (batch, before) => parts.records.list({ batch, before, limit: 200 }).map(({ id }) => id),
        tasks,
      },
    };
  },
});
