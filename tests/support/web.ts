import { serve } from "./scripted-model.ts";

export const WEB_TOOLS = ["web_read", "web_search", "http_fetch"];

/**
 * One loopback server that stands for every host under `.example`, and the resolver that leads there. Other names
 * do not resolve. `answers` gives a host other addresses, which are never public, so nothing else can be connected to.
 */
export async function fakeWeb(handler, answers: Record<string, string[]> = {}) {
  const requests = [];
  const lookups: string[] = [];
  const origin = await serve(async (request, response) => {
    const { method, headers } = request;
    const body = Buffer.concat(await request.toArray()).toString();
    const seen = { method, headers, body, url: new URL(request.url, `http://${headers.host}`) };
    requests.push(seen);
    const page = await handler(seen, response);
    if (typeof page === "string") response.writeHead(200, { "content-type": "text/html" }).end(page);
  });
  const network = {
    isPublic: (address) => address === "127.0.0.1",
    lookup(name, _options, done) {
      lookups.push(name);
      if (!name.endsWith(".example")) return done(new Error(`ENOTFOUND ${name}`));
      const addresses = answers[name] ?? ["127.0.0.1"];
      done(
        null,
        addresses.map((address) => ({ address, family: address.includes(":") ? 6 : 4 })),
      );
    },
  };
  return {
    network,
    requests,
    lookups,
    /** Sends searches to this server's `/search`, as to a SearXNG. */
    config: `[web]\nsearxng_url = "${origin}"\n`,
    at: (host: string, path = "/") => `http://${host}:${new URL(origin).port}${path}`,
  };
}
