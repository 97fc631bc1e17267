import { isProbablyReaderable, Readability } from "@mozilla/readability";
import TurndownService from "turndown";
import { type HtmlDocument, type HtmlElement, parsePage, textOf } from "./html.ts";

const UNSEEN = "script, style, template, svg, iframe, title, meta, link, base";
/** An article with less than this share of the page's text is more likely one box of a listing. */
const SMALLEST_SHARE = 0.25;
/** Readability rereads each subtree several times, which a page with more elements makes too slow. */
const MOST_ELEMENTS_FOR_ARTICLE = 30_000;
const MOST_SIBLINGS = 256;
const ENDS_LINE = /^(p|div|br|li|tr|d[dlt]|h[1-6]|[ou]l|pre|table|section|article)$/i;

const markdown = new TurndownService({ headingStyle: "atx", codeBlockStyle: "fenced" })
  .addRule("image", { filter: "img", replacement: (_text, node) => node.getAttribute("alt") ?? "" })
  .addRule("cell", {
    filter: ["td", "th"],
    replacement: (text) => ` ${text.replace(/\s+/g, " ").trim().replaceAll("|", "\\|")} |`,
  })
  .addRule("item", {
    filter: "li",
    replacement: (text, node) =>
      `\n${node.getAttribute("data-marker") ?? "-"} ${text.trim().replaceAll("\n", "\n  ")}\n`,
  })
  .addRule("row", { filter: "tr", replacement: (text) => `\n|${text}\n` })
  .addRule("rows", { filter: ["thead", "tbody", "tfoot"], replacement: (text) => text });
// A model reads the result and nothing renders it, so backslashes would only alter what it quotes.
markdown.escape = (text) => text;

function resolveLinks(body: HtmlElement, address: string): void {
  const base = URL.parse(body.querySelector("base[href]")?.getAttribute("href") ?? "", address)?.href;
  for (const link of body.querySelectorAll("a[href]")) {
    const href = link.getAttribute("href") ?? "";
    const target = href.startsWith("#") ? null : URL.parse(href, base ?? address);
    if (target && /^(https?|mailto):$/.test(target.protocol)) link.setAttribute("href", target.href);
    else link.removeAttribute("href");
    link.removeAttribute("title");
  }
}

/** Turndown copies all that it has written for each next sibling, so long runs of them go into plain wrappers. */
function groupSiblings(document: HtmlDocument, root: HtmlElement): void {
  for (const parent of [root, ...root.querySelectorAll(":not(pre, code)")]) {
    const children = parent.childNodes;
    let start = 0;
    for (const [index, child] of children.entries()) {
      // A wrapper ends a line, so it closes only where one ends anyway.
      if (index - start < MOST_SIBLINGS || !ENDS_LINE.test(child.nodeName)) continue;
      const group = document.createElement("div");
      child.after(group);
      for (const member of children.slice(start, index + 1)) group.append(member);
      start = index + 1;
    }
  }
}

/** Turndown's own rule searches the list for each item. */
function numberItems(root: HtmlElement): void {
  for (const list of root.querySelectorAll("ol")) {
    let number = Number.parseInt(list.getAttribute("start") ?? "", 10) || 1;
    for (const item of list.childNodes)
      if (item.nodeName === "LI") item.setAttribute("data-marker", `${number++}.`);
  }
}

function findArticle(document: HtmlDocument): string | undefined {
  const { body } = document;
  if (body.querySelectorAll("*").length > MOST_ELEMENTS_FOR_ARTICLE || !isProbablyReaderable(document))
    return undefined;
  const whole = textOf(body).length;
  // Readability takes apart the document that it is given.
  const article = new Readability(parsePage(body.innerHTML)).parse();
  const kept = article?.textContent?.replace(/\s+/g, " ").length ?? 0;
  return kept >= whole * SMALLEST_SHARE ? (article?.content ?? undefined) : undefined;
}

/** The page's article where it has one, and else all of it. */
export function toMarkdown(html: string, address: string): string {
  const page = parsePage(html);
  const title = textOf(page.body.querySelector("title"));
  resolveLinks(page.body, address);
  for (const element of page.body.querySelectorAll(UNSEEN)) element.remove();

  const article = findArticle(page);
  const document = article === undefined ? page : parsePage(article);
  numberItems(document.body);
  groupSiblings(document, document.body);
  const text =
    markdown.turndown(document.body) || "[The page has no text. It may need JavaScript to show any.]";
  return `${title && !text.startsWith(`# ${title}\n`) ? `# ${title}\n\n` : ""}${text}\n`;
}
