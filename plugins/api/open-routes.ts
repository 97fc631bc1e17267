import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import { ApolliaError, ERRORS, type Extensions, type Log, toApolliaError } from "#kernel";
import type { OpenRoute } from "./index.ts";
import { API_PREFIX } from "./section.ts";

/** Closes the connection, since the request's body may be unread. */
export function refuse(response: ServerResponse, error: ApolliaError): void {
  if (error.code === "unauthorized") response.setHeader("www-authenticate", "Bearer");
  response.writeHead(ERRORS[error.code].status, { "content-type": "application/json", connection: "close" });
  response.end(JSON.stringify({ error }));
}

function matchRoute(
  { route }: OpenRoute,
  { method, url = "" }: IncomingMessage,
): Record<string, string> | undefined {
  const [wanted, path = ""] = route.split(" ");
  if (method !== wanted) return undefined;
  const fields = path.replace(/\{(\w+)\}/g, "(?<$1>[^/?]+)");
  const found = new RegExp(`^(?:${API_PREFIX})?${fields}(?:\\?|$)`).exec(url);
  return found ? { ...found.groups } : undefined;
}

async function readBody(request: IncomingMessage, limit: number): Promise<Buffer> {
  const tooLarge = (): ApolliaError =>
    new ApolliaError("input_too_large", `The body is over ${limit} bytes. Send less.`);
  if (Number(request.headers["content-length"]) > limit) throw tooLarge();
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of request.iterator({ destroyOnReturn: false })) {
    size += chunk.length;
    if (size > limit) throw tooLarge();
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/**
 * Gives the listener for a request to an open route. These never enter the router of operations,
 * so no spelling of a path can skip the token and then reach one.
 */
export function findOpenRoute(
  routes: Extensions<OpenRoute>,
  request: IncomingMessage,
  log: Log,
): RequestListener | undefined {
  for (const route of routes.list()) {
    const params = matchRoute(route, request);
    if (!params) continue;
    return async ({ headers }, response) => {
      try {
        if (headers.origin !== undefined)
          throw new ApolliaError(
            "foreign_request",
            "Web pages may not call this route. Send no Origin header.",
          );
        const body = await readBody(request, route.largestBody);
        const output = route.output.parse(await route.handle({ params, headers, body }));
        response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(output));
      } catch (thrown) {
        if (request.errored) return;
        const error = toApolliaError(thrown);
        if (ERRORS[error.code].status < 500) return refuse(response, error);
        // The full message may name paths of this machine.
        log.error({ err: thrown, route: route.name }, "an open route failed");
        refuse(response, new ApolliaError(error.code, "The request was not taken. Try again later."));
      }
    };
  }
  return undefined;
}
