import { defineService, type FolderGrant, type PipedProcess } from "#kernel";

/** What a program can reach besides the system's read-only parts. The data folder is hidden whatever this says. */
export interface Reach {
  /** Real paths. The first one that is visible is the working folder. One that is gone or has become a link is left out. */
  folders: readonly FolderGrant[];
  /** What the program is made of. These stay visible inside a hidden folder, and read-only inside a writable one. */
  programFolders?: readonly string[];
  /** Paths that it cannot read. */
  hidden?: readonly string[];
  /** Paths that it cannot change or create. Every `.git` is one already. */
  readOnly?: readonly string[];
  /** The machine's whole network, loopback included. */
  network?: boolean;
}

export interface Launch extends Reach {
  /** An absolute path, in the system's folders or in those of the reach. */
  program: string;
  args: readonly string[];
  /** Added to a clean environment. The sandbox's launcher sees them too, so they never come from a model. */
  variables?: Readonly<Record<string, string>>;
}

export type SandboxStatus = { works: true; name: string } | { works: false; reason: string };

export interface Sandbox {
  /** Tries the sandbox on the first call, and keeps the result. */
  status(): SandboxStatus;
  /** The folders of `reach` as a sandboxed program would find them. */
  preview(reach: Reach): FolderGrant[];
  /**
   * Starts a program that ends with the runtime at the latest. Where `status` says that no sandbox works,
   * it runs unconfined: the caller tells the person so first.
   */
  spawn(launch: Launch): Promise<PipedProcess>;
}

export interface VirtualEnvironment {
  /** Its interpreter. */
  python: string;
  /** What a sandbox must show for it to run. */
  programFolders: string[];
}

/** Each `folder` belongs to its caller, and holds one environment. Work on one folder takes turns. */
export interface PythonEnvironments {
  /** Makes it if it is missing, or if its interpreter is gone. Throws `python_missing` or `python_failed`. */
  prepare(folder: string): Promise<VirtualEnvironment>;
  /** Runs pip outside any sandbox, with the person's own pip settings. Throws unless the network is allowed. */
  install(folder: string, requirements: readonly string[], signal: AbortSignal): Promise<void>;
  remove(folder: string): Promise<void>;
}

export const sandboxService = defineService<Sandbox>("sandbox");
export const pythonService = defineService<PythonEnvironments>("python");
