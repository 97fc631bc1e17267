// What the benchmarks on a real model share: Apollia with that model, and a llama-server of their own for the peers.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { get } from "node:http";
import { type AddressInfo, createServer } from "node:net";
import { availableParallelism, tmpdir } from "node:os";
import { basename, join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { built, node } from "./contenders.ts";

const { BENCH_MODEL: modelFile = "", BENCH_ENGINE: engine = "llama-server" } = process.env;
if (!modelFile)
  throw new Error(
    "Set BENCH_MODEL to a GGUF file, and BENCH_ENGINE to llama-server unless it is on the PATH.",
  );

export const modelName = basename(modelFile);
export const scratch = mkdtempSync(join(tmpdir(), "apollia-bench-"));
export const home = join(scratch, "home");
const env = { APOLLIA_HOME: home, APOLLIA_SECRETS: "age", APOLLIA_DESKTOP: "none" };
export const apollia = (...args: string[]): string => node([built("dist/cli.js"), ...args], env);
process.on("exit", () => {
  apollia("stop");
  rmSync(scratch, { recursive: true });
});

export function importModel(): void {
  apollia("config", "set", "api.port", "0");
  if (engine !== "llama-server") apollia("config", "set", "engines.gguf", engine);
  apollia("model", "import", modelFile, "--yes");
}

async function isLoaded(origin: string): Promise<boolean> {
  const [response] = await once(get(`${origin}/health`), "response").catch(() => []);
  return response?.resume().statusCode === 200;
}

/** Runs `work` once a llama-server with its default settings has loaded the model. */
export async function withPlainServer<T>(work: (baseUrl: string) => Promise<T>): Promise<T> {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), "close");
  // Its one changed setting: left alone, it counts the host's cores rather than those that it may use.
  const args = ["--model", modelFile, "--port", port, "--threads", availableParallelism()].map(String);
  const server = spawn(engine, args, { stdio: "ignore" });
  const origin = `http://127.0.0.1:${port}`;
  try {
    while (server.exitCode === null && !(await isLoaded(origin))) await delay(100);
    return await work(`${origin}/v1`);
  } finally {
    server.kill();
  }
}
