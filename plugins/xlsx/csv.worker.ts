import type { ReadTask } from "#plugins/documents";
import { readCsvFile } from "./csv-file.ts";
import { readCsvRows } from "./csv-rows.ts";

const readCsv: ReadTask = async function* ({ path, format }) {
  const { text } = await readCsvFile(path);
  yield [];
  yield* readCsvRows(text, format);
};
export default readCsv;
