// Starts the console on a page of its own.

import init, { start } from "porthole-bindings";
import wasm from "porthole-wasm";
import styles from "../styles/index.css";

async function main(host: HTMLElement): Promise<void> {
  // A static server sends no frame-ancestors, and a <meta> policy cannot.
  if (window.top !== window) throw new Error("it does not run inside a frame");
  await init({ module_or_path: new URL(wasm, import.meta.url) });
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(styles);
  const shadow = host.attachShadow({ mode: "open" });
  shadow.adoptedStyleSheets = [sheet];
  // The slot shows the page's own words until the console has started.
  const [slot, root] = [document.createElement("slot"), document.createElement("div")];
  shadow.append(slot, root);
  await start(root, new URL(".", document.baseURI).href);
  host.replaceChildren();
}

const host = document.getElementById("porthole");
const status = document.getElementById("starting");
if (host && status) {
  main(host).catch((error: unknown) => {
    status.textContent = `Porthole could not start: ${error instanceof Error ? error.message : String(error)}`;
  });
}
