// Needs bubblewrap, and a kernel that gives it user namespaces.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, cpSync, existsSync, readdirSync, readFileSync, realpathSync, symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { sandboxService } from "#plugins/sandbox";
import {
  boot,
  bootCoder,
  calls,
  commandLine,
  DEVELOPER,
  isAlive,
  localPackageIndex,
  ROOT,
  says,
  scriptedModel,
  serve,
  TEST_ENV,
  tempFolder,
} from "#testing";
import { installWithApt } from "./apt.ts";

beforeAll(() =>
  installWithApt(["bubblewrap", "python3-pip", "git"], ["/usr/bin/bwrap", "/usr/bin/pip3", "/usr/bin/git"]),
);

const env = { PATH: process.env.PATH, HOME: process.env.HOME, OWN_KEY: "hush" };
const SUCCESS = "Ended with exit code 0.\n";

/** A `sleep` that no other process on the machine is, and the live processes that run it. */
function markedSleep() {
  const seconds = `600.${Math.floor(Math.random() * 1e9)}`;
  const isIt = (pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8") === `sleep\0${seconds}\0` && isAlive(Number(pid));
    } catch {
      return false;
    }
  };
  return {
    command: `setsid sleep ${seconds} & sleep ${seconds}`,
    count: () => readdirSync("/proc").filter(isIt).length,
  };
}

test("only the granted folders are there, each as it was granted", async () => {
  const [outside, shelf] = [tempFolder({ secret: "hush" }), tempFolder({ book: "words" })];
  const { bash, use, call, at, work } = await bootCoder({ env });
  await call("agent.grant", { id: "coder", folder: shelf });
  symlinkSync(outside, at("door"));

  const { question, result } = await use("bash_executor", { command: `cp ${shelf}/book . && pwd` });
  expect(question.reason).toContain(`It can change ${work}, with no undo. It can read ${shelf}.`);
  expect([result, readFileSync(at("book"), "utf8")]).toEqual([`${SUCCESS}${work}\n`, "words"]);
  expect(await bash(`cat ${outside}/secret door/secret; env`)).not.toContain("hush");
  expect(await bash(`touch ${shelf}/new`)).toContain("Read-only");
  expect(await bash("for f in / /usr /etc /dev; do test -w $f && echo $f; done; true")).toBe(
    `${SUCCESS}(no output)`,
  );
  expect(await bash("grep CapEff /proc/self/status; uname -n; echo $$")).toMatch(/\t0+\nsandbox\n2\n$/);
  expect(await bash("echo a > /tmp/note; df -m --output=size /tmp")).toMatch(/ 512\n$/);
  expect(await bash("cat /tmp/note")).toContain("No such file");
});

test("the data folder stays out of reach inside a granted folder", async () => {
  const outer = tempFolder({ "deep/data/kept": "hush" });
  const { bash, python, call } = await bootCoder({ env, folder: join(outer, "deep/data") });
  await call("agent.grant", { id: "coder", folder: outer, write: true });
  expect(await bash(`ls -A ${outer}/deep/data`)).toBe(`${SUCCESS}(no output)`);
  expect(await bash(`mv ${outer}/deep ${outer}/moved`)).toContain("busy");
  expect(await bash(`touch ${outer}/deep/new ${outer}/deep/data/new`)).toMatch(
    /^[^\n]*\n[^\n]*data\/new.*Read-only/,
  );
  expect(await python(`import os; print(os.listdir("${outer}/deep/data"))`)).toBe(`${SUCCESS}['python']\n`);
});

