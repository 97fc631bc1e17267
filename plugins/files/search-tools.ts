import { statSync } from "node:fs";
import { isAbsolute, relative, resolve, sep } from "node:path";
import { setImmediate as breathe } from "node:timers/promises";
import * as z from "zod";
import { defineTool, expandTilde, isWithin, messageOf, type Tool, type ToolScope } from "#kernel";
import { matchWithinDeadline } from "./bounded-matching.ts";
import { type Confinement, displayPath } from "./confinement.ts";
import { collectFindings, type Findings } from "./findings.ts";
import { pathArgument } from "./read-tool.ts";
import { failure, normaliseLineEnds, readTextFile } from "./text-files.ts";
import { type Entry, visibleEntries, walkFiles } from "./walk.ts";

const shared = { family: "read", standard: true, alsoDeniedBy: ["file_read"] } as const;
const patternArgument = z.string().min(1).max(1000);
const EXCERPT = 240;

const kindOf = (path: string): "folder" | "file" | undefined => {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats && (stats.isDirectory() ? "folder" : "file");
};

/** A folder on a disk that is unplugged is named in the result, and the others are still searched. */
function presentRoots(confinement: Confinement, scope: ToolScope, findings: Findings): string[] {
  const present: string[] = [];
  for (const root of confinement.roots(scope)) {
    if (kindOf(root) === "folder") present.push(root);
    else findings.skip(root);
  }
  return present;
}

export function listTool(confinement: Confinement): Tool {
  return defineTool({
    ...shared,
    name: "file_list",
    description: "List a folder.",
    subjectKind: "path",
    input: z.strictObject({ dir: z.string().max(4096).default(".") }),
    subject: ({ dir }, scope) => ({ kind: "path", value: confinement.locate(dir, scope, "read") }),
    async run({ dir }, { value: path }, scope) {
      if (kindOf(path) !== "folder") throw failure(`${dir} is not a folder. List "." to see what is there.`);
      const findings = collectFindings(scope);
      const entries = await visibleEntries(path, confinement, scope);
      for (const { name, isFolder } of entries) findings.add(isFolder ? `${name}/` : name);
      return findings.report(
        "[The folder is empty.]",
        `It has ${entries.length} entries. Narrow them with file_glob.`,
      );
    },
  });
}

