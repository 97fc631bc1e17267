import type { Plugin } from "#kernel";
import { agentsPlugin } from "../plugins/agents/plugin.ts";
import { apiPlugin } from "../plugins/api/plugin.ts";
import { auditPlugin } from "../plugins/audit/plugin.ts";
import { batchesPlugin } from "../plugins/batches/plugin.ts";
import { enginesPlugin } from "../plugins/engines/plugin.ts";
import { llamaPlugin } from "../plugins/engines-llama/plugin.ts";
import { execPlugin } from "../plugins/exec/plugin.ts";
import { filesPlugin } from "../plugins/files/plugin.ts";
import { mailboxPlugin } from "../plugins/mailbox/plugin.ts";
import { memoryPlugin } from "../plugins/memory/plugin.ts";
import { modelLibraryPlugin } from "../plugins/model-library/plugin.ts";
import { modelsPlugin } from "../plugins/models/plugin.ts";
import { notificationsPlugin } from "../plugins/notifications/plugin.ts";
import { permissionsPlugin } from "../plugins/permissions/plugin.ts";
import { plansPlugin } from "../plugins/plans/plugin.ts";
import { policyPlugin } from "../plugins/policy/plugin.ts";
import { sandboxPlugin } from "../plugins/sandbox/plugin.ts";
import { settingsPlugin } from "../plugins/settings/plugin.ts";
import { skillsPlugin } from "../plugins/skills/plugin.ts";
import { sourcesPlugin } from "../plugins/sources/plugin.ts";
import { telemetryPlugin } from "../plugins/telemetry/plugin.ts";
import { triggersPlugin } from "../plugins/triggers/plugin.ts";
import { webPlugin } from "../plugins/web/plugin.ts";
import { READER_PLUGINS } from "./reader-plugins.ts";

/**
 * The plugins that this build carries. The API is first, so that a taken port ends the start before any task resumes.
 */
export const PLUGINS: readonly Plugin[] = [
  apiPlugin,
  settingsPlugin,
  auditPlugin,
  policyPlugin,
  ...READER_PLUGINS,
  filesPlugin,
  modelsPlugin,
  enginesPlugin,
  llamaPlugin,
  modelLibraryPlugin,
  agentsPlugin,
  plansPlugin,
  memoryPlugin,
  mailboxPlugin,
  skillsPlugin,
  permissionsPlugin,
  sourcesPlugin,
  sandboxPlugin,
  execPlugin,
  webPlugin,
  batchesPlugin,
  triggersPlugin,
  notificationsPlugin,
  telemetryPlugin,
];
