import { execFileSync } from "node:child_process";
import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
} from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import iconv from "iconv-lite";
import { describe, expect, it } from "vitest";
import { pageOf } from "#plugins/documents";
import { bootAgent, calls, says, tempFolder } from "#testing";

/** `use` makes one call as an agent whose writes are granted, and gives what the model reads. */
async function bootTools(files = {}, options = {}) {
  const script = ({ messages }) =>
    messages.length === 2 ? calls(JSON.parse(messages[1].content)) : says("ok");
  const apollia = await bootAgent(script, { files, write: true, ...options });
  async function use(tool, input, agent = "apollia") {
    await apollia.run({ agent, message: JSON.stringify([tool, input]), grant: ["write_or_delete"] });
    return apollia.model.results()[0];
  }
  return { ...apollia, use, at: (name) => join(apollia.work, name) };
}

describe("confinement", () => {
  it("says how to grant a folder when there is none", async () => {
    const { use, call } = await bootTools();
    await call("agent.create", { id: "bare", mission: "x" });
    for (const [tool, input] of [
      ["file_read", { path: "a" }],
      ["file_list", {}],
      ["file_glob", { pattern: "*" }],
      ["file_grep", { pattern: "a" }],
    ]) {
      expect(await use(tool, input, "bare")).toContain("apollia-os agent grant bare --folder PATH");
    }
  });

  it("lets no path or link lead outside, even to a target that does not exist yet", async () => {
    const outside = tempFolder({ "secret.txt": "top secret" });
    const { use, at, work } = await bootTools();
    symlinkSync(outside, at("door"));
    symlinkSync(join(outside, "secret.txt"), at("link.txt"));
    symlinkSync(join(outside, "new.txt"), at("dangling.txt"));
    symlinkSync(join(outside, "new-folder"), at("dangling"));
    symlinkSync("loop", at("loop"));
    const paths = [
      join(outside, "secret.txt"),
      "../x",
      `${work}-sibling/x`,
      "door/secret.txt",
      "link.txt",
      "dangling.txt",
      "dangling/a/b",
      "loop",
      "a\0b",
    ];
    for (const path of paths) {
      expect(await use("file_read", { path }), path).toContain("outside the granted folders");
      expect(await use("file_write", { path, content: "x" }), path).toContain("outside the granted folders");
    }
    expect(await use("file_glob", { pattern: `${outside}/*` })).toContain("outside the granted folders");
    expect(await use("file_glob", { pattern: "**" })).toContain("No file matches");
    expect(await use("file_grep", { pattern: "secret" })).toBe("No line matches.");
    expect(readdirSync(outside)).toEqual(["secret.txt"]);
  });

  it("anchors in the first folder, reads them all, and writes only where granted, through a linked root too", async () => {
    const second = tempFolder({ "real/b.txt": "beta" });
    symlinkSync(join(second, "real"), join(second, "alias"));
    const { use, call } = await bootTools({ "b.txt": "first" });
    await call("agent.grant", { id: "apollia", folder: join(second, "alias") });
    expect(await use("file_read", { path: "b.txt" })).toBe("first");
    expect(await use("file_read", { path: join(second, "alias/b.txt") })).toBe("beta");
    expect(await use("file_glob", { pattern: "*.txt" })).toBe(`b.txt\n${second}/real/b.txt`);
    expect(await use("file_write", { path: join(second, "real/b.txt"), content: "x" })).toContain(
      "reading only",
    );
  });

  it("says when a granted folder has gone, and does not make it again", async () => {
    const { use, work } = await bootTools();
    rmSync(work, { recursive: true });
    expect(await use("file_write", { path: "a.txt", content: "x" })).toContain("no longer there");
    expect(await use("file_glob", { pattern: "*" })).toContain("1 not searched");
    expect(existsSync(work)).toBe(false);
  });

  it("keeps the data folder out of reach inside a granted folder", async () => {
    const parent = tempFolder({ "note.txt": "abc" });
    mkdirSync(join(parent, "data"));
    const { use, call } = await bootTools({}, { folder: join(parent, "data") });
    await call("agent.grant", { id: "apollia", folder: parent, write: true });
    expect(await use("file_read", { path: join(parent, "data/api-token") })).toContain("data folder");
    expect(await use("file_write", { path: join(parent, "data/apollia.toml"), content: "" })).toContain(
      "data folder",
    );
    expect(await use("file_list", { dir: parent })).toBe("note.txt");
    expect(await use("file_grep", { pattern: "." })).toBe(`${parent}/note.txt:1: abc`);
  });

  it("hides a path denied for reading from every tool, under every spelling", async () => {
    const { use, call, at, work } = await bootTools({ "pay/may.txt": "salary 1", "payroll.txt": "salary 2" });
    symlinkSync(at("pay/may.txt"), at("shortcut.txt"));
    await call("permissions.add", { effect: "deny", tool: "file_read", prefix: "pay", from: work });
    for (const path of ["pay/may.txt", "./x/../pay/may.txt", "shortcut.txt"])
      expect(await use("file_read", { path })).toContain("denies");
    expect(await use("file_edit", { path: "pay/may.txt", old_text: "salary", new_text: "" })).toContain(
      "denies",
    );
    expect(await use("file_list", { dir: "pay" })).toContain("denies");
    expect(await use("file_list", {})).toBe("payroll.txt");
    expect(await use("file_glob", { pattern: "**/*.txt" })).toBe("payroll.txt");
    expect(await use("file_glob", { pattern: "pay/may.txt" })).toContain("No file matches");
    expect(await use("file_grep", { pattern: "salary" })).toBe("payroll.txt:1: salary 2");
    expect(await use("file_grep", { pattern: "salary", path: "pay/may.txt" })).not.toContain("salary");
    for (const prefix of ["absent", `${work}/*.txt`]) {
      await expect(
        call("permissions.add", { effect: "deny", tool: "file_read", prefix, from: work }),
      ).rejects.toThrow("does not exist");
    }
  });
});

