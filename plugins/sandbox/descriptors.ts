import { closeSync, openSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { ApolliaError } from "#kernel";

const O_PATH = 0o10000000;
const O_CLOEXEC = 0o2000000;
const FIRST = 4;

/** Node closes only the low ones of the descriptors that the runtime was started with. A child gets the others. */
function findInheritable(): number[] {
  return readdirSync("/proc/self/fdinfo").flatMap((name) => {
    try {
      const flags = /^flags:\s*(\d+)/m.exec(readFileSync(`/proc/self/fdinfo/${name}`, "utf8"))?.[1];
      return Number.parseInt(flags ?? "0", 8) & O_CLOEXEC ? [] : [Number(name)];
    } catch {
      return [];
    }
  });
}

/**
 * Gives `start` a child's descriptors from 4 on: each of `paths`, then /dev/null over any that it would inherit.
 * Mounting by descriptor stops a running program from swapping a path for a link between the plan and the mount.
 */
export function holding<T>(paths: string[], start: (descriptors: (number | "ignore")[]) => T): T {
  if (process.platform !== "linux") return start([]);
  const nothing = openSync("/dev/null", "r");
  const held: number[] = [];
  try {
    for (const path of paths) {
      held.push(openSync(path, O_PATH));
      if (readlinkSync(`/proc/self/fd/${held.at(-1)}`) !== path)
        throw new ApolliaError("file_changed", `${path} moved while the sandbox was starting. Try again.`);
    }
    const inheritable = findInheritable().map((descriptor) => descriptor - FIRST);
    const length = Math.max(held.length, ...inheritable.map((index) => index + 1));
    return start(
      Array.from({ length }, (_, index) => held[index] ?? (inheritable.includes(index) ? nothing : "ignore")),
    );
  } finally {
    for (const descriptor of [nothing, ...held]) closeSync(descriptor);
  }
}
