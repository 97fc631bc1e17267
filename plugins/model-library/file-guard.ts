import { createHash } from "node:crypto";
import { stat } from "node:fs/promises";
import { ApolliaError, takeTurns, untilAborted } from "#kernel";
import type { Backend } from "#plugins/models";
import { hashFile } from "./download.ts";

/** Serves the model only while its file has the recorded hash. It is read at first use, and again if it is touched. */
export function guardFile(backend: Backend, path: string, sha256: string): Backend {
  const inTurn = takeTurns();
  let last: { version: string; matches: boolean } | undefined;

  async function check(signal: AbortSignal): Promise<void> {
    const { ino, size, ctimeNs } = await stat(path, { bigint: true });
    const version = `${ino} ${size} ${ctimeNs}`;
    if (last?.version !== version)
      last = { version, matches: (await hashFile(path, createHash("sha256"), signal)) === sha256 };
    if (last.matches) return;
    throw new ApolliaError(
      "policy_refused",
      `${path} no longer has its recorded SHA-256, which your organisation's policy requires. Remove the model, and get it again.`,
    );
  }

  return {
    ...backend,
    async acquire(signal) {
      await untilAborted(
        inTurn(() => check(signal)),
        signal,
      );
      return backend.acquire(signal);
    },
  };
}
