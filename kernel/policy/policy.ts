import * as z from "zod";
import { isLoopback } from "../egress/addresses.ts";
import { ApolliaError } from "../errors.ts";
import { isWayOut } from "../permissions/containment.ts";
import { type FolderGrant, isSensitive, type Subject, type Tool } from "../permissions/tool.ts";
import type { Signer } from "../signatures/signature-file.ts";
import { covers, coversServer, hostOf, parseConnection, splitConnection } from "./names.ts";
import type { PolicyRules } from "./rules.ts";

/** What was found in the system folder. */
export interface PolicyReading {
  readonly state: "none" | "valid" | "invalid";
  readonly folder: string;
  /** Why it is invalid. */
  readonly problem?: string;
  /** SHA-256 of policy.toml, whenever it could be read. */
  readonly hash?: string;
  /** Whenever the signature holds. */
  readonly signer?: Signer;
  /** Of a valid policy. */
  readonly rules?: PolicyRules;
  /** The settings that it imposes, by dotted key. */
  readonly locks: Readonly<Record<string, unknown>>;
}

export interface Prohibition {
  /** The key of policy.toml that refuses, or `invalid`. */
  rule: string;
  /** For a person or a model. It never repeats what was asked. */
  message: string;
}

/** Each question gives undefined when the policy has no objection. */
export interface Policy extends PolicyReading {
  /** Never looser than the policy: an invalid one trusts no publisher. */
  readonly packages: PolicyRules["packages"];
  /** Without `subject`, whether every call of the tool is refused. */
  forbidsCall(tool: Tool, subject?: Subject, folders?: readonly FolderGrant[]): Prohibition | undefined;
  /** `name` is `KIND:NAME`, as in `Tool.connection`. `remote`: it reaches beyond this machine. */
  forbidsConnection(name: string, remote: boolean): Prohibition | undefined;
  /** `path` is resolved. */
  forbidsPath(path: string): Prohibition | undefined;
  /** `configured`: the person gave the address, where otherwise a model or a page chose it. */
  forbidsRequest(url: URL, configured: boolean): Prohibition | undefined;
  forbidsModelServer(url: string): Prohibition | undefined;
  /** `checked`: it matched a hash known beforehand. Without `sha256`, whether any such file is refused. */
  forbidsModelFile(file: { sha256?: string; checked: boolean }): Prohibition | undefined;
}

export function enforce(prohibition: Prohibition | undefined): void {
  if (!prohibition) return;
  throw new ApolliaError(
    prohibition.rule === "invalid" ? "policy_invalid" : "policy_refused",
    prohibition.message,
  );
}

const prohibit = (rule: string, what: string): Prohibition => ({
  rule,
  message: `Your organisation's policy ${what} (${rule}). See: apollia-os policy show`,
});

export const lockedAt = (key: string, value: unknown): Prohibition =>
  prohibit("settings", `locks ${key} to ${JSON.stringify(value)}`);

export const FAILED_CLOSED: Prohibition = {
  rule: "invalid",
  message:
    "Your organisation's policy is invalid, so this is refused until an administrator mends it. See: apollia-os policy show",
};

export const policySummarySchema = z.object({
  state: z.enum(["none", "valid", "invalid"]),
  detail: z.string(),
  folder: z.string(),
  hash: z.string().optional().describe("SHA-256 of policy.toml."),
  signer: z.object({ fingerprint: z.string(), publisher: z.string() }).optional(),
});

export function describePolicy({ state, folder, problem, signer, rules }: PolicyReading): string {
  if (state === "none") return `None: there is no ${folder}.`;
  if (state === "valid")
    return `Valid. Signed on ${rules?.signed_at} by "${signer?.publisher}", with the key ${signer?.fingerprint}.`;
  return `Invalid, so sensitive tools, ways out, remote models and changes of settings are refused. ${problem}`;
}

