import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { bootAgent } from "./boot.ts";
import { tempFolder } from "./files.ts";
import { calls, says } from "./scripted-model.ts";

export const DEVELOPER = "[desktop]\ndeveloper_mode = true\n";

/** An agent named `coder` that has both tools and the folder `work`, and makes the one call that it is told to. */
export async function bootCoder({ write = true, ...options } = {}) {
  const script = ({ messages }) =>
    messages.length === 2 ? calls(JSON.parse(messages[1].content)) : says("ok");
  const apollia = await bootAgent(script, options);
  const { call, model, work } = apollia;
  await call("agent.create", { id: "coder", mission: "x", access: ["bash_executor", "python_executor"] });
  await call("agent.grant", { id: "coder", folder: work, write });

  const begin = (tool, input) => apollia.start({ agent: "coder", message: JSON.stringify([tool, input]) });
  /** Gives the question, if one was asked, and what the model read. */
  async function use(tool, input, answer = "once") {
    const { id } = await begin(tool, input);
    let question: unknown;
    while (!(await call("task.show", { id })).endedAt) {
      const [asked] = await call("approvals.pending");
      question ??= asked;
      if (asked) await call("approvals.decide", { id: asked.id, answer });
      await new Promise((resolve) => setTimeout(resolve, 5));
    }
    return { question, result: model.results()[0] };
  }
  return {
    ...apollia,
    begin,
    use,
    at: (name) => join(work, name),
    bash: async (command) => (await use("bash_executor", { command })).result,
    python: async (code) => (await use("python_executor", { code })).result,
    rule: (effect, tool, prefix) => call("permissions.add", { effect, tool, prefix }),
  };
}

/** Variables with which pip finds one package, `greeting`, and looks nowhere else. */
export function localPackageIndex() {
  const source = tempFolder({
    "greeting.py": "WORD = 'bonjour'\n",
    "greeting-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n",
    "greeting-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "greeting-1.0.dist-info/RECORD": "",
  });
  const wheels = tempFolder();
  const wheel = join(wheels, "greeting-1.0-py3-none-any.whl");
  execFileSync("python3", ["-m", "zipfile", "-c", wheel, "greeting.py", "greeting-1.0.dist-info"], {
    cwd: source,
  });
  return { PIP_NO_INDEX: "1", PIP_FIND_LINKS: wheels };
}
