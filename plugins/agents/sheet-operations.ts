import * as z from "zod";
import {
  ApolliaError,
  confirmationField,
  defineOperation,
  type Events,
  type Extensions,
  nameField,
  noInput,
  type Operation,
  parseInput,
  type Tool,
  toJsonSchema,
} from "#kernel";
import type { Models } from "#plugins/models";
import {
  agentRemoved,
  type Belongings,
  type Sheet,
  type SheetFields,
  type SourceKind,
  sheetFieldsSchema,
  sheetSchema,
} from "./index.ts";
import { calledAgent } from "./nested-runs.ts";
import type { Planner } from "./planning.ts";
import { noPlanner } from "./running.ts";
import type { Sheets } from "./sheets.ts";
import type { TaskRunner } from "./tasks.ts";

export const agentField = z.string().describe("The agent's id.");
const { shape } = sheetFieldsSchema;
const fieldName = sheetFieldsSchema.keyof().describe("A field of the sheet.");

/** Reads a value as it is typed on a command line: lists with commas, and `default` for no model. */
function readField(field: keyof SheetFields, value: unknown): Partial<SheetFields> {
  const isList = toJsonSchema(shape[field]).type === "array";
  let typed = value;
  if (isList && typeof value === "string" && !value.startsWith("["))
    typed = value.split(/[\s,]+/).filter(Boolean);
  if (field === "model" && (value === "default" || value === "")) typed = null;
  return parseInput(z.object({ [field]: shape[field] }), { [field]: typed });
}

interface SheetOperationParts {
  sheets: Sheets;
  tasks: TaskRunner;
  tools: Extensions<Tool>;
  sourceKinds: Extensions<SourceKind>;
  belongings: Extensions<Belongings>;
  planners: Extensions<Planner>;
  models: Models;
  events: Events;
}

