// Bundles app.tsx into the package `app`, in the form that Backstage's app backend serves.
// `cargo xtask try-backstage` runs it in a work folder that has this one's packages.

import fs from "node:fs";
import { createRequire } from "node:module";
import { build } from "esbuild";

const { loadConfigSchema } = createRequire(import.meta.url)("@backstage/config-loader");
const dist = "node_modules/app/dist";

await build({
  entryPoints: ["app.tsx"],
  outdir: `${dist}/static`,
  publicPath: "/static",
  bundle: true,
  format: "esm",
  jsx: "automatic",
  // Material UI's CommonJS files have no default export that a module can use, and the catalog's CSV export needs Node's streams.
  mainFields: ["browser", "module", "main"],
  alias: { "@material-ui/icons": "@material-ui/icons/esm", stream: "stream-browserify" },
  loader: { ".svg": "file", ".png": "file" },
  define: { global: "window", "process.env": '{"NODE_ENV":"production"}', "process.env.NODE_ENV": '"production"' },
});

// The backend gives the page only the settings that these packages' schemas mark as visible.
const dependencies = ["porthole-backstage", "@backstage/core-app-api", "@backstage/plugin-app"];
const schema = await loadConfigSchema({ dependencies, excludePackageDependencies: true });
fs.writeFileSync(`${dist}/.config-schema.json`, JSON.stringify(schema.serialize()));

const page = `<!doctype html><html lang="en"><head><title>Backstage</title><link rel="stylesheet" href="/static/app.css">
<script type="module" src="/static/app.js"></script></head><body><div id="root"></div></body></html>`;
for (const name of ["index.html", "index.html.tmpl"]) fs.writeFileSync(`${dist}/${name}`, page);
fs.writeFileSync(`${dist}/../package.json`, JSON.stringify({ name: "app" }));
