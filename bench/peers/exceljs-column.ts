// Adds a column to a workbook's first sheet the usual way: load it all, and save it all.
import ExcelJS from "exceljs";

const [source = "", target = ""] = process.argv.slice(2);
const workbook = await new ExcelJS.Workbook().xlsx.readFile(source);
const [sheet] = workbook.worksheets;
if (!sheet) throw new Error(`${source} has no sheet.`);
const column = sheet.columnCount + 1;
sheet.eachRow((row, number) => {
  row.getCell(column).value = number === 1 ? "Answer" : `Answer ${number}`;
});
await workbook.xlsx.writeFile(target);
console.log(sheet.rowCount);
