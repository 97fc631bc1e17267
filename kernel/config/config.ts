import { ApolliaError } from "../errors.ts";
import { explainIssue, isRecord, toJsonSchema } from "../validation.ts";
import { type ConfigFile, lineOf, parseToml } from "./config-file.ts";
import type { Section } from "./sections.ts";

/** The settings as they were when read. */
export interface Config {
  get<T>(section: Section<T>): T;
  /** Every section with its defaults filled in. */
  readonly values: Readonly<Record<string, unknown>>;
}

export type Locks = Readonly<Record<string, unknown>>;

export interface ConfigProblem {
  keys: string[];
  message: string;
}

const keysOf = (section: Section): string[] => Object.keys(toJsonSchema(section.schema).properties ?? {});

export function checkTable(
  table: Record<string, unknown>,
  sections: readonly Section[],
): { values: Record<string, unknown>; problems: ConfigProblem[] } {
  const names = sections.map((section) => section.name);
  const values: Record<string, unknown> = {};
  const problems: ConfigProblem[] = Object.keys(table)
    .filter((name) => !names.includes(name))
    .map((name) => ({ keys: [name], message: `unknown section. The sections are ${names.join(", ")}` }));

  for (const section of sections) {
    const result = section.schema.safeParse(table[section.name] ?? {}, { error: explainIssue });
    values[section.name] = result.data;
    for (const issue of result.error?.issues ?? []) {
      const keys = [section.name, ...issue.path.filter((key) => typeof key === "string")];
      if (issue.code !== "unrecognized_keys") problems.push({ keys, message: issue.message });
      else {
        const message = `unknown key. [${section.name}] takes ${keysOf(section).join(", ")}`;
        problems.push(...issue.keys.map((key) => ({ keys: [...keys, key], message })));
      }
    }
  }
  return { values, problems };
}

/** `table`, with each dotted key of `locks` set to its value. */
export function imposeLocks(table: Record<string, unknown>, locks: Locks): Record<string, unknown> {
  const imposed = { ...table };
  for (const [key, value] of Object.entries(locks)) {
    const [name = "", field = ""] = key.split(".");
    const section = imposed[name] ?? {};
    // Anything else is left for the schema to refuse.
    if (isRecord(section)) imposed[name] = { ...section, [field]: value };
  }
  return imposed;
}

/** Strict: an unknown key or a wrong value is refused with its full path and its line. */
export function parseConfig(
  file: Pick<ConfigFile, "path" | "text">,
  sections: readonly Section[],
  locks: Locks,
): Config {
  const { values, problems } = checkTable(imposeLocks(parseToml(file), locks), sections);
  if (problems.length > 0) {
    const lines = problems
      .slice(0, 10)
      .map(
        ({ keys, message }) =>
          `${file.path}, line ${lineOf(file.text, keys)}: ${keys.join(".")}: ${message}.`,
      );
    throw new ApolliaError(
      "config_invalid",
      `${lines.join("\n")}\nEdit the file, or run: apollia-os config unset ${problems[0]?.keys.join(".")}`,
    );
  }
  return { values, get: <T>(section: Section<T>) => values[section.name] as T };
}
