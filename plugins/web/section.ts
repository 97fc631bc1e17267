import * as z from "zod";
import { defineSection } from "#kernel";
import { parseAddress } from "./addresses.ts";

export const webSection = defineSection("web", {
  searxng_url: z
    .string()
    .refine((text) => parseAddress(text), "give an http or https address, with no user name or password")
    .optional()
    .describe("A SearXNG instance. When it is set, every search goes there."),
  timeout_secs: z
    .int()
    .min(1)
    .max(3600)
    .default(60)
    .describe("The longest that fetching and converting one page, or one search, may take."),
});

export type WebSettings = z.output<typeof webSection.schema>;
