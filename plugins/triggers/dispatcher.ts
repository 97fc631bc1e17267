import { codeOf, type Extensions, type Log, messageOf, type Store, takeTurns, toApolliaError } from "#kernel";
import { resolveTarget, type WorkKind } from "#plugins/agents";
import type { Firings, StoredFiring } from "./firings.ts";
import type { Records } from "./records.ts";
import type { SeenFiles } from "./seen-files.ts";
import type { Firing, Trigger } from "./trigger.ts";

const MOST_PARALLEL = 16;
const RETRY_MS = 10_000;
/** Failures that say nothing against the firing, which therefore keeps its place. */
const PASSING =
  /^(already_exists|file_changed|agent_disabled|model_not_found|feature_unavailable|disk_full|storage_failed|interrupted)$/;

export interface DispatcherParts {
  store: Store;
  log: Log;
  records: Records;
  firings: Firings;
  seen: SeenFiles;
  kinds: Extensions<WorkKind>;
}

/** Turns one trigger's queued firings into runs, oldest first, and notes how they end. */
export interface Dispatcher {
  /** Does all that can be done now. Never rejects. */
  advance(): Promise<void>;
  close(): Promise<void>;
}

export function startDispatcher(
  id: string,
  { store, log, records, firings, seen, kinds }: DispatcherParts,
): Dispatcher {
  const inTurn = takeTurns();
  let upcoming: Promise<void> | undefined;
  let timer: NodeJS.Timeout | undefined;
  let closed = false;

  /** For what has happened: kept while the disk refuses, and readable once this resolves. */
  function note(change: () => void): Promise<void> {
    store.defer(change);
    return store.commit(() => {});
  }

  function outcomeOf({ target }: Trigger, { run }: Firing): [status: string, reason?: string] | undefined {
    // It may have begun its run, and starting it again could repeat an action.
    if (run === null) return ["failed", "The runtime stopped while this was starting. Check whether it ran."];
    try {
      const { status, ended } = resolveTarget(kinds, target).kind.stateOf(run);
      return ended ? [status] : undefined;
    } catch (error) {
      return PASSING.test(codeOf(error)) ? undefined : ["failed", messageOf(error)];
    }
  }

  /** False when the firing has to wait. */
  async function start({ target, source, message, grants }: Trigger, firing: StoredFiring): Promise<boolean> {
    const { file, payload } = firing;
    const isWatched = firing.cause === "file" && source.type === "file_watch";
    const state = isWatched && file ? seen.compare(id, file, source.path) : "same";
    if (state === "unreachable") return false;
    if (state !== "same") {
      await store.commit(() => {
        firings.end(firing, "skipped", `The file was ${state} before its turn.`);
        // It has not been dealt with, so it fires if it is found again.
        if (file) seen.drop(id, file);
      });
      return true;
    }
    await store.commit(() => firings.markStarting(firing), { durable: true });
    let run: string;
    try {
      const work = resolveTarget(kinds, target);
      run = await work.kind.start(work.id, {
        message,
        grants,
        file: file ?? undefined,
        payload: payload ?? undefined,
      });
    } catch (thrown) {
      const { code, message: reason } = toApolliaError(thrown);
      if (code === "internal") log.error({ err: thrown, trigger: id }, "a firing failed unexpectedly");
      const waits = PASSING.test(code);
      await note(() => (waits ? firings.putBack(firing, reason) : firings.end(firing, "failed", reason)));
      return !waits;
    }
    await note(() => firings.markRunning(firing, run));
    return true;
  }

  /** True when something is left to look at later. */
  async function work(): Promise<boolean> {
    // A firing whose run is known but not yet written must not pass for one that a crash left behind.
    if (firings.active(id).some(({ run }) => run === null)) await store.commit(() => {});
    while (!closed) {
      const trigger = records.get(id);
      for (const firing of firings.active(id)) {
        const outcome = outcomeOf(trigger, firing);
        if (outcome) await store.commit(() => firings.end(firing, ...outcome));
      }
      const running = firings.active(id).length;
      const next = records.get(id).enabled && !closed ? firings.nextQueued(id) : undefined;
      if (!next || running >= (trigger.overlap === "parallel" ? MOST_PARALLEL : 1)) return running > 0;
      if (!(await start(trigger, next))) return true;
    }
    return false;
  }

  function advance(): Promise<void> {
    upcoming ??= inTurn(async () => {
      upcoming = undefined;
      clearTimeout(timer);
      if (closed) return;
      const again = await work().catch((error: unknown) => {
        log.error({ err: error, trigger: id }, "a trigger could not go on");
        return true;
      });
      if (again) timer = setTimeout(advance, RETRY_MS).unref();
    });
    return upcoming;
  }

  return {
    advance,
    close() {
      closed = true;
      return advance();
    },
  };
}
