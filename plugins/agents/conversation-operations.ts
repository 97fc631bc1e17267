import { existsSync } from "node:fs";
import { extname } from "node:path";
import * as z from "zod";
import {
  ApolliaError,
  confirmationField,
  createId,
  defineOperation,
  findTerms,
  type Operation,
  parseQuery,
  pathField,
  replaceFile,
} from "#kernel";
import type { ConversationRecord } from "./conversation-records.ts";
import type { RunParts } from "./frame.ts";
import { type StoredMessage, storedMessageSchema } from "./messages.ts";
import { BUILT_IN_AGENT } from "./sheets.ts";
import { profileFor } from "./system-prompt.ts";
import type { TaskRecords } from "./task-records.ts";
import type { TaskRunner } from "./tasks.ts";
import { estimateTokens } from "./token-estimate.ts";

const conversationSchema = z.object({
  id: z.string(),
  agent: z.string(),
  title: z.string(),
  createdAt: z.string(),
  profile: z.boolean().describe("Whether the built-in assistant is told of your profile."),
  recall: z
    .boolean()
    .describe("Whether the built-in assistant is told of earlier conversations, and later ones of this."),
});
const wholeSchema = conversationSchema.extend({
  summary: z.string().nullable().describe("What the model reads instead of the oldest messages."),
  context: z.object({
    tokens: z.int().describe("An estimate, for the history."),
    carriesProfile: z.boolean(),
  }),
  messages: z.array(storedMessageSchema),
});

const byId = z.strictObject({ id: z.string().describe("The conversation's id.") });
const limit = z.int().min(1).max(100_000).default(100).describe("How many at most.");
const onOff = z.enum(["on", "off"]);
const EXCERPT = 120;

/** A fence longer than any inside keeps a tool's output from being read as Markdown. */
function fence(text: string): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const bar = "`".repeat(longest + 1);
  return `${bar}\n${text}\n${bar}`;
}

/** Everything is fenced, so that opening the file loads no image that a model or a document named. */
function toMarkdown({ agent, createdAt }: ConversationRecord, messages: StoredMessage[]): string {
  const names = { user: "You", assistant: agent, tool: "Result", notice: "Notice" };
  const sections = messages.map((message) => {
    const calls =
      message.role === "assistant" ? message.calls.map((call) => `${call.name} ${call.arguments}`) : [];
    return `## ${names[message.role]}\n\n${fence([message.content, ...calls].filter(Boolean).join("\n"))}`;
  });
  return `${[`# Conversation with ${agent}, ${createdAt.slice(0, 10)}`, ...sections].join("\n\n")}\n`;
}

