import * as z from "zod";
import { defineTool, type Tool } from "#kernel";

export const askTool: Tool = defineTool({
  name: "ask_user",
  description: "Ask the person something that you need and cannot find out.",
  family: "exempt",
  brings: "nothing",
  isQuestion: true,
  input: z.strictObject({
    question: z.string().min(1).max(4000),
    options: z.array(z.string().max(200)).max(20).optional().describe("Answers to suggest"),
  }),
  subjectKind: "text",
  subject: ({ question }) => ({ kind: "text", value: question }),
  run: async (_input, _subject, { answer }) => `The person answers: ${answer}`,
});
