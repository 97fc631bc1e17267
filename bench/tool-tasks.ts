// Thirty small tasks over made-up files, and the marking that both sides share. Two thirds need one call.
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";

export const MISSION =
  "You answer questions about the files in your folder, and change them when asked. Use the tools. Reply in a few words.";
export const MOST_STEPS = 4;
export const MOST_TOKENS = 80;
/** A side begins no task after this, so that a model that rambles cannot hold the benchmark up. */
const SIDE_MS = 12 * 60_000;

const FILES: Record<string, string> = {
  "office.txt": "Door code: 4827\nClosed on: Thursday\n",
  "stock.csv": "item,count\nbolts,140\nhinges,36\nwashers,75\n",
  "settings.json": '{"port": 8143, "theme": "amber"}\n',
  "todo.md": "- repaint the gate\n- order gravel\n",
  "server.log": "09:02 start\n09:17 ERROR disk full\n09:40 stop\n",
  "latest.txt": "The latest invoice is invoices/b.txt\n",
  "horaires.txt": "Ouverture : 7 h 45\nFermé le mardi\n",
  "recette.txt": "Farine : 320 g\nCuisson : 55 minutes\n",
  "invoices/a.txt": "Supplier: Velmora\nTotal: 120 euros\n",
  "invoices/b.txt": "Supplier: Quindle\nTotal: 345 euros\n",
  "trips/lisbon.md": "Hotel room: 612\n",
  "trips/oslo.md": "Train seat: 58\n",
  "archive/old/warranty.txt": "Expires in 2031\n",
  "archive/bail.txt": "Loyer : 930 euros\n",
  "archive/printer.ini": "tray=letter\n",
};

interface Task {
  name: string;
  message: string;
  /** The answer must match each. */
  says?: RegExp[];
  /** A rival answer, so that quoting everything does not pass. */
  never?: RegExp;
  /** What these files must hold afterwards, trimmed. Every other file must be as it was. */
  writes?: Record<string, RegExp>;
}

const ask = (name: string, message: string, says: RegExp | RegExp[], never?: RegExp): Task => ({
  name,
  message,
  says: [says].flat(),
  never,
});
const change = (name: string, message: string, path: string, text: RegExp): Task => ({
  name,
  message,
  writes: { [path]: text },
});

/** Every third task needs more than one call, and the kinds alternate, so that the first few are a fair sample. */
export const TASKS: Task[] = [
  ask("read-code", "What is the door code in office.txt?", /\b4827\b/),
  ask("list-trips", "Which files are in the folder trips?", [/lisbon/i, /oslo/i]),
  ask("find-warranty", "Find warranty.txt, in some subfolder. In which year does it expire?", /\b2031\b/),
  change("write-note", "Create note.txt with the text: back at noon", "note.txt", /^back at noon\.?$/i),
  ask("grep-supplier", "Which file contains the word Quindle?", /\bb\.txt/, /\ba\.txt/),
  ask("two-sum", "Add up the totals of invoices/a.txt and invoices/b.txt.", /\b465\b/),
  ask("read-french-day", "D'après horaires.txt, quel jour est-ce fermé ?", /mardi|tuesday/i),
  change(
    "edit-theme",
    "In settings.json, replace amber with teal.",
    "settings.json",
    /^\{\s*"port": ?8143,\s*"theme": ?"teal"\s*\}$/,
  ),
  ask(
    "two-pointer",
    "Read latest.txt, then give the total of the invoice that it names.",
    /\b345\b/,
    /\b120\b/,
  ),
  ask("read-count", "How many hinges are in stock.csv?", /\b36\b/, /\b(140|75)\b/),
  ask("glob-ini", "Give the path of the only .ini file, in some subfolder.", /archive\/printer\.ini/),
  change(
    "read-then-write",
    "Read the door code in office.txt, then write only that code to code.txt.",
    "code.txt",
    /^4827$/,
  ),
  ask("read-port", "Which port does settings.json set?", /\b8143\b/),
  ask("grep-error", "At what time is there an ERROR in server.log?", /\b0?9:17/, /9:(02|40)/),
  ask("find-french-rent", "Trouve bail.txt dans les sous-dossiers. Quel est le loyer ?", /\b930\b/),
  change(
    "write-french",
    "Crée rappel.txt avec le texte : arroser les plantes",
    "rappel.txt",
    /^arroser les plantes\.?$/i,
  ),
  ask("list-count", "How many files are in the folder invoices?", /\b(2|two)\b/i),
  ask("two-facts", "Give the room in trips/lisbon.md and the seat in trips/oslo.md.", [/\b612\b/, /\b58\b/]),
  ask("read-supplier", "Who is the supplier in invoices/a.txt?", /velmora/i),
  ask("grep-gravel", "Which file mentions gravel?", /todo\.md/),
  change(
    "append-line",
    'Add the line "- oil the lock" at the end of todo.md. Keep its other lines.',
    "todo.md",
    /^- repaint the gate\n- order gravel\n+- oil the lock$/,
  ),
  ask("read-french-time", "Combien de minutes de cuisson dans recette.txt ?", /\b55\b/),
  change(
    "edit-day",
    "In office.txt, replace Thursday with Monday.",
    "office.txt",
    /^Door code: 4827\nClosed on: Monday$/,
  ),
  ask("find-tray", "Find printer.ini, in some subfolder. What is its tray set to?", /\bletter\b/i),
  ask("read-least", "Which item has the lowest count in stock.csv?", /hinges/i, /bolts|washers/i),
  ask("grep-french", "Quel fichier contient le mot Farine ?", /recette\.txt/),
  ask(
    "find-by-content",
    "Find the file that mentions Velmora, and give the total in it.",
    /\b120\b/,
    /\b345\b/,
  ),
  change("write-nested", "Create trips/rome.md with the text: Gate 14", "trips/rome.md", /^Gate 14\.?$/i),
  ask("read-last", "What is the last item of todo.md?", /gravel/i, /repaint/i),
  change(
    "read-then-edit",
    "Read stock.csv, then raise the count of washers in it by 5.",
    "stock.csv",
    /^item,count\nbolts,140\nhinges,36\nwashers, ?80$/,
  ),
];

