import { ApolliaError, type Extensions } from "#kernel";

/** Splits a full id, such as `agent:apollia`, into its kind of work and the id within that kind. */
export function resolveTarget<Kind extends { name: string }>(
  kinds: Extensions<Kind>,
  target: string,
): { kind: Kind; id: string } {
  const [name = "", ...rest] = target.split(":");
  const kind = kinds.get(name);
  if (kind) return { kind, id: rest.join(":") };
  const known = kinds.list().map((other) => `${other.name}:ID`);
  throw new ApolliaError(
    "feature_unavailable",
    `Nothing here can start "${target}". A target is one of: ${known.join(", ")}.`,
  );
}
