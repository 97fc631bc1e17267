import { readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, it } from "vitest";
import { answers, bootBatch, calls, echo, itemOf, linesOf, numbered, says } from "#testing";

it("makes one constrained call for each row, with the row and a short question last, and writes a copy", async () => {
  const { run, model, source, call, notices } = await bootBatch(echo, {
    "list.csv": `Our list\n\n${numbered(9)}`,
  });
  const batch = await run();
  expect(batch).toMatchObject({
    status: "completed",
    total: 9,
    completed: 9,
    failed: 0,
    waiting: 0,
    error: null,
  });
  expect(basename(batch.resultFile)).toMatch(/^list \(results \d{4}-\d\d-\d\d\)\.csv$/);
  expect(linesOf(batch.resultFile).slice(2)).toEqual([
    "Id,Text,Echo",
    ...Array.from({ length: 9 }, (_, at) => `${at + 1},text ${at + 1},id ${at + 1}`),
  ]);
  expect(readFileSync(source, "utf8")).toBe(`Our list\n\n${numbered(9)}`);
  expect(notices).toContain("The file has its header in row 3.");

  expect(model.requests).toHaveLength(9);
  expect(
    new Set(model.requests.map((request) => JSON.stringify({ ...request, messages: request.messages[0] })))
      .size,
  ).toBe(1);
  expect(model.requests[0].tools).toBeUndefined();
  expect(model.requests[0].response_format.json_schema.schema.required).toEqual(["Echo"]);
  expect(model.requests.map(({ messages }) => messages[1].content)).toContain("Id: 1\nText: text 1\n\nEcho?");
  expect(await call("task.list")).toEqual([]);
  expect(await call("task.list", { batch: batch.id })).toHaveLength(9);
});

it("types the answers, leaves unknowns empty, and fails only the item whose answer does not fit", async () => {
  const replies = {
    1: { N: 2.5, D: "2024-02-29", Y: true, K: "a" },
    2: { N: null, D: null, Y: false, K: "b" },
    3: { N: 1, D: "2023-02-29", Y: true, K: "a" },
  };
  const { run, call, model } = await bootBatch((request) => answers(replies[/\d/.exec(itemOf(request))[0]]), {
    "t.csv": numbered(3),
  });
  const batch = await run({ output: ["N=number", "D=date", "Y=yes-no", "K=a|b"] });
  expect(batch).toMatchObject({ status: "completed", completed: 2, flagged: 1, failed: 1 });
  expect(linesOf(batch.resultFile).slice(1)).toEqual([
    "1,text 1,2.5,2024-02-29,yes,a",
    "2,text 2,,,no,b",
    "3,text 3,,,,",
  ]);
  const [, unknown, failed] = await call("batch.items", { id: batch.id });
  expect(unknown.note).toBe("N: The model does not know. D: The model does not know.");
  expect(failed.error).toMatchObject({
    code: "model_reply_invalid",
    message: expect.stringContaining("D: give a real date"),
  });
  expect(model.requests).toHaveLength(4);
});

it("keeps only evidence that occurs in the item", async () => {
  const script = (request) =>
    answers({ Echo: "x", "Echo evidence": itemOf(request).includes("Id: 1") ? "TEXT 1" : "made up" });
  const { run } = await bootBatch(script, { "t.csv": numbered(2) });
  const batch = await run({ evidence: true });
  expect(batch.flagged).toBe(1);
  expect(linesOf(batch.resultFile)).toEqual([
    "Id,Text,Echo,Echo evidence",
    "1,text 1,x,TEXT 1",
    "2,text 2,x,",
  ]);
});

it("lets an agent with tools use them, and then holds it to the schema", async () => {
  const script = [calls(["file_read", { path: "rates.txt" }]), says("It is four."), answers({ Echo: "4" })];
  const { run, call, work, model } = await bootBatch(script, { "t.csv": numbered(1), "rates.txt": "four" });
  await call("agent.grant", { id: "clerk", folder: work });
  expect(linesOf((await run()).resultFile)[1]).toBe("1,text 1,4");
  expect(
    model.requests.map(({ tools, response_format }) => [Boolean(tools), Boolean(response_format)]),
  ).toEqual([
    [true, false],
    [true, false],
    [false, true],
  ]);
  expect(model.requests[2].messages.at(-1)).toMatchObject({
    role: "user",
    content: expect.stringContaining("not JSON"),
  });
});

