import { spawnSync } from "node:child_process";
import { delimiter } from "node:path";
import { clip, findProgram } from "#kernel";
import type { Backend } from "./backend.ts";
import { bubblewrap, GENERATIONS } from "./bubblewrap.ts";
import { holding } from "./descriptors.ts";
import { planLayout } from "./layout.ts";
import { seatbelt } from "./seatbelt.ts";

const PROBE_MS = 5000;

export type Probe = { backend: Backend } | { backend?: undefined; reason: string };

/** Runs an empty command in the sandbox, since a system can have the program and forbid its namespaces. */
export function probeSandbox(env: NodeJS.ProcessEnv): Probe {
  if (process.platform === "darwin") return tryBackend(seatbelt);
  if (process.platform !== "linux") return { reason: "this system has none that Apollia can use" };
  const program = findProgram("bwrap", (env.PATH ?? "").split(delimiter));
  if (!program) return { reason: "bubblewrap is not installed" };
  let probe: Probe = { reason: "" };
  for (const generation of GENERATIONS)
    if (!probe.backend) probe = tryBackend(bubblewrap(program, generation));
  return probe;
}

function tryBackend(backend: Backend): Probe {
  const layout = planLayout({ folders: [], programFolders: backend.systemFolders(false) });
  const args = [...backend.argumentsFor(layout, false), "/bin/sh", "-c", ":"];
  const options = { env: {}, cwd: "/", timeout: PROBE_MS, killSignal: "SIGKILL", encoding: "utf8" } as const;
  const { status, stderr, error } = holding(backend.heldPaths(layout), (descriptors) =>
    spawnSync(backend.program, args, {
      ...options,
      stdio: ["ignore", "ignore", "pipe", "ignore", ...descriptors],
    }),
  );
  if (status === 0) return { backend };
  return { reason: `${backend.program} does not work: ${clip(error?.message ?? stderr.trim(), 200)}` };
}
