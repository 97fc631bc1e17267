import type { IncomingHttpHeaders } from "node:http";
import type * as z from "zod";
import { defineExtensionPoint } from "#kernel";

export interface OpenRequest {
  /** The path's `{fields}`, not decoded. */
  params: Record<string, string>;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

/**
 * A route for other programs that takes no token and gets its body untouched, so `handle` must itself
 * prove who calls. It answers under any Host, as behind a proxy, and never to a web page.
 */
export interface OpenRoute<Output = unknown> {
  readonly name: string;
  readonly summary: string;
  /** Served both under /api/v1 and as it is. */
  readonly route: `POST /${string}`;
  /** The headers that a caller must send, each with its description. */
  readonly headers: Record<string, string>;
  readonly largestBody: number;
  readonly output: z.ZodType<Output>;
  handle(request: OpenRequest): Promise<Output>;
}

export const openRoutesPoint = defineExtensionPoint<OpenRoute>("open routes");
