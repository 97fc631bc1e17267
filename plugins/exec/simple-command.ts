// Nothing that the shell expands. A wildcard could become an option, through a file named like one.
const BARE = String.raw`[\p{L}\p{M}\p{N}_.,:/@%+=-]`;
const WORD = String.raw`(?:${BARE}|'[^'\p{C}]*'|"[^"$\x60\\!\p{C}]*")+`;
const COMMAND = new RegExp(`^ *${WORD}(?: +${WORD})* *$`, "u");
const WORDS = new RegExp(WORD, "gu");

const INERT = `basename cat cksum cmp comm cp cut date df dirname du echo false fold grep head ln ls md5sum
  mkdir mv nl od paste pwd readlink realpath rm rmdir seq sha1sum sha256sum shasum stat tac tail touch tr true
  uname uniq wc`.split(/\s+/);

const without =
  (option: RegExp) =>
  (args: string[]): boolean =>
    !args.some((argument) => option.test(argument));

/**
 * The programs known to start no other, each with a test of its arguments. An unknown program may be an
 * interpreter or a wrapper. Long options can be abbreviated, so they are matched by their start.
 */
const PROGRAMS = new Map<string, (args: string[]) => boolean>([
  ...INERT.map((name) => [name, () => true] as [string, () => boolean]),
  ["find", without(/^-(exec|ok)/)],
  ["sort", without(/^--co/)],
  ["diff", without(/^(--pa|-[^-]*l)/)],
  ["rg", without(/^(--(pre|search-zip|hostname-bin)|-[^-]*z)/)],
  [
    "git",
    ([verb = "", ...args]) =>
      /^(status|log|show|diff|blame|ls-files|rev-parse)$/.test(verb) &&
      without(/^--(ext|textc|show-s|h|rem|subm)|%[-+ ]?G/)(args),
  ],
]);

/** The words of a command that is only words, as the shell would pass them. */
export function splitWords(command: string): string[] | undefined {
  if (!COMMAND.test(command)) return undefined;
  return command.match(WORDS)?.map((word) => word.replace(/'([^']*)'|"([^"]*)"/g, "$1$2"));
}

/** True for one command, with no chain, pipe, redirection or expansion, whose program starts no other. */
export function isSimpleCommand(command: string): boolean {
  const [program = "", ...args] = splitWords(command) ?? [];
  // A sandbox protects the repositories that exist, and cannot stop a new one from being put together.
  const namesGitFolder = args.some((argument) => /(^|[/=]|^-\w+)\.git(\/|$)/i.test(argument));
  return !namesGitFolder && (PROGRAMS.get(program)?.(args) ?? false);
}
