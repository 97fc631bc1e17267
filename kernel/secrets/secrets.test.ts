import { chmodSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { createSecrets, locateHome } from "#kernel";
import { TEST_ENV, tempFolder } from "#testing";

it("keeps secrets encrypted under a private identity, through concurrent writes", async () => {
  const home = locateHome(tempFolder());
  const secrets = createSecrets(home, TEST_ENV);
  await Promise.all([
    secrets.set("a", "first-secret"),
    secrets.set("b", "second-secret"),
    secrets.set("c", "x"),
  ]);
  await secrets.delete("c");

  const reopened = createSecrets(home, {});
  expect(await Promise.all(["a", "b", "c"].map(reopened.get))).toEqual([
    "first-secret",
    "second-secret",
    undefined,
  ]);
  for (const name of readdirSync(home.root).filter((file) => !file.endsWith(".lock"))) {
    expect(readFileSync(join(home.root, name), "latin1")).not.toContain("first-secret");
    expect(statSync(join(home.root, name)).mode & 0o777).toBe(0o600);
  }
  chmodSync(join(home.root, "secrets.key"), 0o644);
  await expect(createSecrets(home, {}).get("a")).rejects.toThrow("chmod 600");
});

it("with a passphrase, writes no identity, and never overwrites a file that it cannot open", async () => {
  const home = locateHome(tempFolder());
  await createSecrets(home, { APOLLIA_PASSPHRASE: "right" }).set("a", "1");
  await expect(createSecrets(home, {}).set("b", "2")).rejects.toMatchObject({ code: "secrets_unavailable" });
  expect(readdirSync(home.root)).toEqual(["secrets.age", "secrets.age.lock"]);
  expect(await createSecrets(home, { APOLLIA_PASSPHRASE: "right" }).get("a")).toBe("1");
});
