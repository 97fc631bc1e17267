// Needs Debian's tesseract-ocr-fra and tesseract-ocr-eng, and the DejaVu fonts.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import sharp from "sharp";
import { expect, test } from "vitest";
import { definePlugin, offer } from "#kernel";
import { readersPoint } from "#plugins/documents";
import { boot, tempFolder } from "#testing";
import { documentsPlugin } from "../../plugins/documents/plugin.ts";
import { buildTiff } from "../../plugins/ocr/picture-fixtures.ts";
import { ocrPlugin } from "../../plugins/ocr/plugin.ts";

const DEBIAN = "/usr/share/tesseract-ocr/5/tessdata";
const LINES = [
  "Le règlement de la facture numéro 4821 est prévu à échéance,",
  "après réception des pièces demandées par la société.",
  "The delivery of the goods will take place before winter.",
  "Veuillez trouver ci-joint le relevé détaillé des dépenses.",
];

/** Black text, `size` pixels high, on nothing. */
function drawClear(lines = LINES, size = 32) {
  const texts = lines.map(
    (line, index) => `<text x="${size * 2}" y="${size * (3 + index * 1.5)}">${line}</text>`,
  );
  const frame = `width="${size * 44}" height="${size * 12}" font-family="DejaVu Serif" font-size="${size}"`;
  return sharp(Buffer.from(`<svg xmlns="http://www.w3.org/2000/svg" ${frame}>${texts.join("")}</svg>`));
}
const draw = (lines, size) => drawClear(lines, size).flatten({ background: "white" });

async function greyOf(picture) {
  const { data, info } = await picture.toColourspace("b-w").raw().toBuffer({ resolveWithObject: true });
  return { width: info.width, height: info.height, grey: data };
}

async function start(options = {}) {
  const { call } = await boot({
    plugins: [documentsPlugin, ocrPlugin],
    config: "[features]\nnet = false",
    ...options,
  });
  async function read(bytes, name = "scan.png", selection = {}) {
    const folder = tempFolder({ [name]: bytes });
    const { segments, unread } = await call("document.read", { file: join(folder, name), ...selection });
    expect(readdirSync(folder)).toEqual([name]);
    return { segments, unread, lines: segments.flatMap(({ text }) => text.split(/\n+/)) };
  }
  return { call, read };
}

test("French and English are read from pictures as people have them", async () => {
  const { read } = await start();
  const pictures = {
    plain: draw().png(),
    transparent: drawClear().png(),
    "16-bit": drawClear().toColourspace("rgb16").png(),
    CMYK: draw().toColourspace("cmyk").jpeg(),
    EXIF: draw().rotate(270).withMetadata({ orientation: 6 }).jpeg(),
    "white on black": draw().negate({ alpha: false }).png(),
    "turned right": draw().rotate(90).png(),
    "upside down": draw().rotate(180).png(),
    "turned left": draw().rotate(270).png(),
    "small and turned": draw(LINES, 11).rotate(90).png(),
    fax: draw()
      .resize(1408, 184, { fit: "fill" })
      .toColourspace("b-w")
      .tiff({ compression: "ccittfax4", bitdepth: 1, xres: 204 / 25.4, yres: 98 / 25.4 }),
  };
  for (const [name, picture] of Object.entries(pictures))
    expect.soft((await read(await picture.toBuffer())).lines, name).toEqual(LINES);

  // At this size a full stop is one faint pixel.
  const wordsOf = (lines) => lines.join(" ").match(/[\p{L}\d]+/gu);
  expect(wordsOf((await read(await draw(LINES, 9).png().toBuffer())).lines)).toEqual(wordsOf(LINES));
});

test("large print is read whichever way up, and does not cost a page its footnote", async () => {
  const { read } = await start();
  for (const degrees of [0, 90])
    expect((await read(await draw(LINES, 64).rotate(degrees).png().toBuffer())).lines).toEqual(LINES);

  const footnote = "Pénalités de retard : 12,5 % par an, et 40 euros de frais de recouvrement.";
  const page = draw([...LINES, `<tspan font-size="22">${footnote}</tspan>`], 80);
  expect((await read(await page.png().toBuffer())).lines).toEqual([...LINES, footnote]);
});

test("a sideways table in small print keeps its rows in order", async () => {
  const { read } = await start();
  const rows = Array.from(
    { length: 6 },
    (_, index) => `0${index + 1} mars 2024 Remise de chèque 49${index}7 36,07`,
  );
  const upright = await read(await draw(rows, 14).png().toBuffer());
  expect(upright.lines).toHaveLength(6);
  const starts = ({ lines }) => lines.map((line) => line.slice(0, 7));
  for (const degrees of [90, 270])
    expect(starts(await read(await draw(rows, 14).rotate(degrees).png().toBuffer()))).toEqual(
      starts(upright),
    );
});

test("each page of a TIFF has its text, or says why it has none", async () => {
  const { read } = await start();
  const pages = await Promise.all([draw([LINES[0]]), draw([]), draw([LINES[2]], 40), draw()].map(greyOf));
  const cut = buildTiff(pages).subarray(0, -200_000);
  expect(await read(cut, "scan.tif")).toMatchObject({
    segments: [
      { page: 1, text: LINES[0], ocr: true },
      { page: 3, text: LINES[2], ocr: true },
    ],
    unread: [
      { page: 2, code: "no_text" },
      { page: 4, code: "failed", reason: expect.stringContaining("damaged") },
    ],
  });
  expect(await read(cut, "scan.tif", { page: 3 })).toMatchObject({ lines: [LINES[2]], unread: [] });
});

test("another reader's bitmaps are read, from one pixel to more than the engine holds", async () => {
  const source = `export default async function* ({ path }) {
    const bytes = process.getBuiltinModule("node:fs").readFileSync(path);
    const width = bytes.readUInt32BE(0), grey = bytes.subarray(4);
    yield [{ kind: "scan", page: 1, scan: { width, height: grey.length / width, grey } }];
  }`;
  const reader = {
    name: "grey",
    formats: ["grey"],
    module: `data:text/javascript,${encodeURIComponent(source)}`,
  };
  const { read } = await start({
    extra: [definePlugin({ name: "grey", needs: {}, offers: [offer(readersPoint, reader)], setup() {} })],
  });
  function readGrey({ width, grey }) {
    const header = Buffer.alloc(4);
    header.writeUInt32BE(width);
    return read(Buffer.concat([header, grey]), "page.grey");
  }
  expect((await readGrey({ width: 1, grey: Buffer.alloc(1) })).unread).toMatchObject([{ code: "no_text" }]);
  expect((await readGrey(await greyOf(draw()))).lines).toEqual(LINES);
  const large = await greyOf(draw(LINES, 120));
  const grey = Buffer.concat([large.grey, Buffer.alloc(large.width * 8000, 255)]);
  expect((await readGrey({ ...large, grey })).lines).toEqual(LINES);
});

test("English data serves alone, until French is imported", async () => {
  const folder = tempFolder({ "eng.traineddata": readFileSync(join(DEBIAN, "eng.traineddata")) });
  const { call, read } = await start({ env: { TESSDATA_PREFIX: folder } });
  const picture = await draw().png().toBuffer();
  const { lines } = await read(picture);
  expect(lines[2]).toBe(LINES[2]);
  expect(lines).not.toEqual(LINES);
  await call("ocr.import", { file: join(DEBIAN, "fra.traineddata") });
  expect((await read(picture)).lines).toEqual(LINES);
});
