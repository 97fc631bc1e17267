import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { expect, onTestFinished } from "vitest";
import { locateHome, openInstallation, operationsPoint, runOperation, Streamed, startKernel } from "#kernel";
import { PLUGINS } from "../../cli/plugins.ts";
import { tempFolder } from "./files.ts";
import { scriptedModel } from "./scripted-model.ts";

/** Never the developer's keyring, engine, hub or desktop. */
export const TEST_ENV = {
  APOLLIA_SECRETS: "age",
  APOLLIA_DESKTOP: "none",
  HF_ENDPOINT: "http://127.0.0.1:1",
};

/** Starts the real kernel and the real plugins on real SQLite, until the test ends. */
export async function boot(options = {}) {
  const {
    folder = tempFolder(),
    config,
    plugins = PLUGINS,
    extra = [],
    env = {},
    launch = { port: 0 },
  } = options;
  const home = locateHome(folder);
  if (config !== undefined) writeFileSync(home.config, config);
  // Never the policy of the machine that runs the tests.
  const { policy = { folder: join(folder, "no-policy") } } = options;
  const installation = await openInstallation(home, [...plugins, ...extra], { ...TEST_ENV, ...env }, policy);
  const kernel = await startKernel(installation, launch, options.network);
  onTestFinished(kernel.stop);

  const notices = [];
  const progress = [];
  async function call(name, input = {}, signal = new AbortController().signal) {
    const line = {
      signal,
      streaming: false,
      emit() {},
      notice: (text) => notices.push(text),
      progress: (step) => progress.push(step),
    };
    const output = await runOperation(kernel.get(operationsPoint).get(name), input, line);
    return output instanceof Streamed ? json(output.pieces("json")) : output;
  }
  return {
    ...kernel,
    home,
    call,
    notices,
    progress,
    async restart(changes = {}) {
      await kernel.stop();
      return boot({ ...options, folder, config: undefined, ...changes });
    },
    async nextQuestion() {
      await expect.poll(() => call("approvals.pending")).not.toEqual([]);
      return (await call("approvals.pending"))[0];
    },
  };
}

/** `boot`, with a scripted default model and a folder of `files` granted to the built-in agent. */
export async function bootAgent(script, { files = {}, write = false, context, ...options } = {}) {
  const work = tempFolder(files);
  const model = await scriptedModel(script);
  const apollia = await boot(options);
  await apollia.call("model.connect", { name: "scripted", url: model.url, model: "m", context });
  await apollia.call("agent.grant", { id: "apollia", folder: work, write });
  const start = (input = {}) => apollia.call("task.create", { agent: "apollia", message: "Go.", ...input });
  return { ...apollia, model, work, start, run: (input = {}) => start({ wait: true, ...input }) };
}
