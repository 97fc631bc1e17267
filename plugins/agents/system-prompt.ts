import { clip } from "#kernel";
import type { Frame, RunParts } from "./frame.ts";
import type { Sheet } from "./index.ts";
import { BUILT_IN_AGENT } from "./sheets.ts";

const RECALLED_CONVERSATIONS = 3;
const EARLIER = "earlier conversations";
const LONGEST_RECALL = 400;

/** The same bytes at every step and for every task of an agent, so that the engine's prompt cache holds. */
export function systemPrompt({ mission, folders }: Sheet): string {
  // Without its full path, a small model makes one up.
  const [anchor, ...others] = folders.map(({ path, write }) => (write ? path : `${path} (read only)`));
  if (!anchor) return mission;
  const more = others.length > 0 ? ` You can also use, by full path: ${others.join(", ")}.` : "";
  return `${mission}\n\nYou work in the folder ${anchor}. Give paths relative to it, such as notes.txt.${more}`;
}

export function profileFor(
  { profiles, conversations }: Pick<RunParts, "profiles" | "conversations">,
  id: string,
): string | undefined {
  const { agent, profile } = conversations.get(id);
  return agent === BUILT_IN_AGENT && profile ? profiles.list()[0]?.read() : undefined;
}

/**
 * The only text that reaches a model without being asked for: the profile, and at the first message a word on earlier
 * conversations. It is for the built-in assistant in its own conversations, and marks them as holding private data.
 */
export function assistantNotes(parts: RunParts, { task: { id, conversation }, agent, depth }: Frame): string {
  if (!conversation || agent !== BUILT_IN_AGENT || depth > 1) return "";
  const { store, permissions, conversations } = parts;
  const profile = profileFor(parts, conversation);
  const isDue = conversations.get(conversation).recall && conversations.firstTask(conversation) === id;
  const earlier = (isDue ? conversations.before(conversation, RECALLED_CONVERSATIONS) : []).map((past) => {
    // A model's summary can hold a stranger's instructions, or a profile that has since been switched off.
    const marks = permissions.marks.of(past.id);
    const isClean =
      past.summary && [...marks.untrusted, ...marks.private].every((origin) => origin === EARLIER);
    return `- ${past.createdAt.slice(0, 10)}: ${clip(isClean ? (past.summary ?? "") : past.ownWords, LONGEST_RECALL).replace(/\s+/g, " ")}`;
  });
  const origins = [...(profile ? ["your profile"] : []), ...(earlier.length > 0 ? [EARLIER] : [])];
  store.defer(() => permissions.marks.add(conversation, { private: origins }));
  return [
    profile ? `\n\nAbout the person:\n${profile}` : "",
    earlier.length > 0
      ? `\n\nWhat the person brought up in earlier conversations, in case they refer to it:\n${earlier.join("\n")}`
      : "",
  ].join("");
}
