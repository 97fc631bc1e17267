import {
  configService,
  definePlugin,
  eventsService,
  homeService,
  journalService,
  logService,
  operationsPoint,
  policyService,
  runtimeService,
  storeService,
} from "#kernel";
import { openRoutesPoint } from "./index.ts";
import type { Listeners } from "./listeners.ts";
import { findOpenRoute } from "./open-routes.ts";
import { runtimeOperations } from "./runtime-operations.ts";
import { apiSection } from "./section.ts";
import { loadToken, noteToken, TOKEN_MIGRATION, tokenOperation } from "./token.ts";

export const apiPlugin = definePlugin({
  name: "api",
  essential: true,
  section: apiSection,
  migrations: [TOKEN_MIGRATION],
  needs: {
    home: homeService,
    config: configService,
    policy: policyService,
    log: logService,
    store: storeService,
    journal: journalService,
    events: eventsService,
    runtime: runtimeService,
    operations: operationsPoint,
    openRoutes: openRoutesPoint,
  },
  points: [openRoutesPoint],
  standalone: [tokenOperation],
  setup({ home, config, policy, log, store, journal, events, runtime, operations, openRoutes }, lifecycle) {
    let listeners: Listeners | undefined;
    let openRequests = 0;
    operations.add(
      ...runtimeOperations(runtime, policy, operations, openRoutes, () => ({
        url: listeners?.url ?? "",
        socket: home.socket,
      })),
    );

    lifecycle.onReady(async () => {
      // Commands that run without a runtime load this plugin too, and need no web server.
      const [{ buildRoutes }, { openListeners }] = await Promise.all([
        import("./routes.ts"),
        import("./listeners.ts"),
      ]);
      const route = await buildRoutes({ operations, events, log });
      const settings = config.get(apiSection);
      const token = await loadToken(home, settings.bind);
      noteToken(store, journal, token);
      listeners = await openListeners(
        {
          route,
          findOpen: (request) => findOpenRoute(openRoutes, request, log),
          observe(_request, response) {
            openRequests += 1;
            response.once("close", () => {
              openRequests -= 1;
              runtime.touch();
            });
          },
        },
        home,
        settings,
        runtime.launch,
        token,
      );
    });
    lifecycle.keepAwake(() => openRequests > 0);
    lifecycle.onStop(() => listeners?.close());
  },
});
