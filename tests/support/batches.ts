import { readFileSync } from "node:fs";
import { join } from "node:path";
import { boot } from "./boot.ts";
import { tempFolder } from "./files.ts";
import { says, scriptedModel } from "./scripted-model.ts";

export const answers = (value) => says(JSON.stringify(value));
export const itemOf = (request) => request.messages[1].content.replace(/\n\n[^\n]*\?$/, "");
export const numbered = (count) =>
  `Id,Text\n${Array.from({ length: count }, (_, index) => `${index + 1},text ${index + 1}\n`).join("")}`;

/** Answers each row with its own Id, so that a misplaced answer shows. */
export const echo = (request) => answers({ Echo: `id ${/Id: (\d+)/.exec(itemOf(request))?.[1]}` });

/** A runtime with a scripted model, an agent `clerk` without folders, and a folder of `files`. */
export async function bootBatch(script, files, { slots = 4, context, ...options } = {}) {
  const work = tempFolder(files);
  const model = await scriptedModel(script);
  const apollia = await boot({ config: '[desktop]\nlanguage = "en"\n', ...options });
  await apollia.call("model.connect", { name: "scripted", url: model.url, model: "m", slots, context });
  await apollia.call("agent.create", { id: "clerk", mission: "You sort things." });
  const source = join(work, Object.keys(files)[0].split("/")[0]);
  const request = { agent: "clerk", source, instruction: "Echo the id.", output: ["Echo"] };
  const start = (input = {}) => apollia.call("batch.run", { ...request, ...input });
  return {
    ...apollia,
    model,
    work,
    source,
    request,
    start,
    run: (input = {}) => start({ wait: true, ...input }),
  };
}

export const linesOf = (path) =>
  readFileSync(path, "utf8")
    .replace(/^\ufeff/, "")
    .trimEnd()
    .split(/\r?\n/);
