import * as z from "zod";
import { ApolliaError, clip, matchesPrefix, type Permissions, type Tool } from "#kernel";

const LONGEST_ADDRESS = 8192;

export const addressArgument = z.string().min(1).max(LONGEST_ADDRESS);

/** The address as it is sent, so without its fragment. Undefined unless it is http or https and has no credentials. */
export function parseAddress(text: string, base?: string): URL | undefined {
  const url = URL.parse(text, base);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) return undefined;
  url.hash = "";
  return url.href.length <= LONGEST_ADDRESS ? url : undefined;
}

export function requireAddress(text: string): string {
  const url = parseAddress(/^www\./i.test(text) ? `https://${text}` : text);
  if (url) return url.href;
  throw new ApolliaError(
    "tool_refused",
    "Give a whole address that starts with https:// or http://, with no user name or password in it.",
  );
}

type Ruled = Pick<Tool, "name" | "alsoDeniedBy">;

/** Whether one of the agent's rules for this tool, with this effect and a prefix, covers an address. */
export function coveredBy(
  permissions: Permissions,
  agent: string,
  tool: Ruled,
  effect: "allow" | "deny",
): (address: string) => boolean {
  const rules = permissions
    .rulesFor(agent, tool)
    .filter((rule) => rule.effect === effect && rule.prefix !== null);
  return (value) => rules.some((rule) => matchesPrefix(rule, { kind: "url", bare: true, value }));
}

/** The gate decides on the first address only. The result throws for a redirect that must not be followed. */
export function guardRedirects(
  permissions: Permissions,
  agent: string,
  tool: Ruled,
  first: string,
): (next: URL) => void {
  function refuse(where: string): never {
    throw new ApolliaError("tool_refused", `The address redirects to ${where}`);
  }
  return ({ href }) => {
    if (!parseAddress(href)) refuse("one that is not plain http or https, which is not followed.");
    if (coveredBy(permissions, agent, tool, "deny")(href))
      refuse("one that a permission rule denies. Do not try it again.");
    // Otherwise an allowed site's open redirect would carry whatever the model put in the address to any other.
    const isAllowed = coveredBy(permissions, agent, tool, "allow");
    if (isAllowed(first) && !isAllowed(href))
      refuse(
        `${clip(href, 2000)} which the rule that allows it does not cover. Ask for that address itself.`,
      );
  };
}
