import Papa from "papaparse";

/** In order of preference on a tie: the rarer a character is in ordinary text, the more it means. */
const SEPARATORS = ["\t", ";", ","];
/** Stands for the separator of a single column, since text never holds it. */
export const NO_SEPARATOR = "\0";
const SAMPLE_LENGTH = 2 ** 17;
const SAMPLE_ROWS = 500;
const DECIMAL = /^[-+]?[\d\s.]*\d,\d+\s?[%€$£]?$/;

/** Whether the row reads better uncut: as a sentence, or as one number with a decimal comma. */
function isOneValue(fields: string[], separator: string): boolean {
  if (separator === "\t") return false;
  const line = fields.join(separator);
  return fields.slice(1).every((field) => field.startsWith(" ")) || (line.length < 40 && DECIMAL.test(line));
}

/** Whether a row cut at its commas was only cut inside the numbers of a row with another separator. */
function cutsDecimals(fields: string[]): boolean {
  const line = fields.join(",");
  return /[;\t]/.test(line) && !/\D,|,\D/.test(line);
}

/** Counts the rows that the separator cuts, and again those that it cuts to the commonest width. */
function scoreSeparator(sample: string, separator: string): number {
  const { data, errors } = Papa.parse<string[]>(sample, {
    delimiter: separator,
    newline: "\n",
    preview: SAMPLE_ROWS,
  });
  // Under the wrong separator, quoted values end in the wrong places.
  const misquoted = new Set(errors.filter(({ code }) => code === "InvalidQuotes").map(({ row }) => row));
  const rows = data.filter(
    (fields, row) => !misquoted.has(row) && fields.some((field) => field.trim() !== ""),
  );
  const cut = rows.filter((fields) => fields.length > 1 && !(separator === "," && cutsDecimals(fields)));
  const [first] = cut;
  if (!first) return 0;
  // An uncut first row is a title if a table follows, and else the header of a single column.
  const titles = rows.indexOf(first);
  const doubtful = titles > 0 || (cut.length * 2 < rows.length && isOneValue(first, separator));
  if (doubtful && cut.every((fields) => isOneValue(fields, separator))) return 0;
  if (titles > 0 && separator !== "\t" && cut.length * 2 <= rows.length - titles) return 0;
  const widths = new Map<number, number>();
  for (const { length } of cut) widths.set(length, (widths.get(length) ?? 0) + 1);
  return cut.length + Math.max(...widths.values());
}

/** The separator of text whose lines end in "\n". A .tsv file that has tabs is taken at its word. */
function findSeparator(sample: string, format: string): string {
  if (format === "tsv" && sample.includes("\t")) return "\t";
  const scores = SEPARATORS.map((separator) => scoreSeparator(sample, separator));
  const best = Math.max(...scores);
  return best > 0 ? (SEPARATORS[scores.indexOf(best)] as string) : NO_SEPARATOR;
}

/** `preamble` is the `sep=` line that some files start with, which is no row. */
export function findDialect(text: string, format: string): { separator: string; preamble: string } {
  const [preamble = "", declared] = /^"?sep=([^"\r\n])"?[,;\t]*(?:\r\n?|\n|$)/i.exec(text) ?? [];
  if (declared) return { separator: declared, preamble };
  const sample = text
    .slice(0, 2 * SAMPLE_LENGTH)
    .replace(/\r\n?/g, "\n")
    .slice(0, SAMPLE_LENGTH);
  return { separator: findSeparator(sample, format), preamble };
}
