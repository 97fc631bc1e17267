import {
  ApolliaError,
  type Home,
  matchReserved,
  type Permissions,
  resolveRealPath,
  toApolliaError,
} from "#kernel";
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
          `${file} is denied to "${agent}" by a rule or by the policy, or is in Apollia's data folder.`,
        );
      const render = createRenderer();
      try {
        for await (const blocks of documents.read(path, {}, signal)) yield blocks.map(render).join("");
      } catch (error) {
        const { code, message } = toApolliaError(error);
        throw new ApolliaError(code, `${file}: ${message}`, { cause: error });
      }
    },
  };
}
