import { readFileSync } from "node:fs";
import { defineConfig } from "vitest/config";

import { trimFor } from "./scripts/library-trims.ts";

/** jschardet names source maps that it does not ship, and Vite would report each. */
function load(path: string): string | undefined {
  if (!path.includes("/jschardet/")) return undefined;
  return trimFor(path) ?? readFileSync(path, "utf8").replace(/\/\/# sourceMappingURL.*/, "");
}

export default defineConfig({
  plugins: [{ name: "library-trims", enforce: "pre", load }],
  test: {
    server: { deps: { inline: ["jschardet"] } },
    // Most tests wait on a disk or a child process, so every core gets one.
    maxWorkers: "100%",
    setupFiles: ["tests/support/setup.ts"],
    projects: [
      {
        extends: true,
        test: {
          name: "quick",
          include: ["{kernel,plugins,cli,tests}/**/*.test.ts"],
          exclude: ["tests/system/**", "tests/deep/**"],
          testTimeout: 60_000,
          expect: { poll: { timeout: 20_000, interval: 10 } },
        },
      },
      {
        extends: true,
        test: {
          name: "deep",
          include: ["tests/deep/*.test.ts"],
          testTimeout: 900_000,
          expect: { poll: { timeout: 20_000, interval: 10 } },
        },
      },
      {
        extends: true,
        test: {
          name: "system",
          include: ["tests/system/*.test.ts"],
          globalSetup: ["tests/system/language-data.ts"],
          fileParallelism: false,
          testTimeout: 900_000,
          hookTimeout: 900_000,
          expect: { poll: { timeout: 60_000, interval: 50 } },
        },
      },
    ],
  },
});
