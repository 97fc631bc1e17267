import { ERRORS, type JsonSchema, type Operation, toJsonSchema, VERSION } from "#kernel";
import type { OpenRoute } from "./index.ts";
import { API_PREFIX } from "./section.ts";

const json = (schema: unknown): Record<string, unknown> => ({ "application/json": { schema } });
const eventStream = { "text/event-stream": { schema: { type: "string" } } };

const errorSchema: JsonSchema = {
  type: "object",
  required: ["error"],
  properties: {
    error: {
      type: "object",
      required: ["code", "message"],
      properties: { code: { type: "string", examples: Object.keys(ERRORS) }, message: { type: "string" } },
    },
  },
};

const failure = { description: "A coded error.", content: json({ $ref: "#/components/schemas/Error" }) };

function describe({ name, summary, route, input, output }: Operation): Record<string, unknown> {
  const { properties = {}, required = [] } = toJsonSchema(input);
  const inPath = (field: string): boolean => route.includes(`{${field}}`);
  const hasBody = !/^(GET|DELETE) /.test(route);
  const fields = Object.entries(properties);
  const inBody = hasBody ? fields.filter(([field]) => !inPath(field)) : [];
  const body = {
    type: "object",
    properties: Object.fromEntries(inBody),
    required: required.filter((field) => !inPath(field)),
    additionalProperties: false,
  };
  return {
    operationId: name,
    summary,
    security: name === "health" ? [] : undefined,
    parameters: fields
      .filter(([field]) => inPath(field) || !hasBody)
      .map(([field, schema]) => ({
        name: field,
        in: inPath(field) ? "path" : "query",
        required: required.includes(field),
        schema,
      })),
    requestBody: inBody.length > 0 ? { required: body.required.length > 0, content: json(body) } : undefined,
    responses: {
      200: {
        description: "The result.",
        content: { ...json(toJsonSchema(output, "output")), ...eventStream },
      },
      default: failure,
    },
  };
}

function describeOpen({
  name,
  summary,
  route,
  headers,
  largestBody,
  output,
}: OpenRoute): Record<string, unknown> {
  const text = { required: true, schema: { type: "string" } };
  return {
    operationId: name,
    summary,
    description: `Also served without ${API_PREFIX}.`,
    security: [],
    parameters: [
      ...[...route.matchAll(/\{(\w+)\}/g)].map(([, field]) => ({ name: field, in: "path", ...text })),
      ...Object.entries(headers).map(([header, description]) => ({
        name: header,
        in: "header",
        description,
        ...text,
      })),
    ],
    requestBody: { description: `At most ${largestBody} bytes.`, content: { "*/*": {} } },
    responses: {
      200: { description: "The result.", content: json(toJsonSchema(output, "output")) },
      default: failure,
    },
  };
}

export function buildOpenApi(
  operations: readonly Operation[],
  openRoutes: readonly OpenRoute[],
): Record<string, unknown> {
  const paths: Record<string, Record<string, unknown>> = {
    [`${API_PREFIX}/events`]: {
      get: {
        operationId: "events",
        summary: "Every event of the runtime, as server-sent events.",
        responses: { 200: { description: "A stream that stays open.", content: eventStream } },
      },
    },
  };
  function add(route: string, description: unknown): void {
    const [method = "", path] = route.split(" ");
    paths[API_PREFIX + path] = { ...paths[API_PREFIX + path], [method.toLowerCase()]: description };
  }
  for (const operation of operations) add(operation.route, describe(operation));
  for (const open of openRoutes) add(open.route, describeOpen(open));
  return {
    openapi: "3.1.0",
    info: { title: "Apollia", version: VERSION },
    security: [{ token: [] }],
    components: {
      securitySchemes: { token: { type: "http", scheme: "bearer" } },
      schemas: { Error: errorSchema },
    },
    paths,
  };
}
