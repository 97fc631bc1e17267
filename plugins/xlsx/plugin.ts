import { definePlugin, offer, workerModule } from "#kernel";
import { documentsService, readersPoint } from "#plugins/documents";
import { tablesService } from "./index.ts";
import { createTables } from "./write/tables.ts";

export const xlsxPlugin = definePlugin({
  name: "xlsx",
  needs: { documents: documentsService },
  provides: { tables: tablesService },
  offers: [
    offer(readersPoint, {
      name: "xlsx",
      formats: ["xlsx", "xlsm", "xltx", "xltm"],
      module: workerModule("xlsx", "xlsx"),
    }),
    offer(readersPoint, {
      name: "sheetjs",
      formats: ["xlsb", "xls"],
      module: workerModule("xlsx", "sheetjs"),
    }),
    offer(readersPoint, { name: "ods", formats: ["ods"], module: workerModule("xlsx", "ods") }),
    offer(readersPoint, {
      name: "csv",
      textual: true,
      formats: ["csv", "tsv"],
      module: workerModule("xlsx", "csv"),
    }),
  ],
  setup: ({ documents }) => ({ tables: createTables(documents) }),
});
