import type { Config } from "../config/config.ts";
import type { Section } from "../config/sections.ts";
import type { Home } from "../home.ts";
import type { OperationOver } from "../operation.ts";
import type { Policy } from "../policy/policy.ts";
import type { PolicyLocation } from "../policy/system-policy.ts";
import type { Offer, ServiceRef } from "./references.ts";

type Refs = Record<string, ServiceRef>;
type Services<R extends Refs> = { [Key in keyof R]: R[Key] extends ServiceRef<infer T> ? T : never };

export interface Lifecycle {
  /** Runs once every plugin is set up, in the order of their needs. The place to begin taking work. */
  onReady(hook: () => unknown): void;
  /** Runs before any plugin stops. The place to end work that uses other plugins. */
  onDrain(hook: () => unknown): void;
  /** Runs in the reverse order of set-up, one at a time. */
  onStop(hook: () => unknown): void;
  /** A runtime that a command started stays up while any of these says true. */
  keepAwake(isBusy: () => boolean): void;
  /** Withdraws the plugin's extensions and shows it as degraded. It is not restarted. */
  degrade(reason: string): void;
}

/** A data folder and the plugins of a build, with nothing started. */
export interface Installation {
  readonly home: Home;
  readonly env: NodeJS.ProcessEnv;
  readonly plugins: readonly Plugin[];
  readonly sections: readonly Section[];
  /** As it was when this process began. */
  readonly policy: Policy;
  readonly policyLocation: PolicyLocation;
  /** Reads apollia.toml as it is now, under the settings that the policy locks. */
  readConfig(): Promise<Config>;
  /** Present inside a runtime, which journals the write. */
  onSettingWritten?(key: string, value: unknown): void;
}

export type StandaloneOperation = OperationOver<Installation>;

export function defineStandalone<Input, Output>(
  operation: OperationOver<Installation, Input, Output>,
): StandaloneOperation {
  return operation;
}

/** One line of `doctor`. Throwing fails it, with the error's message. */
export interface Check {
  readonly name: string;
  run(installation: Installation): Promise<{ status: "ok" | "warning"; detail: string }>;
}

export interface Plugin<Needs extends Refs = Refs, Provides extends Refs = Refs> {
  readonly name: string;
  /** Off when this flag of `[features]` is. */
  readonly feature?: "net" | "ocr";
  /** Its failure stops the start, where another plugin's would only degrade it. */
  readonly essential?: boolean;
  readonly needs: Needs;
  readonly provides?: Provides;
  /** Extension points that it owns. To use one, its owner too lists it in `needs`. */
  readonly points?: readonly ServiceRef[];
  /** These five are known without running `setup`. */
  readonly section?: Section;
  readonly migrations?: readonly string[];
  readonly standalone?: readonly StandaloneOperation[];
  /** Each counts as a need of its extension point. */
  readonly offers?: readonly Offer[];
  readonly checks?: readonly Check[];
  /** Gives the services named in `provides`. Heavy libraries load on first use, not here. */
  setup(needs: Services<Needs>, lifecycle: Lifecycle): SetupResult<NoInfer<Provides>>;
}

type Provided<Provides extends Refs> = string extends keyof Provides
  ? // biome-ignore lint/suspicious/noConfusingVoidType: a plugin that provides nothing returns nothing
    Record<string, unknown> | void
  : Services<Provides>;
type SetupResult<Provides extends Refs> = Provided<Provides> | Promise<Provided<Provides>>;

export function definePlugin<Needs extends Refs, Provides extends Refs>(
  plugin: Plugin<Needs, Provides>,
): Plugin {
  return plugin as unknown as Plugin;
}

export interface PluginStatus {
  name: string;
  state: "ready" | "degraded" | "disabled";
  reason?: string;
}
