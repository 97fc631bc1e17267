import type { ReadTask } from "#plugins/documents";
import { readOds } from "./ods-workbook.ts";

export default readOds satisfies ReadTask;