it("runs only new and changed rows again, wherever they have moved, and keeps corrections", async () => {
  const { run, call, model, source } = await bootBatch(echo, { "t.csv": numbered(3) });
  const trial = await run({ limit: 2 });
  expect(linesOf(trial.resultFile).at(-1)).toMatch(/^3,text 3,?$/);
  await call("batch.correct", { id: trial.id, item: "2", output: "echo", value: "mine" });
  expect(linesOf((await call("batch.write", { id: trial.id })).resultFile)[1]).toBe("1,text 1,mine");

  writeFileSync(source, "Id,Text\n3,text 3\n2,changed\n1,text 1\n1,text 1\n");
  const second = await run();
  expect(second).toMatchObject({ total: 4, reused: 1 });
  expect(model.requests).toHaveLength(5);
  expect(basename(second.resultFile)).toMatch(/ 3\)\.csv$/);
  expect(linesOf(second.resultFile).slice(1)).toEqual([
    "3,text 3,id 3",
    "2,changed,id 2",
    "1,text 1,mine",
    "1,text 1,id 1",
  ]);

  expect((await run()).reused).toBe(4);
  expect((await run({ fresh: true })).reused).toBe(0);
  expect((await run({ instruction: "Something else." })).reused).toBe(0);
  await call("agent.set", { id: "clerk", field: "mission", value: "Another mission." });
  expect((await run()).reused).toBe(0);
});

it("goes on from a result file, in its own columns, and keeps what was typed there", async () => {
  const { run, model } = await bootBatch(echo, { "t.csv": numbered(2) });
  const { resultFile } = await run();
  writeFileSync(resultFile, "Id,Text,Echo\n1,text 1,by hand\n22,changed,id 2\n3,new,\n4,new,typed\n");
  const again = await run({ source: resultFile });
  expect(linesOf(again.resultFile)).toEqual([
    "Id,Text,Echo",
    "1,text 1,by hand",
    "22,changed,id 22",
    "3,new,id 3",
    "4,new,typed",
  ]);
  expect([again.flagged, basename(again.resultFile)]).toEqual([
    1,
    expect.stringMatching(/^t \(results [\d-]+ 2\)\.csv$/),
  ]);
  expect(model.requests.slice(2).map(itemOf).sort()).toEqual([
    "Id: 22\nText: changed",
    "Id: 3\nText: new",
    "Id: 4\nText: new",
  ]);
});

it("replaces a model's old answer in a result file, and never a person's", async () => {
  let word = "old";
  const { run, call } = await bootBatch(() => answers({ Echo: word }), { "t.csv": numbered(3) });
  const first = await run();
  await call("batch.correct", { id: first.id, item: "2", output: "Echo", value: "corrected" });
  const second = await run({ source: first.resultFile });
  const column = ({ resultFile }) =>
    linesOf(resultFile)
      .map((line) => line.split(",")[2])
      .join();
  expect(column(second)).toBe("Echo,corrected,old,old");

  writeFileSync(second.resultFile, "Id,Text,Echo\n3,text 3,old\n2,text 2,typed\n1,text 1,corrected\n");
  word = "new";
  expect(column(await run({ source: second.resultFile, instruction: "Other." }))).toBe(
    "Echo,new,typed,corrected",
  );
});

it("does not reuse the answers of another model under the same name", async () => {
  const { run, call, model } = await bootBatch(echo, { "t.csv": numbered(1) });
  await run();
  await call("model.connect", { name: "scripted", url: model.url, model: "another" });
  expect((await run()).reused).toBe(0);
});

it("leaves out a total and a footer, and reads a header of two rows", async () => {
  const text = "Id,Amounts,,Text\n,Net,Tax,\n1,10,2,a\n2,5,1,Total\nTotal,15,3,\n\nSource: sales\n";
  const { call, request } = await bootBatch(echo, { "t.csv": text });
  expect(await call("batch.preview", request)).toMatchObject({
    total: 2,
    firstItem: "Id: 1\nAmounts Net: 10\nAmounts Tax: 2\nText: a",
    notes: [expect.stringContaining("row 2"), expect.stringContaining("--last-row 7")],
  });
  expect((await call("batch.preview", { ...request, lastRow: 5 })).total).toBe(3);
});

it("fills an empty column of the output's name, and never one that has values", async () => {
  const { run, source } = await bootBatch(echo, { "t.csv": "Id,Echo,Text\n1,,a\n" });
  expect(linesOf((await run()).resultFile)).toEqual(["Id,Echo,Text", "1,id 1,a"]);
  writeFileSync(source, "Id,Echo,Text\n1,theirs,a\n");
  expect(linesOf((await run()).resultFile)).toEqual(["Id,Echo,Text,Echo (2)", "1,theirs,a,id 1"]);
});

it("shows the model only the columns asked for", async () => {
  const { call, request, model } = await bootBatch(echo, { "t.csv": "Id,Secret,Text\n1,s,a\n" });
  expect(await call("batch.preview", { ...request, columns: ["id", "C"] })).toMatchObject({
    total: 1,
    firstItem: "Id: 1\nText: a",
  });
  expect([await call("batch.list"), model.requests]).toEqual([[], []]);
});

