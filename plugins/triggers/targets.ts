import { ApolliaError, type Extensions } from "#kernel";
import type { WorkKind } from "#plugins/agents";
import type { Trigger } from "./trigger.ts";

export function toFullId(target: string): string {
  if (target.includes(":")) return target;
  return `${target.startsWith("batch_") ? "batch" : "agent"}:${target}`;
}

export function resolveTarget(kinds: Extensions<WorkKind>, target: string): { kind: WorkKind; id: string } {
  const [name = "", ...rest] = target.split(":");
  const kind = kinds.get(name);
  if (kind) return { kind, id: rest.join(":") };
  const known = kinds.list().map((other) => `${other.name}:ID`);
  throw new ApolliaError(
    "feature_unavailable",
    `Nothing here can start "${target}". A target is one of: ${known.join(", ")}.`,
  );
}

export function checkTarget(kinds: Extensions<WorkKind>, { target, message, grants }: Trigger): void {
  const { kind, id } = resolveTarget(kinds, target);
  kind.check(id, { message, grants });
}
