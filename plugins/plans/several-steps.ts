/** A request comes at the start or the end of a message. What lies between is mostly pasted text. */
const EDGE = 2000;

const wordsOf = (words: string): string => `(?<![\\p{L}\\d_-])(?:${words})(?![\\p{L}\\d_]|\\.\\p{L})`;

const SEQUENCE = new RegExp(
  `${wordsOf("then|afterwards?|after that|puis|ensuite|après (?:ça|cela|quoi)")}[ ,]+\\p{L}|${wordsOf("step by step|étape par étape")}`,
  "iu",
);
const NUMBERED_LINE = /^[ \t]*\d{1,2}[.)] +\S/gm;

const VERBS =
  "read|write|list|find|search|fetch|download|compare|summari[sz]e|translate|create|save|send|delete|move|copy|rename|run|check|count|extract|update|sort|" +
  "li(?:s|sez|re)|écri(?:s|vez|re)|tradui(?:s|sez|re)|extrai(?:s|re)|envoie|" +
  "(?:list|trouv|cherch|télécharg|compar|résum|cré|enregistr|envoy|supprim|déplac|copi|renomm|lanc|vérifi|compt|calcul|rédig|tri)e[rz]?";
/** A verb that opens a clause is an order. Elsewhere it is often a noun. */
const ORDER = new RegExp(
  `(?:^|[.,;:*-] |${wordsOf("and|please|you|et|de|tu|vous")} )${wordsOf(VERBS)}`,
  "gimu",
);

/** A guess from the wording alone, in French or English: a word of sequence, a numbered list, or two orders. */
export function readsAsSeveralSteps(message: string): boolean {
  const edges = message.length > 2 * EDGE ? `${message.slice(0, EDGE)}\n${message.slice(-EDGE)}` : message;
  const text = edges.normalize().trim();
  return SEQUENCE.test(text) || [NUMBERED_LINE, ORDER].some((sign) => (text.match(sign)?.length ?? 0) > 1);
}
