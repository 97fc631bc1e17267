import { createHash, createPublicKey, verify } from "node:crypto";
import { copyFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import fc from "fast-check";
import papa from "papaparse";
import { expect, it, onTestFinished } from "vitest";
import { journalService, storeService } from "#kernel";
import { boot, tempFolder } from "#testing";

const sha256 = (text) => createHash("sha256").update(text).digest("hex");

async function bootJournal() {
  const apollia = await boot();
  const [store, journal] = [apollia.get(storeService), apollia.get(journalService)];
  for (let index = 3; index <= 10; index++) {
    await store.commit(() =>
      journal.append("note", { task: `t${index % 2}`, text: 'é\u2028","hash":"' }, `content ${index} \ud800`),
    );
  }
  const tamper = (sql) => new Sqlite(apollia.home.database).exec(sql).close();
  return { ...apollia, tamper, file: join(tempFolder(), "file") };
}

it("exports a journal that verifies by the documented method alone", async () => {
  const { call, file } = await bootJournal();
  const { publicKey } = await call("audit.export", { output: file });
  const lines = readFileSync(file, "utf8").trimEnd().split("\n");
  let hash = "0".repeat(64);
  for (const line of lines) {
    hash = sha256(`${hash}${line.slice(0, line.lastIndexOf(',"hash":"'))}}`);
    expect(JSON.parse(line).hash).toBe(hash);
  }
  const key = createPublicKey({
    key: { kty: "OKP", crv: "Ed25519", x: Buffer.from(publicKey, "hex").toString("base64url") },
    format: "jwk",
  });
  const signature = Buffer.from(JSON.parse(lines.at(-1)).signature, "hex");
  expect(verify(null, Buffer.from(`apollia-journal-v1\n10\n${hash}`), key, signature)).toBe(true);
  expect(await call("audit.verify", { file, key: publicKey })).toMatchObject({ ok: true, entries: 10 });
  expect(await call("audit.verify", { file, key: "ab".repeat(32) })).toMatchObject({ ok: false });
  await expect(call("audit.export", { output: file })).rejects.toMatchObject({ code: "already_exists" });
});

it("catches any altered, removed, swapped or cut entry of an export, and names the first", async () => {
  const { call, file } = await bootJournal();
  await call("audit.export", { output: file });
  const lines = readFileSync(file, "utf8").trimEnd().split("\n");
  const damage = {
    alter: (at, column) =>
      lines.with(at, lines[at].replace(new RegExp(`(?<=^.{${column % lines[at].length}}).`, "s"), "~")),
    remove: (at) => lines.toSpliced(at, 1),
    swap: (at) => lines.with(at, lines[at + 1] ?? lines[0]).with((at + 1) % 10, lines[at]),
    cut: (at) => lines.slice(0, at),
  };
  await fc.assert(
    fc.asyncProperty(
      fc.constantFrom(...Object.keys(damage)),
      fc.nat(9),
      fc.nat(500),
      async (kind, at, column) => {
        writeFileSync(file, damage[kind](at, column).join("\r\n"));
        const firstBad = kind === "swap" && at === 9 ? 1 : at + 1;
        expect(await call("audit.verify", { file })).toMatchObject({
          ok: false,
          firstBad,
          error: { code: "journal_broken" },
        });
      },
    ),
    { numRuns: 200 },
  );
});

it.each([
  ["UPDATE journal SET body = replace(body, 't0', 't1') WHERE seq = 4", 4],
  ["DELETE FROM journal WHERE seq = 6", 6],
  ["INSERT INTO journal SELECT -5, body, hash, content FROM journal WHERE seq = 3", 1],
  ["INSERT INTO journal SELECT 50000, body, hash, content FROM journal WHERE seq = 3", 11],
  ["INSERT INTO journal SELECT 1 << 62, body, hash, content FROM journal WHERE seq = 3", 1],
  ["DELETE FROM journal; DELETE FROM journal_head", 1],
  ["DELETE FROM journal WHERE seq > 8", 9],
  ["UPDATE journal SET content = 'other' WHERE seq = 3", 3],
  [
    "DELETE FROM journal WHERE seq > 8; UPDATE journal_head SET entries = 8, hash = (SELECT hash FROM journal WHERE seq = 8)",
    8,
  ],
])("catches in the database: %s", async (sql, firstBad) => {
  const { call, tamper } = await bootJournal();
  tamper(sql);
  expect(await call("audit.verify")).toMatchObject({ ok: false, firstBad });
});

it("catches any altered, removed, swapped or cut entry of the database, even with its hashes made again", async () => {
  const { call, stop, home } = await bootJournal();
  await stop();
  const database = new Sqlite(home.database);
  onTestFinished(() => void database.close());
  const original = database.prepare("SELECT body, hash, content FROM journal ORDER BY seq").all();
  const head = database.prepare("SELECT * FROM journal_head").get();
  const flip = (text, column) => {
    const at = column % text.length;
    return text.slice(0, at) + (text[at] === "0" ? "1" : "0") + text.slice(at + 1);
  };
  const change = (name, make) => (at, column) =>
    original.with(at, { ...original[at], [name]: make(original[at][name], column) });
  const damage = {
    body: change("body", (body, column) => JSON.stringify({ ...JSON.parse(body), time: `${column}` })),
    hash: change("hash", flip),
    content: change("content", (content, column) => flip(content ?? "planted", column).toWellFormed()),
    emptied: change("content", (content) => (content === null ? "" : null)),
    remove: (at) => original.toSpliced(at, 1),
    swap: (at) => original.with(at, original[(at + 1) % 10]).with((at + 1) % 10, original[at]),
    cut: (at) => original.slice(0, at),
  };
  /** What someone without the key can do to cover their tracks. */
  function rechain(rows) {
    let hash = "0".repeat(64);
    return rows.map((row, index) => {
      const body = JSON.stringify({ ...JSON.parse(row.body), seq: index + 1 });
      hash = sha256(hash + body);
      return { ...row, body, hash };
    });
  }
  const save = database.transaction((rows, end) => {
    database.exec("DELETE FROM journal");
    for (const [index, row] of rows.entries())
      database
        .prepare("INSERT INTO journal VALUES (:seq, :body, :hash, :content)")
        .run({ ...row, seq: index + 1 });
    database.prepare("UPDATE journal_head SET entries = :entries, hash = :hash").run(end);
  });

  save(rechain(original), head);
  const { publicKey: key, ok } = await call("audit.verify");
  expect(ok).toBe(true);
  const kinds = fc.constantFrom(...Object.keys(damage));
  await fc.assert(
    fc.asyncProperty(kinds, fc.nat(9), fc.nat(500), fc.boolean(), async (kind, at, column, covers) => {
      const hides = covers && kind !== "hash";
      const rows = hides ? rechain(damage[kind](at, column)) : damage[kind](at, column);
      save(rows, hides ? { entries: rows.length, hash: rows.at(-1)?.hash ?? "0".repeat(64) } : head);
      const verdict = await call("audit.verify", { key });
      expect(verdict).toMatchObject({ ok: false, error: { code: "journal_broken" } });
      if (!hides) expect(verdict.firstBad).toBe(kind === "swap" && at === 9 ? 1 : at + 1);
    }),
    { numRuns: 300 },
  );
});

it("exposes, with an anchor, an older export and a history that went another way", async () => {
  const first = await bootJournal();
  const [anchor, older] = [`${first.file}.anchor`, `${first.file}.db`];
  await first.call("audit.export", { output: first.file });
  await first.stop();
  copyFileSync(first.home.database, older);
  const second = await first.restart();
  await second.call("agent.disable", { id: "apollia" });
  writeFileSync(anchor, JSON.stringify(await second.call("audit.anchor")));
  expect(await second.call("audit.verify", { file: first.file, anchor })).toMatchObject({
    ok: false,
    firstBad: 11,
  });

  await second.stop();
  copyFileSync(older, first.home.database);
  const third = await second.restart();
  for (const id of ["a", "b"]) await third.call("agent.create", { id, mission: "Help." });
  expect(await third.call("audit.verify")).toMatchObject({ ok: true, entries: 13 });
  expect(await third.call("audit.verify", { anchor })).toMatchObject({ ok: false, firstBad: 12 });
});

it("exports a table in which no cell opens as a formula, and whose details stay exact", async () => {
  const { call, get, file } = await bootJournal();
  const piece = fc.constantFrom("=1", "+", "-", "@", ";", ",", '"', "\t", "\r", "\n", " ", "é");
  const texts = fc.sample(fc.string({ unit: piece, minLength: 1, maxLength: 5 }), 500);
  await get(storeService).commit(() => {
    for (const text of texts) get(journalService).append("note", { tool: text, call: text });
  });
  await call("audit.export", { output: file, format: "csv" });
  const { data, errors } = papa.parse(readFileSync(file, "utf8"), {
    header: true,
    newline: "\r\n",
    skipEmptyLines: true,
  });
  expect(errors).toEqual([]);
  expect(data.slice(10).map(({ details }) => JSON.parse(details).call)).toEqual(texts);
  expect(data.slice(10).map(({ tool }) => tool.replaceAll("'", ""))).toEqual(texts);
  const cells = data.flatMap(Object.values).flatMap((cell) => cell.split(";"));
  expect(cells.filter((cell) => /^[\s"]*[=+\-@]|^[\t\r]/.test(cell))).toEqual([]);
});

it("exposes a database rolled back to before an anchor", async () => {
  const first = await bootJournal();
  await first.stop();
  copyFileSync(first.home.database, `${first.file}.db`);
  const second = await first.restart();
  await second.call("agent.disable", { id: "apollia" });
  writeFileSync(first.file, JSON.stringify(await second.call("audit.anchor")));
  expect(await second.call("audit.verify", { anchor: first.file })).toMatchObject({ ok: true, entries: 12 });

  await second.stop();
  copyFileSync(`${first.file}.db`, first.home.database);
  expect(await second.call("audit.verify")).toMatchObject({ ok: true });
  expect(await second.call("audit.verify", { anchor: first.file })).toMatchObject({
    ok: false,
    firstBad: 11,
  });
});

it.each([
  ["its end was cut", ({ tamper }) => tamper("DELETE FROM journal WHERE seq = 10")],
  ["it was emptied", ({ tamper }) => tamper("DELETE FROM journal; DELETE FROM journal_head")],
  ["its key is lost", ({ home }) => rmSync(join(home.root, "secrets.age"))],
])("does not sign on top of a journal when %s, until a person reseals it", async (_case, damage) => {
  const apollia = await bootJournal();
  await apollia.stop();
  damage(apollia);
  await expect(apollia.restart()).rejects.toMatchObject({ code: "journal_broken" });
  await expect(apollia.call("audit.reseal")).rejects.toMatchObject({ code: "confirmation_required" });
  await apollia.call("audit.reseal", { yes: true });
  const { call } = await apollia.restart();
  expect(await call("audit.verify")).toMatchObject({ ok: true, resealed: [expect.any(Number)] });
});

it("verifies and exports a journal of several pages", async () => {
  const { call, get, file } = await bootJournal();
  await get(storeService).commit(() => {
    for (let count = 0; count < 4000; count++) get(journalService).append("note", {});
  });
  await call("audit.export", { output: file });
  for (const input of [{}, { file }])
    expect(await call("audit.verify", input)).toMatchObject({ ok: true, entries: 4010 });
});

it("lists one task's entries, with their content only on request", async () => {
  const { call } = await bootJournal();
  const entries = await call("audit.journal", { task: "t1" });
  expect(entries.map(({ seq, captured }) => [seq, captured])).toEqual(
    [3, 5, 7, 9].map((seq) => [seq, undefined]),
  );
  expect((await call("audit.journal", { after: 3, limit: 1, content: true }))[0].captured).toContain(
    "content 4",
  );
});
