import {
  ApolliaError,
  type Home,
  type Installation,
  type OperationCall,
  openInstallation,
  planStart,
  runOperation,
} from "#kernel";
import { READER_PLUGINS } from "./reader-plugins.ts";
import type { EventListener, Input } from "./socket.ts";

/** The other plugins take 7 MB and 35 ms to load. Reading does without them, unless the settings speak of one. */
async function openFor(home: Home, operation: string): Promise<Installation> {
  if (operation === "document.read") {
    const readers = await openInstallation(home, READER_PLUGINS, process.env);
    const plan = await readers
      .readConfig()
      .then((config) => planStart(readers.plugins, config))
      .catch(() => undefined);
    if (plan) return readers;
  }
  return openInstallation(home, (await import("./plugins.ts")).PLUGINS, process.env);
}

/** Runs an operation that needs no runtime in this very process. */
export async function runStandalone(
  home: Home,
  name: string,
  input: Input,
  onEvent: EventListener,
): Promise<unknown> {
  const installation = await openFor(home, name);
  const operation = installation.plugins
    .flatMap(({ standalone = [] }) => standalone)
    .find((candidate) => candidate.name === name);
  if (!operation)
    throw new ApolliaError("feature_unavailable", `No plugin provides ${name}. See: apollia-os doctor`);
  const call: OperationCall = {
    signal: new AbortController().signal,
    streaming: true,
    emit: onEvent,
    notice: (message) => onEvent("notice", { message }),
    progress: (progress) => onEvent("progress", progress),
  };
  return runOperation(
    { ...operation, handler: (parsed) => operation.handler(parsed, call, installation) },
    input,
    call,
  );
}
