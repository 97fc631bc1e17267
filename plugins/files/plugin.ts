import { definePlugin, eventsService, homeService, toolsPoint } from "#kernel";
import { documentsService } from "#plugins/documents";
import { createConfinement } from "./confinement.ts";
import { readTool } from "./read-tool.ts";
import { globTool, grepTool, listTool } from "./search-tools.ts";
import { writeTools } from "./write-tools.ts";

export const filesPlugin = definePlugin({
  name: "files",
  needs: { home: homeService, events: eventsService, tools: toolsPoint, documents: documentsService },
  setup({ home, events, tools, documents }) {
    const confinement = createConfinement(home);
    const searches = [listTool, globTool, grepTool].map((create) => create(confinement));
    const all = [readTool(confinement, documents), ...searches, ...writeTools(confinement, events)];
    tools.add(...all.map((tool) => ({ ...tool, needsFolder: true })));
  },
});
