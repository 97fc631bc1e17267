import {
  configService,
  definePlugin,
  eventsService,
  homeService,
  logService,
  operationsPoint,
  policyService,
  runtimeService,
} from "#kernel";
import { openRoutesPoint } from "./index.ts";
import type { Listeners } from "./listeners.ts";
import { findOpenRoute } from "./open-routes.ts";
import { runtimeOperations } from "./runtime-operations.ts";
import { apiSection } from "./section.ts";
import { tokenOperation } from "./token.ts";

export const apiPlugin = definePlugin({
  name: "api",
  essential: true,
  section: apiSection,
  needs: {
    home: homeService,
    config: configService,
    policy: policyService,
    log: logService,
    events: eventsService,
    runtime: runtimeService,
    operations: operationsPoint,
    openRoutes: openRoutesPoint,
  },
  points: [openRoutesPoint],
  standalone: [tokenOperation],
  setup({ home, config, policy, log, events, runtime, operations, openRoutes }, lifecycle) {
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
        config.get(apiSection),
        runtime.launch,
      );
    });
    lifecycle.keepAwake(() => openRequests > 0);
    lifecycle.onStop(() => listeners?.close());
  },
});
