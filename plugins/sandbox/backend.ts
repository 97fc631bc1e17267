import type { Layout } from "./layout.ts";

/** One platform's way to confine a program. */
export interface Backend {
  readonly name: string;
  readonly program: string;
  /** True if it gives each program a /tmp of its own. */
  readonly hasOwnTemporary: boolean;
  systemFolders(network: boolean): string[];
  /** What goes before the confined program and its arguments. */
  argumentsFor(layout: Layout, network: boolean): string[];
  /** The paths that its arguments name by descriptor, in order from descriptor 4. */
  heldPaths(layout: Layout): string[];
}
