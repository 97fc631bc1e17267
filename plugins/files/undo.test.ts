import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import * as z from "zod";
import {
  definePlugin,
  defineTool,
  eventsService,
  fileWritten,
  storeService,
  temporaryBeside,
  toolsPoint,
} from "#kernel";
import { bootAgent, calls, says, tempFolder } from "#testing";
import { tagOf } from "./history.ts";
import { hashOf } from "./undo-copies.ts";

const write = (path, content) => ["file_write", { path, content }];
const edit = (path, old_text, new_text) => ["file_edit", { path, old_text, new_text }];
const actionsOf = ({ files }) => files.map(({ action }) => action);
const makesCalls = ({ messages }) =>
  messages.length === 2 ? calls(...JSON.parse(messages[1].content)) : says("ok");

/** `act` runs a task that makes the given calls. `as` makes one more in the name of a task that has ended. */
async function bootUndo(files = {}, options = {}, script = makesCalls) {
  const apollia = await bootAgent(script, { files, write: true, ...options });
  const at = (name) => join(apollia.work, name);
  const { database } = apollia.get(storeService);
  return {
    ...apollia,
    at,
    database,
    read: (name) => (existsSync(at(name)) ? readFileSync(at(name), "utf8") : null),
    act: async (...list) =>
      (await apollia.run({ message: JSON.stringify(list), grant: ["write_or_delete", "send_external"] })).id,
    as(task, [tool, input]) {
      const scope = { task, signal: new AbortController().signal };
      return apollia
        .get(toolsPoint)
        .get(tool)
        .run(input, { value: at(input.path) }, scope);
    },
    undo: (id) => apollia.call("task.undo", { id, yes: true }),
    copies: () => readdirSync(join(apollia.home.root, "undo")),
  };
}

