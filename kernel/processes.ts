import { type ChildProcessWithoutNullStreams, execFile, spawn } from "node:child_process";
import { accessSync, constants, statSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import type { Readable, Writable } from "node:stream";

interface Ending {
  success: boolean;
  /** Such as `exit code 1` or `SIGKILL`. */
  how: string;
}

export interface BoundProcess {
  readonly pid: number | undefined;
  /** Resolves when the program has ended, with how it ended. Never rejects. */
  readonly ended: Promise<Ending>;
  /** The end of what it wrote to stdout and stderr. */
  output(): string;
  /** Ends the program and everything that it started. */
  kill(): Promise<void>;
}

export interface PipedProcess {
  readonly pid: number | undefined;
  readonly stdin: Writable;
  /** Read both, or the program blocks once a pipe is full. */
  readonly stdout: Readable;
  readonly stderr: Readable;
  /** Resolves when the program has ended and its output has closed. Never rejects. */
  readonly ended: Promise<Ending>;
  /** Ends the program and everything that it started. */
  kill(): Promise<void>;
}

const KEPT_OUTPUT = 8192;
const OWN_SECRETS = /^(APOLLIA_PASSPHRASE|HF_TOKEN)$/i;
/** How long output may stay open after the program's end: a process that left the group can hold it for ever. */
const DRAIN_MS = 2000;

// The subshell blocks on a pipe that only the runtime holds. However the runtime ends, the
// system closes that pipe, the read returns, and the whole process group is killed.
const TETHER = '(read -r _ <&3; kill -s KILL 0) </dev/null >/dev/null 2>&1 & exec "$@" 3<&-';

/**
 * Starts a program that cannot outlive the runtime, even one ended by `kill -9`. What it started ends with it.
 * It inherits `descriptors`, numbered from 4.
 */
export function spawnPiped(
  program: string,
  args: readonly string[],
  variables: NodeJS.ProcessEnv,
  { cwd, descriptors = [] }: { cwd?: string; descriptors?: readonly (number | "ignore")[] } = {},
): PipedProcess {
  const env = Object.fromEntries(Object.entries(variables).filter(([name]) => !OWN_SECRETS.test(name)));
  // On Windows, Node puts children in a job that the system ends with their parent.
  const windows = process.platform === "win32";
  const child = windows
    ? spawn(program, args, { env, cwd, windowsHide: true })
    : (spawn("/bin/sh", ["-c", TETHER, "apollia", program, ...args], {
        env,
        cwd,
        detached: true,
        stdio: ["pipe", "pipe", "pipe", "pipe", ...descriptors],
      }) as ChildProcessWithoutNullStreams);
  const { pid, stdin, stdout, stderr } = child;
  const tether = child.stdio[3];
  // Writing to a program that has ended is no fault of the runtime's: `ended` tells of it.
  for (const stream of [stdin, tether]) stream?.on("error", () => {});

  const ended = new Promise<Ending>((resolve) => {
    let draining: NodeJS.Timeout | undefined;
    child.on("error", (error) => resolve({ success: false, how: error.message }));
    child.on("exit", () => {
      tether?.destroy();
      // The immediate lets a loop that was held up read what is waiting first.
      draining = setTimeout(() => setImmediate(() => [stdout.destroy(), stderr.destroy()]), DRAIN_MS);
    });
    child.on("close", (code, signal) => {
      clearTimeout(draining);
      resolve({ success: code === 0, how: signal ?? `exit code ${code}` });
    });
  });

  async function kill(): Promise<void> {
    if (pid !== undefined && child.exitCode === null && child.signalCode === null) {
      const taskkill = join(process.env.SystemRoot ?? "C:\\Windows", "System32", "taskkill.exe");
      if (windows)
        execFile(taskkill, ["/pid", `${pid}`, "/t", "/f"], { windowsHide: true }, () => child.kill());
      else killGroup(pid);
    }
    await ended;
  }
  return { pid, stdin, stdout, stderr, ended, kill };
}

function killGroup(leader: number): void {
  try {
    process.kill(-leader, "SIGKILL");
  } catch {
    // It ended meanwhile.
  }
}

/** `spawnPiped` for a program that takes no input, and whose output only serves to explain a failure. */
export function spawnBound(
  program: string,
  args: string[],
  variables: NodeJS.ProcessEnv,
  cwd?: string,
): BoundProcess {
  const { pid, stdin, stdout, stderr, ended, kill } = spawnPiped(program, args, variables, { cwd });
  stdin.end();
  let output = "";
  for (const stream of [stdout, stderr]) {
    stream.setEncoding("utf8").on("data", (text: string) => {
      output = (output + text).slice(-KEPT_OUTPUT);
    });
  }
  return { pid, ended, kill, output: () => output };
}

/** Looks for an executable in `folders`, by default those of the PATH. Relative folders are never searched. */
export function findProgram(
  name: string,
  folders: string[] = (process.env.PATH ?? "").split(delimiter),
): string | undefined {
  const file = process.platform === "win32" ? `${name}.exe` : name;
  return folders
    .filter((folder) => isAbsolute(folder))
    .map((folder) => join(folder, file))
    .find(isExecutable);
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
