import * as z from "zod";

/** A table of apollia.toml. Every key has a default or is optional. */
export interface Section<T = unknown> {
  readonly name: string;
  readonly schema: z.ZodType<T>;
}

export function defineSection<Shape extends z.ZodRawShape>(
  name: string,
  shape: Shape,
): Section<z.output<z.ZodObject<Shape>>> {
  return { name, schema: z.strictObject(shape) };
}

export const portSetting = (port: number): z.ZodDefault<z.ZodInt> =>
  z.int().min(0).max(65535).default(port).describe("TCP port. 0 takes a free one.");

export const tlsSettings = {
  tls_cert: z.string().optional().describe("PEM certificate. With tls_key, the TCP listener serves HTTPS."),
  tls_key: z.string().optional().describe("PEM private key of that certificate."),
};

export const featuresSection = defineSection("features", {
  net: z.boolean().default(true).describe("false removes everything that reaches beyond loopback."),
  ocr: z.boolean().default(true).describe("false switches off plugins that read scans."),
});

export const pluginsSection = defineSection("plugins", {
  disabled: z.array(z.string()).default([]).describe("Names of plugins to leave off."),
  extra: z
    .array(z.string())
    .default([])
    .describe("Paths of outside plugins, absolute or from the data folder."),
});

export const desktopSection = defineSection("desktop", {
  developer_mode: z
    .boolean()
    .default(false)
    .describe("Lets an allow rule waive the question for a simple command."),
  language: z
    .enum(["en", "fr"])
    .optional()
    .describe(
      "Language of the app and of result files, by default the system's. The command line is in English.",
    ),
});

export const KERNEL_SECTIONS: readonly Section[] = [featuresSection, pluginsSection, desktopSection];

/**
 * Tables of plugins that this build does not carry. They are checked and have no effect,
 * so that one apollia.toml serves every build. A plugin that declares the name takes it over.
 */
export const ABSENT_SECTIONS: readonly Section[] = [
  defineSection("server", {
    enabled: z.boolean().default(false),
    port: portSetting(7772),
    serve_on_lan: z.boolean().default(false),
    require_auth: z.boolean().default(false),
    ...tlsSettings,
  }),
  defineSection("workflows", {
    max_steps: z.int().positive().default(200),
    max_tool_calls: z.int().positive().default(400),
    wall_clock_secs: z.int().positive().default(3600),
  }),
  defineSection("mcp", { server_enabled: z.boolean().default(false) }),
];
