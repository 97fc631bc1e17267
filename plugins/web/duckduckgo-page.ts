import type { Conversions } from "./conversion.ts";
import { parsePage, textOf } from "./html.ts";

/** A result's link either names its page, or passes through DuckDuckGo with the page in `uddg`. */
function targetOf(href: string, base: string): string {
  const link = URL.parse(href, base);
  const isRelay = link && /(^|\.)duckduckgo\.com$/.test(link.hostname) && link.pathname === "/l/";
  return (isRelay ? link.searchParams.get("uddg") : link?.href) ?? "";
}

/** A page with no result counts as an empty list only if it says so: otherwise its layout has changed. */
export function readResults(html: string, address: string): Conversions["duckduckgo"] {
  const { body } = parsePage(html);
  if (body.querySelector("#challenge-form")) return "challenge";
  const hits = body.querySelectorAll(".web-result:not(.result--ad)").flatMap((result) => {
    const link = result.querySelector("a.result__a[href]");
    if (!link) return [];
    const url = targetOf(link.getAttribute("href") ?? "", address);
    return { url, title: textOf(link), snippet: textOf(result.querySelector(".result__snippet")) };
  });
  if (body.querySelector(".no-results, .result--no-result")) return [];
  return hits.length > 0 ? hits : "unknown";
}
