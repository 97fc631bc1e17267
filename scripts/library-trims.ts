/** A module of a library, and the source that stands in for it in the build and in the tests alike. */
interface Trim {
  module: string;
  source: string;
}

const unused = (module: string): Trim => ({
  module,
  source: `module.exports = () => { throw new Error("${module} is left out of this build"); };`,
});

export const TRIMS: readonly Trim[] = [
  // Its file signatures are two to four letters long, so a list that starts with "BMW" is taken for a picture.
  { module: "jschardet/build/pipeline/magic.js", source: "export const detectMagic = () => null;" },
  // Guessing the language, which nothing here uses, loads 10 MB of models and allocates 512 KB for each file.
  {
    module: "jschardet/build/pipeline/language.js",
    source: "export const fillLanguages = (data, results) => results;",
  },
  // These are never run, yet Node would parse their megabyte at every start.
  unused("@fastify/ajv-compiler/index.js"),
  unused("@fastify/fast-json-stringify-compiler/index.js"),
  unused("light-my-request/index.js"),
];

export function isModule(path: string, module: string): boolean {
  return path.replaceAll("\\", "/").endsWith(`/node_modules/${module}`);
}

export function trimFor(path: string): string | undefined {
  return TRIMS.find(({ module }) => isModule(path, module))?.source;
}

export const PDFJS = "unpdf/dist/pdfjs.mjs";

/** Hot spots of PDF.js's text extraction, in its minified source. Each patch saves time and changes no result. */
const PDFJS_PATCHES: readonly [original: string, patched: string][] = [
  // A copy that inherits from its original has a shape of its own, which slows every access to the text state.
  [
    "Object.assign(Object.create(this),this);return e.textMatrix=",
    "Object.assign(new TextState,this);return e.textMatrix=",
  ],
  // This runs twice a letter, and Util.transform sees too many kinds of array to be optimised. The sums are the same.
  [
    "return Util.transform(N.ctm,Util.transform(N.textMatrix,t))",
    `{
      const m = N.ctm, n = N.textMatrix;
      const a = n[0] * t[0] + n[2] * t[1], b = n[1] * t[0] + n[3] * t[1];
      const c = n[0] * t[2] + n[2] * t[3], d = n[1] * t[2] + n[3] * t[3];
      const x = n[0] * t[4] + n[2] * t[5] + n[4], y = n[1] * t[4] + n[3] * t[5] + n[5];
      return [
        m[0] * a + m[2] * b, m[1] * a + m[3] * b,
        m[0] * c + m[2] * d, m[1] * c + m[3] * d,
        m[0] * x + m[2] * y + m[4], m[1] * x + m[3] * y + m[5],
      ];
    }`,
  ],
  // A font keeps the glyphs of every string that it has drawn. Only short ones come back, and the rest burden the collector.
  ["return this.#e.set(e,t),t}getCharPositions(", "return e.length<=8&&this.#e.set(e,t),t}getCharPositions("],
  // Both ends of this port are in one thread. The sender of text reuses the chunk, but never touches what was in it.
  [
    "data:structuredClone(e,t?{transfer:t}:null)",
    "data:e.chunk?.items?{...e,chunk:{...e.chunk}}:structuredClone(e,t?{transfer:t}:null)",
  ],
];

/** Throws unless each patch applies in exactly one place, so that an upgrade cannot drop one unnoticed. */
export function patchPdfjs(source: string): string {
  return PDFJS_PATCHES.reduce((text, [original, patched]) => {
    const parts = text.split(original);
    if (parts.length !== 2) {
      throw new Error(
        `${PDFJS} has "${original}" ${parts.length - 1} times instead of once. Adapt or remove that patch in scripts/library-trims.ts.`,
      );
    }
    return parts.join(patched);
  }, source);
}
