// What each npm script does. Every one sets up what it needs, so each works on a fresh clone.
import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { build, install, python, ROOT, run, tool } from "./bootstrap.mjs";

const [task = "", ...args] = process.argv.slice(2);
const CLI = join(ROOT, "dist", "cli.js");
const BENCH = join(ROOT, "bench");

/** @type {(script: string, scriptArgs?: string[]) => void} */
const typescript = (script, scriptArgs = []) => tool("tsx/dist/cli.mjs", [script, ...scriptArgs]);

/**
 * A build replaces files that a running runtime may still load, so `start` builds only after a change.
 * @returns {boolean}
 */
function isBuilt() {
  if (!existsSync(CLI)) return false;
  const sources = ["kernel", "plugins", "cli"].flatMap((folder) =>
    readdirSync(join(ROOT, folder), { recursive: true, encoding: "utf8" }).map((file) => join(folder, file)),
  );
  const builtAt = statSync(CLI).mtimeMs;
  return [...sources, "package-lock.json", "tsup.config.ts"].every(
    (file) => statSync(join(ROOT, file)).mtimeMs <= builtAt,
  );
}

/** @type {Record<string, () => void>} */
const TASKS = {
  build,
  start() {
    if (!isBuilt()) build();
    if (args.length === 0) typescript("scripts/first-run.ts");
    else run(process.execPath, [CLI, ...args], { cwd: process.env.INIT_CWD });
  },
  test() {
    build();
    tool("vitest/vitest.mjs", ["run", "--project", "quick", ...args]);
  },
  "test:system"() {
    build();
    tool("vitest/vitest.mjs", ["run", "--project", "system", ...args]);
  },
  "verify:deep"() {
    build();
    tool("vitest/vitest.mjs", ["run", "--project", "deep", ...args]);
  },
  check() {
    install(BENCH, ["--ignore-scripts"]);
    tool("@biomejs/biome/bin/biome", ["ci", "--error-on-warnings"]);
    for (const project of [ROOT, BENCH]) tool("typescript/bin/tsc", ["--project", project]);
    for (const command of [
      "ruff check --no-cache",
      "ruff format --check --no-cache bench/peers",
      "mypy --strict --cache-dir .venv/mypy bench/peers",
    ]) {
      run(python(), ["-m", ...command.split(" ")]);
    }
    typescript("scripts/generate.ts", ["--check"]);
  },
  generate: () => typescript("scripts/generate.ts"),
  bench() {
    install(BENCH, ["--ignore-scripts"]);
    build();
    python();
    typescript("bench/prepare.ts", args);
  },
};

install(ROOT);
TASKS[task]?.();
