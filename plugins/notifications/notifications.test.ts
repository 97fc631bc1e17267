import { createHmac } from "node:crypto";
import { chmodSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import { expect, it, onTestFinished, vi } from "vitest";
import { eventsService } from "#kernel";
import { workEnded } from "#plugins/agents";
import { boot, bootAgent, calls, says, serve, tempFolder } from "#testing";
import { gatherBursts } from "./bursts.ts";
import { commandFor, hasDesktop } from "./desktop.ts";

async function receiver(statuses = []) {
  const received = [];
  const url = await serve(async (request, response) => {
    received.push({ body: await text(request), signature: request.headers["x-apollia-signature"] });
    response.writeHead(statuses.shift() ?? 204).end();
  });
  return { url: `${url}/private-path`, received, bodies: () => received.map(({ body }) => JSON.parse(body)) };
}

function fakeDesktop() {
  const { program } = commandFor(process.platform, "");
  const folder = tempFolder({ [program]: '#!/bin/sh\nfor last; do :; done\necho "$last" >> "$0.log"\n' });
  chmodSync(join(folder, program), 0o755);
  const log = join(folder, `${program}.log`);
  return {
    env: { PATH: folder, DISPLAY: "fake", APOLLIA_DESKTOP: undefined },
    shown: () => (existsSync(log) ? readFileSync(log, "utf8").trim().split("\n") : []),
  };
}

it("posts a signed notice of an end, with none of its text, and tries again", async () => {
  const { url, received, bodies } = await receiver([503]);
  const first = await bootAgent([says("Confidential answer.")]);
  const { secret } = await first.call("notification.connect", { url });
  const apollia = await first.restart();
  const task = await apollia.call("task.create", {
    agent: "apollia",
    message: "Confidential question.",
    wait: true,
  });
  await expect.poll(() => received).toHaveLength(2);
  expect(received[1]).toEqual(received[0]);
  expect(bodies()[0]).toMatchObject({ event: "finished", run: task.id, status: "completed" });
  expect(received[0].body).not.toContain("Confidential");
  expect(received[0].signature).toBe(
    `sha256=${createHmac("sha256", secret).update(received[0].body).digest("hex")}`,
  );
  expect(JSON.stringify(await apollia.call("audit.journal"))).not.toContain("private-path");
});

it("tells of many questions once, without their arguments", async () => {
  const { url, received, bodies } = await receiver();
  const { env, shown } = fakeDesktop();
  const writes = Array.from({ length: 20 }, (_, index) => [
    "file_write",
    { path: `confidential-${index}.txt`, content: "a" },
  ]);
  const config = "[notifications]\nafter_secs = 0.1";
  const apollia = await bootAgent(() => calls(...writes), { write: true, config, env });
  await apollia.call("notification.connect", { url });
  await apollia.start();
  await expect.poll(shown).toHaveLength(1);
  await apollia.start();
  await delay(400);
  expect(bodies()).toMatchObject([{ event: "waiting", agents: ["apollia"] }]);
  expect(shown()).toEqual([bodies()[0].text]);
  expect(received[0].body).not.toContain("confidential");
});

it("shows a batch's end on the desktop, and not a quick task's", async () => {
  const { env, shown } = fakeDesktop();
  const apollia = await bootAgent([says("Done.")], { env });
  await apollia.run();
  apollia
    .get(eventsService)
    .emit(workEnded, { kind: "batch", run: "batch_1", agent: "clerk", status: "completed" });
  await expect.poll(shown).toEqual(["The batch batch_1 of clerk has finished: completed."]);
});

it("tests each channel, and reports one that fails", async () => {
  const { url, received } = await receiver([404]);
  const { call } = await boot();
  expect(await call("notification.test")).toMatchObject([{ status: "off" }, { status: "off" }]);
  await expect(call("notification.connect", { url: "file:///a" })).rejects.toMatchObject({
    code: "invalid_input",
  });
  await call("notification.connect", { url });
  await expect(call("notification.test")).rejects.toMatchObject({
    code: "notification_failed",
    message: expect.stringContaining("404"),
  });
  expect(await call("notification.test")).toMatchObject([{ status: "off" }, { status: "sent" }]);
  await call("notification.disconnect");
  await call("notification.test");
  expect(received).toHaveLength(2);
});

it("keeps the text out of every script, and knows where there is no desktop", () => {
  const words = `"; it's $(text) <b>`;
  expect(commandFor("darwin", words).args).toEqual(commandFor("darwin", "x").args.with(-1, words));
  expect(commandFor("win32", words)).toMatchObject({
    args: commandFor("win32", "x").args,
    variables: { APOLLIA_TEXT: words },
  });
  expect(commandFor("linux", "<b>&").args.at(-1)).toBe("&lt;b>&amp;");
  expect([
    hasDesktop("linux", {}),
    hasDesktop("darwin", { SSH_CONNECTION: "a" }),
    hasDesktop("win32", {}),
  ]).toEqual([false, false, true]);
});

it("hands on a steady stream in few bursts, and loses none of it", () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const sizes = [];
  const bursts = gatherBursts(1000, 30_000, (items) => sizes.push(items.length) > 0);
  for (let index = 0; index < 600; index += 1) {
    bursts.add(index);
    vi.advanceTimersByTime(100);
  }
  vi.runAllTimers();
  expect(sizes).toEqual([10, 300, 290]);
});
