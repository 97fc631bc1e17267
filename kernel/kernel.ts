import { journalSettings, journalWrite } from "./config/history.ts";
import { desktopSection, featuresSection } from "./config/sections.ts";
import { openDataFolder } from "./data-folder.ts";
import { createEgress, type EgressOptions } from "./egress/egress.ts";
import { createEvents } from "./events.ts";
import { openJournal } from "./journal/journal.ts";
import { createApprovals } from "./permissions/approvals.ts";
import { createGate } from "./permissions/gate.ts";
import { createPermissions } from "./permissions/permissions.ts";
import { planStart } from "./plugins/order.ts";
import type { Installation } from "./plugins/plugin.ts";
import type { ServiceRef } from "./plugins/references.ts";
import { describePolicy, enforce, lockedAt } from "./policy/policy.ts";
import { createSecrets } from "./secrets/secrets.ts";
import * as services from "./services.ts";
import { VERSION } from "./version.ts";

export interface Kernel {
  get<T>(ref: ServiceRef<T>): T;
  stop(): Promise<void>;
  /** Resolves once the kernel has stopped, whoever asked. */
  readonly stopped: Promise<void>;
}

const IDLE_EXIT_MS = 15 * 60_000;
const IDLE_CHECK_MS = 10_000;

export async function startKernel(
  installation: Installation,
  launch: services.LaunchOptions = {},
  network: Pick<EgressOptions, "lookup" | "isPublic"> = {},
): Promise<Kernel> {
  const { home, env, plugins, policy } = installation;
  const port = policy.locks["api.port"];
  const portIsLocked = port !== undefined;
  if (portIsLocked && (launch.port ?? port) !== port) enforce(lockedAt("api.port", port));
  const config = await installation.readConfig();
  const plan = planStart(plugins, config);
  // Commands that run without a runtime load this module too, and need no container.
  const { createLoader } = await import("./plugins/loader.ts");
  const folder = await openDataFolder(home, plan.ordered);
  const { store, log } = folder;
  const loader = createLoader(plugins, plan, log);
  const egress = createEgress({
    ...network,
    net: config.get(featuresSection).net,
    vet: (url, configured) => enforce(policy.forbidsRequest(url, configured)),
  });

  const closers: (() => unknown)[] = [folder.close, egress.close];
  let requestStop = (): void => {};
  const stopped = new Promise<void>((resolve) => {
    requestStop = resolve;
  }).then(async () => {
    await loader.stop();
    log.info("runtime stopped");
    for (const close of closers.reverse()) await close();
  });
  const stop = (): Promise<void> => {
    requestStop();
    return stopped;
  };

  let lastActive = Date.now();
  const touch = (): void => {
    lastActive = Date.now();
  };
  if (launch.onDemand) {
    const timer = setInterval(() => {
      if (loader.isBusy()) touch();
      else if (Date.now() - lastActive >= IDLE_EXIT_MS) void stop();
    }, IDLE_CHECK_MS);
    closers.push(() => clearInterval(timer));
  }

  try {
    const events = createEvents(log);
    const secrets = createSecrets(home, env);
    const journal = await openJournal(store, secrets);
    const permissions = createPermissions(store, journal, policy);
    const approvals = createApprovals(store, journal, permissions, events);
    closers.push(approvals.close);
    const developerMode = config.get(desktopSection).developer_mode;

    loader.provide(services.homeService, home);
    loader.provide(services.configService, config);
    loader.provide(services.policyService, policy);
    loader.provide(services.logService, log);
    loader.provide(services.eventsService, events);
    loader.provide(services.storeService, store);
    loader.provide(services.journalService, journal);
    loader.provide(services.secretsService, secrets);
    loader.provide(services.egressService, egress);
    loader.provide(services.permissionsService, permissions);
    loader.provide(services.approvalsService, approvals);
    loader.provide(
      services.gateService,
      createGate({ store, journal, permissions, approvals, log, policy, developerMode }),
    );
    loader.provide(services.runtimeService, {
      launch: { ...launch, portIsLocked },
      env,
      plugins: loader.statuses,
      touch,
      stop,
    });
    loader.addPoint(services.toolsPoint);
    loader.addPoint(services.contentCopiesPoint);
    loader.addPoint(services.operationsPoint);

    // On a full disk this entry waits its turn, and the runtime still starts and answers reads.
    store.defer(() => {
      const { state, hash, signer, problem } = policy;
      journal.append("runtime.started", { version: VERSION, policy: state });
      if (state !== "none") journal.append("policy.read", { state, sha256: hash, ...signer, problem });
    });
    if (policy.state === "invalid") log.error({ reason: describePolicy(policy) }, "the policy is invalid");
    journalSettings(store, journal, config, installation.sections);
    const running: Installation = {
      ...installation,
      onSettingWritten: (key, value) => journalWrite(store, journal, key, value),
    };
    await loader.start(({ name, standalone = [] }) => {
      for (const operation of standalone) {
        loader.resolve(services.operationsPoint, name).add({
          ...operation,
          standalone: true,
          handler: (input, call) => operation.handler(input, call, running),
        });
      }
    });
  } catch (error) {
    await stop();
    throw error;
  }
  log.info({ version: VERSION, pid: process.pid }, "runtime started");
  return { get: (ref) => loader.resolve(ref, "kernel"), stop, stopped };
}