export function sheetOperations({
  sheets,
  tasks,
  tools,
  models,
  sourceKinds,
  planners,
  belongings,
  events,
}: SheetOperationParts): Operation[] {
  async function setEnabled(id: string, enabled: boolean): Promise<Sheet> {
    const sheet = await sheets.update(id, { change: enabled ? "enable" : "disable" }, () => ({ enabled }));
    if (!enabled) await tasks.stopAgent(id, new ApolliaError("canceled", `"${id}" was disabled or removed.`));
    return sheet;
  }

  /** Refuses what would be stored and then silently do nothing. */
  function checkFields({ access = [], sources = [], planning = "never", model }: Partial<SheetFields>): void {
    for (const name of access) if (calledAgent(name)) sheets.get(calledAgent(name) ?? "");
    const unknown = access.find((name) => !tools.get(name) && !calledAgent(name));
    if (unknown !== undefined) {
      const known = tools.list().map(({ name }) => name);
      throw new ApolliaError(
        "invalid_input",
        `There is no tool "${unknown}". The tools are: ${known.join(", ")}, and agent:ID.`,
      );
    }
    const available = sourceKinds.list().flatMap((kind) => kind.list());
    const absent = sources.find((name) => !available.includes(name));
    if (absent !== undefined) {
      throw new ApolliaError(
        "not_found",
        `There is no source "${absent}". The sources are: ${available.join(", ") || "none yet"}.`,
      );
    }
    if (planning !== "never" && planners.list().length === 0) throw noPlanner();
    if (model && !models.list().some(({ name }) => name === model)) {
      throw new ApolliaError(
        "model_not_found",
        `There is no model named "${model}". See: apollia-os model list`,
      );
    }
  }

  const toggle = (verb: "enable" | "disable", summary: string): Operation =>
    defineOperation({
      name: `agent.${verb}`,
      summary,
      route: `POST /agents/{id}/${verb}`,
      input: z.strictObject({ id: agentField }),
      output: sheetSchema,
      command: { arguments: ["id"], say: `{id} is ${verb}d.` },
      handler: ({ id }) => setEnabled(id, verb === "enable"),
    });

  return [
    defineOperation({
      name: "agent.create",
      summary: "Create an agent.",
      route: "POST /agents",
      input: z.strictObject({
        id: nameField.describe("The new agent's id."),
        mission: shape.mission.describe("What the agent is for. It becomes the system prompt."),
        name: shape.name.optional().describe("A name to show. By default, the id."),
        access: shape.access.optional().describe("Its tools. By default, the file tools."),
        sources: shape.sources.optional().describe("The sources that it may search."),
        planning: shape.planning.optional().describe("When it plans before it acts."),
        autonomy: shape.autonomy.optional().describe("Its autonomy tier, which never widens a permission."),
        model: z.string().optional().describe("Its model. By default, the default model at each message."),
      }),
      output: sheetSchema,
      command: {
        arguments: ["id"],
        say: "Created {id}. Give it files with: apollia-os agent grant {id} --folder PATH",
      },
      handler({ id, ...fields }) {
        checkFields(fields);
        return sheets.create(id, fields);
      },
    }),
    defineOperation({
      name: "agent.list",
      summary: "List the agents.",
      route: "GET /agents",
      input: noInput,
      output: z.array(sheetSchema),
      command: { columns: ["id", "enabled", "model", "mission"] },
      handler: () => sheets.list(),
    }),
    defineOperation({
      name: "agent.show",
      summary: "Show an agent's sheet, with its defaults and your overrides.",
      route: "GET /agents/{id}",
      input: z.strictObject({ id: agentField }),
      output: sheetSchema,
      command: { arguments: ["id"] },
      handler: ({ id }) => sheets.get(id),
    }),
    defineOperation({
      name: "agent.set",
      summary: "Override one field of a sheet. It applies from the next message.",
      route: "PUT /agents/{id}/overrides/{field}",
      input: z.strictObject({
        id: agentField,
        field: fieldName,
        value: z
          .unknown()
          .refine((value) => value !== undefined, "required")
          .describe('Lists take commas. For "model", "default" follows the default model.'),
      }),
      output: sheetSchema,
      command: { arguments: ["id", "field", "value"], say: "Updated {id}." },
      handler({ id, field, value }) {
        const override = readField(field, value);
        checkFields(override);
        return sheets.update(id, { change: "set", field }, ({ overrides }) => ({
          overrides: { ...overrides, ...override },
        }));
      },
    }),
    defineOperation({
      name: "agent.reset",
      summary: "Drop your override of one field, or of all. Folders stay granted.",
      route: "DELETE /agents/{id}/overrides",
      input: z.strictObject({ id: agentField, field: fieldName.optional() }),
      output: sheetSchema,
      command: { arguments: ["id", "field"], say: "Reset {id}." },
      handler: ({ id, field }) =>
        sheets.update(id, { change: "reset", field }, ({ overrides }) => ({
          overrides: field ? { ...overrides, [field]: undefined } : {},
        })),
    }),
    toggle("enable", "Let an agent take tasks again."),
    toggle("disable", "Cancel an agent's tasks, and refuse new ones."),
    defineOperation({
      name: "agent.remove",
      summary:
        "Remove an agent with its rules, consents, notes and mail. Its unfinished tasks are canceled, and its past ones stay.",
      route: "DELETE /agents/{id}",
      input: z.strictObject({ id: agentField, yes: confirmationField }),
      output: z.object({ id: z.string() }),
      command: { arguments: ["id"], say: "Removed {id}." },
      async handler({ id, yes }) {
        const lost = belongings
          .list()
          .flatMap(({ name, count }) => (count(id) > 0 ? `${name} (${count(id)})` : []));
        if (lost.length > 0 && !yes && !sheets.get(id).builtIn)
          throw new ApolliaError("confirmation_required", `This deletes for good its ${lost.join(" and ")}.`);
        if (!sheets.get(id).builtIn) await setEnabled(id, false);
        await sheets.remove(id);
        events.emit(agentRemoved, { agent: id });
        return { id };
      },
    }),
  ];
}
