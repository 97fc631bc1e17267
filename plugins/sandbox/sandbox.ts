import { existsSync } from "node:fs";
import { mkdtemp, realpath, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Home, type PipedProcess, reservedFolders, spawnPiped } from "#kernel";
import type { Backend } from "./backend.ts";
import { holding } from "./descriptors.ts";
import type { Launch, Reach, Sandbox } from "./index.ts";
import { type Layout, planLayout } from "./layout.ts";
import { type Probe, probeSandbox } from "./probe.ts";
import { findGitFolders, findLiveSockets } from "./survey.ts";

const MAC = process.platform === "darwin";
const CONFINED_PATH = `${MAC ? "/opt/homebrew/bin:" : ""}/usr/local/bin:/usr/bin:/bin`;
/** What an unconfined program needs to find other programs. */
const INHERITED = /^(PATH|PATHEXT|SYSTEMROOT|COMSPEC)$/i;

export function createSandbox(home: Home, env: NodeJS.ProcessEnv): Sandbox & { stop(): Promise<void> } {
  const running = new Set<PipedProcess>();
  let probed: Probe | undefined;
  function probe(): Probe {
    probed ??= probeSandbox(env);
    return probed;
  }

  const layoutOf = (reach: Reach, system: string[]): Layout =>
    planLayout({
      ...reach,
      programFolders: [...system, ...(reach.programFolders ?? [])],
      hidden: [home.root, ...reservedFolders(home), ...(reach.hidden ?? [])],
    });

  function variablesOf({ variables }: Launch, scratch: string): NodeJS.ProcessEnv {
    const search = probe().backend
      ? { PATH: CONFINED_PATH }
      : Object.fromEntries(Object.entries(env).filter(([name]) => INHERITED.test(name)));
    const temporary = { HOME: scratch, TMPDIR: scratch, TEMP: scratch, TMP: scratch };
    return { ...search, ...temporary, LANG: MAC ? "en_US.UTF-8" : "C.UTF-8", ...variables };
  }

  async function startConfined(backend: Backend, launch: Launch, scratch?: string): Promise<PipedProcess> {
    const { program, args, folders, network = false, hidden = [], readOnly = [] } = launch;
    const [repositories, sockets] = await Promise.all([findGitFolders(folders), findLiveSockets()]);
    const reach = {
      ...launch,
      folders: scratch ? [...folders, { path: scratch, write: true }] : folders,
      hidden: [...hidden, ...sockets],
      readOnly: [...readOnly, ...repositories],
    };
    const layout = layoutOf(reach, backend.systemFolders(network));
    const all = [...backend.argumentsFor(layout, network), program, ...args];
    return holding(backend.heldPaths(layout), (descriptors) =>
      spawnPiped(backend.program, all, variablesOf(launch, scratch ?? "/tmp"), {
        cwd: layout.workingFolder,
        descriptors,
      }),
    );
  }

  async function start(launch: Launch): Promise<PipedProcess> {
    const { backend } = probe();
    if (backend?.hasOwnTemporary) return startConfined(backend, launch);
    const scratch = await realpath(await mkdtemp(join(tmpdir(), "apollia-run-")));
    const clean = (): Promise<void> => rm(scratch, { recursive: true, force: true }).catch(() => {});
    try {
      const folder = launch.folders.find(({ path }) => existsSync(path))?.path ?? scratch;
      const child = backend
        ? await startConfined(backend, launch, scratch)
        : spawnPiped(launch.program, launch.args, variablesOf(launch, scratch), { cwd: folder });
      return { ...child, ended: child.ended.finally(clean) };
    } catch (error) {
      await clean();
      throw error;
    }
  }

  return {
    status() {
      const result = probe();
      return result.backend ? { works: true, name: result.backend.name } : { works: false, ...result };
    },
    preview(reach) {
      const { places, accessTo } = layoutOf(reach, []);
      return reach.folders
        .filter(({ path }) => places.some((place) => place.path === path && place.access !== "none"))
        .map(({ path }) => ({ path, write: accessTo(path) === "write" }));
    },
    async spawn(launch) {
      const child = await start(launch);
      running.add(child);
      void child.ended.then(() => running.delete(child));
      return child;
    },
    async stop() {
      await Promise.all([...running].map((child) => child.kill()));
    },
  };
}
