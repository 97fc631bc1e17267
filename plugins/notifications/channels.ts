import { setTimeout as delay } from "node:timers/promises";
import { type Egress, type Journal, type Log, messageOf, type Secrets, type Store } from "#kernel";
import { hasDesktop, showOnDesktop } from "./desktop.ts";
import { type Destination, deliver, type Notification, RETRY_PAUSES_MS } from "./webhook.ts";

const DESTINATION = "notification-webhook";
const MOST_UNDER_WAY = 1000;
const LAST_DELIVERIES_MS = 1000;

export interface Trial {
  channel: "desktop" | "webhook";
  status: "sent" | "off" | "failed";
  detail?: string;
}

/** Where notifications go. `show` and `post` never fail: a notification must not harm the work that it tells of. */
export interface Channels {
  show(text: string): void;
  post(notification: Notification): void;
  setDestination(destination: Destination | undefined): Promise<void>;
  test(signal: AbortSignal): Promise<Trial[]>;
  isBusy(): boolean;
  close(): Promise<void>;
}

interface ChannelParts {
  log: Log;
  store: Store;
  journal: Journal;
  secrets: Secrets;
  egress: Egress;
  env: NodeJS.ProcessEnv;
  desktop: boolean;
}

export function createChannels({
  log,
  store,
  journal,
  secrets,
  egress,
  env,
  desktop,
}: ChannelParts): Channels {
  const underWay = new Set<Promise<unknown>>();
  const isDesktopOn = desktop && hasDesktop(process.platform, env);
  let posting = new AbortController();
  let destination: Promise<Destination | undefined> | undefined;

  /** The address is kept with the secret, since many hold a token. */
  function readDestination(): Promise<Destination | undefined> {
    destination ??= secrets.get(DESTINATION).then(
      (stored) => (stored ? JSON.parse(stored) : undefined),
      (error: unknown) => {
        destination = undefined;
        throw error;
      },
    );
    return destination;
  }

  function track(send: () => Promise<unknown>): void {
    if (underWay.size >= MOST_UNDER_WAY) {
      log.error("a notification was dropped: too many are under way");
      return;
    }
    const sending: Promise<unknown> = send()
      .catch((error: unknown) => log.error({ reason: messageOf(error) }, "a notification was not delivered"))
      .finally(() => underWay.delete(sending));
    underWay.add(sending);
  }

  const tryChannel = (channel: Trial["channel"], sending: Promise<void>): Promise<Trial> =>
    sending.then(
      () => ({ channel, status: "sent" }),
      (error: unknown) => ({ channel, status: "failed", detail: messageOf(error) }),
    );

  return {
    show(text) {
      if (isDesktopOn) track(() => showOnDesktop(text, env));
    },
    post: (notification) =>
      track(async () => {
        const { signal } = posting;
        const to = await readDestination();
        if (to) await deliver(egress.operator, to, notification, { pauses: RETRY_PAUSES_MS, signal });
      }),
    async setDestination(to) {
      // The journal comes first: nothing may be sent to a place that it does not name.
      const host = to && new URL(to.url).host;
      await store.commit(
        () => journal.append(to ? "notification.connected" : "notification.disconnected", { host }),
        { durable: true },
      );
      await (to ? secrets.set(DESTINATION, JSON.stringify(to)) : secrets.delete(DESTINATION));
      destination = Promise.resolve(to);
      posting.abort();
      posting = new AbortController();
    },
    async test(signal) {
      const text = "This is a test notification.";
      const to = await readDestination();
      return Promise.all<Trial>([
        isDesktopOn
          ? tryChannel("desktop", showOnDesktop(text, env))
          : {
              channel: "desktop",
              status: "off",
              detail: desktop ? "The runtime sees no desktop." : "notifications.desktop is false.",
            },
        to
          ? tryChannel(
              "webhook",
              deliver(egress.operator, to, { event: "test", text }, { pauses: [], signal }),
            )
          : {
              channel: "webhook",
              status: "off",
              detail: "To set one, run: apollia-os notification connect URL",
            },
      ]);
    },
    isBusy: () => underWay.size > 0,
    async close() {
      await Promise.race([Promise.all(underWay), delay(LAST_DELIVERIES_MS, undefined, { ref: false })]);
      posting.abort();
    },
  };
}
