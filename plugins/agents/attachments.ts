import { basename } from "node:path";
import { ApolliaError, bothMarks, type Extensions } from "#kernel";
import type { AttachmentReader, TaskRequest } from "./index.ts";
import { estimateTokens } from "./token-estimate.ts";

/** The share of the model's context that a message and its attachments may take. */
const SHARE = 0.6;

/** Puts the text of each file into the message. A file that does not fit is refused whole, rather than read in part unnoticed. */
export async function attachFiles(
  readers: Extensions<AttachmentReader>,
  {
    agent,
    message,
    files,
    contextTokens,
  }: { agent: string; message: string; files: string[]; contextTokens: number },
  signal: AbortSignal,
): Promise<Pick<TaskRequest, "message" | "foreign">> {
  const [reader] = readers.list();
  if (!reader)
    throw new ApolliaError(
      "feature_unavailable",
      "Attachments need the files plugin. See: apollia-os status",
    );
  let [text, left] = [message, contextTokens * SHARE - estimateTokens(message)];
  for (const file of files) {
    text += `\n\n[Attached file: ${basename(file)}]\n`;
    for await (const piece of reader.read(file, agent, signal)) {
      text += piece;
      left -= estimateTokens(piece);
      if (left >= 0) continue;
      throw new ApolliaError(
        "context_exceeded",
        `${basename(file)} is too long to attach for this model. Let the agent read it in parts (agent grant ${agent} --folder PATH), or search it (source add).`,
      );
    }
    text += "[End of the attached file]";
  }
  return { message: text, foreign: { marks: bothMarks(...files), ownWords: message } };
}