/** A conversation is a thread that tasks add to, one for each message. */
export function conversationOperations(
  parts: RunParts & { records: TaskRecords; tasks: TaskRunner },
): Operation[] {
  const { store, journal, permissions, sheets, messages, records, tasks, conversations } = parts;

  function show(id: string): z.output<typeof wholeSchema> & ConversationRecord {
    const conversation = conversations.get(id);
    const all = Array.from(messages.read(id), ({ message }) => message);
    const texts = [
      conversation.summary ?? "",
      ...all.slice(conversation.summarised).map(({ content }) => content),
    ];
    const tokens = texts.reduce((sum, text) => sum + estimateTokens(text), 0);
    return {
      ...conversation,
      context: { tokens, carriesProfile: Boolean(profileFor(parts, id)) },
      messages: all,
    };
  }

  const change = (id: string, changes: { title?: string; profile?: boolean }): Promise<ConversationRecord> =>
    store.commit(() => {
      conversations.update(id, changes);
      return conversations.get(id);
    });

  return [
    defineOperation({
      name: "conversation.create",
      summary: "Open a conversation. Add to it by running a task with its id.",
      route: "POST /conversations",
      input: z.strictObject({
        agent: z.string().default(BUILT_IN_AGENT).describe("The agent to talk to."),
        withoutProfile: z
          .boolean()
          .default(false)
          .describe("Tell the built-in assistant nothing of your profile."),
        withoutRecall: z
          .boolean()
          .default(false)
          .describe("Tell it nothing of earlier conversations, and later ones nothing of this."),
      }),
      output: conversationSchema,
      command: { arguments: ["agent"], say: "{id}" },
      handler({ agent, withoutProfile, withoutRecall }) {
        const conversation = {
          id: createId("chat"),
          agent: sheets.get(agent).id,
          createdAt: new Date().toISOString(),
          profile: !withoutProfile,
          recall: !withoutRecall,
        };
        return store
          .commit(() => conversations.insert(conversation))
          .then(() => ({ ...conversation, title: "" }));
      },
    }),
    defineOperation({
      name: "conversation.list",
      summary: "List conversations, newest first.",
      route: "GET /conversations",
      input: z.strictObject({ agent: z.string().optional().describe("Only this agent's."), limit }),
      output: z.array(conversationSchema),
      command: {
        columns: ["id", "agent", "createdAt", "title"],
        empty: "No conversation yet. Run: apollia-os chat",
      },
      handler: ({ agent, limit }) => conversations.list(agent, limit),
    }),
    defineOperation({
      name: "conversation.search",
      summary: "Find the conversations in which a message has all these words.",
      route: "GET /conversations/search",
      input: z.strictObject({ query: z.string().max(2000).describe("Words to look for."), limit }),
      output: z.array(conversationSchema.extend({ excerpt: z.string() })),
      command: {
        arguments: ["query"],
        columns: ["id", "agent", "createdAt", "excerpt"],
        empty: "No conversation matches.",
      },
      async handler({ query, limit }) {
        while (await store.commit(conversations.indexSome));
        return conversations.search(query, limit).map(({ conversation, text }) => {
          const start = Math.max(0, (findTerms(text, parseQuery(query).terms)[0]?.at ?? 0) - EXCERPT / 4);
          return {
            ...conversations.get(conversation),
            excerpt: text.slice(start, start + EXCERPT).toWellFormed(),
          };
        });
      },
    }),
    defineOperation({
      name: "conversation.show",
      summary: "Show a conversation with all its messages.",
      route: "GET /conversations/{id}",
      input: byId,
      output: wholeSchema,
      command: { arguments: ["id"] },
      handler: ({ id }) => show(id),
    }),
    defineOperation({
      name: "conversation.rename",
      summary: "Give a conversation a title.",
      route: "PUT /conversations/{id}/title",
      input: byId.extend({
        title: z.string().trim().min(1, "give a title").max(200).describe("The new title."),
      }),
      output: conversationSchema,
      command: { arguments: ["id", "title"], say: "Renamed {id}." },
      handler: ({ id, title }) => change(id, { title }),
    }),
    defineOperation({
      name: "conversation.profile",
      summary: "Choose whether the built-in assistant is told of your profile, from the next message on.",
      route: "PUT /conversations/{id}/profile",
      input: byId.extend({ state: onOff.describe("The switch.") }),
      output: conversationSchema,
      command: { arguments: ["id", "state"], say: "Profile in {id}: {profile}." },
      handler: ({ id, state }) => change(id, { profile: state === "on" }),
    }),
    defineOperation({
      name: "conversation.export",
      summary: "Write a conversation to a file: JSON if its name ends in .json, and else Markdown.",
      route: "POST /conversations/{id}/export",
      input: byId.extend({ output: pathField("The file to write."), yes: confirmationField }),
      output: z.object({ output: z.string() }),
      command: { arguments: ["id"], say: "Wrote {output}." },
      async handler({ id, output, yes }) {
        const whole = show(id);
        if (existsSync(output) && !yes)
          throw new ApolliaError("confirmation_required", `${output} exists, and will be replaced.`);
        const isJson = extname(output).toLowerCase() === ".json";
        await replaceFile(
          output,
          isJson ? JSON.stringify(wholeSchema.parse(whole), null, 2) : toMarkdown(whole, whole.messages),
          { mode: 0o600 },
        );
        return { output };
      },
    }),
    defineOperation({
      name: "conversation.remove",
      summary: "Remove a conversation and its tasks. The journal keeps its own record of them.",
      route: "DELETE /conversations/{id}",
      input: byId,
      output: z.object({ id: z.string() }),
      command: { arguments: ["id"], say: "Removed {id}." },
      handler: ({ id }) =>
        store.commit(() => {
          tasks.assertIdle(conversations.get(id).id);
          conversations.remove(id);
          messages.erase(id);
          permissions.marks.erase(id);
          records.eraseConversation(id);
          journal.append("conversation.removed", { conversation: id });
          return { id };
        }),
    }),
  ];
}