const TEXT = "Café crème : 12 €\nŒuvre n° 2\n";
const SAVED = {
  "utf-8": (text) => Buffer.from(text),
  "utf-8 with a BOM": (text) => Buffer.from(`\ufeff${text}`),
  "utf-16": (text) => Buffer.from(`\ufeff${text}`, "utf16le"),
  "utf-16, big-endian": (text) => Buffer.from(`\ufeff${text}`, "utf16le").swap16(),
  "windows-1252 with CRLF": (text) => iconv.encode(text.replaceAll("\n", "\r\n"), "windows-1252"),
};

describe("reading", () => {
  it.each(Object.keys(SAVED))(
    "reads, searches and edits a file saved as %s, and keeps that form",
    async (form) => {
      const { use, at } = await bootTools({ "a.txt": SAVED[form](TEXT) });
      expect(await use("file_read", { path: "a.txt" })).toBe(TEXT);
      expect(await use("file_grep", { pattern: "CRÈME.*€$" })).toBe("a.txt:1: Café crème : 12 €");
      expect(await use("file_edit", { path: "a.txt", old_text: "12 €\nŒ", new_text: "$& 13 €\nŒ" })).toBe(
        "Edited a.txt.",
      );
      expect(readFileSync(at("a.txt"))).toEqual(SAVED[form](TEXT.replace("12", "$$& 13")));
    },
  );

  it.each(["BMW;Munich", "ID3 tags", "MZ à vendre", "OTTO Versand"])(
    "reads a text that starts like a file signature: %s",
    async (text) => {
      const { use } = await bootTools({ "a.csv": iconv.encode(text, "windows-1252") });
      expect(await use("file_read", { path: "a.csv" })).toBe(text);
    },
  );

  it("finds a name whose accents a Mac stored in two parts", async () => {
    const { use } = await bootTools({ ["résumé.txt".normalize("NFD")]: "found" });
    expect(await use("file_read", { path: "résumé.txt" })).toBe("found");
    expect(await use("file_glob", { pattern: "RÉS*" })).toMatch(/\.txt$/);
  });

  it("names what it cannot read, and says what a search left out", async () => {
    const { use, at } = await bootTools({
      "book.xlsx": Buffer.from("PK\x03\x04\0\0\0\0"),
      "sub/empty.txt": "",
    });
    execFileSync("mkfifo", [at("pipe")]);
    const expected = {
      "book.xlsx": "damaged",
      sub: "is a folder",
      absent: "does not exist",
      pipe: "not a regular file",
      "sub/empty.txt": "is empty",
    };
    for (const [path, message] of Object.entries(expected))
      expect(await use("file_read", { path })).toContain(message);
    expect(await use("file_grep", { pattern: "x" })).toMatch(/2 not searched.*book\.xlsx/);
    expect(await use("file_grep", { pattern: "(" })).toContain("Invalid regular expression");
  });

  it("gives all of any text, exactly once, to a reader that follows the footers", () => {
    const text = fc.string({
      unit: fc.constantFrom("a", "b", "é", "😀", "\n"),
      minLength: 1,
      maxLength: 200,
      size: "max",
    });
    fc.assert(
      fc.property(text, fc.integer({ min: 2, max: 30 }), fc.nat(4), (whole, room, limit) => {
        let [gathered, next] = ["", { offset: 1 }];
        while (next) {
          const page = pageOf(whole, { ...next, limit }, room);
          const footer =
            /(?:\n\[Line \d+ goes on|\[Lines .*)\. Continue with offset=(\d+)(?:, column=(\d+))?\.\]$/.exec(
              page,
            );
          const piece = page.slice(0, footer?.index);
          expect(piece.length).toBeLessThanOrEqual(room);
          expect(piece.isWellFormed() && piece !== "").toBe(true);
          gathered += piece;
          next = footer && { offset: Number(footer[1]), column: Number(footer[2] ?? 0) };
        }
        expect(gathered).toBe(whole);
      }),
      { numRuns: 300 },
    );
  });

  it("finds files whatever their case and their brackets", async () => {
    const { use, work } = await bootTools({
      "Invoices (2024)/a (1).txt": "",
      "Sub/b.TXT": "",
      "[old]/c.txt": "",
    });
    const expected = {
      "Invoices (2024)/*.txt": "Invoices (2024)/a (1).txt",
      "**/*(1).txt": "Invoices (2024)/a (1).txt",
      "sub/*.txt": "Sub/b.TXT",
      "./Sub/b.txt": "Sub/b.TXT",
      [`${work}/Sub/*`]: "Sub/b.TXT",
      "[old]/*": "[old]/c.txt",
    };
    for (const [pattern, found] of Object.entries(expected))
      expect(await use("file_glob", { pattern }), pattern).toBe(found);
  });

  it("looks in subfolders for a bare pattern that matches nothing at the top", async () => {
    const { use } = await bootTools({ "a.txt": "", "sub/b.txt": "", "sub/c.ini": "" });
    const found = [];
    for (const pattern of ["*.txt", "b.txt", "*.ini"]) found.push(await use("file_glob", { pattern }));
    expect(found).toEqual(["a.txt", "sub/b.txt", "sub/c.ini"]);
  });

  it("gives up on a pattern that backtracks", async () => {
    const { use } = await bootTools({ "a.txt": `${"a".repeat(60)}!` });
    expect(await use("file_grep", { pattern: "(a+)+$" })).toContain("takes too long");
  });
});

describe("writing", () => {
  it("creates folders, keeps a file's mode, and leaves no temporary file", async () => {
    const { use, at, work } = await bootTools({ "run.sh": "old" });
    chmodSync(at("run.sh"), 0o750);
    expect(await use("file_write", { path: "a/b/c.txt", content: "é" })).toBe("Wrote a/b/c.txt.");
    expect(await use("file_edit", { path: "run.sh", old_text: "old", new_text: "déjà" })).toBe(
      "Edited run.sh.",
    );
    expect(readFileSync(at("run.sh"), "utf8")).toBe("déjà");
    expect(statSync(at("run.sh")).mode & 0o777).toBe(0o750);
    expect(readdirSync(work).sort()).toEqual(["a", "run.sh"]);
  });

  it("changes nothing when an edit is ambiguous or would lose something", async () => {
    const files = {
      "twice.txt": "aaa",
      "old.txt": SAVED["windows-1252 with CRLF"](TEXT),
      "book.xlsx": Buffer.from("PK\x03\x04\0\0\0\0"),
    };
    const { use, at } = await bootTools(files);
    expect(await use("file_edit", { path: "twice.txt", old_text: "aa", new_text: "" })).toContain(
      "more than once",
    );
    expect(await use("file_edit", { path: "twice.txt", old_text: "b", new_text: "" })).toContain(
      "not in the file",
    );
    expect(await use("file_edit", { path: "old.txt", old_text: "12", new_text: "→" })).toContain(
      "damage some characters",
    );
    expect(await use("file_write", { path: "book.xlsx", content: "a,b" })).toContain("not a text file");
    expect(await use("file_write", { path: "new.txt", content: "x", append: true })).toContain("append");
    expect(await use("file_write", { path: "sub/.git/config", content: "x" })).toContain("belongs to git");
    for (const [name, content] of Object.entries(files))
      expect(readFileSync(at(name))).toEqual(Buffer.from(content));
    expect(existsSync(at("new.txt"))).toBe(false);
  });

  it("loses none of several edits made to one file at once", async () => {
    const { use, at } = await bootTools({ "a.txt": "a b c d e" });
    await Promise.all(
      [..."abcde"].map((letter) =>
        use("file_edit", { path: "a.txt", old_text: letter, new_text: letter.toUpperCase() }),
      ),
    );
    expect(readFileSync(at("a.txt"), "utf8")).toBe("A B C D E");
  });
});
