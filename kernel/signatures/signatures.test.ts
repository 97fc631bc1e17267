import { hash } from "node:crypto";
import fc from "fast-check";
import { expect, it } from "vitest";
import { signingKeyFromSeed } from "./ed25519.ts";
import { signEntries, verifyEntries } from "./signature-file.ts";

// RFC 8032, section 7.1, test 1.
const KEY = signingKeyFromSeed("9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60");
const ENTRIES = [
  { path: "skills/hello.py", sha256: "49b6a5a036b16656be0b47bcc2d1dde778342ac03f6a5009e177b5e301151fe4" },
  { path: "agent.py", sha256: "5d6943532bcacce45a14f1fcf2bbc1e43f86bf05ff0eac70d3ea18bd6e68c720" },
  { path: "manifest.toml", sha256: "2364dc3e3b8f6ec3e7c237a77e86b3f85a06633f6d60cd78300dc62c639397d4" },
];

it("gives and verifies the format's test vector", () => {
  const publicKey = "d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a";
  const fingerprint = hash("sha256", Buffer.from(publicKey, "hex"));
  const file = `apollia-signature: 1\nkey-fingerprint: ${fingerprint}\npublisher: Example\nsignature: fdbc9ee37b0c70271c5e573eac215920bc65dd854ee8da18b11306b64638cdb580096b271d8a2b7f3640c36df23f864676b8e7bc49e9b47fe4a320a1196ccd03\n`;
  expect(signEntries(ENTRIES, KEY, "Example")).toBe(file);
  expect(verifyEntries(ENTRIES, file, `${publicKey}\n`)).toEqual({ fingerprint, publisher: "Example" });
});

it("holds in any order, and breaks when an entry is changed, renamed, added or removed", () => {
  const entry = fc.record({
    path: fc.string({ unit: "binary", maxLength: 6 }),
    sha256: fc.string().map((content) => hash("sha256", content)),
  });
  const lists = fc.uniqueArray(entry, { minLength: 2, maxLength: 6, selector: ({ path }) => path });
  fc.assert(
    fc.property(lists, fc.nat(), ([spare, ...entries], pick) => {
      const file = signEntries(entries, KEY, "Example");
      verifyEntries(entries.toReversed(), file, KEY.publicKey);
      const at = pick % entries.length;
      for (const altered of [
        entries.with(at, { ...entries[at], sha256: hash("sha256", entries[at].sha256) }),
        entries.with(at, { ...entries[at], path: spare.path }),
        [...entries, spare],
        entries.toSpliced(at, 1),
      ])
        expect(() => verifyEntries(altered, file, KEY.publicKey)).toThrow("has changed");
    }),
  );
});

it("refuses a SIGNATURE with any character changed outside the publisher's name", () => {
  const file = signEntries(ENTRIES, KEY, "P");
  fc.assert(
    fc.property(fc.nat(file.length - 1), fc.string({ maxLength: 1 }), (at, text) => {
      fc.pre(file[at] !== text && file[at] !== "P");
      const altered = file.slice(0, at) + text + file.slice(at + 1);
      expect(() => verifyEntries(ENTRIES, altered, KEY.publicKey)).toThrow(
        expect.objectContaining({ code: "signature_broken" }),
      );
    }),
  );
});

it("refuses another key, a path listed twice, and a publisher of two lines", () => {
  const other = signingKeyFromSeed("01".repeat(32)).publicKey;
  expect(() => verifyEntries(ENTRIES, signEntries(ENTRIES, KEY, "P"), other)).toThrow("another key");
  expect(() => signEntries([...ENTRIES, ENTRIES[0]], KEY, "P")).toThrow("listed twice");
  expect(() => signEntries(ENTRIES, KEY, "P\nsignature: 0")).toThrow("one line");
});
