import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { findProgram } from "#kernel";
import { bootCoder, DEVELOPER, isAlive, signedPolicy, tempFolder } from "#testing";

/** A PATH of a few programs, on which `bwrap` is absent or is this script. The real one is in the system tests. */
function pathWith(bwrap?: string) {
  const folder = tempFolder(bwrap ? { bwrap: `#!/bin/sh\n${bwrap}\n` } : {});
  if (bwrap) chmodSync(join(folder, "bwrap"), 0o755);
  for (const name of ["sleep", "seq", "yes", "env"]) symlinkSync(findProgram(name), join(folder, name));
  return folder;
}
const PASSES_THROUGH = 'while [ "$1" != -- ]; do shift; done; shift; exec "$@"';
const onLinux = it.runIf(process.platform === "linux");

describe("a policy", () => {
  onLinux("that limits connections refuses code without a sandbox", async () => {
    const { use } = await bootCoder({
      policy: signedPolicy('[connections]\nremote = "deny"'),
      env: { PATH: pathWith() },
    });
    expect(await use("bash_executor", { command: "echo a" })).toEqual({
      result: expect.stringContaining("without a sandbox"),
    });
  });

  onLinux("that denies writing gives code its folders read-only", async () => {
    const policy = signedPolicy('[families]\ndeny = ["write_or_delete"]');
    const { use } = await bootCoder({ policy, env: { PATH: pathWith(PASSES_THROUGH) } });
    expect((await use("bash_executor", { command: "echo a" })).question.reason).toContain(
      "can change none of your files",
    );
  });
});

describe("the question", () => {
  onLinux("is waived only for whole words of one simple command", async () => {
    const { use, rule, work } = await bootCoder({
      config: DEVELOPER,
      env: { PATH: pathWith(PASSES_THROUGH) },
    });
    for (const prefix of ["echo", "git", "find", "python3", "env"])
      await rule("allow", "bash_executor", prefix);
    expect(await use("bash_executor", { command: "echo 'a; b'" })).toEqual({
      result: "Ended with exit code 0.\na; b\n",
    });
    for (const command of [
      ...["echo a\necho b", "echo a > b", "ls | echo a", "gitx status", "find . -exec ls '{}' +"],
      ...["git -c core.pager=ls log", "python3 -V", "env ls", "ls"],
    ]) {
      const { question } = await use("bash_executor", { command }, "refuse");
      expect(question, command).toMatchObject({ answers: ["once", "refuse"], target: command });
      expect(question.reason).toContain(`It can change ${work}, with no undo.`);
    }
  });

  onLinux.each([
    [undefined, "bubblewrap is not installed"],
    ["echo 'no namespaces' >&2; exit 1", "does not work: no namespaces"],
  ])("says that there is no sandbox, and no rule waives it", async (bwrap, why) => {
    const { use, rule, call } = await bootCoder({ config: DEVELOPER, env: { PATH: pathWith(bwrap) } });
    await rule("allow", "bash_executor", "echo");
    const { question, result } = await use("bash_executor", { command: "echo a" });
    expect(question.reason).toMatch(new RegExp(`^There is no sandbox here .*${why}`));
    expect(result).toContain("\na\n");
    expect(JSON.stringify(await call("doctor"))).toContain(why);
  });

  it("is never asked for a denied command, even a chained one", async () => {
    const { use, rule } = await bootCoder();
    await rule("deny", "bash_executor", "rm");
    expect(await use("bash_executor", { command: "ls && /bin/rm a" })).toEqual({
      result: expect.stringContaining("A permission rule denies"),
    });
  });
});

describe("a command", () => {
  const bootPlain = (config?: string) => bootCoder({ config, env: { PATH: pathWith(), OWN_KEY: "hush" } });

  it("runs in the first folder with a clean environment, and gives its exit code and errors", async () => {
    const { bash, work } = await bootPlain();
    expect(await bash("pwd >&2; exit 3")).toBe(`Ended with exit code 3.\n${work}\n`);
    expect(await bash("env")).not.toMatch(/hush|APOLLIA/);
  });

  it("keeps both ends of a long output, and is stopped for a flood", async () => {
    const { bash } = await bootPlain();
    expect(await bash("seq 200000")).toMatch(
      /^Ended with exit code 0.\n1\n2\n.*characters cut.*\n200000\n$/s,
    );
    expect(await bash("yes")).toContain("it printed too much");
  });

  onLinux("leaves no process after its end, its time limit or a cancel", async () => {
    const { bash, begin, nextQuestion, call, at } = await bootPlain("[exec]\ntimeout_secs = 2\n");
    const pidIn = (name) => Number(readFileSync(at(name), "utf8"));
    expect(await bash("sleep 300 & echo $! > ended")).toContain("exit code 0");
    expect(await bash("sleep 300 & echo $! > late; echo begun; wait")).toMatch(/limit of 2 s.*\nbegun/);
    const { id } = await begin("bash_executor", { command: "sleep 300 & echo $! > canceled; wait" });
    await call("approvals.decide", { id: (await nextQuestion()).id, answer: "once" });
    await expect.poll(() => pidIn("canceled")).toBeGreaterThan(0);
    await call("task.cancel", { id });
    await expect
      .poll(() => ["ended", "late", "canceled"].map(pidIn).filter(isAlive), { timeout: 1000 })
      .toEqual([]);
  });
});

describe("Python", () => {
  it("runs in an environment that goes with its agent", async () => {
    const PATH = pathWith();
    const real = execFileSync("python3", ["-c", "import sys; print(sys.executable)"], { encoding: "utf8" });
    symlinkSync(real.trim(), join(PATH, "python3"));
    const files = { "json.py": "print('planted')" };
    const { python, call, home, restart } = await bootCoder({ files, env: { PATH } });
    const result = await python("import json, sys; print(sys.prefix, json.dumps('é', ensure_ascii=False))");
    expect(result).toMatch(/^Ended with exit code 0.\n\S+python.agents.coder "é"\n$/);

    const folderOf = (agent) => join(home.root, "python/agents", agent);
    await call("agent.remove", { id: "coder" });
    await expect.poll(() => existsSync(folderOf("coder"))).toBe(false);
    for (const agent of ["gone", "apollia"]) mkdirSync(folderOf(agent));
    await restart();
    expect(["gone", "apollia"].map(folderOf).map(existsSync)).toEqual([false, true]);
  });

  it("says when it is missing, and installs nothing but names, with the network on", async () => {
    const { python, call, restart } = await bootCoder({ env: { PATH: pathWith() } });
    const install = (name, through = call) => through("agent.pip", { id: "coder", packages: [name] });
    expect(await python("1")).toContain("Python 3.9 or later is not on the PATH");
    await expect(install("a>=1,<2")).rejects.toMatchObject({ code: "python_missing" });
    await expect(install("--target=a")).rejects.toMatchObject({ code: "invalid_input" });
    const offline = await restart({ config: "[features]\nnet = false\n" });
    await expect(install("a", offline.call)).rejects.toMatchObject({ code: "egress_refused" });
  });
});
