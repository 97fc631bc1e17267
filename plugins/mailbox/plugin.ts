import {
  codeOf,
  definePlugin,
  eventsService,
  journalService,
  operationsPoint,
  permissionsService,
  storeService,
  toolsPoint,
} from "#kernel";
import { agentsService, belongingsPoint, taskChanged, workKindsPoint } from "#plugins/agents";
import { dispatchOperations } from "./dispatch.ts";
import { createLeases, MAILBOX_MIGRATION, REMOVAL_MIGRATION } from "./leases.ts";
import { mailboxOperations } from "./operations.ts";
import { mailboxTools } from "./tools.ts";

function unlessGone<T>(find: () => T): T | undefined {
  try {
    return find();
  } catch (error) {
    if (codeOf(error) === "not_found") return undefined;
    throw error;
  }
}

export const mailboxPlugin = definePlugin({
  name: "mailbox",
  needs: {
    store: storeService,
    journal: journalService,
    events: eventsService,
    permissions: permissionsService,
    tools: toolsPoint,
    operations: operationsPoint,
    agents: agentsService,
    kinds: workKindsPoint,
    belongings: belongingsPoint,
  },
  migrations: [MAILBOX_MIGRATION + REMOVAL_MIGRATION],
  setup(needs) {
    const { store, events, agents } = needs;
    const leases = createLeases(store.database);
    needs.belongings.add({ name: "messages", count: (agent) => leases.list(agent, Date.now()).length });
    needs.tools.add(...mailboxTools({ ...needs, leases }));
    needs.operations.add(...mailboxOperations({ ...needs, leases }), ...dispatchOperations(needs.kinds));

    // Written at once where the disk allows, so that whoever hears of the event finds the mailbox up to date.
    function record(change: () => void): void {
      store.defer(change);
      store.commit(() => {}).catch(() => {});
    }

    events.on(taskChanged, ({ task, endedAt }) => {
      if (endedAt && leases.holds(task)) record(() => leases.release(task));
    });
    record(() => leases.recover((task) => unlessGone(() => agents.tasks.get(task))?.endedAt !== null));
  },
});
