import { appendFileSync, chmodSync, cpSync, mkdirSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, it } from "vitest";
import { locateHome, openInstallation } from "#kernel";
import { signedPolicy, tempFolder } from "#testing";
import { PLUGINS } from "../../cli/plugins.ts";
import { covers, parseConnection } from "./names.ts";
import { judgeAccessLists } from "./windows-access.ts";

const read = async (location) =>
  (await openInstallation(locateHome(tempFolder()), PLUGINS, {}, location)).policy;

it("finds no policy without a folder, but takes a dead link for a fault", async () => {
  const parent = join(tempFolder(), "apollia");
  expect(await read({ folder: join(parent, "policy") })).toMatchObject({ state: "none", locks: {} });
  symlinkSync("nowhere", parent);
  expect((await read({ folder: join(parent, "policy") })).problem).toContain("symbolic link");
});

it.each([
  ["has changed", (folder) => appendFileSync(join(folder, "policy.toml"), "#")],
  ["is missing", (folder) => rmSync(join(folder, "SIGNATURE"))],
  ["can write", (folder) => chmodSync(join(folder, "org.pub"), 0o646)],
  ["can write", (folder) => chmodSync(folder, 0o1777)],
  ["can write", (folder) => chmodSync(join(folder, ".."), 0o777)],
  ["does not belong", (_folder, location) => Object.assign(location, { owner: location.owner + 1 })],
  [
    "symbolic link",
    (folder) => {
      renameSync(join(folder, "org.pub"), join(folder, "real"));
      symlinkSync("real", join(folder, "org.pub"));
    },
  ],
])("is invalid when a part %s", async (problem, spoil) => {
  const signed = signedPolicy();
  const location = { ...signed, folder: join(tempFolder(), "policy") };
  mkdirSync(location.folder, { mode: 0o755 });
  cpSync(signed.folder, location.folder, { recursive: true });
  expect((await read(location)).state).toBe("valid");
  spoil(location.folder, location);
  expect(await read(location)).toMatchObject({
    state: "invalid",
    problem: expect.stringContaining(problem),
    packages: { require_signature: true, trusted_publishers: [] },
  });
});

it.each([
  "[familes]",
  'families.deny = ["execute"]',
  'connections.deny = ["web:*.example.org"]',
  'connections.deny = ["web:https://example.org"]',
  'connections.deny = ["folder:relative"]',
  'inference.allowed_servers = ["example.org"]',
  'settings."api.prot" = 1',
  'settings."api.port" = "x"',
  'settings."plugins.extra" = ["mine.mjs"]',
  'settings."plugins.disabled" = ["api"]',
  'journal.retention_days = 1\nsettings."journal.retention_days" = 2',
])("is invalid, though signed, with %s", async (rules) => {
  expect(await read(signedPolicy(rules))).toMatchObject({
    state: "invalid",
    signer: { publisher: "Example" },
  });
});

it("leaves out the locks of plugins that this build lacks", async () => {
  const { locks } = await read(
    signedPolicy(
      '[settings]\n"absent.key" = 1\n"mcp.later" = 1\n"plugins.disabled" = ["absent"]\napi.bind = "::1"',
    ),
  );
  expect(locks).toEqual({ "plugins.extra": [], "plugins.disabled": [], "api.bind": "::1" });
});

it("matches hosts, folders and accounts on their boundaries only", () => {
  const word = fc.stringMatching(/^[a-w]{1,6}$/);
  fc.assert(
    fc.property(word, word, fc.boolean(), (one, two, denying) => {
      const matches = (entry, kind, name) => covers(parseConnection(entry), { kind, name }, denying);
      expect(matches(`web:${one.toUpperCase()}.org.`, "web", `${two}.${one}.org`)).toBe(true);
      expect(matches(`web:${one}.org`, "web", `${two}${one}.org`)).toBe(false);
      expect(matches(`folder:/absent/${one}/`, "folder", `/absent/${one}/${two}`)).toBe(true);
      expect(matches(`folder:/absent/${one}`, "folder", `/absent/${one}${two}`)).toBe(false);
      expect(matches(`conn:${one}`, "conn", `${one}:${two}`)).toBe(true);
      expect(matches(`conn:${one}`, "conn", `${one}${two}`)).toBe(false);
      expect(matches("conn", "mcp", one)).toBe(false);
    }),
  );
});

it("judges Windows access lists", () => {
  const places = [
    { path: "P", role: "parent" },
    { path: "F", role: "folder" },
  ];
  const judge = (parent, folder) => judgeAccessLists(places, `${parent}\r\n${folder}\r\n`).join();
  const [admins, users] = ["S-1-5-32-544", "S-1-5-32-545"];
  const parent = `S-1-5-18 ${users}=278`;
  const folder = `${admins} ${admins}=2032127 ${users}=1179817 ${users}=-1610612736`;
  expect(judge(parent, folder)).toBe("");
  expect(judge(parent, `${folder} ${users}=278`)).toContain("can change F");
  expect(judge(`${parent} ${users}=64`, folder)).toContain("can change P");
  expect(judge(parent, users)).toContain("Change its owner");
  expect(judge(parent, "")).toContain("cannot be read");
});