export function createPolicy(reading: PolicyReading): Policy {
  const { connections, families, inference, packages } = reading.rules ?? {};
  const closed = reading.state === "invalid" ? FAILED_CLOSED : undefined;
  const allowed = connections?.allow?.flatMap((entry) => parseConnection(entry) ?? []);
  const denied = connections?.deny.flatMap((entry) => parseConnection(entry) ?? []) ?? [];
  const bindsReach =
    allowed !== undefined ||
    denied.length > 0 ||
    connections?.remote === "deny" ||
    Boolean(families?.deny.length);
  const deniedConnection = prohibit("connections.deny", "denies this connection");

  function forbidsConnection(text: string, remote: boolean): Prohibition | undefined {
    const connection = splitConnection(text);
    if (closed && connection.kind !== "folder") return closed;
    if (denied.some((entry) => covers(entry, connection, true))) return deniedConnection;
    if (remote && connections?.remote === "deny")
      return prohibit("connections.remote", "denies connections beyond this machine");
    if (allowed && !allowed.some((entry) => covers(entry, connection, false)))
      return prohibit("connections.allow", "does not list this connection");
    return undefined;
  }

  const forbidsPath = (path: string): Prohibition | undefined =>
    connections && forbidsConnection(`folder:${path}`, false);

  /** Code sees a granted folder whole, so a denied folder inside it cannot be left out. */
  function forbidsWholeFolder({ path }: FolderGrant): Prohibition | undefined {
    const holdsDenied = denied.some((entry) => covers({ kind: "folder", name: path }, entry, true));
    return holdsDenied ? deniedConnection : forbidsPath(path);
  }

  function forbidsReach(tool: Tool, subject: Subject | undefined): Prohibition | undefined {
    if (tool.connection) return forbidsConnection(tool.connection, tool.wayOut !== false);
    if (subject?.unconfined && bindsReach)
      return prohibit(
        "connections",
        "limits what agents reach, and code without a sandbox would not keep to that",
      );
    // A nested agent's model is for the inference rules to judge.
    if (!isWayOut(tool) || tool.hasBegun) return undefined;
    if (tool.subjectKind === "url" && !subject) return undefined;
    const url = subject?.kind === "url" ? URL.parse(subject.value) : null;
    return forbidsConnection(url ? `web:${hostOf(url)}` : "web", true);
  }

  return {
    ...reading,
    packages: packages ?? {
      require_signature: Boolean(closed),
      trusted_publishers: closed && [],
      revoked_publishers: [],
    },
    forbidsConnection,
    forbidsPath,
    forbidsCall(tool, subject, folders = []) {
      if (reading.state === "none") return undefined;
      if (closed && (isSensitive(tool.family) || isWayOut(tool))) return closed;
      if (families?.deny.includes(tool.family))
        return prohibit("families.deny", `denies tools of the family ${tool.family}`);
      return (
        forbidsReach(tool, subject) ??
        (subject?.kind === "path" ? forbidsPath(subject.value) : undefined) ??
        (tool.family === "execute_code" ? folders.map(forbidsWholeFolder).find(Boolean) : undefined)
      );
    },
    forbidsRequest(url, configured) {
      if (!configured) return forbidsConnection(`web:${hostOf(url)}`, true);
      return closed && !isLoopback(url.hostname) ? closed : undefined;
    },
    forbidsModelServer(address) {
      const url = new URL(address);
      if (!isLoopback(url.hostname)) {
        if (closed) return closed;
        if (inference?.remote_endpoints === "deny")
          return prohibit("inference.remote_endpoints", "denies models that run beyond this machine");
      }
      return inference?.allowed_servers?.some((entry) => coversServer(new URL(entry), url)) === false
        ? prohibit("inference.allowed_servers", "does not list this model server")
        : undefined;
    },
    forbidsModelFile({ sha256, checked }) {
      const required = inference?.require_model_hash;
      const rule = "inference.require_model_hash";
      if (Array.isArray(required))
        return sha256 && !required.includes(sha256)
          ? prohibit(rule, "does not list this model's SHA-256")
          : undefined;
      return required && !checked
        ? prohibit(rule, "takes only models that were pulled, or imported with --sha256")
        : undefined;
    },
  };
}
