import { ApolliaError, type Journal, type Store, sha256 } from "#kernel";
import type { Agents } from "#plugins/agents";
import type { SkillFile, SkillFolder } from "./folder.ts";

// Files are rows, so adding or replacing a skill is one transaction, and no path from a model meets the disk.
export const SKILLS_MIGRATION = `
  CREATE TABLE skills (
    name TEXT PRIMARY KEY, description TEXT NOT NULL, addedAt TEXT NOT NULL, instructions TEXT NOT NULL
  ) STRICT;
  CREATE TABLE skill_files (
    skill TEXT NOT NULL REFERENCES skills (name) ON DELETE CASCADE, path TEXT NOT NULL, bytes INTEGER NOT NULL,
    text TEXT, PRIMARY KEY (skill, path)
  ) STRICT;`;

export interface SkillSummary {
  name: string;
  /** The name to tick on a sheet. */
  source: string;
  description: string;
  addedAt: string;
}

export interface Skill extends SkillSummary {
  instructions: string;
  files: { path: string; bytes: number; readable: boolean }[];
}

export interface Library {
  list(): SkillSummary[];
  /** Throws `not_found`. */
  get(name: string): Skill;
  file(name: string, path: string): SkillFile | undefined;
  add(folder: SkillFolder, replace: boolean): Promise<void>;
  remove(name: string): Promise<void>;
}

const SUMMARY = "name, 'skill:' || name AS source, description, addedAt";

export function createLibrary({
  store,
  journal,
  agents,
}: {
  store: Store;
  journal: Journal;
  agents: Agents;
}): Library {
  const { database } = store;
  const selectAll = database.prepare<[], SkillSummary>(`SELECT ${SUMMARY} FROM skills ORDER BY name`);
  const selectOne = database.prepare<[string], Omit<Skill, "files">>(
    `SELECT ${SUMMARY}, instructions FROM skills WHERE name = ?`,
  );
  const selectFiles = database.prepare<[string], { path: string; bytes: number; type: string }>(
    "SELECT path, bytes, typeof(text) AS type FROM skill_files WHERE skill = ? ORDER BY path",
  );
  const selectFile = database.prepare<[string, string], SkillFile>(
    "SELECT path, bytes, text FROM skill_files WHERE skill = ? AND path = ?",
  );
  const insert = database.prepare("INSERT INTO skills VALUES (?, ?, ?, ?)");
  const insertFile = database.prepare("INSERT INTO skill_files VALUES (?, ?, ?, ?)");
  const deleteOne = database.prepare("DELETE FROM skills WHERE name = ?");

  function get(name: string): Skill {
    const skill = selectOne.get(name);
    if (!skill)
      throw new ApolliaError("not_found", `There is no skill "${name}". See: apollia-os skill list`);
    const files = selectFiles.all(name).map(({ type, ...file }) => ({ ...file, readable: type === "text" }));
    return { ...skill, files };
  }

  return {
    get,
    list: () => selectAll.all(),
    file: (name, path) => selectFile.get(name, path),
    add({ name, description, instructions, files }, replace) {
      const digest = sha256(
        files
          .map(({ path, text }) => `${sha256(text ?? "")} ${path}`)
          .sort()
          .join("\n"),
      );
      return store.commit(
        () => {
          if (!replace && selectOne.get(name))
            throw new ApolliaError(
              "already_exists",
              `The skill "${name}" exists. To update it, pass --replace.`,
            );
          const replaced = deleteOne.run(name).changes > 0;
          insert.run(name, description, new Date(store.changeTime()).toISOString(), instructions);
          for (const { path, bytes, text } of files) insertFile.run(name, path, bytes, text);
          journal.append("skill.added", { skill: name, replaced, digest }, description);
        },
        { durable: true },
      );
    },
    async remove(name) {
      // Handed in together, so that they share a transaction.
      await Promise.all([
        agents.forgetSource(get(name).source),
        store.commit(() => {
          if (deleteOne.run(name).changes > 0) journal.append("skill.removed", { skill: name });
        }),
      ]);
    },
  };
}
