import * as z from "zod";
import { ApolliaError, clip, type Egress, parseJson, type Secrets } from "#kernel";
import type { Documents } from "#plugins/documents";
import { convert, type Hit } from "./conversion.ts";
import { createDownloader, type Download } from "./download.ts";
import type { WebSettings } from "./section.ts";

export type Search = (query: string, signal: AbortSignal) => Promise<Hit[]>;

interface SearchParts {
  egress: Pick<Egress, "public" | "operator">;
  secrets: Pick<Secrets, "get">;
  documents: Documents;
  settings: Pick<WebSettings, "searxng_url">;
}

export const BRAVE_KEY = "web:brave";

const DUCKDUCKGO = "https://html.duckduckgo.com/html/";
const BRAVE = "https://api.search.brave.com/res/v1/web/search";
const SET_KEY = "apollia-os web connect brave --key-stdin";
const OTHER_PROVIDERS = `The person can set up SearXNG (apollia-os config set web.searxng_url ADDRESS) or Brave (${SET_KEY}).`;
const maxBytes = 4e6;

const text = z.string().catch("");
const searxngAnswer = z.object({
  results: z.array(z.object({ url: text, title: text, content: text })),
  unresponsive_engines: z.array(z.unknown()).catch([]),
});
const braveAnswer = z.object({
  type: z.literal("search"),
  web: z.object({ results: z.array(z.object({ url: text, title: text, description: text })) }).nullish(),
});

const failure = (message: string): ApolliaError => new ApolliaError("tool_failed", message);

function readAnswer<T>(provider: string, schema: z.ZodType<T>, answer: Download, advice: string): T {
  if (answer.status === 429) throw failure(`${provider} is getting too many searches. Try again later.`);
  if (answer.status !== 200) throw failure(`${provider} answered with status ${answer.status}. ${advice}`);
  const { data } = schema.safeParse(parseJson(answer.bytes.toString()));
  if (data) return data;
  throw failure(`${provider} answered with something other than search results. ${advice}`);
}

/**
 * One provider gets the query, and its failure never passes the query on to another. No redirect is followed:
 * a query with a `!bang` would have the provider send it to a site of the model's choice.
 */
export function createSearch({ egress, secrets, documents, settings }: SearchParts): Search {
  const fromPublic = createDownloader(egress.public);

  async function askSearxng(base: string, q: string, signal: AbortSignal): Promise<Hit[]> {
    const url = new URL(base);
    url.pathname = url.pathname.replace(/(\/search)?\/?$/, "/search");
    url.searchParams.set("q", q);
    url.searchParams.set("format", "json");
    const answer = await createDownloader(egress.operator)(url, { signal, maxBytes });
    const advice =
      "The person should check web.searxng_url, and that its settings.yml lists json under search.formats.";
    const { results, unresponsive_engines: silent } = readAnswer("SearXNG", searxngAnswer, answer, advice);
    if (results.length === 0 && silent.length > 0)
      throw failure(
        `SearXNG found nothing, and some of its engines failed: ${clip(silent.join("; "), 300)}.`,
      );
    return results.map(({ url, title, content }) => ({ url, title, snippet: content }));
  }

  async function askBrave(key: string, q: string, signal: AbortSignal): Promise<Hit[]> {
    const url = `${BRAVE}?${new URLSearchParams({ q, count: "10", text_decorations: "false" })}`;
    const headers = { accept: "application/json", "x-subscription-token": key };
    const answer = await fromPublic(url, { headers, signal, maxBytes });
    const { web } = readAnswer("Brave", braveAnswer, answer, `The person should check its key: ${SET_KEY}`);
    return (web?.results ?? []).map(({ url, title, description }) => ({ url, title, snippet: description }));
  }

  async function askDuckDuckGo(q: string, signal: AbortSignal): Promise<Hit[]> {
    const answer = await fromPublic(DUCKDUCKGO, {
      method: "POST",
      headers: { "content-type": "application/x-www-form-urlencoded" },
      body: new URLSearchParams({ q, b: "" }).toString(),
      signal,
      maxBytes,
    });
    if (answer.location) throw failure("DuckDuckGo took the query for a shortcut. Search with plain words.");
    const found =
      answer.status === 200 ? await convert(documents, "duckduckgo", answer, signal) : "challenge";
    if (Array.isArray(found)) return found;
    throw failure(
      found === "challenge"
        ? `DuckDuckGo refused the search (status ${answer.status}), as it does when it takes the caller for a robot. Do not try again now. ${OTHER_PROVIDERS}`
        : `DuckDuckGo's page has changed, and its results cannot be read. ${OTHER_PROVIDERS}`,
    );
  }

  return async (query, signal) => {
    if (settings.searxng_url) return askSearxng(settings.searxng_url, query, signal);
    const key = await secrets.get(BRAVE_KEY);
    return key ? askBrave(key, query, signal) : askDuckDuckGo(query, signal);
  };
}
