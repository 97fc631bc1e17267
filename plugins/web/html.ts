import { parseHTML } from "linkedom";

/** The little that is used of the DOM, whose own types would bring a browser's globals into the whole project. */
export interface HtmlElement {
  readonly nodeName: string;
  readonly childNodes: readonly HtmlElement[];
  textContent: string;
  innerHTML: string;
  getAttribute(name: string): string | null;
  setAttribute(name: string, value: string): void;
  removeAttribute(name: string): void;
  querySelector(selector: string): HtmlElement | null;
  querySelectorAll(selector: string): HtmlElement[];
  append(node: HtmlElement): void;
  after(node: HtmlElement): void;
  remove(): void;
}

export interface HtmlDocument {
  readonly body: HtmlElement;
  createElement(name: string): HtmlElement;
}

/** Everything lands in the body: HTML lets a page leave these tags out, and linkedom does not supply them. */
export function parsePage(html: string): HtmlDocument {
  const content = html.replace(/<\/?(?:!doctype|html|head|body)(?=[\s>])[^<>]*>/gi, "");
  return parseHTML(`<html><head></head><body>${content}</body></html>`).document;
}

export const textOf = (element: HtmlElement | null): string =>
  element?.textContent.replace(/\s+/g, " ").trim() ?? "";
