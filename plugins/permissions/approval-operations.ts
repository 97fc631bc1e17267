import * as z from "zod";
import { ANSWERS, type Approvals, defineOperation, FAMILIES, type Operation } from "#kernel";

const approvalSchema = z.object({
  id: z.string(),
  kind: z.enum(["permission", "question", "plan"]),
  task: z.string(),
  batch: z.string().optional().describe("The batch that the task is an item of."),
  agent: z.string(),
  tool: z.string(),
  family: z.enum(FAMILIES),
  arguments: z.unknown(),
  target: z
    .string()
    .describe("What the first argument resolves to, such as a file's real path, or the question."),
  reason: z.string(),
  marks: z
    .object({ untrusted: z.array(z.string()).readonly(), private: z.array(z.string()).readonly() })
    .optional()
    .describe("Where the run read a stranger's text, and where your data."),
  answers: z.array(z.enum(ANSWERS)),
  expiresAt: z.string().nullable(),
});

export const approvalOperations = (approvals: Approvals): Operation[] => [
  defineOperation({
    name: "approvals.pending",
    summary: "List the calls, questions and plans that wait for your answer.",
    route: "GET /approvals",
    input: z.strictObject({ task: z.string().optional().describe("Only this task's.") }),
    output: z.array(approvalSchema),
    command: { empty: "Nothing is waiting for you." },
    handler: ({ task }) => approvals.pending(task),
  }),
  defineOperation({
    name: "approvals.decide",
    summary:
      "Answer a question. `run` grants the tool to this run or batch, and `always` its family to the agent.",
    route: "POST /approvals/{id}",
    input: z.strictObject({
      id: z.string().describe("The question's id."),
      answer: z.enum(ANSWERS).describe("One of the answers that the question offers."),
      value: z.string().max(100_000).optional().describe("Your text, with `answer`."),
    }),
    output: approvalSchema.extend({ answer: z.enum(ANSWERS) }),
    command: {
      arguments: ["id", "answer"],
      say: "Your answer is given. Follow the task with: apollia-os task wait {task}",
    },
    handler: async ({ id, answer, value }) => ({ ...(await approvals.answer(id, answer, value)), answer }),
  }),
];
