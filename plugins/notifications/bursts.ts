export interface Bursts<Item> {
  add(item: Item): void;
  close(): void;
}

/** Hands items on together: `gatherMs` after the first, and never within `quietMs` of the last time that `flush` said true. */
export function gatherBursts<Item>(
  gatherMs: number,
  quietMs: number,
  flush: (items: Item[]) => boolean,
): Bursts<Item> {
  let items: Item[] = [];
  let timer: NodeJS.Timeout | undefined;
  let quietUntil = 0;
  let closed = false;

  function release(): void {
    const gathered = items;
    items = [];
    timer = undefined;
    if (flush(gathered)) quietUntil = performance.now() + quietMs;
  }

  return {
    add(item) {
      if (closed) return;
      items.push(item);
      timer ??= setTimeout(release, Math.max(gatherMs, quietUntil - performance.now())).unref();
    },
    close() {
      closed = true;
      clearTimeout(timer);
    },
  };
}
