import { chmodSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { secretsService } from "#kernel";
import { boot, tempFolder } from "#testing";

const statuses = ({ checks }) => checks.map(({ status }) => status).join();

it("takes a draft from its key to a policy that binds, with every example of the template on", async () => {
  const { call, get, restart } = await boot();
  const folder = tempFolder();
  const { path } = await call("policy.init", { folder });
  await expect(call("policy.init", { folder })).rejects.toMatchObject({ code: "already_exists" });
  await expect(call("policy.sign", { folder })).rejects.toThrow("policy keygen");
  const { fingerprint } = await call("policy.keygen");
  // The runtime's own store was opened before that key was made, and must not write over it.
  await get(secretsService).set("other", "value");
  await expect(call("policy.keygen")).rejects.toThrow(fingerprint);

  writeFileSync(path, readFileSync(path, "utf8").replace(/^# (\S+ = )/gm, "$1"));
  expect(statuses(await call("policy.verify", { folder }))).toBe("ok,failed,warning");
  const { signedAt, hash } = await call("policy.sign", { folder, publisher: "Example" });
  expect(Date.now() - Date.parse(signedAt)).toBeLessThan(60_000);
  expect(readFileSync(path, "utf8")).toContain(`signed_at = ${signedAt} # set by`);
  chmodSync(path, 0o666);
  const draft = await call("policy.verify", { folder });
  expect([draft.ok, statuses(draft)]).toEqual([true, "ok,ok,warning"]);

  chmodSync(path, 0o644);
  const bound = await restart({ policy: { folder, owner: process.getuid() } });
  expect(await bound.call("policy.show")).toMatchObject({
    state: "valid",
    hash,
    signer: { fingerprint, publisher: "Example" },
    rules: { journal: { retention_days: 365 }, packages: { require_signature: true } },
  });
  chmodSync(path, 0o666);
  expect(statuses(await bound.call("policy.verify"))).toBe("ok,ok,failed");
});

it("stamps a draft that has no date, and leaves a faulty one untouched", async () => {
  const { call } = await boot();
  await call("policy.keygen");
  const folder = tempFolder({ "policy.toml": "\uFEFFschema_version = 1\r\n[families]\r\n" });
  await call("policy.sign", { folder });
  expect((await call("policy.verify", { folder })).ok).toBe(true);

  const path = join(folder, "policy.toml");
  const faulty = 'schema_version = 1\nsigned_at = 2030-01-31T09:00:00\nsettings."api.prot" = 1';
  writeFileSync(path, faulty);
  expect((await call("policy.verify", { folder })).checks[0].detail).toContain("an offset");
  await expect(call("policy.sign", { folder })).rejects.toThrow("api.prot");
  expect(readFileSync(path, "utf8")).toBe(faulty);
});
