import type { Log } from "./log.ts";

/** Names an event and carries the type of its data. */
export interface EventType<T> {
  readonly name: string;
  readonly data?: T;
}

export function defineEvent<T>(name: string): EventType<T> {
  return { name };
}

/** Apollia itself has just placed this file, so a watch does not take it for an arrival. */
export const fileWritten = defineEvent<{ path: string }>("file.written");

export interface Events {
  emit<T>(type: EventType<T>, data: T): void;
  /** Both subscriptions return the function that ends them. */
  on<T>(type: EventType<T>, listener: (data: T) => void): () => void;
  onAny(listener: (name: string, data: unknown) => void): () => void;
}

type Listener = (name: string, data: unknown) => void;
const ANY = "*";

/** Delivery is synchronous and in order. A listener that throws is logged, and harms no one else. */
export function createEvents(log: Log): Events {
  const listeners = new Map<string, Set<Listener>>();

  function subscribe(key: string, listener: Listener): () => void {
    const set = listeners.get(key) ?? new Set();
    listeners.set(key, set.add(listener));
    return () => set.delete(listener);
  }

  function deliver(key: string, name: string, data: unknown): void {
    for (const listener of listeners.get(key) ?? []) {
      try {
        listener(name, data);
      } catch (error) {
        log.error({ err: error, event: name }, "event listener failed");
      }
    }
  }

  return {
    emit(type, data) {
      deliver(ANY, type.name, data);
      deliver(type.name, type.name, data);
    },
    on: <T>(type: EventType<T>, listener: (data: T) => void) =>
      subscribe(type.name, (_name, data) => listener(data as T)),
    onAny: (listener) => subscribe(ANY, listener),
  };
}
