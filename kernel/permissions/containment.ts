import { isWithin } from "../paths.ts";
import type { Marks } from "./marks.ts";
import { changesSomething, type Subject, type Tool, type ToolScope } from "./tool.ts";

type Traits = Pick<Tool, "family" | "wayOut" | "undoable" | "connection">;

const NAMED_ORIGINS = 3;

export const isWayOut = ({ family, wayOut }: Traits): boolean =>
  wayOut === true || family === "send_external";

/** False for the calls that no mark can make ask, so that the gate need not look the marks up. */
export const canBeContained = (tool: Traits): boolean =>
  isWayOut(tool) || (changesSomething(tool.family) && !tool.undoable);

function listOrigins(origins: readonly string[]): string {
  const more = origins.length - NAMED_ORIGINS;
  return origins.slice(0, NAMED_ORIGINS).join(", ") + (more > 0 ? ` and ${more} more` : "");
}

/**
 * Why a run that may be following planted instructions must not make this call on its own, if it must not.
 * `vouched`: the subject is an exact address that no model wrote.
 */
export function findHazard(
  tool: Traits,
  subject: Subject,
  marks: Marks,
  vouched: boolean,
): string | undefined {
  if (marks.untrusted.length === 0) return undefined;
  const isBareGet = subject.kind === "url" && subject.bare;
  const exposed =
    isWayOut(tool) && !(isBareGet && vouched)
      ? marks.private.filter((origin) => origin !== tool.connection)
      : [];
  const read = `This run has read text that a stranger could have written (${listOrigins(marks.untrusted)})`;
  if (exposed.length > 0)
    return `${read}, and this call could send out what it knows of your data (${listOrigins(exposed)}).`;
  if (changesSomething(tool.family) && !tool.undoable && !isBareGet)
    return `${read}, and this call cannot be undone.`;
  return undefined;
}

function originsOf(tool: Tool, subject: Subject, { folders }: ToolScope): string[] {
  if (tool.connection) return [tool.connection];
  if (subject.kind === "url") return [URL.parse(subject.value)?.host ?? tool.name];
  const paths = folders.map(({ path }) => path);
  const held = subject.kind === "path" ? paths.filter((path) => isWithin(path, subject.value)) : paths;
  return tool.needsFolder && held.length > 0 ? held : [tool.name];
}

/** What a call's result adds to its run. Unless the tool says otherwise, that is both marks. */
export function marksOfResult(
  tool: Tool,
  subject: Subject,
  scope: ToolScope,
  failed: boolean,
): Partial<Marks> {
  // A failure is no acknowledgement: "that text is not in the file" tells something of the file.
  const brings = tool.brings === "acknowledgement" && failed ? "private" : tool.brings;
  if (brings === "acknowledgement" || brings === "nothing") return {};
  const origins = originsOf(tool, subject, scope);
  return { untrusted: brings === "private" ? [] : origins, private: brings === "untrusted" ? [] : origins };
}
