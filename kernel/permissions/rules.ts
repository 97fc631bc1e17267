import { existsSync } from "node:fs";
import { isAbsolute, resolve } from "node:path";
import { unescape as percentDecode } from "node:querystring";
import { ApolliaError } from "../errors.ts";
import { expandTilde, isWithin, mayBeWithin, resolveRealPath } from "../paths.ts";
import { mayStart } from "./command-starts.ts";
import type { Subject, Tool } from "./tool.ts";

export interface Rule {
  id: string;
  effect: "allow" | "deny";
  tool: string;
  /** null matches every call. */
  prefix: string | null;
  /** null binds every agent. */
  agent: string | null;
}

/** Whole path segments, whole hosts and whole words only: `/a/b` never matches `/a/bc`. */
export function matchesPrefix({ effect, prefix }: Rule, subject: Subject): boolean {
  if (prefix === null) return true;
  switch (subject.kind) {
    case "path":
      return (effect === "deny" ? mayBeWithin : isWithin)(prefix, subject.value);
    case "url":
      return matchesUrl(effect, prefix, subject.value);
    case "command":
      return (
        `${words(subject.value)} `.startsWith(`${words(prefix)} `) ||
        (effect === "deny" && mayStart(subject.value, prefix))
      );
    case "text":
      return subject.value.startsWith(prefix);
  }
}

/** Tells the real paths that these rules deny. */
export function hides(rules: readonly Rule[]): (path: string) => boolean {
  return (value) =>
    rules.some((rule) => rule.effect === "deny" && matchesPrefix(rule, { kind: "path", value }));
}

const words = (command: string): string => command.trim().replace(/\s+/g, " ");

/** An allow rule names one origin. A deny rule covers the host's other schemes, ports and subdomains too. */
function matchesUrl(effect: Rule["effect"], prefix: string, value: string): boolean {
  const [rule, url] = [URL.parse(prefix), URL.parse(value)];
  if (!rule || !url) return effect === "deny";
  const path = (address: URL): string => `${address.pathname.replace(/\/$/, "")}/`;
  if (effect === "allow") return rule.origin === url.origin && path(url).startsWith(path(rule));
  const host = (address: URL): string => `.${address.hostname.replace(/\.$/, "")}`;
  const loose = (address: URL): string => percentDecode(path(address)).replace(/\/+/g, "/").toLowerCase();
  return host(url).endsWith(host(rule)) && loose(url).startsWith(loose(rule));
}

/**
 * The form in which a prefix is stored. One that could never match is refused,
 * since a deny rule that silently matches nothing is worse than none.
 */
export function normalisePrefix(
  tool: Tool,
  effect: Rule["effect"],
  prefix: string,
  from: string | undefined,
): string {
  if (tool.subjectKind === "url") {
    const url = URL.parse(prefix.includes("://") ? prefix : `https://${prefix}`);
    if (url && !url.host.includes("*")) return url.origin + url.pathname;
    throw new ApolliaError(
      "invalid_input",
      `prefix: give ${tool.name} an address, such as https://example.org/docs.`,
    );
  }
  if (tool.subjectKind !== "path") return tool.subjectKind === "text" ? expandTilde(prefix) : prefix;

  const typed = expandTilde(prefix);
  const path = resolve(from ?? "/", typed);
  const isPlainAbsolute = isAbsolute(typed) && !/[*?]/.test(typed);
  if (isPlainAbsolute || (from !== undefined && existsSync(path))) {
    // An allow rule is pinned to today's target, so that moving a link cannot widen it.
    return effect === "allow" ? resolveRealPath(path) : path;
  }
  throw new ApolliaError(
    "invalid_input",
    `prefix: ${path} does not exist. Give the absolute path of a file or folder, without wildcards.`,
  );
}

/** A denied path is denied both as it was written and where its links lead now. */
export function resolvePrefixes(rules: readonly Rule[]): Rule[] {
  return rules.flatMap((rule) => {
    if (rule.prefix === null || !isAbsolute(rule.prefix) || rule.effect === "allow") return [rule];
    try {
      return [rule, { ...rule, prefix: resolveRealPath(rule.prefix) }];
    } catch {
      return [rule];
    }
  });
}
