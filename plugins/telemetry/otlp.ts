import { PRODUCT, VERSION } from "#kernel";

/** Numbers are whole. What is undefined or null is left out. */
export type Attributes = Record<string, string | number | undefined | null>;

export interface Span {
  traceId: string;
  spanId: string;
  parentSpanId?: string;
  name: string;
  kind: "internal" | "client";
  /** Both in milliseconds since the epoch. */
  start: number;
  end: number;
  attributes: Attributes;
  error?: { code: string; message?: string };
}

const KINDS = { internal: 1, client: 3 };
const STATUS_ERROR = 2;

const nanoseconds = (milliseconds: number): string => `${Math.round(milliseconds * 1000)}000`;

/** A collector refuses a whole request over one string that is not valid Unicode. */
const encodeAttributes = (attributes: Attributes): unknown[] =>
  Object.entries(attributes).flatMap(([key, value]): unknown[] => {
    if (typeof value === "string") return [{ key, value: { stringValue: value.toWellFormed() } }];
    return typeof value === "number" ? [{ key, value: { intValue: String(value) } }] : [];
  });

/** OTLP's JSON: ids in hexadecimal, enumerations as numbers, 64-bit numbers as strings. */
export function encodeSpan({ kind, start, end, attributes, error, ...identity }: Span): string {
  return JSON.stringify({
    ...identity,
    kind: KINDS[kind],
    startTimeUnixNano: nanoseconds(start),
    endTimeUnixNano: nanoseconds(Math.max(start, end)),
    attributes: encodeAttributes({ ...attributes, "error.type": error?.code }),
    status: error && { code: STATUS_ERROR, message: error.message?.toWellFormed() },
  });
}

export function encodeRequest(spans: string[]): string {
  const attributes = encodeAttributes({ "service.name": PRODUCT, "service.version": VERSION });
  const scope = JSON.stringify({ name: PRODUCT, version: VERSION });
  return `{"resourceSpans":[{"resource":${JSON.stringify({ attributes })},"scopeSpans":[{"scope":${scope},"spans":[${spans.join(",")}]}]}]}`;
}

export function tracesAddress(endpoint: string): URL {
  const url = new URL(endpoint);
  url.pathname = url.pathname.replace(/(\/v1\/traces)?\/?$/, "/v1/traces");
  return url;
}
