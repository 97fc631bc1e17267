const WORD =
  /[\p{Script=Han}\p{Script=Hiragana}]|(?:(?![\p{Script=Han}\p{Script=Hiragana}ʼ])[\p{L}\p{N}\p{M}\u00ad])+/gu;
const LETTERS: Record<string, string> = { œ: "oe", æ: "ae", ß: "ss", ø: "o", ł: "l", đ: "d", ı: "i" };
const MOST_QUERY_WORDS = 40;

/** They say nothing of a question's subject, and the rare ones, such as "which", would outweigh the words that do. */
const FILLERS = new Set(
  `a about an and any are as at be by can did do does for from has have how i in is it its many me much my of on our s
  that the their there this to was we were what when where which who why will with you your
  à au aux avec c ce ces cet cette combien comment d dans de des du elle en est et il ils j je l la le les leur m ma mes
  mon n ne nos notre nous on ont ou où par pour pourquoi qu quand que quel quelle quelles quels qui quoi sa se ses sont
  sur t un une vos votre vous y`.split(/\s+/),
);

/** Brings a French or English plural and its singular to one form, which need not be a word. */
function stem(word: string): string {
  if (word.length < 4 || /\d/.test(word)) return word;
  return word
    .replace(/(?<!s)s$|(?<=[aeo]u)x$/, "")
    .replace(/(?<=x|ch|sh|ss)e$/, "")
    .replace(/(?<=..[^aeou])(ie|y)$/, "i")
    .replace(/(?<=..|^b)a(u|il)$/, "al");
}

/** The form in which a word is indexed and searched. Changing it takes a new version of every index. */
function toTerm(word: string): string {
  if (/^[a-z\d]*$/i.test(word)) return stem(word.toLowerCase());
  const bare = word
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[\u0300-\u036f]|[^\p{L}\p{N}\p{M}]/gu, "");
  return stem(bare.replace(/[œæßøłđı]/g, (letter) => LETTERS[letter] ?? letter));
}

export const termsOf = (text: string): string[] => (text.match(WORD) ?? []).map(toTerm).filter(Boolean);

/** Where `terms` stand in `text`. */
export function findTerms(text: string, terms: readonly string[]): { term: string; at: number }[] {
  return [...text.matchAll(WORD)]
    .map((found) => ({ term: toTerm(found[0]), at: found.index }))
    .filter(({ term }) => terms.includes(term));
}

export interface Query {
  /** Letters and digits only, so none can act as FTS syntax. */
  terms: string[];
  /** Words typed as one, such as INV-2024-017, which count for more when found side by side. */
  phrases: string[];
}

export function parseQuery(text: string): Query {
  const words = text.normalize().match(WORD) ?? [];
  // In capitals, a filler is a name: "vitamin A", "the IT budget".
  const isName = (word: string, index: number): boolean =>
    word === word.toUpperCase() && (word.length > 1 || (index > 0 && word !== "I"));
  const telling = words.filter((word, index) => !FILLERS.has(word.toLowerCase()) || isName(word, index));
  const terms = (telling.length > 0 ? telling : words).map(toTerm).filter(Boolean);
  const phrases = text
    .split(/[\s'’]+/)
    .map(termsOf)
    .filter((parts) => parts.length > 1 && parts.some((part) => terms.includes(part)))
    .map((parts) => parts.slice(0, MOST_QUERY_WORDS).join(" "));
  const distinct = (all: string[]): string[] => [...new Set(all)].slice(0, MOST_QUERY_WORDS);
  return { terms: distinct(terms), phrases: distinct(phrases) };
}
