import * as z from "zod";
import {
  ABSENT_SECTIONS,
  ApolliaError,
  coerce,
  defineStandalone,
  type Installation,
  type JsonSchema,
  noInput,
  type OperationCall,
  readConfigFile,
  type StandaloneOperation,
  toJsonSchema,
  valueAt,
  writeSetting,
} from "#kernel";

const keyField = z.string().min(1).max(200).describe("A setting, such as api.port.");
const hashField = z
  .string()
  .optional()
  .describe("Refuse if the file's SHA-256 is no longer this one, from `config show`.");
const written = z.object({ key: z.string(), value: z.unknown(), hash: z.string() });
const APPLIES = "It applies when the runtime next starts. To restart it, run: apollia-os stop";

const lockedNotice = (key: string): string =>
  `Your organisation's policy locks ${key}, whatever apollia.toml says.`;

function schemaOf({ sections }: Installation, key: string): JsonSchema | undefined {
  const [name, field = "", ...rest] = key.split(".");
  const section = sections.find((candidate) => candidate.name === name);
  return section && rest.length === 0 ? toJsonSchema(section.schema).properties?.[field] : undefined;
}

/** Reads a value as it is typed on a command line, by the type of its setting. */
function readValue(value: unknown, schema: JsonSchema = {}): unknown {
  const read = coerce(value, schema);
  if (schema.type !== "array" || typeof read !== "string") return read;
  return read.split(",").flatMap((item) => item.trim() || []);
}

async function write(
  installation: Installation,
  call: OperationCall,
  { key, value, hash }: { key: string; value?: unknown; hash?: string },
): Promise<z.output<typeof written>> {
  const section = installation.sections.find(({ name }) => name === key.split(".")[0]);
  if (value !== undefined && section && ABSENT_SECTIONS.includes(section)) {
    call.notice(`This build has no plugin that reads [${section.name}], so the setting has no effect here.`);
  }
  const file = await writeSetting(installation, { key, value, expectedHash: hash });
  if (Object.hasOwn(installation.policy.locks, key)) call.notice(lockedNotice(key));
  return { key, value: value ?? null, hash: file.hash };
}

export const configOperations: StandaloneOperation[] = [
  defineStandalone({
    name: "config.show",
    summary: "Show every setting, with defaults filled in.",
    route: "GET /config",
    input: noInput,
    output: z.object({
      path: z.string(),
      hash: z.string(),
      settings: z.record(z.string(), z.unknown()),
      locked: z.array(z.string()).describe("The settings that the organisation's policy imposes."),
    }),
    command: {},
    async handler(_input, _call, { home, policy, readConfig }) {
      const { path, hash } = await readConfigFile(home.config);
      return { path, hash, settings: (await readConfig()).values, locked: Object.keys(policy.locks) };
    },
  }),
  defineStandalone({
    name: "config.get",
    summary: "Show one setting.",
    route: "GET /config/{key}",
    input: z.strictObject({ key: keyField }),
    output: z.object({ key: z.string(), value: z.unknown(), locked: z.boolean() }),
    command: { arguments: ["key"], say: "{value}" },
    async handler({ key }, call, installation) {
      const locked = Object.hasOwn(installation.policy.locks, key);
      if (locked) call.notice(lockedNotice(key));
      const value = valueAt((await installation.readConfig()).values, key.split("."));
      if (value !== undefined || schemaOf(installation, key)) return { key, value: value ?? null, locked };
      throw new ApolliaError("config_invalid", `There is no setting ${key}. See: apollia-os config show`);
    },
  }),
  defineStandalone({
    name: "config.set",
    summary: "Change one setting. Comments and order in apollia.toml are kept.",
    route: "PUT /config/{key}",
    input: z.strictObject({
      key: keyField,
      value: z
        .unknown()
        .refine((value) => value !== undefined && value !== null, "required")
        .describe("Lists take commas."),
      hash: hashField,
    }),
    output: written,
    command: { arguments: ["key", "value"], say: `Set {key}. ${APPLIES}` },
    handler: (input, call, installation) =>
      write(installation, call, {
        ...input,
        value: readValue(input.value, schemaOf(installation, input.key)),
      }),
  }),
  defineStandalone({
    name: "config.unset",
    summary: "Remove a setting from apollia.toml, so that its default applies.",
    route: "DELETE /config/{key}",
    input: z.strictObject({ key: keyField, hash: hashField }),
    output: written,
    command: { arguments: ["key"], say: `Removed {key}. ${APPLIES}` },
    handler: (input, call, installation) => write(installation, call, input),
  }),
];
