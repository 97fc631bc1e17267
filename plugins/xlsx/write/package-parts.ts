import type { Archive } from "#plugins/documents";
import { tooLarge } from "../problems.ts";
import type { Progress } from "./job.ts";
import { declareUtf8 } from "./markup.ts";
import { type Packed, type Packer, withStoredParts } from "./zip.ts";

/** Changes to a workbook's parts. All the others are saved as they are stored. */
export interface PackageParts {
  /** The part as it is in the source. */
  stream(name: string): AsyncIterable<string>;
  /** A small part, with its changes so far. */
  read(name: string): Promise<string>;
  edit(name: string, change: (xml: string) => string): Promise<void>;
  set(name: string, content: string | Packed): void;
  remove(name: string): void;
  save(source: string, target: string, packer: Packer): Promise<void>;
}

const LARGEST_PART = 128 * 2 ** 20;

export function createPackageParts(archive: Archive, progress: Progress): PackageParts {
  const changes = new Map<string, { name: string; content?: string | Packed }>();
  const set = (name: string, content?: string | Packed): void =>
    void changes.set(name.toLowerCase(), { name, content });

  async function* stream(name: string): AsyncGenerator<string> {
    for await (const piece of archive.text(name)) {
      progress();
      yield piece;
    }
  }

  async function read(name: string): Promise<string> {
    const changed = changes.get(name.toLowerCase())?.content;
    if (typeof changed === "string") return changed;
    let xml = "";
    for await (const piece of stream(name)) {
      xml += piece;
      if (xml.length > LARGEST_PART) throw tooLarge("over 128 MiB of styles or structure");
    }
    return xml;
  }

  return {
    stream,
    read,
    set,
    remove: (name) => set(name),
    async edit(name, change) {
      const xml = await read(name);
      const changed = change(xml);
      if (changed !== xml) set(name, declareUtf8(changed));
    },
    save: (source, target, packer) =>
      withStoredParts(source, async (stored) => {
        const parts = new Map(
          archive.names.map((name, index) => [name.toLowerCase(), [name, stored[index]] as [string, Packed]]),
        );
        for (const [key, { name, content }] of changes) {
          const part = typeof content === "string" ? await packer.pack([content]) : content;
          if (part) parts.set(key, [parts.get(key)?.[0] ?? name, part]);
          else parts.delete(key);
        }
        await packer.write(
          target,
          [...parts.values()].filter(([name]) => !name.endsWith("/")),
        );
      }),
  };
}
