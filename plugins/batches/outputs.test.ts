import fc from "fast-check";
import { expect, it } from "vitest";
import { occursIn } from "./answers.ts";
import { findHeader } from "./header-row.ts";
import { parseOutputs, parseValue } from "./outputs.ts";

it.each([
  ["Topic", { name: "Topic", type: "text" }],
  [
    "Amount (EUR)=number:net, in euros: no tax",
    { name: "Amount (EUR)", type: "number", description: "net, in euros: no tax" },
  ],
  ["Late = Yes/No", { name: "Late", type: "yes-no" }],
  ["Kind=a | b c|d", { name: "Kind", type: "choice", choices: ["a", "b c", "d"] }],
  ["Sum:x = y|z", { name: "Sum", type: "text", description: "x = y|z" }],
])("reads the output %s", (text, expected) => {
  expect(parseOutputs([text], false)).toEqual([expected]);
});

it.each([
  [[""]],
  [["A=colour"]],
  [["A=a|"]],
  [["A=choice"]],
  [["A", "a "]],
  [["A", "A evidence"]],
  [["__proto__"]],
])("refuses the outputs %j", (given) => {
  expect(() => parseOutputs(given, true)).toThrow(expect.objectContaining({ code: "invalid_input" }));
});

it("gives an output or a coded error for any text", () => {
  fc.assert(
    fc.property(fc.string({ unit: fc.constantFrom("a", "=", ":", "|", " ", "\n", "date") }), (text) => {
      try {
        return parseOutputs([text], false)[0].name.length > 0;
      } catch (error) {
        return error.code === "invalid_input";
      }
    }),
  );
});

it("reads a correction as its type, and refuses one that is ambiguous", () => {
  const [number, date, flag, kind] = parseOutputs(["n=number", "d=date", "f=yes-no", "k=Été|Hiver"], false);
  expect([
    parseValue(number, "12,5"),
    parseValue(date, "2024-02-29"),
    parseValue(flag, "Oui"),
    parseValue(kind, "été"),
    parseValue(kind, " "),
  ]).toEqual([12.5, "2024-02-29", true, "Été", null]);
  for (const [output, typed] of [
    [number, "1,234"],
    [date, "2023-02-29"],
    [date, "01/02/2024"],
    [flag, "constructor"],
    [kind, "Spring"],
  ])
    expect(() => parseValue(output, typed)).toThrow("takes");
});

it("finds evidence whatever its case, spaces and quotes, and never an empty one", () => {
  const item = "Text: L’envoi est  arrivé\nen RETARD";
  expect(occursIn(item, '"l\'envoi est arrivé en retard."')).toBe(true);
  for (const passage of ["", " . ", ":", "est en retard"]) expect(occursIn(item, passage)).toBe(false);
});

const toRows = (lines) =>
  lines.flatMap((line, index) => {
    const filled = line
      .split(",")
      .map((cell, at) => [cell, at + 1])
      .filter(([cell]) => cell);
    return filled.length > 0
      ? [{ row: index + 1, cells: filled.map(([cell]) => cell), columns: filled.map(([, at]) => at) }]
      : [];
  });

it.each([
  [["Name,City", "Ann,Lyon", "Bo,Nice"], 1],
  [["Report", "", "Name,City", "Ann,Lyon"], 3],
  [["Report", "Name,City", "Ann,Lyon"], 2],
  [["Export,2024-01-05", "Client:,Acme", "Name,City,Sum", "Ann,Lyon,3"], 3],
  [["Sales,North", "", "Name,City,Sum", "Ann,Lyon,3"], 3],
  [["Who,,Amounts,", "Name,City,Net,Tax", "Ann,Lyon,3,1"], 2],
  [["Region,2023,2024", "North,1,2"], 1],
  [["Name,City", "", "Ann,Lyon", "Bo,Nice"], 1],
  [["Remarks of May", "", "Remark", "Late", "Broken"], 3],
  [["Name,City,Sum,Note,More", "Ann,,3", "Bo"], 1],
  [["1,Lyon,3", "2,Nice,4"], undefined],
])("finds the header of %j in row %s", (lines, row) => {
  expect(findHeader(toRows(lines))?.row).toBe(row);
});

it("finds the header under any narrow title", () => {
  fc.assert(
    fc.property(
      fc.array(fc.constantFrom("", "Title", ",Note", "2024"), { maxLength: 8 }),
      fc.integer({ min: 2, max: 9 }),
      fc.integer({ min: 1, max: 20 }),
      (above, width, rows) => {
        const line = (prefix) => Array.from({ length: width }, (_, at) => prefix + at).join();
        return (
          findHeader(toRows([...above, line("head"), ...Array(rows).fill(line("value"))])).row ===
          above.length + 1
        );
      },
    ),
  );
});
