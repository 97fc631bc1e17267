import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { parseConfig } from "../config/config.ts";
import { parseToml, readConfigFile, valueAt } from "../config/config-file.ts";
import { ABSENT_SECTIONS, KERNEL_SECTIONS, pluginsSection, type Section } from "../config/sections.ts";
import { ApolliaError, messageOf } from "../errors.ts";
import type { Home } from "../home.ts";
import { expandTilde } from "../paths.ts";
import { fitToBuild, keepEnforcers } from "../policy/locks.ts";
import { createPolicy } from "../policy/policy.ts";
import { type PolicyLocation, readPolicy, SYSTEM_POLICY } from "../policy/system-policy.ts";
import { isRecord } from "../validation.ts";
import type { Installation, Plugin } from "./plugin.ts";

/**
 * Adds the outside plugins that apollia.toml names to those of the build.
 * Whatever is wrong with that file or with them is thrown by `readConfig`, so that `config` can still mend it.
 */
export async function openInstallation(
  home: Home,
  builtIn: readonly Plugin[],
  env: NodeJS.ProcessEnv,
  policyLocation: PolicyLocation = SYSTEM_POLICY,
): Promise<Installation> {
  // First, since importing an outside plugin already runs its code.
  const reading = await readPolicy(policyLocation);
  const plugins = [...builtIn];
  let failure: unknown;
  try {
    const extra =
      reading.locks["plugins.extra"] ??
      valueAt(parseToml(await readConfigFile(home.config)), [pluginsSection.name, "extra"]);
    for (const path of Array.isArray(extra) ? extra : []) {
      if (typeof path === "string")
        plugins.push(await importPlugin(resolve(home.root, expandTilde(path)), plugins));
    }
  } catch (error) {
    failure = error;
  }

  const declared = sectionsOf(plugins);
  const sections = [
    ...declared,
    ...ABSENT_SECTIONS.filter(({ name }) => !declared.some((own) => own.name === name)),
  ];
  const policy = createPolicy(fitToBuild(reading, { plugins, sections }));
  return {
    home,
    env,
    plugins: keepEnforcers(plugins, policy),
    sections,
    policy,
    policyLocation,
    async readConfig() {
      if (failure) throw failure;
      return parseConfig(await readConfigFile(home.config), sections, policy.locks);
    },
  };
}

const sectionsOf = (plugins: readonly Plugin[]): Section[] => [
  ...KERNEL_SECTIONS,
  ...plugins.flatMap(({ section }) => section ?? []),
];

async function importPlugin(path: string, others: readonly Plugin[]): Promise<Plugin> {
  const refuse = (problem: string): ApolliaError =>
    new ApolliaError(
      "plugin_invalid",
      `The plugin ${path} ${problem}. Mend it, or remove it from plugins.extra.`,
    );
  const { default: exported } = await import(pathToFileURL(path).href).catch((error: unknown) => {
    throw refuse(`does not load (${messageOf(error)})`);
  });
  if (
    typeof exported?.name !== "string" ||
    !isRecord(exported.needs) ||
    typeof exported.setup !== "function"
  ) {
    throw refuse("must export { name, needs, setup } by default");
  }
  const plugin: Plugin = exported;
  if (sectionsOf(others).some(({ name }) => name === plugin.section?.name))
    throw refuse("declares a section that is taken");
  return plugin;
}
