import type { Download } from "./download.ts";

/** A fetched page. `text` is absent for a document, which its reader takes part by part. */
export type Page = { url: string; redirects: URL[] } & (
  | { text: string }
  | { text?: undefined; download: Download }
);

/** Lets a run go on in a long page without fetching it again, and so in the same version of it. */
export interface RecentPages {
  get(key: string): Page | undefined;
  keep(key: string, page: Page): void;
  clear(): void;
}

const MOST_BYTES = 128e6;
const KEPT_MS = 5 * 60_000;

export function createRecentPages(): RecentPages {
  const entries = new Map<string, { page: Page; size: number; timer: NodeJS.Timeout }>();
  let total = 0;

  function drop(key: string): void {
    const entry = entries.get(key);
    clearTimeout(entry?.timer);
    total -= entry?.size ?? 0;
    entries.delete(key);
  }

  return {
    get(key) {
      const entry = entries.get(key);
      entry?.timer.refresh();
      return entry?.page;
    },
    keep(key, page) {
      drop(key);
      const size = page.text === undefined ? page.download.bytes.length : page.text.length * 2;
      for (const oldest of entries.keys()) {
        if (total + size <= MOST_BYTES) break;
        drop(oldest);
      }
      entries.set(key, { page, size, timer: setTimeout(() => drop(key), KEPT_MS).unref() });
      total += size;
    },
    clear: () => [...entries.keys()].forEach(drop),
  };
}
