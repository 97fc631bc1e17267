import * as z from "zod";
import { ApolliaError, clip, defineTool, formatBytes, type Permissions, type Tool } from "#kernel";
import { type Documents, hasDocumentSignature } from "#plugins/documents";
import { addressArgument, guardRedirects, requireAddress } from "./addresses.ts";
import { convert } from "./conversion.ts";
import { type Downloader, MOST_REDIRECTS, withDeadline } from "./download.ts";
import { WEB_READ } from "./read-tool.ts";
import type { WebSettings } from "./section.ts";

interface FetchParts {
  permissions: Permissions;
  documents: Documents;
  settings: WebSettings;
  download: Downloader;
}

const HTTP_FETCH = { name: "http_fetch", alsoDeniedBy: [WEB_READ.name] } as const;

const LARGEST_RESPONSE = 16e6;
const LONGEST_BODY = 1_000_000;
const MOST_HEADERS = 50;

/** These belong to the connection, or would send the request elsewhere than the address that was decided on. */
const RESERVED_HEADER =
  /^(host|connection|keep-alive|te|trailer|transfer-encoding|upgrade|expect|content-length|http2-settings|proxy-.*)$/i;

function checkHeaders(headers: Record<string, string>): void {
  const refuse = (message: string): never => {
    throw new ApolliaError("tool_refused", message);
  };
  if (Object.keys(headers).length > MOST_HEADERS) refuse(`Send ${MOST_HEADERS} headers at most.`);
  for (const [name, value] of Object.entries(headers)) {
    if (RESERVED_HEADER.test(name)) refuse(`The header ${clip(name, 80)} cannot be set. Leave it out.`);
    if (!/^[\w!#$%&'*+.^`|~-]{1,200}$/.test(name) || !/^[\t -~]*$/.test(value))
      refuse(`The header ${clip(name, 80)} must have a plain name, and one line of ASCII as its value.`);
  }
}

export function fetchTool({ permissions, documents, settings, download }: FetchParts): Tool {
  return defineTool({
    ...HTTP_FETCH,
    description: "Send an HTTP request, such as to an API. Gives the status and the body as it is.",
    family: "send_external",
    wayOut: true,
    brings: "untrusted",
    subjectKind: "url",
    input: z.strictObject({
      url: addressArgument,
      method: z.enum(["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"]).optional(),
      headers: z.record(z.string(), z.string().max(8192)).optional(),
      body: z.string().max(LONGEST_BODY).optional(),
    }),
    subject({ url, method = "GET", headers = {}, body }) {
      checkHeaders(headers);
      if (body && (method === "GET" || method === "HEAD"))
        throw new ApolliaError("tool_refused", `A ${method} has no body. Leave it out, or use POST.`);
      const bare = method === "GET" && Object.keys(headers).length === 0;
      return { kind: "url", bare, value: requireAddress(url) };
    },
    run: ({ method = "GET", headers = {}, body }, { value: address }, scope) =>
      withDeadline(settings.timeout_secs, scope.signal, async (signal) => {
        const fetched = await download(address, {
          method,
          headers: Object.fromEntries(
            Object.entries(headers).map(([name, text]) => [name.toLowerCase(), text]),
          ),
          body: body || undefined,
          maxBytes: LARGEST_RESPONSE,
          // What changes something is sent once, to the address that was decided on.
          redirects: method === "GET" || method === "HEAD" ? MOST_REDIRECTS : undefined,
          beforeRedirect: guardRedirects(permissions, scope.agent, HTTP_FETCH, address),
          signal,
        });
        const { url, status, type, location, bytes } = fetched;
        const text = hasDocumentSignature(bytes)
          ? undefined
          : await convert(documents, "text", fetched, signal);
        const head = [
          `Status: ${status}`,
          url !== address && `Redirected to: ${url}`,
          location && `Location: ${location}`,
          type && `Content-Type: ${type}`,
        ];
        const content = text ?? `[${formatBytes(bytes.length)} that are not text. web_read reads documents.]`;
        return `${head.filter(Boolean).join("\n")}\n\n${content}`;
      }),
  });
}
