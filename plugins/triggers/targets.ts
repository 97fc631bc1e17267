import type { Extensions } from "#kernel";
import { resolveTarget, type WorkKind } from "#plugins/agents";
import type { Trigger } from "./trigger.ts";

export function toFullId(target: string): string {
  if (target.includes(":")) return target;
  return `${target.startsWith("batch_") ? "batch" : "agent"}:${target}`;
}

export function checkTarget(kinds: Extensions<WorkKind>, { target, message, grants }: Trigger): void {
  const { kind, id } = resolveTarget(kinds, target);
  kind.check(id, { message, grants });
}
