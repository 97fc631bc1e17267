import { rmSync } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { createId, type Home } from "#kernel";

/** Readers take a path, so a fetched document is a file for as long as `use` runs. */
export type Spool = (bytes: Buffer, use: (path: string) => Promise<string>) => Promise<string>;

/** Also removes what a runtime that was killed left behind. */
export function prepareSpool(home: Home): Spool {
  const folder = join(home.root, "web-documents");
  rmSync(folder, { recursive: true, force: true });
  return async (bytes, use) => {
    const path = join(folder, createId("document"));
    await mkdir(folder, { recursive: true });
    try {
      await writeFile(path, bytes, { mode: 0o600 });
      return await use(path);
    } finally {
      // Windows refuses while a reader that was stopped early still has the file open.
      await rm(path, { force: true }).catch(() => {});
    }
  };
}
