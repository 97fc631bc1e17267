import * as z from "zod";
import {
  AGENT_CEILING,
  ApolliaError,
  type Approvals,
  approvalAsked,
  checkGrants,
  defineOperation,
  type Events,
  type Extensions,
  fromCommand,
  type Operation,
  type OperationCall,
  pathField,
  type Tool,
  untilAborted,
} from "#kernel";
import { attachFiles } from "./attachments.ts";
import type { ConversationRecords } from "./conversation-records.ts";
import {
  type AttachmentReader,
  AUTONOMY_TIERS,
  TASK_STATUSES,
  type Task,
  taskChanged,
  taskSchema,
} from "./index.ts";
import { agentField } from "./sheet-operations.ts";
import type { TaskRecords } from "./task-records.ts";
import type { TaskRunner } from "./tasks.ts";

interface TaskOperationParts {
  tasks: TaskRunner;
  records: TaskRecords;
  events: Events;
  approvals: Approvals;
  tools: Extensions<Tool>;
  conversations: ConversationRecords;
  attachments: Extensions<AttachmentReader>;
}

const LONGEST_MESSAGE = 2_000_000;
const taskId = z.string().describe("The task's id.");
const seconds = z.number().positive().max(1_000_000).optional();

export function taskOperations({
  tasks,
  records,
  events,
  approvals,
  tools,
  conversations,
  attachments,
}: TaskOperationParts): Operation[] {
  /** Waits for a task's end, and relays its events to a caller that streams. */
  async function follow(
    id: string,
    call: OperationCall,
    timeout: number | undefined,
    onTimeout: () => Promise<Task>,
  ): Promise<Task> {
    const task = tasks.get(id);
    let unsubscribe = (): void => {};
    if (call.streaming) {
      call.emit(taskChanged.name, { task: id, ...taskSchema.parse(task) });
      for (const approval of approvals.pending(id)) call.emit(approvalAsked.name, approval);
      unsubscribe = events.onAny(
        (name, data) => (data as { task?: unknown }).task === id && call.emit(name, data),
      );
    }
    let timer: NodeJS.Timeout | undefined;
    const late = new Promise<Task>((resolve) => {
      if (timeout !== undefined) timer = setTimeout(() => resolve(onTimeout()), timeout * 1000);
    });
    try {
      return await untilAborted(Promise.race([tasks.ended(id), late]), call.signal);
    } finally {
      clearTimeout(timer);
      unsubscribe();
    }
  }

  return [
    defineOperation({
      name: "task.create",
      summary: "Give an agent a task.",
      route: "POST /tasks",
      input: z.strictObject({
        agent: agentField,
        message: z
          .string()
          .max(LONGEST_MESSAGE)
          .regex(/\S/, "write a message")
          .meta({
            description: "What to do. On the command line, - reads it from standard input.",
            ...fromCommand("dash"),
          }),
        wait: z.boolean().default(false).describe("Answer only once the task has ended."),
        grant: z
          .array(z.string())
          .max(100)
          .default([])
          .describe("Tools or families that this run may use without asking."),
        autonomy: z
          .enum(AUTONOMY_TIERS)
          .optional()
          .describe("The tier for this run. It never widens a permission."),
        timeout: seconds.describe(
          `Seconds before the task fails. It never runs for more than ${AGENT_CEILING.seconds}.`,
        ),
        maxSteps: z.int().min(1).optional().describe(`Lowers the ceiling of ${AGENT_CEILING.steps} steps.`),
        maxToolCalls: z
          .int()
          .min(0)
          .optional()
          .describe(`Lowers the ceiling of ${AGENT_CEILING.toolCalls} tool calls.`),
        conversation: z.string().optional().describe("A conversation to go on with."),
        attach: z
          .array(pathField("A file."))
          .max(20)
          .default([])
          .meta({
            description: "A document whose text joins the message. Repeat it for each.",
            ...fromCommand("paths"),
          }),
        requireTool: z
          .boolean()
          .default(false)
          .describe("Make the first step a tool call, which helps small models."),
      }),
      output: taskSchema,
      command: { words: "run", arguments: ["agent", "message"], follows: "task" },
      async handler({ wait, grant, attach, timeout, maxSteps, maxToolCalls, ...request }, call) {
        checkGrants(grant, tools);
        const owner =
          request.conversation === undefined ? request.agent : conversations.get(request.conversation).agent;
        if (owner !== request.agent)
          throw new ApolliaError("invalid_input", `That conversation is with "${owner}". Name that agent.`);
        const limit = { steps: maxSteps, toolCalls: maxToolCalls, seconds: timeout };
        const { contextTokens } = tasks.modelOf(request.agent);
        const attached =
          attach.length > 0 &&
          (await attachFiles(attachments, { ...request, files: attach, contextTokens }, call.signal));
        const task = await tasks.start({ ...request, ...attached, grants: grant, limit });
        if (!wait) return task;
        // The budget's clock stops while a task is queued or waiting; a caller's patience does not.
        const giveUp = (): Promise<Task> =>
          tasks.stop(
            task.id,
            new ApolliaError(
              "timeout",
              `The task did not end within its timeout of ${timeout} s. Allow it more.`,
            ),
          );
        return follow(task.id, call, timeout, giveUp);
      },
    }),
    defineOperation({
      name: "task.list",
      summary: "List tasks, newest first.",
      route: "GET /tasks",
      input: z.strictObject({
        agent: z.string().optional().describe("Only this agent's."),
        status: z.enum(TASK_STATUSES).optional().describe("Only those in this state."),
        batch: z.string().optional().describe("The items of this batch, which are otherwise left out."),
        before: z.string().optional().describe("Only those older than this task."),
        limit: z.int().min(1).max(100_000).default(100).describe("How many at most."),
      }),
      output: z.array(taskSchema),
      command: { columns: ["id", "agent", "status", "steps", "title"], empty: "No tasks." },
      handler: (filter) => records.list(filter).map((task) => (task.endedAt ? task : tasks.get(task.id))),
    }),
    defineOperation({
      name: "task.show",
      summary: "Show a task.",
      route: "GET /tasks/{id}",
      input: z.strictObject({ id: taskId }),
      output: taskSchema,
      command: { arguments: ["id"] },
      handler: ({ id }) => tasks.get(id),
    }),
    defineOperation({
      name: "task.wait",
      summary: "Wait for a task to end.",
      route: "GET /tasks/{id}/result",
      input: z.strictObject({
        id: taskId,
        timeout: seconds.describe("Seconds before giving up. The task goes on."),
      }),
      output: taskSchema,
      command: { arguments: ["id"], follows: "task" },
      handler: ({ id, timeout }, call) =>
        follow(id, call, timeout, async () => {
          throw new ApolliaError(
            "timeout",
            `${id} is still ${tasks.get(id).status}. Wait again, or cancel it.`,
          );
        }),
    }),
    defineOperation({
      name: "task.cancel",
      summary: "Cancel a task. One that has ended stays as it is.",
      route: "POST /tasks/{id}/cancel",
      input: z.strictObject({ id: taskId }),
      output: taskSchema,
      command: { arguments: ["id"], say: "{id} is {status}." },
      handler: ({ id }) => tasks.stop(id, new ApolliaError("canceled", "The task was canceled.")),
    }),
  ];
}
