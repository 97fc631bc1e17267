import { constants, createReadStream, existsSync } from "node:fs";
import { access, stat, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { ApolliaError, replaceFile } from "#kernel";

/** The first of `STEM (WORD DATE).EXT`, `STEM (WORD DATE 2).EXT` and so on that is free. The date is the local one. */
export function freeName(stem: string, word: string, extension: string): string {
  const now = new Date();
  const date = new Date(now.getTime() - now.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
  for (let count = 1; ; count++) {
    const path = `${stem} (${word} ${date}${count > 1 ? ` ${count}` : ""}).${extension}`;
    if (!existsSync(path)) return path;
  }
}

/** Copies `from` to a path that must be free. The copy appears whole, and is no more readable than `like`. */
export async function placeNew(from: string, path: string, like: string): Promise<void> {
  const mode = await stat(like).then(
    (stats) => (stats.mode & 0o666) | 0o600,
    () => 0o600,
  );
  await replaceFile(path, createReadStream(from), {
    mode,
    beforeRename: () => writeFile(path, "", { flag: "wx" }),
  });
}

/** Excel and LibreOffice each leave a file beside a workbook that they have open, and would save over our change. */
export async function assertUnlocked(path: string): Promise<void> {
  const name = basename(path);
  const lock = [`~$${name}`, `~$${name.slice(2)}`, `.~lock.${name}#`].find((each) =>
    existsSync(join(dirname(path), each)),
  );
  if (lock) {
    throw new ApolliaError(
      "file_locked",
      `${name} is open in another program. Close it, or delete ${lock} if it is not.`,
    );
  }
  await access(path, constants.W_OK);
}
