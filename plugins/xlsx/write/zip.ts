import { createReadStream, createWriteStream } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { crc32, createDeflateRaw } from "node:zlib";
import { ZipWriter } from "@zip.js/zip.js/lib/zip-core-writer.js";
import yauzl from "yauzl";
import type { Progress } from "./job.ts";

/** A part as a zip file stores it. */
export interface Packed {
  compressionMethod: number;
  crc32: number;
  compressedSize: number;
  uncompressedSize: number;
  read(): Promise<AsyncIterable<Uint8Array>>;
}

export interface Packer {
  /** Compresses into a temporary file. zip.js would mark a part of unknown size as Zip64, which not every spreadsheet opens. */
  pack(text: AsyncIterable<string> | Iterable<string>): Promise<Packed>;
  /** Fills a file that exists. */
  write(path: string, parts: Iterable<[name: string, part: Packed]>): Promise<void>;
}

const DEFLATED = 8;
/** On a sheet, about twice as fast as the default for a tenth more bytes. */
const LEVEL = 3;

export function createPacker(scratch: string, progress: Progress): Packer {
  function toWebStream(chunks: AsyncIterable<Uint8Array>): ReadableStream<Uint8Array> {
    const iterator = chunks[Symbol.asyncIterator]();
    return new ReadableStream({
      async pull(controller) {
        const { done, value } = await iterator.next();
        if (done) controller.close();
        else controller.enqueue(value);
      },
      cancel: async () => void (await iterator.return?.()),
    });
  }

  return {
    async pack(text) {
      const path = join(scratch, crypto.randomUUID());
      let [checksum, uncompressedSize] = [0, 0];
      async function* encode(): AsyncGenerator<Buffer> {
        for await (const piece of text) {
          progress();
          if (piece === "") continue;
          const bytes = Buffer.from(piece);
          checksum = crc32(bytes, checksum);
          uncompressedSize += bytes.length;
          yield bytes;
        }
      }
      const file = createWriteStream(path);
      await pipeline(encode, createDeflateRaw({ level: LEVEL, chunkSize: 2 ** 16 }), file);
      return {
        compressionMethod: DEFLATED,
        crc32: checksum,
        compressedSize: file.bytesWritten,
        uncompressedSize,
        read: async () => createReadStream(path),
      };
    },
    async write(path, parts) {
      const file = await open(path, "r+");
      try {
        const output = new WritableStream<Uint8Array>({
          async write(chunk) {
            progress();
            await file.writeFile(chunk);
          },
        });
        const writer = new ZipWriter(output, { useWebWorkers: false, extendedTimestamp: false });
        for (const [name, { read, compressedSize: size, ...stored }] of parts) {
          const reader = { readable: toWebStream(await read()), size };
          await writer.add(name, reader, { ...stored, passThrough: true });
        }
        await writer.close();
      } finally {
        await file.close();
      }
    },
  };
}

/** Lends a zip file's parts as they are stored, in the order of an `Archive`'s names. */
export async function withStoredParts(path: string, use: (parts: Packed[]) => Promise<void>): Promise<void> {
  const zip = await yauzl.openPromise(path, {
    autoClose: false,
    validateEntrySizes: false,
    decodeStrings: false,
  });
  try {
    const parts: Packed[] = [];
    for await (const entry of zip.eachEntry()) {
      const { compressionMethod, crc32, compressedSize, uncompressedSize } = entry;
      const read: Packed["read"] = () => zip.openReadStreamPromise(entry, { decodeFileData: false });
      parts.push({ compressionMethod, crc32, compressedSize, uncompressedSize, read });
    }
    await use(parts);
  } finally {
    zip.close();
  }
}
