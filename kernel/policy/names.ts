import { isAbsolute, resolve } from "node:path";
import { isWithin, mayBeWithin, resolveRealPath } from "../paths.ts";

/** `web:example.org`, `folder:/srv/files`, `mcp:github`. A kind alone has the name "". */
export interface ConnectionName {
  kind: string;
  name: string;
}

export function splitConnection(text: string): ConnectionName {
  const [kind = "", ...rest] = text.split(":");
  return { kind, name: rest.join(":") };
}

export const hostOf = (url: URL): string => url.hostname.replace(/\.+$/, "");

/** An entry of a policy's list in the form that is compared, or undefined if it could never match. */
export function parseConnection(text: string): ConnectionName | undefined {
  if (!/^[a-z][a-z0-9_-]*(:[^*]+)?$/.test(text)) return undefined;
  const { kind, name } = splitConnection(text);
  if (name === "") return { kind, name };
  if (kind === "folder") return isAbsolute(name) ? { kind, name: realOrGiven(name) } : undefined;
  if (kind !== "web") return { kind, name };
  const url = /^([^/:@?#.][^/:@?#]*|\[[0-9a-f:.]+\])$/i.test(name) ? URL.parse(`http://${name}`) : null;
  return url ? { kind, name: hostOf(url) } : undefined;
}

/** A policy may name a folder that this user cannot enter. */
function realOrGiven(path: string): string {
  try {
    return resolveRealPath(resolve(path));
  } catch {
    return resolve(path);
  }
}

/** An entry covers what lies under it: subdomains, subfolders, a provider's accounts. In doubt, a denial covers more. */
export function covers(entry: ConnectionName, { kind, name }: ConnectionName, denying: boolean): boolean {
  if (entry.kind !== kind) return false;
  if (entry.name === "") return true;
  if (kind === "folder") return (denying ? mayBeWithin : isWithin)(entry.name, name);
  if (kind === "web") return `.${name}`.endsWith(`.${entry.name}`);
  return `${name}:`.toLowerCase().startsWith(`${entry.name}:`.toLowerCase());
}

export function parseServer(text: string): URL | undefined {
  const url = URL.parse(text);
  return url && /^https?:$/.test(url.protocol) ? url : undefined;
}

export function coversServer(entry: URL, server: URL): boolean {
  return (
    entry.origin === server.origin && `${server.pathname}/`.startsWith(entry.pathname.replace(/\/?$/, "/"))
  );
}
