import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";

/** On Debian, installs the packages unless the files that they bring are there. */
export function installWithApt(packages, wanted) {
  if (!existsSync("/usr/bin/apt-get") || wanted.every(existsSync)) return;
  const asRoot = process.getuid() === 0 ? [] : ["sudo"];
  for (const command of [
    ["update", "-qq"],
    ["install", "-y", "-qq", "--no-install-recommends", ...packages],
  ]) {
    const [program, ...args] = [...asRoot, "apt-get", ...command];
    execFileSync(program, args, { stdio: "inherit" });
  }
}
