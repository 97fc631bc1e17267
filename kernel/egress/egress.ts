import { type LookupAddress, lookup as systemLookup } from "node:dns";
import { isIP, type LookupFunction } from "node:net";
import type { Agent, Dispatcher } from "undici";
import { ApolliaError } from "../errors.ts";
import { bareHost, isInternalName, isLoopback, isPublicAddress } from "./addresses.ts";
import { exchange, type HttpRequest, type HttpResponse } from "./exchange.ts";

export interface RequestOptions extends HttpRequest {
  /** How many redirects to follow. None by default, and never for a request with a body. */
  redirects?: number;
  /** Sees each address that a redirect names, before its host is looked up. A throw ends the request. */
  beforeRedirect?(next: URL): void;
}

export interface HttpClient {
  request(url: URL | string, options: RequestOptions): Promise<HttpResponse>;
}

/** The one way out. Both clients cap the body as it streams. */
export interface Egress {
  /** For addresses that a model or a page chose: it connects to public addresses only, at every redirect. */
  readonly public: HttpClient;
  /** For addresses that the person configured, which may well be on their own network. */
  readonly operator: HttpClient;
  /** For a child process that listens on a local socket. */
  socket(path: string): HttpClient;
  /** Throws when `[features] net` is off. For work that reaches the network through another program. */
  assertNetworkAllowed(purpose: string): void;
}

export interface EgressOptions {
  net: boolean;
  /** Throws to refuse an address, the first or a redirect. `configured`: the operator client is leaving loopback. */
  vet?(url: URL, configured: boolean): void;
  /** Tests replace these two, so that loopback servers can stand for public and private hosts. */
  lookup?: LookupFunction;
  isPublic?(address: string): boolean;
}

/** Stands for the hosts that another program will choose. It is never reached. */
const ANYWHERE = new URL("https://anywhere.invalid");
const PATIENT = { headersTimeout: 0, bodyTimeout: 0 };
const REDIRECTS = new Set([301, 302, 303, 307, 308]);

async function direct(connect?: Agent.Options["connect"]): Promise<Dispatcher> {
  const { default: Direct } = await import("undici/lib/dispatcher/agent.js");
  return new Direct({ ...PATIENT, connect });
}

async function throughProxyIfSet(): Promise<Dispatcher> {
  const { default: Proxied } = await import("undici/lib/dispatcher/env-http-proxy-agent.js");
  return new Proxied(PATIENT);
}

export function createEgress(options: EgressOptions): Egress & { close(): Promise<void> } {
  const { net, vet, lookup = systemLookup, isPublic = isPublicAddress } = options;
  const dispatchers = new Map<string, Promise<Dispatcher>>();

  function dispatcher(key: string, create: () => Promise<Dispatcher>): Promise<Dispatcher> {
    const known = dispatchers.get(key) ?? create();
    dispatchers.set(key, known);
    return known;
  }

  function assertNetworkAllowed(purpose: string): void {
    if (net) return;
    throw new ApolliaError(
      "egress_refused",
      `${purpose} needs the network, which is switched off. To allow it, run: apollia-os config set features.net true`,
    );
  }

  // The socket connects to exactly the addresses checked here, so a name cannot change its answer in between.
  const checkedLookup: LookupFunction = (hostname, lookupOptions, done) =>
    lookup(hostname, { ...lookupOptions, all: true }, (error, found) => {
      const addresses = found as LookupAddress[];
      if (error) return done(error, []);
      const [first] = addresses;
      if (!first || !addresses.every(({ address }) => isPublic(address)))
        return done(notPublic(hostname), []);
      return lookupOptions.all ? done(null, addresses) : done(null, first.address, first.family);
    });

  return {
    assertNetworkAllowed(purpose) {
      assertNetworkAllowed(purpose);
      vet?.(ANYWHERE, true);
    },
    public: createClient((url) => {
      assertNetworkAllowed(`Reaching ${url.host}`);
      vet?.(url, false);
      const host = bareHost(url.hostname);
      if (isIP(host) ? !isPublic(host) : isInternalName(host)) throw notPublic(host);
      return dispatcher("public", () => direct({ lookup: checkedLookup }));
    }),
    operator: createClient((url) => {
      if (url.hostname === "127.0.0.1" || isLoopback(url.hostname)) {
        return dispatcher("loopback", direct);
      }
      assertNetworkAllowed(`Reaching ${url.host}`);
      vet?.(url, true);
      return dispatcher("operator", throughProxyIfSet);
    }),
    socket: (socketPath) =>
      createClient(() => dispatcher(`socket:${socketPath}`, () => direct({ socketPath }))),
    async close() {
      await Promise.all([...dispatchers.values()].map(async (open) => (await open).destroy()));
    },
  };
}

function notPublic(host: string): ApolliaError {
  return new ApolliaError(
    "egress_refused",
    `${host} is not a public address, so it cannot be reached from here.`,
  );
}

/** `route` vets each address in turn, the first and every redirect, and picks the connections for it. */
function createClient(route: (url: URL) => Promise<Dispatcher>): HttpClient {
  async function request(address: URL | string, options: RequestOptions): Promise<HttpResponse> {
    const url = typeof address === "string" ? new URL(address) : address;
    if (url.protocol !== "http:" && url.protocol !== "https:") {
      throw new ApolliaError(
        "egress_refused",
        `Only http and https addresses can be reached, not ${url.protocol}`,
      );
    }
    const response = await exchange(await route(url), url, options);
    const location = REDIRECTS.has(response.status) && response.header("location");
    if (!location || options.redirects === undefined || options.body !== undefined) return response;

    response.discard();
    const next = URL.parse(location, url.href);
    if (!next || options.redirects === 0 || (url.protocol === "https:" && next.protocol !== "https:")) {
      throw new ApolliaError("egress_refused", `${url.host} redirects too often, or to an unsafe address.`);
    }
    options.beforeRedirect?.(next);
    const headers = next.origin === url.origin ? options.headers : withoutCredentials(options.headers);
    return request(next, { ...options, headers, redirects: options.redirects - 1 });
  }
  return { request };
}

function withoutCredentials(headers: Record<string, string> = {}): Record<string, string> {
  const harmless = /^(accept|accept-language|range|user-agent)$/i;
  return Object.fromEntries(Object.entries(headers).filter(([name]) => harmless.test(name)));
}
