import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { expect, it } from "vitest";
import { createExcerpt } from "./excerpt.ts";
import { isSimpleCommand, splitWords } from "./simple-command.ts";

it.each(["git status -s", "ls", "grep -rn 'a|b; $(c)' \"été 2024\"", "find . -name '*.md'", "sort -k2 a"])(
  "takes %j for a simple command",
  (command) => expect(isSimpleCommand(command)).toBe(true),
);

it.each([
  ...["ls\nrm a", "ls\rrm a", "ls; rm a", "ls && rm a", "ls &", "cat a | ls", "ls > a", "cat < a", "ls # a"],
  ...[
    "ls $(pwd)",
    "ls `pwd`",
    'ls "$(pwd)"',
    'ls "`pwd`"',
    "ls $HOME",
    "ls ~",
    "ls {a,b}",
    "find *",
    "ls 'a",
  ],
  ...["A=1 ls", "./ls", "/bin/ls", "gitx status", "constructor", "", " ", "ls\u00a0a", "ls \\\n a"],
  ...[
    "find . -exec rm '{}' +",
    "find . -ex''ec rm '{}' +",
    "find . -okdir rm '{}' ';'",
    "sort --compress=sh a",
  ],
  ...["git -c core.pager=sh log", "git -C a status", "git diff --ext-diff", "git commit", "git bisect run a"],
  ...["rg --pre=sh a", "rg -iz a", "mv a .git", "cp -t.git a", "python3 a.py", "sh a", "env ls", "xargs ls"],
  ...["awk 1 a", "sed 1e a", "make", "tar xf a", "timeout 1 ls"],
])("does not take %j for one", (command) => expect(isSimpleCommand(command)).toBe(false));

it("splits what it accepts exactly as the shell does", () => {
  const piece = fc.constantFrom(
    ..."a é = - % ' \" \\ $ ` ; * ~ ! # { } ( ) | & >".split(" "),
    " ",
    " ",
    "\n",
  );
  const text = fc.string({ unit: piece, maxLength: 4 });
  const word = fc.oneof(text, ...["'", '"'].map((quote) => text.map((inner) => quote + inner + quote)));
  const accepted = fc
    .array(word, { minLength: 1, maxLength: 4 })
    .map((words) => words.join(""))
    .filter((line) => splitWords(line) !== undefined);
  fc.assert(
    fc.property(accepted, (line) => {
      const printed = execFileSync("/bin/sh", ["-c", `printf '%s\\n' ${line}`], { encoding: "utf8" });
      expect(printed.split("\n").slice(0, -1)).toEqual(splitWords(line));
    }),
  );
});

it("keeps the head and the tail of any output, and counts what lies between", () => {
  const pieces = fc.array(fc.string({ unit: fc.constantFrom("a", "b", "😀") }));
  fc.assert(
    fc.property(pieces, fc.integer({ min: 2, max: 40 }), (parts, limit) => {
      const excerpt = createExcerpt(limit);
      for (const part of parts) excerpt.add(part);
      const whole = parts.join("");
      const [head, cut = "0", tail = ""] = excerpt.text().split(/\n… \[(\d+) characters cut\] …\n/);
      expect(head + whole.slice(head.length, head.length + Number(cut)) + tail).toBe(whole);
      expect(head.length + tail.length).toBeLessThanOrEqual(limit);
      expect(excerpt.text().isWellFormed()).toBe(true);
    }),
  );
});
