import { type Check, definePlugin, egressService, homeService, messageOf, runtimeService } from "#kernel";
import { pythonService, sandboxService } from "./index.ts";
import { probeSandbox } from "./probe.ts";
import { createPythonEnvironments, findPython } from "./python.ts";
import { createSandbox } from "./sandbox.ts";

const sandboxCheck: Check = {
  name: "sandbox",
  async run({ env }) {
    const probe = probeSandbox(env);
    if (probe.backend) return { status: "ok", detail: probe.backend.name };
    const remedy = process.platform === "linux" ? " Install bubblewrap, and allow it user namespaces." : "";
    return { status: "warning", detail: `Code that you approve runs unconfined: ${probe.reason}.${remedy}` };
  },
};

const pythonCheck: Check = {
  name: "python",
  run: ({ env }) =>
    findPython(env).then(
      ({ program, version }) => ({ status: "ok", detail: `${program} (${version})` }),
      (error: unknown) => ({ status: "warning", detail: `Agents cannot run Python. ${messageOf(error)}` }),
    ),
};

export const sandboxPlugin = definePlugin({
  name: "sandbox",
  needs: { home: homeService, runtime: runtimeService, egress: egressService },
  provides: { sandbox: sandboxService, python: pythonService },
  checks: [sandboxCheck, pythonCheck],
  setup({ home, runtime: { env }, egress }, lifecycle) {
    const sandbox = createSandbox(home, env);
    lifecycle.onStop(sandbox.stop);
    return { sandbox, python: createPythonEnvironments(env, egress) };
  },
});
