import { constants } from "node:fs";
import { open, opendir, stat } from "node:fs/promises";
import { join } from "node:path";
import { ApolliaError, decodeText, formatBytes, unlessMissing } from "#kernel";
import { type Manifest, parseManifest } from "./front-matter.ts";

export const MANIFEST = "SKILL.md";
export const LIMITS = { entries: 2000, fileBytes: 10e6, totalBytes: 50e6 };

export interface SkillFile {
  /** Relative to the skill, with forward slashes, in NFC. */
  path: string;
  bytes: number;
  /** Null for a file that is not text: no tool could read it. */
  text: string | null;
}

export interface SkillFolder extends Manifest {
  files: SkillFile[];
  skipped: string[];
}

const tooLarge = (problem: string): ApolliaError =>
  new ApolliaError("input_too_large", `${problem} Move out what the agent need not read.`);

/** `root` is a real path. `checkPath` throws for a path that may not be read. */
export async function readSkillFolder(root: string, checkPath: (path: string) => void): Promise<SkillFolder> {
  const files = new Map<string, SkillFile>();
  const skipped: string[] = [];
  let [entries, total] = [0, 0];

  async function addFile(relative: string): Promise<void> {
    // The flags hold if the entry became a link or a pipe after it was listed.
    const file = await open(
      join(root, relative),
      constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK,
    );
    try {
      const { size } = await file.stat();
      total += size;
      if (size > LIMITS.fileBytes) throw tooLarge(`${relative} is over ${formatBytes(LIMITS.fileBytes)}.`);
      if (total > LIMITS.totalBytes) throw tooLarge(`The skill is over ${formatBytes(LIMITS.totalBytes)}.`);
      const path = relative.toLowerCase() === MANIFEST.toLowerCase() ? MANIFEST : relative.normalize();
      if (files.has(path))
        throw new ApolliaError("skill_invalid", `Two files are named ${path}. Rename one.`);
      const text = size === 0 ? "" : (await decodeText(await file.readFile()))?.text;
      files.set(path, { path, bytes: size, text: text ?? null });
    } finally {
      await file.close();
    }
  }

  async function addFolder(prefix: string): Promise<void> {
    for await (const entry of await opendir(join(root, prefix))) {
      const relative = prefix + entry.name;
      if (++entries > LIMITS.entries)
        throw tooLarge(`The skill has over ${LIMITS.entries} files and folders.`);
      if (entry.name.startsWith(".") || entry.name === "node_modules") {
        skipped.push(relative);
        continue;
      }
      checkPath(join(root, relative));
      if (entry.isDirectory()) await addFolder(`${relative}/`);
      else if (entry.isFile()) await addFile(relative);
      else {
        const kind = entry.isSymbolicLink() ? "a link" : "not a plain file";
        throw new ApolliaError(
          "skill_invalid",
          `${relative} is ${kind}. Remove it, or put a copy in its place.`,
        );
      }
    }
  }

  checkPath(root);
  const statOf = (name: string) => unlessMissing(stat(join(root, name)));
  if (!(await statOf(""))?.isDirectory())
    throw new ApolliaError("not_found", `${root} is not a folder. Give the folder that holds ${MANIFEST}.`);
  const noManifest = new ApolliaError(
    "skill_invalid",
    `${root} has no ${MANIFEST} in text. Give the folder of one skill.`,
  );
  if (!(await statOf(MANIFEST)) && !(await statOf(MANIFEST.toLowerCase()))) throw noManifest;
  await addFolder("");
  const source = files.get(MANIFEST)?.text;
  if (typeof source !== "string") throw noManifest;
  return { ...(await parseManifest(source)), files: [...files.values()], skipped };
}
