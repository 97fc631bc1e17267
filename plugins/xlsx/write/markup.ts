// Edits XML as text, so that all that is not changed keeps its spelling. saxen gives no offsets to do that with.
import { decodeXml } from "../xml.ts";

export interface Tag {
  name: string;
  /** With its colon, or empty. */
  prefix: string;
  kind: "open" | "close" | "empty";
  text: string;
  start: number;
  end: number;
}

export interface Element {
  prefix: string;
  /** Its opening tag, spelled as one even if the element closes itself. */
  tag: string;
  content: string;
  text: string;
  start: number;
  end: number;
}

export const DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n';

/** One that is cut short takes the rest of the text, which may be a piece of a stream. */
const NOT_MARKUP = String.raw`!--[^]*?(?:-->|$)|!\[CDATA\[[^]*?(?:\]\]>|$)|\?[^]*?(?:\?>|$)`;
const ATTRIBUTES = `[^<>"']*(?:(?:"[^"<]*"|'[^'<]*')[^<>"']*)*`;
const ATTRIBUTE = /\s([^\s=<>"']+)\s*=\s*("[^"]*"|'[^']*')/g;
const patterns = new Map<string, RegExp>();

/** The next tag with one of these names, separated by "|", under any prefix. */
export function findTag(xml: string, names: string, from = 0): Tag | undefined {
  let pattern = patterns.get(names);
  if (!pattern) {
    pattern = new RegExp(`<(?:${NOT_MARKUP}|(/?)([^\\s<>/:!?]+:)?(${names})(?=[\\s/>])${ATTRIBUTES}>)`, "g");
    patterns.set(names, pattern);
  }
  pattern.lastIndex = from;
  for (let match = pattern.exec(xml); match; match = pattern.exec(xml)) {
    const { 0: text, 1: slash, 2: prefix = "", 3: name, index: start } = match;
    if (name === undefined) continue;
    const kind = slash ? "close" : text.endsWith("/>") ? "empty" : "open";
    return { name, prefix, kind, text, start, end: start + text.length };
  }
  return undefined;
}

export const asOpening = ({ kind, text }: Tag): string => (kind === "empty" ? `${text.slice(0, -2)}>` : text);

/** Gives undefined if the element does not end in this text. It must not hold one of its own name. */
export function elementAt(xml: string, open: Tag): Element | undefined {
  const close = open.kind === "empty" ? open : findTag(xml, open.name, open.end);
  if (!close) return undefined;
  const { prefix, start } = open;
  const content = xml.slice(open.end, close.start);
  return { prefix, tag: asOpening(open), content, text: xml.slice(start, close.end), start, end: close.end };
}

export function* findElements(xml: string, names: string): Generator<Element, undefined> {
  for (let open = findTag(xml, names); open; ) {
    const element = elementAt(xml, open);
    if (!element) return;
    yield element;
    open = findTag(xml, names, element.end);
  }
}

export const findElement = (xml: string, name: string): Element | undefined =>
  findElements(xml, name).next().value;

/** `change` gives an element's new text, or undefined to keep it. */
export function replaceElements(
  xml: string,
  names: string,
  change: (element: Element) => string | undefined,
): string {
  let [result, position] = ["", 0];
  for (const element of findElements(xml, names)) {
    result += xml.slice(position, element.start) + (change(element) ?? element.text);
    position = element.end;
  }
  return result + xml.slice(position);
}

/** An element's text, from its opening tag and its content. */
export const spell = (tag: string, content: string): string =>
  content === "" ? `${tag.slice(0, -1)}/>` : `${tag}${content}</${/[^\s<>]+/.exec(tag)?.[0]}>`;

function findAttribute(tag: string, name: string): RegExpExecArray | null {
  ATTRIBUTE.lastIndex = 0;
  let match = ATTRIBUTE.exec(tag);
  while (match && match[1] !== name) match = ATTRIBUTE.exec(tag);
  return match;
}

export function attribute(tag: string, name: string): string | undefined {
  const quoted = findAttribute(tag, name)?.[2];
  return quoted && decodeXml(quoted.slice(1, -1));
}

/** Sets attributes of an opening tag to values that are already escaped. undefined removes one. */
export function withAttributes(tag: string, values: Record<string, string | number | undefined>): string {
  let result = tag;
  for (const [name, value] of Object.entries(values)) {
    const match = findAttribute(result, name);
    const start = match?.index ?? result.length - 1;
    const spelled = value === undefined ? "" : ` ${name}="${value}"`;
    result = result.slice(0, start) + spelled + result.slice(start + (match?.[0].length ?? 0));
  }
  return result;
}

/** Parts are always written in UTF-8. */
export const declareUtf8 = (xml: string): string =>
  xml.replace(/^(<\?xml[^>]*?["'])utf-16(?:le)?/i, "$1UTF-8");

const ENTITIES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;" };
/** What XML cannot hold or would change, and an underscore that would read as the start of an escape. */
const UNSAFE_IN_TEXT = /[&<>]|[^\t\n -\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]|_(?=x[\da-fA-F]{4})/gu;

const escapeCharacter = (character: string): string =>
  ENTITIES[character] ?? `_x${character.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}_`;

export const escapeText = (text: string): string => text.replace(UNSAFE_IN_TEXT, escapeCharacter);
export const escapeAttribute = (text: string): string =>
  escapeText(text).replace(/["\t\n]/g, escapeCharacter);
