import { promisify } from "node:util";
import { ApolliaError, codeOf, formatBytes, type HttpClient, VERSION } from "#kernel";

export interface Download {
  /** After redirects. */
  url: string;
  status: number;
  /** The Content-Type header, or "". */
  type: string;
  location?: string;
  bytes: Buffer;
}

type Options = Parameters<HttpClient["request"]>[1];
export type Downloader = (url: URL | string, options: Options) => Promise<Download>;

export const MOST_REDIRECTS = 10;
const USER_AGENT = `Mozilla/5.0 (compatible; Apollia/${VERSION})`;

export const isSuccess = (status: number): boolean => status >= 200 && status < 300;

/** Some servers compress without being asked. The cap holds for what comes out too. */
async function inflate(bytes: Buffer, coding: string, maxOutputLength: number): Promise<Buffer> {
  if (bytes.length === 0 || !/^(gzip|x-gzip|deflate|br)$/.test(coding)) return bytes;
  const zlib = await import("node:zlib");
  try {
    const decompress = coding === "br" ? promisify(zlib.brotliDecompress) : promisify(zlib.unzip);
    return await decompress(bytes, { maxOutputLength });
  } catch (error) {
    throw codeOf(error) === "ERR_BUFFER_TOO_LARGE"
      ? new ApolliaError("response_too_large", `The answer inflates to over ${formatBytes(maxOutputLength)}.`)
      : new ApolliaError("network_failed", "The answer's compression is damaged. Try another address.");
  }
}

export function createDownloader(client: HttpClient): Downloader {
  return async (url, options) => {
    const headers = { "user-agent": USER_AGENT, ...options.headers };
    const response = await client.request(url, { ...options, headers });
    const chunks: Buffer[] = [];
    await response.read((chunk) => chunks.push(chunk));
    const coding = response.header("content-encoding")?.toLowerCase() ?? "";
    return {
      url: response.url.href,
      status: response.status,
      type: response.header("content-type") ?? "",
      location: response.header("location"),
      bytes: await inflate(Buffer.concat(chunks), coding, options.maxBytes),
    };
  };
}

/** Runs `work` under a signal that also aborts after `seconds`, with an error that the model can act on. */
export async function withDeadline<T>(
  seconds: number,
  outer: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const deadline = new AbortController();
  const message = `This took more than ${seconds} s (web.timeout_secs), so it was stopped. Try something else.`;
  const timer = setTimeout(() => deadline.abort(new ApolliaError("timeout", message)), seconds * 1000);
  try {
    return await work(AbortSignal.any([outer, deadline.signal]));
  } finally {
    clearTimeout(timer);
  }
}
