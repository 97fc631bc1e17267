import { createHash } from "node:crypto";
import { constants, existsSync } from "node:fs";
import { copyFile, mkdir, open, rename, rm, stat, statfs } from "node:fs/promises";
import { isAbsolute, join } from "node:path";
import {
  ApolliaError,
  createId,
  enforce,
  formatBytes,
  type OperationCall,
  type Policy,
  sha256,
} from "#kernel";
import type { Converter, Engines } from "#plugins/engines";
import type { ModelKind, ModelSummary, Models } from "#plugins/models";
import { downloadFile, hashFile, sizeOnDisk } from "./download.ts";
import { guardFile } from "./file-guard.ts";
import { inspectGguf, type ModelShape } from "./gguf-file.ts";
import type { Hub, HubFile } from "./hub.ts";
import { describePlan, type PullPlan, totalBytes } from "./pull-plan.ts";

interface LocalModel extends ModelShape {
  /** Relative to the models folder, so that the data folder can be moved. */
  file: string;
  sha256: string;
  origin: string;
  /** It was imported against a hash given beforehand. */
  matched?: boolean;
}

/** An import's origin is its path. Whatever was pulled matched the hub's hashes. */
const wasChecked = ({ origin, matched }: LocalModel): boolean => matched === true || !isAbsolute(origin);

/** The models whose files this machine holds. A model is registered only once its file is whole and checked. */
export interface Library {
  kind: ModelKind<LocalModel>;
  pull(plan: PullPlan, makeDefault: boolean, call: OperationCall): Promise<ModelSummary>;
  import(
    source: { path: string; sha256?: string },
    name: string,
    makeDefault: boolean,
    call: OperationCall,
  ): Promise<ModelSummary>;
}