it.each([
  ["\n\n", {}, "is empty"],
  ["Id,Text\n", {}, "no row"],
  ["Id,Text,text\n1,a,b\n", {}, '"Text" heads more than one column'],
  ["Id,,Text,More\n1,a,b,c\n", {}, "column B has no header"],
  ["1,2\n3,4\n", {}, "--header-row 0"],
  ["Id,Text\n\n1,a\n", { headerRow: 2 }, "Row 2 is empty"],
])("refuses the table %j, and leaves nothing", async (text, input, message) => {
  const { run, call, home } = await bootBatch(echo, { "t.csv": text });
  await expect(run(input)).rejects.toMatchObject({
    code: "table_invalid",
    message: expect.stringContaining(message),
  });
  expect([await call("batch.list"), readdirSync(join(home.root, "batches"))]).toEqual([[], []]);
});

it("takes a named header row as it is", async () => {
  const { call, request } = await bootBatch(echo, { "t.csv": "Text,,Text\na,b,c\n" });
  const first = async (headerRow) => (await call("batch.preview", { ...request, headerRow })).firstItem;
  expect(await first(1)).toBe("Text (column A): a\nColumn B: b\nText (column C): c");
  expect(await first(0)).toBe("Column A: Text\nColumn C: Text");
});

it("runs over a folder, where an unreadable or long file fails alone, and a denied or linked one is left out", async () => {
  const files = {
    "in/a10.txt": "Id: 10",
    "in/a2.txt": "Id: 2",
    "in/sub/b.md": "Id: 3",
    "in/broken.pdf": "%PDF-1.4 no",
    "in/long.txt": `Id: 7 ${"word ".repeat(9000)}`,
    "in/pay/x.txt": "Id: 8",
    "outside.txt": "Id: 9",
  };
  const { run, call, work, source, notices } = await bootBatch(echo, files, { context: 4096 });
  symlinkSync(join(work, "outside.txt"), join(source, "link.txt"));
  await call("permissions.add", { effect: "deny", tool: "file_read", prefix: join(source, "pay") });
  const batch = await run();
  const items = await call("batch.items", { id: batch.id });
  expect(items.map(({ item, answer, error }) => [item, answer?.Echo ?? error.code])).toEqual([
    ["a2.txt", "id 2"],
    ["a10.txt", "id 10"],
    ["broken.pdf", "document_damaged"],
    ["long.txt", "context_exceeded"],
    ["sub/b.md", "id 3"],
  ]);
  expect(notices.join()).toContain("2 left out");
  expect(batch.resultFile).toMatch(/in \(results .*\)\.xlsx$/);
  const { segments } = await call("document.read", { file: batch.resultFile });
  expect(segments.slice(0, 7).map(({ text }) => text)).toEqual([
    "File",
    "Echo",
    "Status",
    "Note",
    "a2.txt",
    "id 2",
    "completed",
  ]);

  const cut = await run({ truncate: true });
  expect(cut).toMatchObject({ reused: 3, flagged: 1, failed: 1 });
  await expect(run({ source: join(source, "pay") })).rejects.toMatchObject({ code: "tool_refused" });
  await expect(run({ source: join(work, "outside.txt") })).rejects.toThrow("name their folder");
});

it("sums the table up from totals that the runtime counted", async () => {
  const script = (request) =>
    request.response_format
      ? answers({ N: 1.5, K: itemOf(request).includes("Id: 1") ? "a" : "b" })
      : says("Mostly b.");
  const { run, model } = await bootBatch(script, { "t.csv": numbered(3) });
  expect((await run({ output: ["N=number", "K=a|b"], summary: "Say which is commonest." })).summary).toBe(
    "Mostly b.",
  );
  expect(itemOf(model.requests.at(-1))).toContain(
    "N: 3 answered, from 1.5 to 1.5, sum 4.5, mean 1.5, unknown 0\nK: 3 answered, b 2, a 1, unknown 0",
  );
});

it("exports every item, with a model's text as text", async () => {
  const { run, call, work, source } = await bootBatch(() => answers({ Echo: "=1+1" }), {
    "t.csv": "Id,Code\n1,007\n",
  });
  const { id } = await run();
  const output = (extension) => join(work, `out.${extension}`);
  for (const extension of ["json", "csv", "xlsx"])
    await call("batch.export", { id, output: output(extension) });
  expect(JSON.parse(readFileSync(output("json"), "utf8"))).toMatchObject([
    { item: "2", input: { Id: "1", Code: "007" }, answer: { Echo: "=1+1" } },
  ]);
  expect(linesOf(output("csv"))[1]).toMatch(/^2,1,007,"?'=1\+1"?,completed,$/);
  expect(
    (await call("document.read", { file: output("xlsx") })).segments.slice(6).map(({ text }) => text),
  ).toEqual(["2", "1", "007", "=1+1", "completed"]);
  await expect(call("batch.export", { id, output: output("csv") })).rejects.toMatchObject({
    code: "confirmation_required",
  });
  await expect(call("batch.export", { id, output: source, yes: true })).rejects.toMatchObject({
    code: "invalid_input",
  });
});
