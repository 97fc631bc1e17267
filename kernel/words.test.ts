import { expect, it } from "vitest";
import { termsOf } from "./words.ts";

it.each([
  ["bail", "baux"],
  ["travail", "travaux"],
  ["eau", "eaux"],
  ["détail", "détails"],
  ["journal", "journaux"],
])("gives %s and %s one term", (one, many) => {
  expect(termsOf(many)).toEqual(termsOf(one));
});
