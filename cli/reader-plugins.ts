import type { Plugin } from "#kernel";
import { documentsPlugin } from "../plugins/documents/plugin.ts";
import { ocrPlugin } from "../plugins/ocr/plugin.ts";
import { officePlugin } from "../plugins/office/plugin.ts";
import { pdfPlugin } from "../plugins/pdf/plugin.ts";
import { xlsxPlugin } from "../plugins/xlsx/plugin.ts";

/** The part of the build's list that `document read` can load alone. Every plugin that offers a reader belongs here. */
export const READER_PLUGINS: readonly Plugin[] = [
  documentsPlugin,
  xlsxPlugin,
  pdfPlugin,
  officePlugin,
  ocrPlugin,
];
