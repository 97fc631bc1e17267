import type { Config } from "./config/config.ts";
import type { Egress } from "./egress/egress.ts";
import type { Events } from "./events.ts";
import type { Home } from "./home.ts";
import type { Journal } from "./journal/journal.ts";
import type { Log } from "./log.ts";
import type { Operation } from "./operation.ts";
import type { Approvals } from "./permissions/approvals.ts";
import type { Gate } from "./permissions/gate.ts";
import type { Permissions } from "./permissions/permissions.ts";
import type { Tool } from "./permissions/tool.ts";
import type { PluginStatus } from "./plugins/plugin.ts";
import { defineExtensionPoint, defineService } from "./plugins/references.ts";
import type { Policy } from "./policy/policy.ts";
import type { Secrets } from "./secrets/secrets.ts";
import type { Store } from "./storage/store.ts";

export interface LaunchOptions {
  /** Overrides `[api] port`. */
  port?: number;
  /** A command started this runtime for its own needs: it yields a taken port, and exits when idle. */
  onDemand?: boolean;
  /** Set by the kernel when the policy imposes the port, which is then never yielded. */
  portIsLocked?: boolean;
}

export interface Runtime {
  readonly launch: LaunchOptions;
  readonly env: NodeJS.ProcessEnv;
  plugins(): PluginStatus[];
  /** Restarts the idle countdown of an on-demand runtime. */
  touch(): void;
  /** Stops plugins, then the kernel. Safe to call twice. */
  stop(): Promise<void>;
}

export const homeService = defineService<Home>("home");
export const configService = defineService<Config>("config");
export const policyService = defineService<Policy>("policy");
export const logService = defineService<Log>("log");
export const eventsService = defineService<Events>("events");
export const storeService = defineService<Store>("store");
export const journalService = defineService<Journal>("journal");
export const secretsService = defineService<Secrets>("secrets");
export const egressService = defineService<Egress>("egress");
export const permissionsService = defineService<Permissions>("permissions");
export const approvalsService = defineService<Approvals>("approvals");
export const gateService = defineService<Gate>("gate");
export const runtimeService = defineService<Runtime>("runtime");

export const toolsPoint = defineExtensionPoint<Tool>("tools");
export const operationsPoint = defineExtensionPoint<Operation>("operations");

/** A plugin's own copy of what the journal captured, which is erased along with it. */
export interface ContentCopy {
  readonly name: string;
  /** Inside a store change. Gives what to pass as `after` to go on, or undefined once none is left. */
  eraseSome(scope: { task?: string; before?: string }, after?: string): string | undefined;
}

export const contentCopiesPoint = defineExtensionPoint<ContentCopy>("content copies");
