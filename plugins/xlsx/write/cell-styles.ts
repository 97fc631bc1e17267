import { parseNumberFormat } from "../number-format.ts";
import { damaged } from "../problems.ts";
import {
  attribute,
  DECLARATION,
  escapeAttribute,
  findElement,
  findElements,
  replaceElements,
  spell,
  withAttributes,
} from "./markup.ts";

/** The built-in format that shows a date as the reader's own locale does. */
const SHORT_DATE = 14;
/** How SheetJS spells it. */
export const SHORT_DATE_CODE = "m/d/yy";
const FIRST_CUSTOM_FORMAT = 164;
/** In a styles part made here: after the default and the header's, a style for each number format. */
export const [HEADER_STYLE, FIRST_FORMAT_STYLE] = [1, 2];

const spellStyle = (format: number, font = 0, prefix = ""): string =>
  `<${prefix}xf numFmtId="${format}" fontId="${font}" fillId="0" borderId="0" xfId="0"${format ? ' applyNumberFormat="1"' : ""}${font ? ' applyFont="1"' : ""}/>`;

export function spellStyles(namespace: string, codes: string[]): string {
  const ids = codes.map((code, index) =>
    code === SHORT_DATE_CODE ? SHORT_DATE : FIRST_CUSTOM_FORMAT + index,
  );
  const formats = codes.flatMap((code, index) =>
    code === SHORT_DATE_CODE
      ? []
      : `<numFmt numFmtId="${ids[index]}" formatCode="${escapeAttribute(code)}"/>`,
  );
  const list = (name: string, items: string[]): string =>
    items.length > 0 ? `<${name} count="${items.length}">${items.join("")}</${name}>` : "";
  return [
    `${DECLARATION}<styleSheet xmlns="${namespace}">`,
    list("numFmts", formats),
    list(
      "fonts",
      ["", "<b/>"].map((weight) => `<font>${weight}<sz val="11"/><name val="Calibri"/></font>`),
    ),
    list(
      "fills",
      ["none", "gray125"].map((type) => `<fill><patternFill patternType="${type}"/></fill>`),
    ),
    list("borders", ["<border><left/><right/><top/><bottom/><diagonal/></border>"]),
    list("cellStyleXfs", ['<xf numFmtId="0" fontId="0" fillId="0" borderId="0"/>']),
    list("cellXfs", [spellStyle(0), spellStyle(0, HEADER_STYLE), ...ids.map((id) => spellStyle(id))]),
    list("cellStyles", ['<cellStyle name="Normal" xfId="0" builtinId="0"/>']),
    "</styleSheet>",
  ].join("");
}

/** A style that shows a whole date, in a styles part that gains one only if it has none without a fill. */
export function provideDateStyle(xml: string): { xml: string; style: number } {
  const codes = new Map<number, string | undefined>([
    [SHORT_DATE, SHORT_DATE_CODE],
    [15, "d-mmm-yy"],
  ]);
  for (const { tag } of findElements(findElement(xml, "numFmts")?.content ?? "", "numFmt"))
    codes.set(Number(attribute(tag, "numFmtId")), attribute(tag, "formatCode"));
  const list = findElement(xml, "cellXfs");
  const styles = Array.from(findElements(list?.content ?? "", "xf"), ({ tag }) => tag);
  const idOf = (tag: string, name: string): number => Number(attribute(tag, name) ?? 0);

  function showsDate(tag: string): boolean {
    const code = codes.get(idOf(tag, "numFmtId")) ?? "";
    const symbols = code.replace(/"[^"]*"|\[[^\]]*\]|\\./g, "");
    const isWhole = /y/i.test(symbols) && /m/i.test(symbols) && /(?<!d)dd?(?!d)/i.test(symbols);
    return isWhole && parseNumberFormat(code).kind === "date" && idOf(tag, "fillId") === 0;
  }
  const inDefaultFont = styles.findIndex((tag) => showsDate(tag) && idOf(tag, "fontId") === 0);
  const style = inDefaultFont >= 0 ? inDefaultFont : styles.findIndex(showsDate);
  if (style >= 0) return { xml, style };

  // Cells without a style take the first, which must stay plain.
  const formats = styles.length > 0 ? [SHORT_DATE] : [0, SHORT_DATE];
  const count = styles.length + formats.length;
  const extend = (tag: string, content: string, prefix: string): string =>
    spell(withAttributes(tag, { count }), content + formats.map((id) => spellStyle(id, 0, prefix)).join(""));
  if (list)
    return {
      style: count - 1,
      xml: replaceElements(xml, "cellXfs", ({ tag, content, prefix }) => extend(tag, content, prefix)),
    };
  if (!findElement(xml, "styleSheet")) throw damaged("its styles cannot be read");
  const completed = replaceElements(xml, "styleSheet", ({ tag, content, prefix }) => {
    const at = findElement(content, "cellStyles|dxfs|tableStyles|colors|extLst")?.start ?? content.length;
    return spell(tag, content.slice(0, at) + extend(`<${prefix}cellXfs>`, "", prefix) + content.slice(at));
  });
  return { style: count - 1, xml: completed };
}
