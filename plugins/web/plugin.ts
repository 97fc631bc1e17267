import {
  configService,
  definePlugin,
  egressService,
  homeService,
  journalService,
  operationsPoint,
  permissionsService,
  secretsService,
  storeService,
  toolsPoint,
} from "#kernel";
import { documentsService } from "#plugins/documents";
import { createDownloader } from "./download.ts";
import { fetchTool } from "./fetch-tool.ts";
import { keyOperations } from "./key-operations.ts";
import { readTool } from "./read-tool.ts";
import { createRecentPages } from "./recent-pages.ts";
import { createSearch } from "./search-providers.ts";
import { searchTool } from "./search-tool.ts";
import { webSection } from "./section.ts";
import { prepareSpool } from "./spool.ts";

export const webPlugin = definePlugin({
  name: "web",
  feature: "net",
  section: webSection,
  needs: {
    home: homeService,
    config: configService,
    store: storeService,
    journal: journalService,
    secrets: secretsService,
    egress: egressService,
    permissions: permissionsService,
    tools: toolsPoint,
    operations: operationsPoint,
    documents: documentsService,
  },
  setup({ home, config, tools, operations, ...needs }, lifecycle) {
    const settings = config.get(webSection);
    const recent = createRecentPages();
    const parts = {
      ...needs,
      settings,
      recent,
      spool: prepareSpool(home),
      download: createDownloader(needs.egress.public),
      search: createSearch({ ...needs, settings }),
    };
    tools.add(readTool(parts), fetchTool(parts), searchTool(parts));
    operations.add(...keyOperations(parts));
    lifecycle.onStop(recent.clear);
  },
});
