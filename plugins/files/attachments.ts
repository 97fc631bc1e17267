import { ApolliaError, type Home, matchReserved, type Permissions, resolveRealPath } from "#kernel";
import type { AttachmentReader } from "#plugins/agents";
import { createRenderer, type Documents } from "#plugins/documents";

/** Attaching a file grants that one reading of it. A deny rule and the data folder still hold. */
export function attachmentReader(
  home: Home,
  permissions: Permissions,
  documents: Documents,
): AttachmentReader {
  const isReserved = matchReserved(home);
  return {
    name: "documents",
    async *read(file, agent, signal) {
      const path = resolveRealPath(file);
      if (isReserved(path) || permissions.hiddenFrom(agent)(path))
        throw new ApolliaError(
          "tool_refused",
          `${file} is denied to "${agent}" by a rule, or is in Apollia's data folder.`,
        );
      const render = createRenderer();
      for await (const blocks of documents.read(path, {}, signal)) yield blocks.map(render).join("");
    },
  };
}
