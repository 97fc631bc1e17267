import * as z from "zod";
import {
  type ApolliaError,
  defineExtensionPoint,
  defineService,
  type HttpClient,
  type JsonSchema,
  type ToolCall,
} from "#kernel";

/** Never changed once made: the client keeps each message's wire form for as long as it lives. */
export type Message =
  | { readonly role: "user"; readonly content: string }
  | { readonly role: "assistant"; readonly content: string; readonly calls: readonly ToolCall[] }
  | { readonly role: "tool"; readonly content: string; readonly callId: string };

export interface ToolSpec {
  name: string;
  description: string;
  parameters: JsonSchema;
}

export const samplingSchema = z
  .strictObject({
    temperature: z.number().min(0).max(2),
    top_p: z.number().gt(0).max(1),
    top_k: z.int().min(0),
    repetition_penalty: z.number().positive(),
    max_tokens: z.int().positive(),
    seed: z.int(),
    thinking: z.boolean(),
  })
  .partial();
export type Sampling = z.output<typeof samplingSchema>;

export interface ModelRequest {
  /** The one system message. Some templates refuse a second, so later notices go in a user or tool turn. */
  system: string;
  messages: readonly Message[];
  /** Pass the same array at each step: it is serialised once. */
  tools: readonly ToolSpec[];
  requireTool?: boolean;
  /** The form of the answer, which is validated. It is also enforced, unless there are tools, which that would shut out. */
  schema?: z.ZodType;
  sampling: Sampling;
}

export interface Usage {
  promptTokens: number;
  completionTokens: number;
  /** The prompt tokens that the server did not have to evaluate again. */
  cachedTokens: number;
}

export interface ModelReply {
  text: string;
  reasoning: string;
  calls: ToolCall[];
  usage?: Usage;
  /** With a schema and no call, one of these two: the answer, or why it does not fit. */
  value?: unknown;
  misfit?: string;
}

/** A `notice` is not the model's: it tells why its reply is late. */
export type DeltaListener = (kind: "text" | "reasoning" | "notice", text: string) => void;

export interface Capacity {
  /** For one request, prompt and reply together. */
  readonly contextTokens: number;
  /** How many requests it serves at once. */
  readonly slots: number;
}

export interface Model extends Capacity {
  /** It runs beyond this machine. */
  readonly remote?: boolean;
  readonly name: string;
  /** Where it runs or came from, which changes when its name is given to another model. */
  readonly source?: string;
  /** Throws on an empty reply, on a cut one (whose text is the error's `cause`), and `context_exceeded` when the caller should send less. */
  complete(request: ModelRequest, signal: AbortSignal, onDelta?: DeltaListener): Promise<ModelReply>;
}

/** An OpenAI-compatible server, held for one request. */
export interface Endpoint {
  client: HttpClient;
  /** Of /chat/completions. */
  url: URL;
  model: string;
  key?: string;
  /** Sampling that suits this server where the request sets none. */
  defaults?: Sampling;
  /** The error to report when the connection fails. */
  explainFailure(error: ApolliaError): Promise<ApolliaError>;
  release(): void;
}

export interface Backend extends Capacity {
  readonly remote?: boolean;
  acquire(signal: AbortSignal): Promise<Endpoint>;
}

/** A sort of model, such as `connected` or `local`. `details` is whatever it stored through `Models.save`. */
export interface ModelKind<Details = unknown> {
  readonly name: string;
  open(name: string, details: Details): Backend;
  /** Where it runs or came from, for lists. */
  describe(details: Details): string;
  /** Frees what a removed or replaced model held. */
  discard(details: Details): Promise<void>;
}

export const modelSummarySchema = z.object({
  name: z.string(),
  kind: z.string(),
  default: z.boolean(),
  source: z.string(),
});
export type ModelSummary = z.output<typeof modelSummarySchema>;

export const modelNameField = z
  .string()
  .regex(/^[A-Za-z0-9][\w.-]{0,99}$/, "use up to 100 letters, digits, dots, _ and -");

export interface Models {
  /** The named model, or the default one for null. There is no fallback from one model to another. */
  resolve(name: string | null): Model;
  list(): ModelSummary[];
  /** Adds a model, or replaces one of the same kind. The very first becomes the default. */
  save(name: string, kind: string, details: unknown, makeDefault: boolean): Promise<ModelSummary>;
  use(name: string): Promise<ModelSummary>;
  remove(name: string): Promise<void>;
}

export const modelsService = defineService<Models>("models");
export const modelKindsPoint = defineExtensionPoint<ModelKind>("model kinds");

/** The room kept for the reply, which is also the `max_tokens` sent: a local engine has no limit of its own. */
export function replyTokens({ contextTokens }: Capacity, sampling: Sampling): number {
  return Math.min(sampling.max_tokens ?? Math.min(8192, contextTokens >> 2), contextTokens >> 1);
}
