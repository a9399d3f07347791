// Direct mode: the static site on nginx, and no gateway.

import { X509Certificate, createHash } from "node:crypto";
import { once } from "node:events";
import tls from "node:tls";
import { Console } from "./console.ts";
import { test as base } from "./fixtures.ts";
import { nginx } from "./network.ts";
import { provided } from "./programs.ts";

class DirectConsole extends Console {
  /** There is no list to choose from. */
  override async pick(pod: string): Promise<void> {
    await this.page.getByLabel("Pod", { exact: true }).fill(pod);
    await this.page.keyboard.press("Enter");
  }
}

/** Its `ui` is a static site that names the cluster, and `site` serves another. */
export const test = base.extend<{ site: (config?: object) => Promise<string> }>({
  // A fresh profile that trusts the API server's key, as if its CA were installed.
  page: async ({ playwright, launchOptions, cluster }, use) => {
    const { hostname, port } = new URL(cluster.server);
    const socket = tls.connect({ host: hostname, port: Number(port), ca: cluster.ca });
    await once(socket, "secureConnect");
    const key = new X509Certificate(socket.getPeerCertificate().raw).publicKey.export({ type: "spki", format: "der" });
    socket.destroy();
    const trust = `--ignore-certificate-errors-spki-list=${createHash("sha256").update(key).digest("base64")}`;
    const context = await playwright.chromium.launchPersistentContext("", {
      ...launchOptions,
      args: [...(launchOptions.args ?? []), trust],
    });
    await use(await context.newPage());
    await context.close();
  },
  site: async ({ defer }, use) => {
    await use(async (config) => {
      const own = config ? `location = /tools/config.json { return 200 '${JSON.stringify(config)}'; }` : "";
      const port = await nginx(`location /tools/ { alias ${provided("PORTHOLE_TEST_SITE")}/; } ${own}`, defer);
      return `http://127.0.0.1:${port}/tools/`;
    });
  },
  ui: async ({ ui, site, cluster: { name, server } }, use) => {
    await use(new DirectConsole(ui.page, await site({ clusters: [{ name, server }] }), name));
  },
});

/** The two ways that a terminal reaches its process, and the tests that take each. */
export const TRANSPORTS = [
  { name: "session protocol", isDirect: false, test: base },
  { name: "direct mode", isDirect: true, test: test as typeof base },
];
