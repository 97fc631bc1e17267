import { checkTable, imposeLocks, parseConfig } from "../config/config.ts";
import { ABSENT_SECTIONS } from "../config/sections.ts";
import { ApolliaError, messageOf } from "../errors.ts";
import { planStart } from "../plugins/order.ts";
import type { Installation, Plugin } from "../plugins/plugin.ts";
import { toJsonSchema } from "../validation.ts";
import type { PolicyReading } from "./policy.ts";
import type { PolicyRules } from "./rules.ts";
import { IMPLIED_LOCKS, invalidReading } from "./system-policy.ts";

const RETENTION = "journal.retention_days";

type Build = Pick<Installation, "plugins" | "sections">;

/** The policy as it binds this build. */
export function fitToBuild(found: PolicyReading, build: Build): PolicyReading {
  let reading = found;
  try {
    if (found.rules) return { ...found, locks: resolveLocks(found.rules, build) };
  } catch (error) {
    reading = invalidReading(found, messageOf(error));
  }
  // Erasing cannot be taken back, so it waits until the policy can say how long to keep.
  const suspendsErasing = reading.state === "invalid" && build.plugins.some(appliesRetention);
  return suspendsErasing ? { ...reading, locks: { ...reading.locks, [RETENTION]: undefined } } : reading;
}

const appliesRetention = ({ section }: Plugin): boolean => section?.name === "journal";

/** A retention that the policy imposes would mean nothing if the user could switch off the plugin that applies it. */
export function keepEnforcers(plugins: readonly Plugin[], { locks }: PolicyReading): readonly Plugin[] {
  if (locks[RETENTION] === undefined || locks["plugins.disabled"]) return plugins;
  return plugins.map((plugin) => (appliesRetention(plugin) ? { ...plugin, essential: true } : plugin));
}

/**
 * The settings that `rules` impose on this build. One policy serves every build, so what concerns
 * a plugin that is absent is left out. Throws on a lock that a plugin of this build would not accept.
 */
export function resolveLocks(rules: PolicyRules, { plugins, sections }: Build): Record<string, unknown> {
  const invalid = (problem: string): ApolliaError =>
    new ApolliaError("policy_invalid", `In the policy's [settings], ${problem}`);
  const wanted: Record<string, unknown> = { ...IMPLIED_LOCKS, ...rules.settings };
  const days = rules.journal.retention_days;
  if (days !== undefined) {
    if ((wanted[RETENTION] ?? days) !== days)
      throw invalid(`${RETENTION} contradicts [journal]. Remove one.`);
    wanted[RETENTION] = days;
  }
  const disabled = wanted["plugins.disabled"];
  if (Array.isArray(disabled)) {
    wanted["plugins.disabled"] = disabled.filter(
      (name) => typeof name !== "string" || plugins.some((plugin) => plugin.name === name),
    );
  }

  const locks = Object.fromEntries(
    Object.entries(wanted).filter(([key]) => {
      const [name, field = ""] = key.split(".");
      const section = sections.find((candidate) => candidate.name === name);
      if (!section) return false;
      return !ABSENT_SECTIONS.includes(section) || toJsonSchema(section.schema).properties?.[field];
    }),
  );
  const [problem] = checkTable(imposeLocks({}, locks), sections).problems;
  if (problem) throw invalid(`${problem.keys.join(".")}: ${problem.message}.`);
  try {
    if (disabled) planStart(plugins, parseConfig({ path: "", text: "" }, sections, locks));
  } catch (error) {
    throw invalid(messageOf(error));
  }
  return locks;
}
