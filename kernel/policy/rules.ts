import { isAbsolute } from "node:path";
import { TomlDate } from "smol-toml";
import * as z from "zod";
import { parseToml } from "../config/config-file.ts";
import { ApolliaError } from "../errors.ts";
import { FAMILIES } from "../permissions/tool.ts";
import { explainIssue, isRecord } from "../validation.ts";
import { parseConnection, parseServer } from "./names.ts";

const digests = z.array(
  z
    .string()
    .toLowerCase()
    .regex(/^[0-9a-f]{64}$/, "give 64 hex digits"),
);
const switchedOff = z.enum(["allow", "deny"]).default("allow");
const connections = z.array(
  z.string().refine(parseConnection, "give a kind or KIND:NAME, such as web, web:example.org or folder:/srv"),
);
const table = <Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>>> =>
  z.preprocess((value) => value ?? {}, z.strictObject(shape));

/** `api.port = 1` without quotes is a nested table in TOML, and means the same as with them. */
const flatten = (settings: Record<string, unknown>): Record<string, unknown> =>
  Object.fromEntries(
    Object.entries(settings).flatMap(([name, value]) =>
      !name.includes(".") && isRecord(value)
        ? Object.entries(value).map(([key, inner]) => [`${name}.${key}`, inner])
        : [[name, value]],
    ),
  );

const rulesSchema = z.strictObject({
  schema_version: z.literal(1, "this version of Apollia reads only 1"),
  signed_at: z.preprocess(
    (value) => (value instanceof TomlDate ? value.toISOString() : value),
    z.iso.datetime({
      offset: true,
      error: "give a date, a time and an offset, such as 2030-01-31T09:00:00Z",
    }),
  ),
  connections: table({ allow: connections.optional(), deny: connections.default([]), remote: switchedOff }),
  families: table({ deny: z.array(z.enum(FAMILIES)).default([]) }),
  inference: table({
    allowed_servers: z
      .array(z.string().refine(parseServer, "give an address, such as https://models.example.org/v1"))
      .optional(),
    remote_endpoints: switchedOff,
    require_model_hash: z
      .union([z.boolean(), digests], "give true, false or a list of SHA-256 digests")
      .default(false),
  }),
  packages: table({
    require_signature: z.boolean().default(false),
    trusted_publishers: digests.optional(),
    revoked_publishers: digests.default([]),
  }),
  journal: table({ required: z.boolean().default(false), retention_days: z.int().min(1).optional() }),
  settings: z
    .record(z.string(), z.unknown())
    .default({})
    .transform(flatten)
    .superRefine((settings, context) => {
      const fault = (key: string, message: string): void =>
        context.addIssue({ code: "custom", path: [key], message });
      for (const key of Object.keys(settings))
        if (!/^[a-z][\w-]*\.[a-z][\w-]*$/i.test(key)) fault(key, 'name a setting, such as "api.port"');
      // A relative path would name a file in the data folder, which the user writes.
      const extra = settings["plugins.extra"] ?? [];
      if (!Array.isArray(extra) || !extra.every((path) => typeof path === "string" && isAbsolute(path)))
        fault("plugins.extra", "give a list of absolute paths");
    }),
});

/** policy.toml with its defaults. A list that is absent does not restrict, and an empty allow list allows nothing. */
export type PolicyRules = z.output<typeof rulesSchema>;

/** Strict, since a misspelt key would otherwise leave a restriction out in silence. */
export function parseRules(path: string, text: string): PolicyRules {
  const result = rulesSchema.safeParse(parseToml({ path, text }), { error: explainIssue });
  if (result.success) return result.data;
  const problems = result.error.issues
    .slice(0, 5)
    .map(({ path: keys, message }) => (keys.length > 0 ? `${keys.join(".")}: ${message}` : message));
  throw new ApolliaError("policy_invalid", `${path}: ${problems.join("; ")}.`);
}
