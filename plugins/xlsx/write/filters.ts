import { attribute, findElement, replaceElements, spell, withAttributes } from "./markup.ts";
import { overlap, parseRange, type Range, spellRange } from "./ranges.ts";

/** Moves the right edge of the filter and of the last sort, where they end at column `from`. */
export function growFilterAndSort(xml: string, from: number, to: number): string {
  return ["autoFilter", "sortState"].reduce(
    (text, name) =>
      replaceElements(text, name, ({ tag, content }) => {
        const range = parseRange(attribute(tag, "ref"));
        if (range?.right !== from) return undefined;
        return spell(withAttributes(tag, { ref: spellRange({ ...range, right: to }) }), content);
      }),
    xml,
  );
}

/** Grows a sheet's own filter over the new columns, so that sorting keeps them with their rows. */
export function growSheetFilter(
  tail: string,
  added: Range,
  tables: Range[],
): { tail: string; filter?: Range } {
  // Saved views come next, with filters of their own.
  const end = findElement(tail, "customSheetViews")?.start ?? tail.length;
  const range = parseRange(attribute(findElement(tail.slice(0, end), "autoFilter")?.tag ?? "", "ref"));
  if (!range || range.right >= added.right || added.right < added.left) return { tail };
  const filter = { ...range, right: added.right };
  if (!overlap(filter, added) || tables.some((table) => overlap(table, filter))) return { tail };
  return { tail: growFilterAndSort(tail.slice(0, end), range.right, filter.right) + tail.slice(end), filter };
}

/** The workbook repeats each sheet's filter in a hidden name. */
export function moveFilterName(workbook: string, tab: number, filter: Range): string {
  return replaceElements(workbook, "definedName", ({ tag, content }) => {
    if (!/^(_xlnm\.)?_FilterDatabase$/i.test(attribute(tag, "name") ?? "")) return undefined;
    if (attribute(tag, "localSheetId") !== String(tab)) return undefined;
    return spell(
      tag,
      content.replace(/![$A-Z\d:]+$/, () => `!${spellRange(filter, "$")}`),
    );
  });
}