export function createLibrary(
  folder: string,
  hub: Hub,
  models: Models,
  engines: Engines,
  policy: Policy,
): Library {
  const busy = new Set<string>();

  function converter(): Converter {
    const found = engines.forFormat("gguf").converter;
    if (found) return found;
    throw new ApolliaError(
      "model_invalid",
      "This engine cannot convert original weights. Choose a GGUF file.",
    );
  }

  /** Runs `work` in a folder named after `identity`, which stays after a failure that a second try can resume from. */
  async function inWorkFolder(
    name: string,
    identity: string,
    work: (staging: string) => Promise<ModelSummary>,
  ): Promise<ModelSummary> {
    if (models.list().some((model) => model.name === name)) {
      throw new ApolliaError(
        "already_exists",
        `There is a model named "${name}". Pass --name, or first run: apollia-os model remove ${name}`,
      );
    }
    const staging = join(folder, "partial", sha256(identity).slice(0, 24));
    if (busy.has(staging))
      throw new ApolliaError("already_exists", `"${name}" is being fetched already. Wait for it.`);
    busy.add(staging);
    const clear = (): Promise<void> => rm(staging, { recursive: true, force: true });
    try {
      await mkdir(staging, { recursive: true });
      const model = await work(staging);
      await clear();
      return model;
    } catch (error) {
      if (error instanceof ApolliaError && ["model_invalid", "policy_refused"].includes(error.code))
        await clear();
      throw error;
    } finally {
      busy.delete(staging);
    }
  }

  async function requireSpace(bytes: number): Promise<void> {
    const { bavail, bsize } = await statfs(folder);
    if (bavail * bsize >= bytes) return;
    throw new ApolliaError(
      "disk_full",
      `This needs ${formatBytes(bytes)} in ${folder}, which has ${formatBytes(bavail * bsize)} free. Free some space, or set models.dir to another disk.`,
    );
  }

  async function convert(source: string, output: string, { signal, progress }: OperationCall): Promise<void> {
    await converter().convert({
      folder: source,
      output,
      signal,
      onProgress: (done, total) => progress({ label: "Converting", done, total, unit: "bytes" }),
    });
  }

  async function register(
    path: string,
    name: string,
    known: Pick<LocalModel, "origin"> & { sha256?: string; expected?: string },
    makeDefault: boolean,
    signal: AbortSignal,
  ): Promise<ModelSummary> {
    const shape = await inspectGguf(path);
    const digest = known.sha256 ?? (await hashFile(path, createHash("sha256"), signal));
    if (known.expected && known.expected !== digest) {
      throw new ApolliaError(
        "model_invalid",
        `The model's SHA-256 is ${digest}, not the one given. Check the hash, or get the file again.`,
      );
    }
    const handle = await open(path, "r");
    await handle.sync().catch(() => {});
    await handle.close();
    const model: LocalModel = {
      ...shape,
      file: `${name}.${createId("m")}.gguf`,
      sha256: digest,
      origin: known.origin,
      matched: known.expected ? true : undefined,
    };
    enforce(policy.forbidsModelFile({ sha256: digest, checked: wasChecked(model) }));
    await rename(path, join(folder, model.file));
    return models.save(name, "local", model, makeDefault).catch(async (error: unknown) => {
      await rename(join(folder, model.file), path);
      throw error;
    });
  }

  return {
    kind: {
      name: "local",
      describe: ({ origin, bytes }) => `${origin} (${formatBytes(bytes)})`,
      open(name, model) {
        const path = join(folder, model.file);
        enforce(policy.forbidsModelFile({ sha256: model.sha256, checked: wasChecked(model) }));
        if (existsSync(path)) {
          const backend = engines.serve({ ...model, path });
          return policy.rules?.inference.require_model_hash
            ? guardFile(backend, path, model.sha256)
            : backend;
        }
        throw new ApolliaError(
          "model_not_found",
          `The file of "${name}" is missing: ${path}. Put it back, or remove the model and pull it again.`,
        );
      },
      async discard({ file }) {
        await engines.unload(join(folder, file));
        await rm(join(folder, file), { force: true });
      },
    },

    pull: (plan, makeDefault, call) =>
      inWorkFolder(plan.name, plan.files.map(({ digest }) => digest).join(), async (staging) => {
        const output = join(staging, "model.gguf");
        const place = (file: HubFile): string => (plan.convert ? join(staging, file.path) : output);
        const [only] = plan.convert ? [] : plan.files;
        const digest = only?.algorithm === "sha256" ? only.digest : undefined;
        enforce(policy.forbidsModelFile({ sha256: digest, checked: true }));
        const total = totalBytes(plan.files);
        const held = await Promise.all(plan.files.map((file) => sizeOnDisk(place(file))));
        await requireSpace(total * (plan.convert ? 1.55 : 1) - held.reduce((sum, bytes) => sum + bytes));
        call.notice(`Downloading ${describePlan(plan)}.`);

        let done = 0;
        async function fetchAll(files: HubFile[]): Promise<void> {
          for (const file of files) {
            await downloadFile(hub, file, place(file), call.signal, (bytes) =>
              call.progress({ label: "Downloading", done: done + bytes, total, unit: "bytes" }),
            );
            done += file.size;
          }
        }
        await fetchAll(plan.files.filter(({ path }) => path.endsWith(".json")));
        if (plan.convert) await converter().check(staging);
        await fetchAll(plan.files.filter(({ path }) => !path.endsWith(".json")));
        if (plan.convert) await convert(staging, output, call);

        const origin = `${plan.repository}@${plan.revision}${only ? `/${only.path}` : ""}`;
        return register(output, plan.name, { origin, sha256: digest }, makeDefault, call.signal);
      }),

    import: ({ path, sha256: expected }, name, makeDefault, call) =>
      inWorkFolder(name, path, async (staging) => {
        const output = join(staging, "model.gguf");
        enforce(policy.forbidsModelFile({ sha256: expected, checked: expected !== undefined }));
        await rm(output, { force: true });
        const isFolder = (await stat(path)).isDirectory();
        if (isFolder && !existsSync(join(path, "config.json"))) {
          throw new ApolliaError(
            "model_invalid",
            `${path} is a folder that holds no model's weights. Name the .gguf file itself.`,
          );
        }
        if (isFolder) await convert(path, output, call);
        else {
          await requireSpace((await inspectGguf(path)).bytes);
          call.notice(`Copying ${path}.`);
          await copyFile(path, output, constants.COPYFILE_FICLONE);
        }
        return register(output, name, { origin: path, expected }, makeDefault, call.signal);
      }),
  };
}
