import { dirname, join } from "node:path";
import fc from "fast-check";
import { expect, it } from "vitest";
import { isWithin } from "#kernel";
import { tempFolder } from "#testing";
import { planLayout } from "./layout.ts";
import { seatbelt } from "./seatbelt.ts";

it("mounts what was granted and no more, with no way to rename a protected path", () => {
  const root = tempFolder({ "a/b/c/f": "", "a/bc/f": "", "d/e/f": "" });
  const paths = ["", "a", "a/b", "a/b/c", "a/b/c/f", "a/bc", "d", "d/e", "d/e/f"].map((name) =>
    join(root, name),
  );
  const some = fc.subarray(paths, { maxLength: 2 });
  const grant = fc.record({ path: fc.constantFrom(...paths), write: fc.boolean() });
  const reaches = fc.record({ folders: fc.array(grant, { maxLength: 3 }), hidden: some, readOnly: some });
  fc.assert(
    fc.property(reaches, ({ folders, hidden, readOnly }) => {
      const { places } = planLayout({ folders, hidden, readOnly });
      const mounted = (path) => places.findLast((place) => isWithin(place.path, path))?.access ?? "none";
      for (const path of paths) {
        const isUnder = (list) => list.some((folder) => isWithin(folder.path ?? folder, path));
        const readable = isUnder(folders) && !isUnder(hidden);
        const writable = readable && isUnder(folders.filter(({ write }) => write)) && !isUnder(readOnly);
        expect(mounted(path)).toBe(writable ? "write" : readable ? "read" : "none");
      }
      for (const parent of places.map(({ path }) => dirname(path))) {
        if (mounted(parent) === "write") expect(places.map(({ path }) => path)).toContain(parent);
      }
    }),
    { numRuns: 300 },
  );
});

it("keeps paths out of the text of a macOS profile", () => {
  const path = join(tempFolder({ '")(allow default)/f': "" }), '")(allow default)');
  const [, profile, ...parameters] = seatbelt.argumentsFor(
    planLayout({ folders: [{ path, write: false }] }),
    false,
  );
  expect(profile).not.toMatch(/allow default|network/);
  expect(parameters).toEqual(["-D", `PLACE_0=${path}`, "--"]);
});
