import { termsOf } from "#kernel";

/** The form's fields, each with its other English and French names. */
const OTHER_NAMES = {
  name: ["full name", "first name", "last name", "surname", "nickname", "nom", "prénom", "nom complet"],
  role: ["job", "job title", "job role", "position", "poste"],
  function: ["job function", "profession", "occupation", "fonction", "métier"],
  organisation: ["organization", "company", "employer", "entreprise", "société"],
  tools: ["outils"],
  language: ["lang", "locale", "langue"],
  timezone: ["fuseau horaire"],
  tone: ["ton"],
};
export type Field = keyof typeof OTHER_NAMES;
export const FIELDS = Object.keys(OTHER_NAMES) as Field[];

const OWNERS = [
  "",
  "my",
  "user",
  "user's",
  "the user's",
  "person",
  "person's",
  "profile",
  "mon",
  "ma",
  "mes",
];
const QUALIFIERS = ["", "preferred", "current", "main"];

/** The same whatever the case, accents, separators, digits or plural. */
const squash = (key: string): string => termsOf(key.normalize("NFKC").replace(/\P{L}/gu, "")).join("");

let spellings: Map<string, Field> | undefined;

/** The field that a key names, however it is spelled. */
export function fieldNamed(key: string): Field | undefined {
  spellings ??= new Map(
    FIELDS.flatMap((field) =>
      [field, ...OTHER_NAMES[field]].flatMap((name) =>
        OWNERS.flatMap((owner) => QUALIFIERS.map((word) => [squash(owner + word + name), field] as const)),
      ),
    ),
  );
  return spellings.get(squash(key));
}

/** Such a key can look like a field's name without being it. */
export const mixesAlphabets = (key: string): boolean =>
  /\p{Script=Latin}/u.test(key) && /[\p{Script=Cyrillic}\p{Script=Greek}]/u.test(key);
