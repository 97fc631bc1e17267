import type { Tool } from "#kernel";
import type { RunParts } from "./frame.ts";
import type { Sheet } from "./index.ts";

type Parts = Pick<RunParts, "tools" | "sourceKinds">;

export function grants({ sourceKinds }: Parts, { enabled, access, sources }: Sheet, { name }: Tool): boolean {
  const kind = sourceKinds.list().find(({ tools }) => tools.includes(name));
  return enabled && (kind ? kind.list().some((source) => sources.includes(source)) : access.includes(name));
}

export const grantedTools = (parts: Parts, sheet: Sheet): Tool[] =>
  parts.tools.list().filter((tool) => grants(parts, sheet, tool));

/** A tool that could only refuse is left out: with none left, a briefed run is one call under its schema. */
export function usableTools(parts: Parts, sheet: Sheet): Tool[] {
  return grantedTools(parts, sheet).filter((tool) => sheet.folders.length > 0 || !tool.needsFolder);
}
