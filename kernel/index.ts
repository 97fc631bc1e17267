/** The kernel's contract: all that a plugin may import from it. */
export { sleep, untilAborted } from "./abort.ts";
export { readOptionalText, replaceFile, temporaryBeside, unlessMissing } from "./atomic-file.ts";
export * from "./body-signature.ts";
export { AGENT_CEILING, type Allowance, type Budget, lowerCeiling, startBudget } from "./budget.ts";
export type { Config } from "./config/config.ts";
export { parseToml, readConfigFile, valueAt } from "./config/config-file.ts";
export {
  ABSENT_SECTIONS,
  defineSection,
  desktopSection,
  featuresSection,
  portSetting,
  type Section,
  tlsSettings,
} from "./config/sections.ts";
export { writeSetting } from "./config/writer.ts";
export { openDataFolder } from "./data-folder.ts";
export { bareHost, isLoopback } from "./egress/addresses.ts";
export type { Egress, HttpClient } from "./egress/egress.ts";
export type { HttpResponse } from "./egress/exchange.ts";
export { ERRORS, type ErrorCode } from "./error-catalogue.ts";
export { ApolliaError, codeOf, type ErrorBody, messageOf, toApolliaError } from "./errors.ts";
export { defineEvent, type Events, type EventType, fileWritten } from "./events.ts";
export { clip, formatBytes } from "./format.ts";
export { type Home, locateHome, prepareHome } from "./home.ts";
export { createId } from "./ids.ts";
export { chainHash, EMPTY_HEAD, isSignedBy, type SignedHead, sha256 } from "./journal/chain.ts";
export { hasJournalBegun, type Journal, readJournalKey, resealJournal } from "./journal/journal.ts";
export { readSignedHead } from "./journal/tables.ts";
export { brokenAt, createVerifier, type Verified, type Verifier } from "./journal/verify.ts";
export { type Kernel, startKernel } from "./kernel.ts";
export type { Log } from "./log.ts";
export * from "./operation.ts";
export { type CommandDescription, describeCommands } from "./operation-commands.ts";
export { expandTilde, isWithin, mayBeWithin, resolveRealPath } from "./paths.ts";
export {
  type Approval,
  type Approvals,
  approvalAsked,
  approvalClosed,
  approvalKey,
  type Question,
  type Settled,
  Suspension,
} from "./permissions/approvals.ts";
export { ANSWERS, type Answer } from "./permissions/decide.ts";
export type { Caller, Gate, GateOutcome, ToolCall, ToolResult } from "./permissions/gate.ts";
export { bothMarks, findAddresses, type Marks } from "./permissions/marks.ts";
export type { Permissions } from "./permissions/permissions.ts";
export { matchesPrefix, normalisePrefix } from "./permissions/rules.ts";
export * from "./permissions/tool.ts";
export { openInstallation } from "./plugins/installation.ts";
export { planStart } from "./plugins/order.ts";
export * from "./plugins/plugin.ts";
export * from "./plugins/references.ts";
export { resolveLocks } from "./policy/locks.ts";
export { findOwnershipProblems } from "./policy/ownership.ts";
export {
  describePolicy,
  enforce,
  type Policy,
  type Prohibition,
  policySummarySchema,
} from "./policy/policy.ts";
export { inspectPolicyFiles, POLICY_FILE, POLICY_FILES, signPolicyFiles } from "./policy/policy-files.ts";
export { type BoundProcess, findProgram, type PipedProcess, spawnBound, spawnPiped } from "./processes.ts";
export { matchReserved, reservedFolders } from "./reserved.ts";
export { createSecrets, type Secrets } from "./secrets/secrets.ts";
export * from "./services.ts";
export type { DigestEntry } from "./signatures/digest-list.ts";
export { fingerprintOf, type SigningKey } from "./signatures/ed25519.ts";
export * from "./signatures/signature-file.ts";
export * from "./signatures/signing-keys.ts";
export { connect, type Database, hasTable, readSnapshot } from "./storage/database.ts";
export type { Store } from "./storage/store.ts";
export { type DecodedText, decodeText } from "./text.ts";
export { type InTurn, takeTurns } from "./turns.ts";
export * from "./validation.ts";
export { PRODUCT, VERSION } from "./version.ts";
export { findTerms, parseQuery, type Query, termsOf } from "./words.ts";
export { workerModule } from "./worker-modules.ts";
