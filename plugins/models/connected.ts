import * as z from "zod";
import {
  ApolliaError,
  codeOf,
  createId,
  defineOperation,
  type Egress,
  enforce,
  fromCommand,
  isLoopback,
  messageOf,
  type Operation,
  type OperationCall,
  type Policy,
  parseJson,
  type Secrets,
} from "#kernel";
import { type ModelKind, type Models, modelNameField, modelSummarySchema } from "./index.ts";

export interface Connection {
  url: string;
  model: string;
  contextTokens: number;
  slots: number;
  /** Its name in the secret store. Each key has a new one, so a key never follows a name to another address. */
  secret?: string;
}

/** Used when the server does not say. If it is too high, the server's refusal makes the run send less. */
const ASSUMED_CONTEXT = 32_768;

export function connectedKind(egress: Egress, secrets: Secrets, policy: Policy): ModelKind<Connection> {
  return {
    name: "connected",
    describe: ({ url, model }) => `${model} at ${url}`,
    discard: async ({ secret }) => (secret ? secrets.delete(secret) : undefined),
    open(name, { url, model, contextTokens, slots, secret }) {
      enforce(policy.forbidsModelServer(url));
      const endpoint = {
        client: egress.operator,
        url: new URL(`${url}/chat/completions`),
        model,
        release() {},
        explainFailure: async ({ cause }: ApolliaError) =>
          new ApolliaError(
            "model_unreachable",
            `The server of "${name}" at ${url} is unreachable or broke off (${messageOf(cause)}). Check that it runs, or correct its address with: apollia-os model connect`,
          ),
      };
      let key: string | undefined;
      return {
        contextTokens,
        slots,
        remote: !isLoopback(endpoint.url.hostname),
        async acquire() {
          if (secret) key ??= await secrets.get(secret);
          return { ...endpoint, key };
        },
      };
    },
  };
}

const baseUrl = z
  .string()
  .refine((text) => {
    const url = URL.parse(text);
    return (
      url !== null &&
      /^https?:$/.test(url.protocol) &&
      /\/v1\/?$/.test(url.pathname) &&
      !url.search &&
      !url.hash
    );
  }, "give the server's base address, ending in /v1, such as http://127.0.0.1:1234/v1")
  .refine(
    (text) => !URL.parse(text)?.username && !URL.parse(text)?.password,
    "pass the key with --key-stdin, not in the address",
  );

const size = z.int().min(512).optional().catch(undefined);
const listing = z.object({
  data: z.array(
    z.object({
      id: z.string(),
      max_model_len: size,
      context_length: size,
      meta: z.object({ n_ctx: size }).nullish(),
    }),
  ),
});

/** Asks the server what it serves. It may simply not be up yet, so a failure is a notice. */
async function probeContext(
  egress: Egress,
  { url, model, key }: { url: string; model: string; key?: string },
  call: OperationCall,
): Promise<number | undefined> {
  try {
    const response = await egress.operator.request(`${url}/models`, {
      headers: key ? { authorization: `Bearer ${key}` } : {},
      signal: AbortSignal.timeout(3000),
      maxBytes: 8 * 2 ** 20,
    });
    const served = listing.safeParse(parseJson(await response.text())).data?.data ?? [];
    if (response.status === 401 || response.status === 403)
      call.notice(`${url} wants a valid key. Pass it with --key-stdin.`);
    else if (served.length === 0)
      call.notice(`${url}/models lists no model (${response.status}). Check the address.`);
    const entry = served.find(({ id }) => id === model);
    if (!entry && served.length > 0) {
      call.notice(
        `${url} does not list "${model}". It lists: ${served
          .slice(0, 10)
          .map(({ id }) => id)
          .join(", ")}`,
      );
    }
    return entry?.max_model_len ?? entry?.context_length ?? entry?.meta?.n_ctx;
  } catch (error) {
    if (error instanceof ApolliaError && error.code === "egress_refused") throw error;
    call.notice(`${url} does not answer yet. The model is saved all the same.`);
    return undefined;
  }
}

export function connectOperation(
  models: Models,
  egress: Egress,
  secrets: Secrets,
  policy: Policy,
): Operation {
  return defineOperation({
    name: "model.connect",
    summary: "Add a model that an OpenAI-compatible server runs, or change its connection.",
    route: "PUT /models/{name}",
    input: z.strictObject({
      name: modelNameField.describe("The name to know it by."),
      url: baseUrl.describe("The server's base address, ending in /v1."),
      model: z.string().min(1).max(300).describe("The model's id on that server."),
      default: z.boolean().default(false).describe("Make it the default model."),
      key: z
        .string()
        .regex(/^[\x21-\x7e]{1,4096}$/, "give the key alone, on one line")
        .optional()
        .meta({ description: "The server's API key. It goes to the secret store.", ...fromCommand("stdin") }),
      context: z
        .int()
        .min(512)
        .optional()
        .describe(`Context size in tokens. By default the server's, or ${ASSUMED_CONTEXT}.`),
      slots: z.int().min(1).max(256).default(64).describe("How many tasks may use it at once."),
    }),
    output: modelSummarySchema,
    command: { arguments: ["name"] },
    async handler({ name, model, key, context, slots, ...input }, call) {
      const url = input.url.replace(/\/$/, "");
      enforce(policy.forbidsModelServer(url));
      const reported = await probeContext(egress, { url, model, key }, call);
      const { hostname } = new URL(url);
      if (!isLoopback(hostname)) call.notice(`What agents read with this model is sent to ${hostname}.`);
      const secret = key === undefined ? undefined : createId("model-key");
      if (secret && key) await secrets.set(secret, key);
      const connection: Connection = {
        url,
        model,
        contextTokens: context ?? reported ?? ASSUMED_CONTEXT,
        slots,
        secret,
      };
      return models.save(name, "connected", connection, input.default).catch(async (error: unknown) => {
        if (secret && codeOf(error) === "already_exists") await secrets.delete(secret);
        throw error;
      });
    },
  });
}
