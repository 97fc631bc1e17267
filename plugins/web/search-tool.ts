import { unescape as percentDecode } from "node:querystring";
import { domainToUnicode } from "node:url";
import * as z from "zod";
import { defineTool, type Permissions, type Store, type Tool } from "#kernel";
import { coveredBy, parseAddress } from "./addresses.ts";
import { withDeadline } from "./download.ts";
import { WEB_READ } from "./read-tool.ts";
import type { Search } from "./search-providers.ts";
import type { WebSettings } from "./section.ts";

interface SearchToolParts {
  store: Store;
  permissions: Permissions;
  settings: WebSettings;
  search: Search;
}

const MOST_HITS = 10;

const fold = (text: string): string =>
  percentDecode(text)
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]/gu, "");

/**
 * Whether the provider may have made this address from the query instead of finding it: the query names its host,
 * or stands in its query string. The model would then have chosen the address, so nothing vouches for it.
 */
export function echoesQuery(url: URL, query: string): boolean {
  const asked = fold(query);
  const host = url.hostname.replace(/^www\./, "");
  const namesHost = [host, domainToUnicode(host)].some((spelling) => asked.includes(fold(spelling)));
  return namesHost || fold(url.search).includes(asked);
}

const oneLine = (text: string, length: number): string =>
  text.slice(0, length).replace(/\s+/g, " ").trim().toWellFormed();

export function searchTool({ store, permissions, settings, search }: SearchToolParts): Tool {
  return defineTool({
    name: "web_search",
    description: "Search the web. Gives titles, addresses and excerpts.",
    family: "read",
    wayOut: true,
    brings: "untrusted",
    subjectKind: "text",
    input: z.strictObject({ query: z.string().trim().min(1).max(400) }),
    subject: ({ query }) => ({ kind: "text", value: query }),
    async run({ query }, _subject, scope) {
      const hits = await withDeadline(settings.timeout_secs, scope.signal, (signal) => search(query, signal));
      const isDenied = coveredBy(permissions, scope.agent, WEB_READ, "deny");
      const shown = new Map<string, string>();
      let room = scope.resultLimit;
      for (const { url, title, snippet } of hits) {
        const address = parseAddress(url)?.href;
        if (!address || shown.has(address) || isDenied(address)) continue;
        const entry = [oneLine(title, 200), address, oneLine(snippet, 300)].filter(Boolean).join("\n");
        if (shown.size === MOST_HITS || (entry.length > room && shown.size > 0)) break;
        shown.set(address, entry);
        room -= entry.length + 2;
      }
      // Only the results' own addresses: one inside a title or an excerpt is a stranger's text.
      const found = [...shown.keys()].filter((address) => !echoesQuery(new URL(address), query));
      store.defer(() => permissions.marks.vouch(scope.thread, found));
      return [...shown.values()].join("\n\n") || "No result. Try other words.";
    },
  });
}
