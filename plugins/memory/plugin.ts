import {
  definePlugin,
  journalService,
  operationsPoint,
  permissionsService,
  storeService,
  toolsPoint,
} from "#kernel";
import { agentsService, belongingsPoint, profilesPoint, sourceKindsPoint } from "#plugins/agents";
import { modelsService } from "#plugins/models";
import { improveOperation } from "./improve.ts";
import { noteOperations } from "./note-operations.ts";
import { noteTools } from "./note-tools.ts";
import { createNotes, NOTES_MIGRATION } from "./notes.ts";
import { createProfile, describeProfile, PROFILE_MIGRATION } from "./profile.ts";
import { profileOperations } from "./profile-operations.ts";
import { profileTools } from "./profile-tools.ts";

/** The summary is sent at every turn, so it must leave room in a small context. */
const SUMMARY_LENGTH = 2000;

export const memoryPlugin = definePlugin({
  name: "memory",
  needs: {
    store: storeService,
    journal: journalService,
    permissions: permissionsService,
    tools: toolsPoint,
    operations: operationsPoint,
    models: modelsService,
    agents: agentsService,
    sourceKinds: sourceKindsPoint,
    profiles: profilesPoint,
    belongings: belongingsPoint,
  },
  migrations: [NOTES_MIGRATION + PROFILE_MIGRATION],
  setup(needs) {
    const notes = createNotes(needs.store);
    const profile = createProfile(needs);
    const sources = {
      memory: noteTools(notes, needs.store, needs.permissions),
      profile: profileTools(profile),
    };
    for (const [name, tools] of Object.entries(sources)) {
      needs.tools.add(...tools);
      needs.sourceKinds.add({ name, tools: tools.map((tool) => tool.name), list: () => [name] });
    }
    needs.belongings.add({ name: "notes", count: (agent) => notes.count(agent, {}) });
    needs.profiles.add({
      name: "profile",
      read: () => describeProfile(profile.fields(), profile.facts(), SUMMARY_LENGTH) || undefined,
    });
    needs.operations.add(
      ...noteOperations(notes, needs),
      ...profileOperations(profile),
      improveOperation(profile, needs),
    );
  },
});