test("deny rules and repositories hold, through renames too", async () => {
  const names = ["a/private/f", "key", "a/final", "app/.git/config", "app/.git/hooks/h", "out/f", "b/target"];
  const { bash, rule, at } = await bootCoder({
    env,
    files: Object.fromEntries(names.map((name) => [name, "hush"])),
  });
  symlinkSync("target", at("b/link"));
  for (const name of ["a/private", "key", "b/link"]) await rule("deny", "file_read", at(name));
  for (const name of ["a/final", "out/later"]) await rule("deny", "file_write", at(name));

  await bash("mv a moved; mv app moved; mv app/.git app/old; rm key b/link; touch out/later free");
  expect(await bash("cat a/private/f key moved/private/f b/target")).not.toContain("hush");
  await bash(`for f in ${names.join(" ")}; do echo changed > $f; done`);
  expect(names.map((name) => readFileSync(at(name), "utf8"))).toEqual(names.map(() => "hush"));
  expect(["out/later", "free"].map(at).map(existsSync)).toEqual([false, true]);
  expect(await bash("cat a/final")).toBe(`${SUCCESS}hush`);
  await rule("deny", "file_read");
  expect(await bash(`cat ${at("a/final")}`)).toContain("No such file");
});

test("no server is reached, on loopback or through a socket in a granted folder", async () => {
  const { python, at } = await bootCoder({ env });
  const { port } = new URL(await serve((_request, response) => response.end()));
  const local = createServer((socket) => socket.end()).listen(at("own.sock"));
  onTestFinished(() => void local.close());
  await once(local, "listening");
  const code = `from socket import *
print(socket().connect_ex(("127.0.0.1", ${port})) != 0, socket(AF_UNIX).connect_ex("own.sock") != 0)`;
  expect(await python(code)).toBe(`${SUCCESS}True True\n`);
});

test("no descriptor reaches the sandbox, of a mount or left open by what started the runtime", async () => {
  const secret = join(tempFolder({ secret: "hush" }), "secret");
  const command = ["bash", "-c", 'exec "$@" 77<"$0"', secret, process.execPath, join(ROOT, "dist/cli.js")];
  const { json, start } = commandLine({ command, config: DEVELOPER });
  // find holds its own working folder open.
  const listing =
    "find /proc/self/fd/ /proc/1/fd/ -type l -not -lname /dev/null -not -lname 'socket:*' -not -lname '/proc/*' -not -lname 'anon_inode:*' -not -lname /tmp";
  const model = await scriptedModel([calls(["bash_executor", { command: listing }]), says("ok")]);
  const { output } = start(["start"]);
  await expect.poll(() => output.stdout + output.stderr).not.toBe("");
  await json("model", "connect", "scripted", "--url", model.url, "--model", "m");
  await json("agent", "create", "coder", "--mission", "x", "--access", "bash_executor");
  await json("permissions", "add", "allow", "bash_executor", "--prefix", "find");
  await json("run", "coder", "Go.");
  expect(model.results()).toEqual([`${SUCCESS}(no output)`]);
});

test.each(["--ro-bind-fd", "--size"])("a bubblewrap that lacks %s still confines", async (option) => {
  const script = `#!/bin/sh\nfor word; do [ "$word" = ${option} ] && exit 1; done; exec /usr/bin/bwrap "$@"`;
  const PATH = tempFolder({ bwrap: script });
  chmodSync(join(PATH, "bwrap"), 0o755);
  const { bash } = await bootCoder({ env: { PATH }, files: { mine: "" } });
  expect(await bash(`ls; test ! -e ${PATH}`)).toBe(`${SUCCESS}mine\n`);
});

test("an allowed simple command runs without a question", async () => {
  const { use, rule, work } = await bootCoder({ env, config: DEVELOPER, files: { new: "" } });
  execFileSync("git", ["init", "--quiet", work]);
  await rule("allow", "bash_executor", "git");
  expect(await use("bash_executor", { command: "git status -s" })).toEqual({ result: `${SUCCESS}?? new\n` });
});

test("Python imports what the person installed, and cannot alter it", async () => {
  const { python, call } = await bootCoder({ env: { ...env, ...localPackageIndex() } });
  expect(await python("import greeting")).toContain("ModuleNotFoundError");
  await call("agent.pip", { id: "coder", packages: ["greeting>=1,<2"] });
  const code = "import greeting, sqlite3, ssl; print(greeting.WORD); open(greeting.__file__, 'w')";
  expect(await python(code)).toMatch(/(?=.*bonjour\n)(?=.*Read-only)/s);
  await expect(call("agent.pip", { id: "coder", packages: ["absent"] })).rejects.toMatchObject({
    code: "python_failed",
  });
});