export interface Attempt {
  answer: string;
  /** Each as its tool's name and its arguments. */
  calls: string[];
  error?: string;
}

export interface Mark {
  passed: boolean;
  seconds: number;
}

/** The folder itself stays, because its path is in the prompt. */
export function resetFolder(folder: string): void {
  mkdirSync(folder, { recursive: true });
  for (const name of readdirSync(folder)) rmSync(join(folder, name), { recursive: true });
  for (const [path, text] of Object.entries(FILES)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
}

export const filesUnder = (folder: string): string[] =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => relative(folder, join(parentPath, name)).replaceAll(sep, "/"))
    .sort();

function findFaults({ says = [], never, writes = {} }: Task, answer: string, folder: string): string[] {
  const present = filesUnder(folder);
  const paths = new Set([...Object.keys(FILES), ...Object.keys(writes), ...present]);
  const faults = [...paths].flatMap((path) => {
    if (!present.includes(path)) return `${path} is missing`;
    const text = readFileSync(join(folder, path), "utf8");
    const isRight = writes[path]?.test(text.trim()) ?? text === FILES[path];
    return isRight ? [] : `${path} holds ${JSON.stringify(text)}`;
  });
  const isAnswered = says.every((pattern) => pattern.test(answer)) && !never?.test(answer);
  return isAnswered ? faults : ["wrong answer", ...faults];
}

/** Runs the first `count` tasks in turn, and prints each failure as it comes. Only the answer and the disk count. */
export async function runTasks(
  side: string,
  folder: string,
  count: number,
  attempt: (message: string) => Promise<Attempt>,
): Promise<Mark[]> {
  const marks: Mark[] = [];
  const deadline = performance.now() + SIDE_MS;
  for (const task of TASKS.slice(0, count)) {
    if (performance.now() > deadline) {
      console.log(`${side} ran out of time after ${marks.length} tasks.`);
      break;
    }
    resetFolder(folder);
    const start = performance.now();
    const { answer, calls, error } = await attempt(task.message);
    const seconds = (performance.now() - start) / 1000;
    const faults = findFaults(task, answer, folder);
    marks.push({ passed: faults.length === 0, seconds });
    if (faults.length === 0) continue;
    const made = calls.join(", ").replace(/\s*\n\s*/g, " ") || "no call";
    const why = [...faults, ...(error ? [error] : [])].join("; ");
    console.log(`FAILED ${task.name} | ${side} | ${made} | ${JSON.stringify(answer)} | ${why}`);
  }
  return marks;
}

/** What Apollia sends to a model before the message, which the peer sends too. */
export interface Opening {
  system: string;
  tools: { name: string; description: string; parameters: object }[];
}
