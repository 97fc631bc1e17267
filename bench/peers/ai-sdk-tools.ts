// The loop that a developer would write, with plain file tools under Apollia's names, descriptions and schemas.
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join, matchesGlob, relative, resolve, sep } from "node:path";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { generateText, isStepCount, jsonSchema, type Tool, tool } from "ai";
import * as z from "zod";
import { filesUnder, MOST_STEPS, MOST_TOKENS, type Opening, runTasks } from "../tool-tasks.ts";

const [baseURL = "", folder = "", count, opening = ""] = process.argv.slice(2);
const { system, tools: specs }: Opening = JSON.parse(opening);

function locate(path: string): string {
  const full = resolve(folder, path);
  if (!`${full}${sep}`.startsWith(`${folder}${sep}`)) throw new Error(`${path} is outside the folder.`);
  return full;
}

const read = (path: string): string => readFileSync(locate(path), "utf8");

const implementations: Record<string, (input: never) => string> = {
  file_read: ({ path, offset, limit }: { path: string; offset?: number; limit?: number }) =>
    read(path)
      .split("\n")
      .slice((offset || 1) - 1)
      .slice(0, limit || undefined)
      .join("\n"),
  file_list: ({ dir = "." }: { dir?: string }) =>
    readdirSync(locate(dir), { withFileTypes: true })
      .map((entry) => (entry.isDirectory() ? `${entry.name}/` : entry.name))
      .join("\n"),
  file_glob: ({ pattern }: { pattern: string }) =>
    filesUnder(folder)
      .filter((path) => matchesGlob(path, relative(folder, locate(pattern))))
      .join("\n") || "No file matches.",
  file_grep({ pattern, path = "." }: { pattern: string; path?: string }) {
    const [start, expression] = [locate(path), new RegExp(pattern, "i")];
    const files = statSync(start).isFile() ? [start] : filesUnder(start).map((name) => join(start, name));
    const found = files.flatMap((file) =>
      read(file)
        .split("\n")
        .flatMap((line, index) =>
          expression.test(line) ? `${relative(folder, file)}:${index + 1}: ${line}` : [],
        ),
    );
    return found.join("\n") || "No line matches.";
  },
  file_write({ path, content }: { path: string; content: string }) {
    mkdirSync(dirname(locate(path)), { recursive: true });
    writeFileSync(locate(path), content);
    return `Wrote ${path}.`;
  },
  file_edit({ path, old_text, new_text }: { path: string; old_text: string; new_text: string }) {
    const parts = read(path).split(old_text);
    if (parts.length !== 2) throw new Error("old_text must be in the file exactly once.");
    writeFileSync(locate(path), parts.join(new_text));
    return `Edited ${path}.`;
  },
};

const tools: Record<string, Tool> = {};
for (const { name, description, parameters } of specs) {
  const implementation = implementations[name];
  if (!implementation) throw new Error(`${name} has no plain implementation.`);
  const schema = z.fromJSONSchema(parameters as z.core.JSONSchema.JSONSchema);
  tools[name] = tool({
    description,
    inputSchema: jsonSchema(parameters, {
      validate(input) {
        const { success, data, error } = schema.safeParse(input);
        return success ? { success, value: data } : { success, error };
      },
    }),
    execute: async (input) => implementation(input as never),
  });
}

const model = createOpenAICompatible({ name: "bench", baseURL })("local");
const marks = await runTasks("AI SDK", folder, Number(count), async (prompt) => {
  const calls: string[] = [];
  try {
    const { text, finishReason } = await generateText({
      model,
      tools,
      instructions: system,
      prompt,
      temperature: 0,
      maxOutputTokens: MOST_TOKENS,
      stopWhen: isStepCount(MOST_STEPS),
      providerOptions: { bench: { chat_template_kwargs: { enable_thinking: false } } },
      onStepEnd({ toolCalls }) {
        calls.push(...toolCalls.map(({ toolName, input }) => `${toolName} ${JSON.stringify(input)}`));
      },
    });
    return { answer: text, calls, error: finishReason === "stop" ? undefined : `ended on ${finishReason}` };
  } catch (error) {
    return { answer: "", calls, error: JSON.stringify(String(error)) };
  }
});
process.send?.(marks);
