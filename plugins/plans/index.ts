import { defineEvent } from "#kernel";
import type { Verdict } from "./plan-records.ts";

/** Each answer of a planned run gets one, in the tiers that verify. */
export const planVerified = defineEvent<Verdict & { task: string; within?: string; agent: string }>(
  "plan.verified",
);