describe("task undo", () => {
  it("shows its plan, restores bytes and mode, removes what was created, journals it, and only once", async () => {
    const original = Buffer.from("\ufeffcafé\r\none\r\n", "utf16le");
    const { act, at, call, undo, work, get, database, copies } = await bootUndo({ "a.txt": original });
    chmodSync(at("a.txt"), 0o640);
    const { mode } = statSync(at("a.txt"));
    const id = await act(edit("a.txt", "one", "two"), write("a.txt", "three"), write("x/y/b.txt", "new"));
    expect(copies()).toEqual([hashOf(original)]);

    await expect(call("task.undo", { id })).rejects.toMatchObject({
      code: "confirmation_required",
      message: expect.stringContaining(`To restore (1):\n  ${at("a.txt")}\nTo remove (1):`),
    });
    expect(actionsOf(await call("task.undo", { id, dryRun: true, yes: true }))).toEqual([
      "restore",
      "remove",
    ]);
    expect(readFileSync(at("a.txt"), "utf8")).toBe("three");

    const announced = [];
    get(eventsService).on(fileWritten, ({ path }) => announced.push(path));
    expect(await undo(id)).toMatchObject({ ok: true, folders: 2, irreversible: {} });
    expect([readFileSync(at("a.txt")), statSync(at("a.txt")).mode]).toEqual([original, mode]);
    expect(readdirSync(work)).toEqual(["a.txt"]);
    expect(announced).toEqual([at("a.txt"), at("x/y/b.txt")]);
    const entry = database.prepare("SELECT body FROM journal WHERE body ->> 'kind' = 'undo.file'").get();
    expect(JSON.parse(entry.body)).toMatchObject({
      task: id,
      found: hashOf("three"),
      original: hashOf(original),
    });

    writeFileSync(at("a.txt"), "three");
    expect(await call("task.undo", { id })).toMatchObject({ ok: true, files: [] });
  });

  it("leaves and names what was edited, linked, moved or protected since, and folders in use", async () => {
    const outside = tempFolder({ "same.txt": "new" });
    const { act, at, undo, read } = await bootUndo({ edited: "old", linked: "old", mode: "old" });
    const names = ["edited", "linked", "mode", "door/same.txt", "moved/a", "used/a"];
    const id = await act(...names.map((name) => write(name, "new")));
    writeFileSync(at("edited"), "mine");
    writeFileSync(at("used/mine"), "mine");
    chmodSync(at("mode"), 0o400);
    renameSync(at("moved"), at("elsewhere"));
    for (const name of ["linked", "door"]) rmSync(at(name), { recursive: true });
    symlinkSync(join(outside, "same.txt"), at("linked"));
    symlinkSync(outside, at("door"));

    const result = await undo(id);
    expect(result).toMatchObject({ ok: false, counts: { leave: 5, remove: 1 }, folders: 0 });
    for (const name of names) expect(result.summary).toContain(at(name));
    expect(names.map(read)).toEqual(["mine", "new", "new", "new", null, null]);
  });

  it("takes back a batch whose items share a file, with one copy, and names what it cannot take back", async () => {
    const sender = definePlugin({
      name: "sender",
      needs: { tools: toolsPoint },
      setup({ tools }) {
        const subject = () => ({ kind: "text", value: "" });
        const traits = { family: "send_external", standard: true, subjectKind: "text", subject };
        tools.add(
          defineTool({
            ...traits,
            name: "send",
            description: "Send.",
            input: z.object({}),
            run: async () => "sent",
          }),
        );
      },
    });
    function script({ messages }) {
      const row = /Id: (\d+)/.exec(messages[1].content)?.[1];
      const list = [edit("log.txt", "end", `${row} end`), write(`out/${row}.txt`, "x"), ["send", {}]];
      return messages.length === 2 ? calls(...list) : says('{"Done":"yes"}');
    }
    const { call, read, copies } = await bootUndo({ "log.txt": "end" }, { extra: [sender] }, script);
    const source = join(tempFolder({ "rows.csv": "Id,Text\n1,a\n2,b\n3,c\n" }), "rows.csv");
    const request = { agent: "apollia", source, instruction: "Log it.", output: ["Done"], wait: true };
    const { id } = await call("batch.run", { ...request, grant: ["write_or_delete", "send"] });
    expect([read("log.txt").length, copies().length]).toEqual([9, 1]);
    const counts = { restore: 1, remove: 3 };
    expect(await call("batch.undo", { id, yes: true })).toMatchObject({ counts, irreversible: { send: 3 } });
    expect([read("log.txt"), read("out")]).toEqual(["end", null]);
  });

  it("refuses a task that waits, and an unknown id", async () => {
    const { start, nextQuestion, undo } = await bootUndo();
    const { id } = await start({ message: JSON.stringify([write("a", "x")]) });
    await nextQuestion();
    await expect(undo(id)).rejects.toMatchObject({ code: "still_running" });
    await expect(undo("task_none")).rejects.toMatchObject({ code: "not_found" });
  });

  it("does not write when the copy cannot be kept", async () => {
    const { act, home, read, undo } = await bootUndo({ a: "old" });
    writeFileSync(join(home.root, "undo"), "");
    const id = await act(write("a", "new"));
    expect([read("a"), (await undo(id)).files]).toEqual(["old", []]);
  });

  it("handles what a crash leaves: a write that may not have landed, and an undo not yet recorded", async () => {
    const { act, at, database, undo, read, work } = await bootUndo({ a: "0", b: "0", c: "0" });
    const id = await act(write("a", "1"), write("b", "1"), write("b", "2"), write("c", "1"));
    database
      .prepare("UPDATE undo_writes SET landed = 0 WHERE path = ? OR after = ?")
      .run(at("a"), hashOf("2"));
    writeFileSync(at("b"), "1");
    writeFileSync(at("c"), "0");
    for (const cut of [1, 3]) writeFileSync(temporaryBeside(at("a"), tagOf({ task: id, id: cut })), "half");
    expect(actionsOf(await undo(id))).toEqual(["restore", "restore", "unchanged"]);
    expect(readdirSync(work).map(read)).toEqual(["0", "0", "0"]);
  });

  it("says which copies are past the cap, past their age, or damaged", async () => {
    const files = { a: "a".repeat(600_000), b: "b".repeat(600_000), c: "c", d: "d" };
    const { act, undo, database, home, copies, read } = await bootUndo(files, {
      config: "[undo]\nmax_size_mb = 1\n",
    });
    const older = await act(write("a", "new"), write("b", "new"));
    expect([read("a"), read("b")]).toEqual(["new", files.b]);
    database.prepare("UPDATE undo_copies SET usedAt = usedAt - 2 * 86400000").run();
    const id = await act(...["b", "c", "d"].map((name) => write(name, "new")));
    expect(actionsOf(await undo(older))).toEqual(["expired"]);
    database
      .prepare("UPDATE undo_copies SET usedAt = usedAt - 31 * 86400000 WHERE hash = ?")
      .run(hashOf("c"));
    writeFileSync(join(home.root, "undo", hashOf("d")), "?");
    const result = await undo(id);
    expect([result.ok, ...actionsOf(result)]).toEqual([false, "restore", "expired", "leave"]);
    expect([copies().length, ...["a", "c", "d"].map(read)]).toEqual([2, "new", "new", "new"]);
  });

  it("restores each file exactly, or leaves and names it, whatever two tasks and the person did", async () => {
    const { act, as, at, read, undo } = await bootUndo();
    const names = ["a", "b", "sub/c"];
    const step = fc.record({
      who: fc.constantFrom(0, 0, 1, 1, "person"),
      name: fc.constantFrom(...names),
      text: fc.constantFrom("<x>", "<y>", "<é\r\n>"),
      isPlain: fc.boolean(),
    });
    const order = fc.array(fc.constantFrom(0, 1), { minLength: 2, maxLength: 4 });
    let round = 0;
    const property = fc.asyncProperty(
      fc.array(step, { maxLength: 12, size: "max" }),
      order,
      async (steps, undos) => {
        const root = `round-${round++}`;
        const tasks = [await act(["file_list", {}]), await act(["file_list", {}])];
        mkdirSync(at(root));
        writeFileSync(at(`${root}/a`), "<first>");
        /** The writes that still stand, by file. */
        const model = new Map(names.map((name) => [`${root}/${name}`, []]));
        for (const { who, name, text, isPlain } of steps) {
          const path = `${root}/${name}`;
          const before = read(path);
          if (who !== "person")
            await as(
              tasks[who],
              isPlain || !before ? write(path, text) : edit(path, ">", `${text.slice(1)}`),
            );
          else if (!isPlain) rmSync(at(path), { force: true });
          else {
            mkdirSync(join(at(path), ".."), { recursive: true });
            writeFileSync(at(path), text);
          }
          if (who !== "person") model.get(path).push({ who, before, after: read(path) });
        }

        for (const who of undos) {
          const found = new Map([...model.keys()].map((path) => [path, read(path)]));
          const { files } = await undo(tasks[who]);
          for (const [path, writes] of model) {
            const start = writes.findIndex((made) => made.who === who);
            const since = start === -1 ? [] : writes.slice(start);
            const isAlone = since.every((made) => made.who === who);
            const isUnbroken = since.every(
              ({ after }, index) => after === (since[index + 1] ?? { before: found.get(path) }).before,
            );
            const isBack = start !== -1 && isAlone && (isUnbroken || found.get(path) === since[0].before);
            expect(read(path)).toBe(isBack ? since[0].before : found.get(path));
            const action = files.find((file) => file.path === at(path))?.action;
            expect(action === "leave").toBe(start !== -1 && !isBack);
            if (isBack) writes.length = start;
          }
        }
      },
    );
    await fc.assert(property, { numRuns: 40 });
  }, 30_000);
});
