import { once } from "node:events";
import { chmodSync, existsSync, rmSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer, type IncomingMessage, type RequestListener, type Server } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { type AddressInfo, isIPv6, type ListenOptions } from "node:net";
import { dirname, resolve } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { ApolliaError, codeOf, type Home, isLoopback, type LaunchOptions, messageOf, VERSION } from "#kernel";
import { createGuard, type GuardOptions } from "./guard.ts";
import { refuse } from "./open-routes.ts";
import type { ApiSettings } from "./section.ts";

export interface Listeners {
  url: string;
  close(): Promise<void>;
}

const LAST_ANSWERS_MS = 100;
const SOCKET_CHECK_MS = 2000;

export interface Routing {
  /** Sees each request that is let in. */
  observe: RequestListener;
  /** The listener for a request that checks its caller by itself, and so skips the guard. */
  findOpen(request: IncomingMessage): RequestListener | undefined;
  route: RequestListener;
}

function guarded({ observe, findOpen, route }: Routing, options: GuardOptions): RequestListener {
  const guard = createGuard(options);
  return (request, response) => {
    response.setHeader("x-apollia-version", VERSION);
    const open = findOpen(request);
    const error = open ? undefined : guard(request);
    if (error) return refuse(response, error);
    observe(request, response);
    (open ?? route)(request, response);
  };
}

async function createTcpServer(
  { tls_cert, tls_key }: ApiSettings,
  home: Home,
  handle: RequestListener,
): Promise<Server> {
  if (tls_cert === undefined && tls_key === undefined) return createServer(handle);
  try {
    if (!tls_cert || !tls_key) throw new Error("one is set without the other");
    const [cert, key] = await Promise.all(
      [tls_cert, tls_key].map((path) => readFile(resolve(home.root, path))),
    );
    return createTlsServer({ cert, key }, handle);
  } catch (error) {
    throw new ApolliaError(
      "config_invalid",
      `api.tls_cert and api.tls_key do not load (${messageOf(error)}). Correct them, or unset both.`,
    );
  }
}

async function listen(server: Server, options: ListenOptions): Promise<void> {
  await once(server.listen(options), "listening");
}

async function listenOnPort(server: Server, host: string, port: number, mayMove: boolean): Promise<void> {
  try {
    await listen(server, { host, port });
  } catch (error) {
    if (codeOf(error) !== "EADDRINUSE") {
      throw new ApolliaError(
        "config_invalid",
        `The API cannot listen on ${host}:${port} (${codeOf(error)}). Change api.bind or api.port.`,
      );
    }
    if (mayMove) return listen(server, { host, port: 0 });
    throw new ApolliaError(
      "port_taken",
      `Port ${port} on ${host} is taken. Stop what uses it, or choose another with --port or: apollia-os config set api.port N`,
    );
  }
}

/** Opens the TCP port, then the local socket, whose existence tells commands that the runtime is ready. */
export async function openListeners(
  routing: Routing,
  home: Home,
  settings: ApiSettings,
  launch: LaunchOptions,
  token: string,
): Promise<Listeners> {
  const windows = process.platform === "win32";
  const tcp = await createTcpServer(
    settings,
    home,
    guarded(routing, { token, beyondLoopback: !isLoopback(settings.bind) }),
  );
  // A named pipe has no folder whose permissions would protect it.
  const local = createServer(guarded(routing, { token: windows ? token : undefined, beyondLoopback: false }));

  async function listenOnSocket(): Promise<void> {
    // This process holds the data folder's lock, so a socket file here is a dead runtime's.
    if (!windows) rmSync(home.socket, { force: true });
    await listen(local, { path: home.socket });
    if (!windows) chmodSync(home.socket, 0o600);
  }

  // A cleaner of temporary files can delete the socket, which would leave no way to reach or stop this runtime.
  const watch = setInterval(() => {
    if (windows || !local.listening || existsSync(home.socket) || !existsSync(dirname(home.socket))) return;
    local.close();
    listenOnSocket().catch(() => {});
  }, SOCKET_CHECK_MS).unref();

  async function close(): Promise<void> {
    clearInterval(watch);
    const servers = [tcp, local].filter((server) => server.listening);
    const closed = Promise.all(servers.map((server) => once(server.close(), "close")));
    await Promise.race([closed, delay(LAST_ANSWERS_MS)]);
    for (const server of servers) server.closeAllConnections();
  }

  try {
    await listenOnPort(
      tcp,
      settings.bind,
      launch.port ?? settings.port,
      launch.onDemand === true && !launch.portIsLocked,
    );
    await listenOnSocket();
  } catch (error) {
    await close();
    throw error;
  }
  const { address, port } = tcp.address() as AddressInfo;
  return {
    url: `${settings.tls_cert ? "https" : "http"}://${isIPv6(address) ? `[${address}]` : address}:${port}`,
    close,
  };
}
