/** Words after which a program's name can come anywhere. */
const LAUNCHER =
  /^(env|sudo|doas|xargs|find|nice|nohup|setsid|stdbuf|time|timeout|watch|command|builtin|exec|eval|busybox|(ba|da|z|k)?sh)$/;
/** What the shell lets stand before a program's name: a keyword, an assignment. */
const PREAMBLE = /^(!|\{|if|then|elif|else|while|until|do|\w+=.*)$/;
const REDIRECTION = /[<>]+&?[ \t]*[^\s;&|()`<>]*/g;

const wordsOf = (text: string): string[] => text.split(/\s+/).filter(Boolean);
const unquote = (text: string): string => text.replace(/\\\n|\$?["']|\\/g, "");
const nameOf = (program: string): string => program.slice(program.lastIndexOf("/") + 1).toLowerCase();

/**
 * Whether some part of a shell command visibly starts with `prefix`: after a chain, a pipe or a launcher, in a
 * substitution, in quotes or by a path. For deny rules only, since it errs towards yes and expands nothing.
 */
export function mayStart(command: string, prefix: string): boolean {
  const [program = "", ...rest] = wordsOf(unquote(prefix));
  const wanted = nameOf(program);
  return unquote(command)
    .replace(/(?<=^|[\s;&|(])\d(?=[<>])/g, "")
    .replace(REDIRECTION, " ")
    .split(/[;&|()`\n]/)
    .some((part) => {
      const words = wordsOf(part);
      const first = words.findIndex((word) => !PREAMBLE.test(word));
      const launches = LAUNCHER.test(nameOf(words[first] ?? ""));
      return words.some(
        (word, at) =>
          (at === first || launches) &&
          nameOf(word) === wanted &&
          rest.every((next, offset) => words[at + 1 + offset] === next),
      );
    });
}
