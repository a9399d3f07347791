// Makes the site from the wasm bindings in ./bindings:
//   node bundle.js ROOT OUT PROFILE
// It runs in a work folder that has its own node_modules.

import fs from "node:fs";
import path from "node:path";
import zlib from "node:zlib";
import { build } from "esbuild";

const [root = "", out = "", profile = ""] = process.argv.slice(2);
const small = profile === "web";

// Smaller blocks make the wasm a little smaller.
const BROTLI = { params: { [zlib.constants.BROTLI_PARAM_LGBLOCK]: 16 } };

/** @satisfies {import("esbuild").BuildOptions} */
const options = {
  outdir: out,
  chunkNames: "assets/[name]-[hash]",
  assetNames: "assets/[name]-[hash]",
  alias: {
    "porthole-bindings": path.resolve("bindings/porthole_web.js"),
    "porthole-wasm": path.resolve("bindings/porthole_web_bg.wasm"),
    "porthole-browser": path.join(root, "web/js/browser.ts"),
    "porthole-editor": path.join(root, "web/js/editor/index.ts"),
    "porthole-pages": path.join(root, "web/js/pages/index.ts"),
    "porthole-widget": path.join(root, "web/js/widget.ts"),
  },
  nodePaths: [path.resolve("node_modules")],
  loader: { ".wasm": "file", ".svg": "copy" },
  plugins: [
    { name: "styles-as-text", setup: (plugin) => plugin.onLoad({ filter: /\.css$/ }, stylesAsText) },
    { name: "later-wasm", setup: (plugin) => plugin.onLoad({ filter: /__wasm_split\.js$/ }, withHashedWasm) },
    { name: "strict-xterm", setup: (plugin) => plugin.onLoad({ filter: /lib.xterm\.mjs$/ }, withoutInlineStyles) },
  ],
  // wasm-bindgen lists the loader once for each part that it fetches.
  logOverride: { "duplicate-object-key": "silent" },
  bundle: true,
  splitting: true,
  format: "esm",
  target: "es2022",
  minify: small,
  // Each script's licences are in a file beside it.
  legalComments: "linked",
  write: false,
};

// The page and the elements are built apart, so that neither's first load has a part of the other's.
const [{ outputFiles }, elements] = await Promise.all([
  build({
    ...options,
    entryPoints: { porthole: path.join(root, "web/js/main.ts"), icon: path.join(root, "web/static/icon.svg") },
    entryNames: "assets/[name]-[hash]",
  }),
  build({ ...options, entryPoints: ["porthole", "frame"].map((name) => path.join(root, `web/js/embed/${name}.ts`)) }),
]);

/**
 * xterm.js, changed to need no 'unsafe-inline' for its styles.
 * @param {{path: string}} script
 * @returns {import("esbuild").OnLoadResult}
 */
function withoutInlineStyles(script) {
  const contents = fs
    .readFileSync(script.path, "utf8")
    .replaceAll(/[\w.]+\.createElement\("style"\)/g, "styleElement()")
    .replace(
      /(\w+)\.setAttribute\("style",`\$\{\1\.getAttribute\("style"\)\|\|""\}(\$\{\w+\};`)\)/,
      "$1.style.cssText+=`$2",
    );
  if (/(createElement|setAttribute)\("style"/.test(contents)) throw new Error(`${script.path} has new inline styles`);
  return {
    contents: `import { styleElement } from ${JSON.stringify(path.join(root, "web/js/xterm-styles.ts"))};${contents}`,
  };
}

/**
 * A style sheet and its imports as one string, for a shadow root to adopt.
 * @param {{path: string}} sheet
 * @returns {Promise<import("esbuild").OnLoadResult>}
 */
async function stylesAsText(sheet) {
  const nodePaths = [path.resolve("node_modules")];
  const built = await build({ entryPoints: [sheet.path], nodePaths, bundle: true, minify: small, write: false });
  const [styles, licences = ""] = built.outputFiles
    .map((file) => file.text)
    .join("")
    .split(/(?=\/\*! Bundled license)/);
  return { contents: `${licences}\nexport default ${JSON.stringify(styles)};` };
}

/**
 * The script that fetches the wasm's other parts, with those files as assets.
 * @param {{path: string}} script
 * @returns {import("esbuild").OnLoadResult}
 */
function withHashedWasm(script) {
  /** @type {string[]} */
  const imports = [];
  const text = fs.readFileSync(script.path, "utf8").replaceAll(/"\.\/(\w+)\.wasm"/g, (file, name) => {
    imports.push(`import ${name}_url from ${file};\n`);
    return `${name}_url`;
  });
  if (imports.length === 0) throw new Error(`${script.path} fetches no wasm`);
  return { contents: imports.join("") + text };
}

/**
 * The address of the one asset whose name fits.
 * @param {RegExp} pattern
 * @returns {string}
 */
function asset(pattern) {
  const name = outputFiles.map((file) => path.basename(file.path)).find((name) => pattern.test(name));
  if (name === undefined) throw new Error(`the bundle has no ${pattern}`);
  return `assets/${name}`;
}

/**
 * Writes a file, and beside it the compressed forms that servers can send.
 * @param {string} file
 * @param {string | Uint8Array} contents
 * @returns {void}
 */
function write(file, contents) {
  fs.writeFileSync(file, contents);
  for (const suffix of [".br", ".gz"]) fs.rmSync(file + suffix, { force: true });
  if (!small) return;
  // The API server's service proxy rewrites HTML, and breaks off a page that is in Brotli.
  if (!file.endsWith(".html")) fs.writeFileSync(`${file}.br`, zlib.brotliCompressSync(contents, BROTLI));
  fs.writeFileSync(`${file}.gz`, zlib.gzipSync(contents, { level: 9 }));
}

const page = fs
  .readFileSync(path.join(root, "index.html"), "utf8")
  .replace("{{script}}", asset(/^porthole-.*\.js$/))
  .replace("{{wasm}}", asset(/^porthole.*\.wasm$/))
  .replace("{{icon}}", asset(/\.svg$/));

// After a quick build, a page that is loading may still want the old assets.
if (small) fs.rmSync(path.join(out, "assets"), { recursive: true, force: true });
fs.mkdirSync(path.join(out, "assets"), { recursive: true });
const files = new Map([...outputFiles, ...elements.outputFiles].map((file) => [file.path, file.contents]));
for (const [file, contents] of files) write(file, contents);
// Not compressed, because a gateway or an operator writes the allowed origins into it.
fs.writeFileSync(path.join(out, "frame.html"), fs.readFileSync(path.join(root, "web/static/frame.html")));
write(path.join(out, "index.html"), page);
// The operator of a static site may have filled this in.
const config = path.join(out, "config.json");
if (!fs.existsSync(config)) fs.writeFileSync(config, '{\n  "clusters": []\n}\n');