/** Tells whether it found any. */
async function matchNames(
  pattern: string,
  confinement: Confinement,
  scope: ToolScope,
  findings: Findings,
): Promise<boolean> {
  const { default: picomatch } = await import("picomatch");
  const segments = expandTilde(pattern).normalize().replace(/^\.\//, "").split("/");
  const firstWild = segments.findIndex((segment) => /[*?[{]/.test(segment));
  const literals = firstWild === -1 ? segments.length : firstWild;
  const base = segments.slice(0, literals).join("/") || (literals > 0 ? "/" : "");
  const found = new Set<string>();
  const add = (path: string): void => {
    if (!found.has(path)) findings.add(displayPath(path, scope));
    found.add(path);
  };

  for (const root of isAbsolute(base) ? [base] : presentRoots(confinement, scope, findings)) {
    const literal = confinement.locate(resolve(root, base), scope, "read");
    if (firstWild === -1 && kindOf(literal) === "file" && confinement.isVisible(literal, scope)) add(literal);
    // The pattern's plain start spares a walk. If it is spelled in another case, all of the pattern is matched instead.
    const [start, rest] =
      kindOf(literal) || isAbsolute(base) ? [literal, segments.slice(literals)] : [root, segments];
    if (kindOf(start) !== "folder") continue;
    // Parentheses are common in names, and a model never means them as a group.
    const glob = rest.join("/").replace(/(?<!\\)[()]/g, "\\$&") || "**";
    const matches = picomatch(glob, { nocase: true, dot: true });
    const depth = glob.includes("**") ? Infinity : rest.length;
    const name = ({ path }: Entry): string => relative(start, path).split(sep).join("/").normalize();
    for await (const files of walkFiles(start, depth, confinement, scope, findings.skip)) {
      for (const { path } of matchWithinDeadline(() => files.filter((file) => matches(name(file)))))
        add(path);
      if (findings.isFull()) break;
    }
  }
  return found.size > 0;
}

export function globTool(confinement: Confinement): Tool {
  return defineTool({
    ...shared,
    name: "file_glob",
    description: "Find files by name, such as **/*.txt.",
    subjectKind: "text",
    input: z.strictObject({ pattern: patternArgument }),
    subject({ pattern }, scope) {
      confinement.roots(scope);
      return { kind: "text", value: pattern };
    },
    async run({ pattern }, _subject, scope) {
      const findings = collectFindings(scope);
      const hasFound = await matchNames(pattern, confinement, scope, findings);
      // A bare name usually means wherever it is.
      if (!hasFound && !/\/|^~|\*\*/.test(pattern))
        await matchNames(`**/${pattern}`, confinement, scope, findings);
      return findings.report("No file matches.", "Use a narrower pattern.");
    },
  });
}

export function grepTool(confinement: Confinement): Tool {
  return defineTool({
    ...shared,
    name: "file_grep",
    description: "Find lines in text files by regular expression, ignoring case.",
    subjectKind: "text",
    input: z.strictObject({
      pattern: patternArgument,
      path: pathArgument.optional().describe("A file or folder"),
    }),
    subject({ pattern, path }, scope) {
      if (path) confinement.locate(path, scope, "read");
      else confinement.roots(scope);
      return { kind: "text", value: pattern };
    },
    async run({ pattern, path }, _subject, scope) {
      const expression = compile(pattern);
      const findings = collectFindings(scope);
      const roots = path ? [] : presentRoots(confinement, scope, findings);
      const outermost = roots.filter(
        (root) => !roots.some((other) => other !== root && isWithin(other, root)),
      );
      for (const start of path ? [confinement.locate(path, scope, "read")] : outermost) {
        const kind = confinement.isVisible(start, scope) ? kindOf(start) : undefined;
        if (path && !kind) throw failure(`${path} does not exist, or may not be read.`);
        if (kind === "file") await searchFiles([{ path: start, real: start }], expression, findings, scope);
        if (kind !== "folder") continue;
        for await (const files of walkFiles(start, Infinity, confinement, scope, findings.skip)) {
          await searchFiles(files, expression, findings, scope);
          if (findings.isFull()) break;
        }
      }
      return findings.report("No line matches.", "Use a narrower pattern or path.");
    },
  });
}

function compile(pattern: string): RegExp {
  try {
    return new RegExp(pattern.normalize().replace(/^\(\?i\)/, ""), "i");
  } catch (error) {
    throw failure(`${messageOf(error)}. Put \\ before a sign that is meant as it is.`);
  }
}

async function searchFiles(
  files: Pick<Entry, "path" | "real">[],
  expression: RegExp,
  findings: Findings,
  scope: ToolScope,
): Promise<void> {
  for (const { path, real } of files) {
    // Small files are read without a pause, and other tasks must get their turn.
    await breathe();
    scope.signal.throwIfAborted();
    const file = await readTextFile(real, path).catch(() => findings.skip(path));
    if (!file) continue;
    const lines = normaliseLineEnds(file.text).normalize().split("\n");
    matchWithinDeadline(() => searchLines(lines, expression, displayPath(path, scope), findings));
    if (findings.isFull()) return;
  }
}

function searchLines(lines: string[], expression: RegExp, shown: string, findings: Findings): void {
  for (const [index, line] of lines.entries()) {
    const at = line.search(expression);
    if (at === -1) continue;
    const from = line.length > EXCERPT ? Math.max(0, at - EXCERPT / 3) : 0;
    const excerpt = `${from > 0 ? "…" : ""}${line.slice(from, from + EXCERPT)}${line.length > from + EXCERPT ? "…" : ""}`;
    findings.add(`${shown}:${index + 1}: ${excerpt}`);
    if (findings.isFull()) return;
  }
}
