import * as z from "zod";
import {
  defineOperation,
  fromCommand,
  type Journal,
  type Operation,
  type Secrets,
  type Store,
} from "#kernel";
import { BRAVE_KEY } from "./search-providers.ts";
import type { WebSettings } from "./section.ts";

interface KeyParts {
  store: Store;
  journal: Journal;
  secrets: Secrets;
  settings: WebSettings;
}

const provider = z.enum(["brave"]).describe("The search provider.");

export const keyOperations = ({ store, journal, secrets, settings }: KeyParts): Operation[] => [
  defineOperation({
    name: "web.connect",
    summary: "Search the web with a provider that needs a key, which goes in the secret store.",
    route: "PUT /web/providers/{provider}",
    input: z.strictObject({
      provider,
      key: z
        .string()
        .trim()
        .regex(/^[!-~]{1,512}$/, "give the key alone, as the provider shows it")
        .meta({ description: "The provider's API key.", ...fromCommand("stdin") }),
    }),
    output: z.object({ provider }),
    command: { arguments: ["provider"], say: "The key for {provider} is stored." },
    async handler({ provider, key }, { notice }) {
      await store.commit(() => journal.append("web.connected", { provider }));
      await secrets.set(BRAVE_KEY, key);
      if (settings.searxng_url) notice("Searches still go to SearXNG while web.searxng_url is set.");
      return { provider };
    },
  }),
  defineOperation({
    name: "web.disconnect",
    summary: "Forget a search provider's key.",
    route: "DELETE /web/providers/{provider}",
    input: z.strictObject({ provider }),
    output: z.object({ provider }),
    command: { arguments: ["provider"], say: "The key for {provider} is forgotten." },
    async handler({ provider }) {
      await store.commit(() => journal.append("web.disconnected", { provider }));
      await secrets.delete(BRAVE_KEY);
      return { provider };
    },
  }),
];
