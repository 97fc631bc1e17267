import { ApolliaError, definePlugin, eventsService } from "#kernel";
import { type Occasion, workEnded, workKindsPoint } from "#plugins/agents";
import { boot } from "./boot.ts";

export interface Jobs {
  started: (Occasion & { target: string })[];
  /** While true, a run goes on until `finish`. */
  holds: boolean;
  finish(index: number): void;
  onStart?(occasion: Occasion): unknown;
}

/** Boots with a kind of work, `job:ID`, that records what it is given. */
export async function bootJobs(): Promise<Awaited<ReturnType<typeof boot>> & { jobs: Jobs }> {
  const going = new Set<string>();
  const jobs: Jobs = { started: [], holds: false, finish() {} };
  const plugin = definePlugin({
    name: "jobs",
    needs: { kinds: workKindsPoint, events: eventsService },
    setup({ kinds, events }) {
      jobs.finish = (index) => {
        going.delete(`run_${index}`);
        events.emit(workEnded, { kind: "job", run: `run_${index}`, agent: "apollia", status: "completed" });
      };
      kinds.add({
        name: "job",
        check(id) {
          if (id === "absent") throw new ApolliaError("not_found", "There is no such job.");
        },
        async start(target, occasion) {
          await jobs.onStart?.(occasion);
          const run = `run_${jobs.started.push({ ...occasion, target }) - 1}`;
          if (jobs.holds) going.add(run);
          return run;
        },
        stateOf: (run) => ({ status: going.has(run) ? "running" : "completed", ended: !going.has(run) }),
      });
    },
  });
  return { ...(await boot({ extra: [plugin] })), jobs };
}
