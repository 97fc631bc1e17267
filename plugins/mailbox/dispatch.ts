import * as z from "zod";
import {
  ApolliaError,
  clip,
  defineOperation,
  type Extensions,
  fromCommand,
  noInput,
  type Operation,
} from "#kernel";
import { resolveTarget, type WorkKind } from "#plugins/agents";

export function dispatchOperations(kinds: Extensions<WorkKind>): Operation[] {
  const listCallable = (): { id: string; kind: string; description: string }[] =>
    kinds.list().flatMap((kind) =>
      kind.list().map(({ id, description }) => ({
        id: `${kind.name}:${id}`,
        kind: kind.name,
        description: clip(description, 200),
      })),
    );

  /** Even a short id with one match is refused: it would change meaning when a namesake is installed. */
  function shortIdError(short: string): ApolliaError {
    const matches = listCallable().filter(({ id }) => id.endsWith(`:${short}`) || id.endsWith(`/${short}`));
    const example = matches.map(({ id }) => id).join(" or ") || "agent:ID";
    return new ApolliaError(
      "invalid_input",
      `"${short}" is not a full id. Give one such as ${example}. See: apollia-os dispatch list`,
    );
  }

  return [
    defineOperation({
      name: "dispatch.list",
      summary: "List what can be started, by full id.",
      route: "GET /dispatch",
      input: noInput,
      output: z.array(z.object({ id: z.string(), kind: z.string(), description: z.string() })),
      command: {
        columns: ["id", "description"],
        empty: "Nothing can be started. See: apollia-os agent list",
      },
      handler: listCallable,
    }),
    defineOperation({
      name: "dispatch.start",
      summary: "Start work by its full id, without waiting for it.",
      route: "POST /dispatch",
      input: z.strictObject({
        id: z.string().max(300).describe("A full id, such as agent:apollia."),
        message: z
          .string()
          .max(1_000_000)
          .optional()
          .meta({ description: "What an agent is to do. - reads standard input.", ...fromCommand("dash") }),
        grant: z
          .array(z.string())
          .max(100)
          .default([])
          .describe("A tool or a family that this run may use without asking."),
      }),
      output: z.object({
        id: z.string(),
        run: z.string().describe("The task or the batch."),
        status: z.string(),
      }),
      command: { arguments: ["id", "message"], say: "Started {id} as {run}." },
      async handler({ id: fullId, message, grant }) {
        if (!fullId.includes(":")) throw shortIdError(fullId);
        const { kind, id } = resolveTarget(kinds, fullId);
        const run = await kind.start(id, { message, grants: grant });
        return { id: fullId, run, status: kind.stateOf(run).status };
      },
    }),
  ];
}
