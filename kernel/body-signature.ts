import { createHmac, randomBytes } from "node:crypto";
import * as z from "zod";
import { fromCommand } from "./operation.ts";

/** Webhooks are signed the same way in both directions. */
export const SIGNATURE_HEADER = "x-apollia-signature";

export function signBody(secret: string, body: string | Uint8Array): string {
  return `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`;
}

export const createSigningSecret = (): string => randomBytes(32).toString("hex");

export const signingSecretField = z
  .string()
  .min(16, "use at least 16 characters")
  .max(512)
  .optional()
  .meta({
    description: "The webhook's signing secret. Without it, one is made and shown once.",
    ...fromCommand("stdin"),
  });
