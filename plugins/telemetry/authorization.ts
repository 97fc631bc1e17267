import * as z from "zod";
import {
  ApolliaError,
  defineOperation,
  fromCommand,
  type Journal,
  type Operation,
  type Secrets,
  type Store,
} from "#kernel";

const SECRET = "telemetry.authorization";
const storedSchema = z.object({ origin: z.string(), value: z.string() });

interface AuthorizationParts {
  store: Store;
  journal: Journal;
  secrets: Secrets;
}

/** The header is kept with the origin that it was given for, so that a later endpoint never receives it. */
export function createAuthorization(
  { store, journal, secrets }: AuthorizationParts,
  url: URL | undefined,
): { read(): Promise<string | undefined>; operations: Operation[] } {
  let known: { value?: string } | undefined;

  async function read(): Promise<string | undefined> {
    if (known) return known.value;
    const text = await secrets.get(SECRET);
    const stored = text === undefined ? undefined : storedSchema.parse(JSON.parse(text));
    known ??= { value: stored?.origin === url?.origin ? stored?.value : undefined };
    return known.value;
  }

  const connect = defineOperation({
    name: "telemetry.connect",
    summary: "Give the trace collector's Authorization header, which goes in the secret store.",
    route: "PUT /telemetry/authorization",
    input: z.strictObject({
      authorization: z
        .string()
        .trim()
        .regex(/^[ -~]{1,4096}$/, "give the header's value on one line, such as: Bearer TOKEN")
        .meta({ description: "The header's value, such as Bearer TOKEN.", ...fromCommand("stdin") }),
    }),
    output: z.object({ host: z.string() }),
    command: { say: "The header for {host} is stored." },
    async handler({ authorization: value }) {
      if (!url) {
        throw new ApolliaError(
          "invalid_input",
          "This runtime has no collector. Run: apollia-os config set telemetry.endpoint URL, then apollia-os stop",
        );
      }
      await store.commit(() => journal.append("telemetry.connected", { host: url.host }));
      await secrets.set(SECRET, JSON.stringify({ origin: url.origin, value }));
      known = { value };
      return { host: url.host };
    },
  });

  const disconnect = defineOperation({
    name: "telemetry.disconnect",
    summary: "Forget the trace collector's Authorization header.",
    route: "DELETE /telemetry/authorization",
    input: z.strictObject({}),
    output: z.object({}),
    command: { say: "The header is forgotten." },
    async handler(_input, { notice }) {
      await store.commit(() => journal.append("telemetry.disconnected", {}));
      await secrets.delete(SECRET);
      known = {};
      if (url) notice("Traces are still sent while telemetry.endpoint is set.");
      return {};
    },
  });

  return { read, operations: [connect, disconnect] };
}
