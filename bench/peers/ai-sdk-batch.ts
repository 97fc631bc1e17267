// The loop that a developer would write: one structured call for each row. It prints its answers and token counts.
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { generateText, Output } from "ai";
import * as z from "zod";
import { INSTRUCTION, MISSION, MOST_TOKENS, makeTickets, TOPICS } from "../tickets.ts";

const [baseURL = "", count, concurrency] = process.argv.slice(2);
const model = createOpenAICompatible({ name: "bench", baseURL, supportsStructuredOutputs: true })("local");
const output = Output.object({ schema: z.object({ Topic: z.literal([...TOPICS, null]) }) });
const rows = makeTickets(Number(count)).entries();
const answers: (string | null)[] = [];
const usage = { promptTokens: 0, cachedTokens: 0, completionTokens: 0 };

async function work(): Promise<void> {
  for (const [index, { reference, message }] of rows) {
    answers[index] = null;
    try {
      const reply = await generateText({
        model,
        output,
        instructions: `${MISSION}\n\n${INSTRUCTION}\n\nAnswer in JSON, with the key Topic.`,
        prompt: `Reference: ${reference}\nMessage: ${message}`,
        temperature: 0,
        maxOutputTokens: MOST_TOKENS,
        providerOptions: { bench: { chat_template_kwargs: { enable_thinking: false } } },
      });
      usage.promptTokens += reply.usage.inputTokens ?? 0;
      usage.cachedTokens += reply.usage.inputTokenDetails.cacheReadTokens ?? 0;
      usage.completionTokens += reply.usage.outputTokens ?? 0;
      answers[index] = reply.output.Topic;
    } catch (error) {
      // A reply that is cut or does not parse is a wrong answer. Anything else would spoil the comparison.
      if (!(error instanceof Error && /NoObject|NoOutput/.test(error.name))) throw error;
    }
  }
}

await Promise.all(Array.from({ length: Number(concurrency) }, work));
console.log(JSON.stringify({ answers, usage }));
