// The AI SDK needs Node 22, so everything runs on the one installed here, with SQLite built for it.
import { cpSync, existsSync, readdirSync, realpathSync, rmSync } from "node:fs";
import { join } from "node:path";
import { build } from "tsup";
import { npm, QUIET, ROOT, run } from "../scripts/bootstrap.mjs";

const BENCH = join(ROOT, "bench");
const OUTPUT = join(BENCH, ".build");
const SUBJECTS = ["agents", "documents", "batches", "journal", "memory"];
/** These take a real model, so they run only when named. */
const ON_REQUEST = ["batch-model", "tool-use"];
const PEERS = [
  "ai-sdk",
  "pi",
  "read-excel-file",
  "unpdf",
  "tesseract",
  "exceljs-column",
  "ai-sdk-batch",
  "ai-sdk-tools",
];
const NODE = join(BENCH, "node_modules/node/bin/node");

if (!existsSync(NODE)) npm(["rebuild", "node"], BENCH);
if (!existsSync(join(BENCH, "node_modules/better-sqlite3/build/Release/better_sqlite3.node"))) {
  const platforms = join(BENCH, "node_modules/node/node_modules");
  const headers = readdirSync(platforms).find((name) => existsSync(join(platforms, name, "include")));
  const env = { ...process.env, JOBS: "max", npm_config_nodedir: join(platforms, headers ?? "") };
  run(NODE, [realpathSync(process.env.npm_execpath ?? ""), "rebuild", "better-sqlite3"], {
    ...QUIET,
    cwd: BENCH,
    env,
  });
}

// Types are stripped and nothing is bundled: peers load their libraries as their users' scripts do.
rmSync(OUTPUT, { recursive: true, force: true });
await build({
  config: false,
  entry: [...SUBJECTS, ...ON_REQUEST, "model-server", ...PEERS.map((name) => `peers/${name}`)].map(
    (name) => `bench/${name}.ts`,
  ),
  outDir: OUTPUT,
  format: "esm",
  target: "node22",
  splitting: false,
  skipNodeModulesBundle: true,
  removeNodeProtocol: false,
  silent: true,
});
cpSync(join(ROOT, "dist"), join(OUTPUT, "dist"), { recursive: true });

// Loading extra certificates adds the same delay to every start, which would flatter the ratios.
const { NODE_EXTRA_CA_CERTS: _certificates, ...env } = process.env;
const asked = process.argv.slice(2);
for (const subject of asked.length > 0 ? asked : SUBJECTS)
  run(NODE, [join(OUTPUT, `${subject}.js`)], { env });
