import { readdirSync, readFileSync } from "node:fs";
import { defineConfig } from "tsup";
import { isModule, PDFJS, patchPdfjs, trimFor } from "./scripts/library-trims.ts";

const workers = readdirSync("plugins", { recursive: true, encoding: "utf8" }).flatMap((file) => {
  const [, plugin, name] = /^([\w-]+)[\\/]([\w-]+)\.worker\.ts$/.exec(file) ?? [];
  return name ? [[`${plugin}.${name}`, `plugins/${plugin}/${name}.worker.ts`]] : [];
});

export default defineConfig({
  entry: { cli: "cli/main.ts", runtime: "cli/runtime.ts", ...Object.fromEntries(workers) },
  clean: true,
  format: "esm",
  target: "node20",
  platform: "node",
  splitting: true,
  removeNodeProtocol: false,
  // Names are kept, so that a stack trace in the log still reads.
  minifyWhitespace: true,
  minifySyntax: true,
  // Everything but native and WebAssembly addons is bundled: Node loads one file in half the time of its hundreds of sources.
  external: ["better-sqlite3", "@napi-rs/keyring", "sharp", "tesseract-wasm"],
  noExternal: ["ipaddr.js"],
  // The CommonJS libraries in the bundle require Node's built-in modules. Turndown has its own `process`.
  banner: {
    js: 'const require = globalThis.process.getBuiltinModule("node:module").createRequire(import.meta.url);',
  },
  esbuildPlugins: [
    {
      // Importing a built-in module runs all its lazy getters, and those of node:http load a whole second HTTP client.
      name: "lazy-built-ins",
      setup(build) {
        build.onResolve({ filter: /^node:/ }, ({ path, kind }) =>
          kind === "import-statement" ? { path, namespace: "built-in" } : undefined,
        );
        build.onLoad({ filter: /./, namespace: "built-in" }, ({ path }) => ({
          contents: `module.exports = process.getBuiltinModule("${path}");`,
        }));
      },
    },
    {
      name: "library-trims",
      setup(build) {
        build.onLoad({ filter: /node_modules/ }, ({ path }) => {
          const contents = trimFor(path);
          return contents === undefined ? undefined : { contents };
        });
      },
    },
    {
      name: "pdfjs-patches",
      setup(build) {
        let found = false;
        build.onLoad({ filter: /unpdf/ }, ({ path }) => {
          if (!isModule(path, PDFJS)) return undefined;
          found = true;
          return { contents: patchPdfjs(readFileSync(path, "utf8")) };
        });
        build.onEnd(() => ({
          errors: found
            ? []
            : [{ text: `${PDFJS} is not in the bundle. Correct its path in scripts/library-trims.ts.` }],
        }));
      },
    },
  ],
});
