// Direct mode: the static site on nginx, and no gateway.

import { X509Certificate, createHash } from "node:crypto";
import { once } from "node:events";
import tls from "node:tls";
import { test as base, expect } from "../support/fixtures.ts";
import { handshakes } from "../support/http.ts";
import { inspect } from "../support/look.ts";
import { nginx } from "../support/network.ts";
import { provided } from "../support/programs.ts";
import { expectTokenOnlyInSubprotocol } from "../support/tokens.ts";

const test = base.extend<{ site: (config?: object) => Promise<string> }>({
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
});

test("a typed address, a token and a pod open a shell straight on the API server", async ({
  ui,
  page,
  site,
  cluster,
  token,
}) => {
  const direct = ui.at(await site(), "direct");
  const sockets = await handshakes(page);
  const authorized: string[] = [];
  page.on("request", (request) => request.headers().authorization && authorized.push(request.url()));
  await page.goto(direct.url);
  await page.getByLabel("API server").fill(cluster.server.replace("https", "http"));
  await direct.submitToken(token);
  await expect(page.getByRole("alert")).toContainText("must start with https://");
  await inspect(page, "direct sign-in");
  await page.getByLabel("API server").fill(` ${cluster.server.replace("https://", "")}/ `);
  await direct.submitToken(token);
  await page.getByLabel("Pod", { exact: true }).fill("test-pod");
  await inspect(page, "direct pods");
  await page.keyboard.press("Enter");
  await direct.prompt();
  expect(await direct.run("hostname")).toBe("test-pod");
  await direct.enter("exit 4");
  await expect(direct.status).toHaveText("Exited with code 4");

  expect(sockets.map((socket) => new URL(socket.url).host)).toEqual([new URL(cluster.server).host]);
  expectTokenOnlyInSubprotocol(sockets[0], token, "v5.channel.k8s.io");
  expect(authorized).toEqual([]);
});

test("the site's own config names the address, and a token is not sent to another", async ({
  ui,
  page,
  site,
  cluster,
  token,
}) => {
  const direct = ui.at(await site({ clusters: [{ name: "prod", server: cluster.server }] }), "prod");
  await direct.shell(token);
  expect(await direct.run("hostname")).toBe("test-pod");
  await direct.enter("exit");
  await expect(direct.status).toHaveText("Exited with code 0");
  await page.route("**/config.json", (route) =>
    route.fulfill({ json: { clusters: [{ name: "prod", server: "https://127.0.0.1:1" }] } }),
  );
  await page.reload();
  await expect(page.getByRole("heading", { name: "Sign in to prod" })).toBeVisible();
});

test("a socket that does not open lists the possible causes", async ({ ui, page, site, cluster }) => {
  const direct = ui.at(await site({ clusters: [{ name: "prod", server: cluster.server }] }), "prod");
  await direct.signIn("not-the-token", direct.link("test-pod"));
  await expect(direct.diagnosis).toContainText(/certificate[^]*token|token[^]*certificate/);
  await expect(direct.diagnosis).toContainText("pods/exec");
  await inspect(page, "direct diagnosis");
  await page.getByRole("link", { name: "Access" }).click();
  await expect(page.getByText("kubectl auth can-i --list")).toBeVisible();
  await inspect(page, "direct access");
});

test("an element of the static site opens a shell straight on the API server", async ({ ui, site, cluster, token }) => {
  const url = await site({ clusters: [{ name: "prod", server: cluster.server }] });
  await ui.page.goto(`${url}frame.html`);
  await ui.page.evaluate((token) => {
    const settings = { namespace: "test-ns", pod: "test-pod", tokenProvider: () => token };
    document.body.append(Object.assign(document.createElement("porthole-terminal"), settings));
  }, token);
  await ui.prompt();
  await ui.pane.click();
  expect(await ui.run("echo direct")).toBe("direct");
});

test("the static site does not run inside a frame", async ({ page, site, defer }) => {
  const port = await nginx(`default_type text/html; return 200 '<iframe src="${await site()}"></iframe>';`, defer);
  await page.goto(`http://127.0.0.1:${port}/`);
  await expect(page.frameLocator("iframe").getByRole("status")).toContainText("does not run inside a frame");
});