test("a long-lived child talks over stdio, has the network if asked, and ends with the runtime", async () => {
  const apollia = await boot({ env });
  const sandbox = apollia.get(sandboxService);
  const { port } = new URL(await serve((_request, response) => response.end()));
  const reach = `exec 3<>/dev/tcp/127.0.0.1/${port} && printf reached`;
  const online = await sandbox.spawn({
    program: "/bin/bash",
    args: ["-c", reach],
    folders: [],
    network: true,
  });
  expect(await text(online.stdout)).toBe("reached");

  const child = await sandbox.spawn({ program: "/bin/cat", args: [], folders: [] });
  const lines = createInterface(child.stdout);
  for (const line of ["one", "two"]) {
    child.stdin.write(`${line}\n`);
    expect(await once(lines, "line")).toEqual([line]);
  }
  await apollia.stop();
  expect((await child.ended).how).toBe("SIGKILL");
});

test("the time limit ends a process that left its session", async () => {
  const { bash } = await bootCoder({ env, config: "[exec]\ntimeout_secs = 2\n" });
  const sleep = markedSleep();
  const result = bash(sleep.command);
  await expect.poll(sleep.count).toBe(2);
  expect(await result).toContain("limit of 2 s");
  await expect.poll(sleep.count).toBe(0);
});

/** The built command as an ordinary user. Root lends `nobody` a copy, since its own files may be closed to others. */
function asOrdinaryUser() {
  if (process.getuid() !== 0) return { own() {} };
  const copy = tempFolder();
  const own = (...folders) => execFileSync("chown", ["-R", "65534:65534", ...folders]);
  const addon = ["better-sqlite3", "bindings", "file-uri-to-path"].map((name) => `node_modules/${name}`);
  for (const name of ["dist", "package.json", ...addon])
    cpSync(realpathSync(join(ROOT, name)), join(copy, name), { recursive: true });
  cpSync(realpathSync(process.execPath), join(copy, "node"));
  own(copy);
  const user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "env", "-C", copy];
  return { own, command: [...user, join(copy, "node"), join(copy, "dist/cli.js")] };
}

test("an ordinary user has the sandbox, and kill -9 of the runtime leaves nothing running", async () => {
  const { command, own } = asOrdinaryUser();
  const [work, outside, sleep, index] = [
    tempFolder(),
    tempFolder({ secret: "hush" }),
    markedSleep(),
    localPackageIndex(),
  ];
  const { json, home } = commandLine({
    command,
    env: { ...TEST_ENV, ...index, PATH: "/usr/bin:/bin", HOME: work },
  });
  own(work, outside, home, index.PIP_FIND_LINKS);
  const code = `import greeting, os; open("made", "w").write(greeting.WORD); print(os.getuid() > 0, os.path.exists("${outside}"))`;
  const model = await scriptedModel([
    calls(["python_executor", { code }]),
    calls(["bash_executor", { command: sleep.command }]),
  ]);
  await json("model", "connect", "scripted", "--url", model.url, "--model", "m");
  await json("agent", "create", "coder", "--mission", "x", "--access", "bash_executor,python_executor");
  await json("agent", "grant", "coder", "--folder", work, "--write");
  await json("agent", "pip", "coder", "greeting", "greeting>=1,<2");
  await json("run", "coder", "Go.", "--detach");
  for (const tool of ["python_executor", "bash_executor"]) {
    await expect.poll(() => json("approvals", "pending")).toMatchObject([{ tool }]);
    await json("approvals", "decide", (await json("approvals", "pending"))[0].id, "once");
  }
  expect(model.results()).toEqual([`${SUCCESS}True False\n`]);
  expect(readFileSync(join(work, "made"), "utf8")).toBe("bonjour");

  await expect.poll(sleep.count).toBe(2);
  process.kill((await json("status")).pid, "SIGKILL");
  await expect.poll(sleep.count).toBe(0);
});
