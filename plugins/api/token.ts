import { randomBytes } from "node:crypto";
import * as z from "zod";
import {
  ApolliaError,
  defineStandalone,
  type Home,
  isLoopback,
  type Journal,
  noInput,
  prepareHome,
  readOptionalText,
  replaceFile,
  type Store,
  sha256,
} from "#kernel";

export const TOKEN_MIGRATION =
  "CREATE TABLE api_token (id INTEGER PRIMARY KEY CHECK (id = 1), hash TEXT NOT NULL) STRICT;";

const SHORTEST_OPEN_TOKEN = 16;

async function createToken(home: Home): Promise<string> {
  const token = randomBytes(32).toString("hex");
  await replaceFile(home.token, `${token}\n`, { mode: 0o600 });
  return token;
}

/** On loopback a missing token is made. Beyond it, opening the API takes a deliberate token. */
export async function loadToken(home: Home, bind: string): Promise<string> {
  const token = (await readOptionalText(home.token))?.trim() ?? "";
  if (isLoopback(bind)) return token || createToken(home);
  if (token.length >= SHORTEST_OPEN_TOKEN) return token;
  throw new ApolliaError(
    "api_token_required",
    `api.bind is ${bind}, which other machines can reach, and ${home.token} holds no token of ${SHORTEST_OPEN_TOKEN} characters or more. Run: apollia-os token create`,
  );
}

/** The token's file changes without a runtime, so the change is journaled at the start where it takes effect. */
export function noteToken(store: Store, journal: Journal, token: string): void {
  const hash = sha256(token);
  const known = store.database.prepare("SELECT hash FROM api_token").pluck().get();
  if (known === hash) return;
  store.defer(() => {
    store.database.prepare("REPLACE INTO api_token VALUES (1, ?)").run(hash);
    if (known !== undefined) journal.append("api.token_changed", {});
  });
}

export const tokenOperation = defineStandalone({
  name: "token.create",
  summary: "Replace the API's bearer token. A running runtime keeps the old one until it restarts.",
  route: "POST /token",
  input: noInput,
  output: z.object({ file: z.string() }),
  command: { say: "A new token is in {file}. It applies when the runtime next starts." },
  async handler(_input, _call, { home }) {
    prepareHome(home);
    await createToken(home);
    return { file: home.token };
  },
});
