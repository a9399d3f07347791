// The console behind real nginx, real kubectl proxy and the API server's service proxy.

import { randomBytes } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import path from "node:path";
import { NAMESPACE, SHELL_RULES } from "../support/cluster.ts";
import { Console } from "../support/console.ts";
import { test as base, expect } from "../support/fixtures.ts";
import { bearer } from "../support/http.ts";
import { HOST, UPGRADE, behindNginx, kubectlProxy, nginx, scratch } from "../support/network.ts";
import { PRINTER, browse, download, logLines, print, scripted, toolLink, transfers } from "../support/operations.ts";
import { ServiceProxy } from "../support/service-proxy.ts";
import { longToken } from "../support/tokens.ts";

const test = base.extend<object, { services: ServiceProxy }>({
  services: [
    async ({}, use) => {
      const services = await ServiceProxy.start();
      await use(services);
      await services.stop();
    },
    { scope: "worker", timeout: 180_000 },
  ],
});

test("under a prefix that nginx takes off, with or without the slash", async ({ ui, page, gateway, token, defer }) => {
  const port = await nginx(`location /tools/porthole/ { proxy_pass ${gateway.url}; ${UPGRADE} ${HOST} }`, defer);
  const proxied = ui.at(`http://127.0.0.1:${port}/tools/porthole`);
  await proxied.shell(token);
  expect(page.url()).toContain("/tools/porthole/#/");
  await proxied.reload();
  expect(await ui.run("hostname")).toBe("test-pod");
  await expect(page.getByText("shares this page’s origin")).toHaveCount(0);
});

test("where a proxy overwrites Authorization, REST and sockets are both the user's", async ({
  ui,
  page,
  gateway,
  cluster,
  defer,
}) => {
  const [user, proxys] = await Promise.all([cluster.user(SHELL_RULES), cluster.user([])]);
  const overwrite = `proxy_set_header Authorization "Bearer ${proxys.token}";`;
  await ui.at(await behindNginx(gateway.url, defer, overwrite)).shell(user.token);
  await expect(page.locator(".identity strong")).toHaveText(`${NAMESPACE}/${user.name}`);
});

test("it works where a proxy passes Authorization and not Porthole's own header", async ({
  ui,
  gateway,
  token,
  defer,
}) => {
  const strip = `proxy_set_header X-Porthole-Authorization "";`;
  await ui.at(await behindNginx(gateway.url, defer, strip)).signIn(token);
  await expect(ui.page.getByRole("link", { name: "test-pod", exact: true })).toBeVisible();
});

test("uploads, downloads and followed logs pass a 1 MiB body limit and buffering", async ({
  ui: direct,
  page,
  gateway,
  cluster,
  defer,
}) => {
  const [pod, user] = await Promise.all([
    scripted(cluster, `echo first; ${PRINTER}`),
    cluster.userWith("files", "logs"),
  ]);
  const limits = "client_max_body_size 1m; proxy_buffering on; proxy_request_buffering on;";
  const ui = direct.at(await behindNginx(gateway.url, defer, limits));
  await ui.signIn(user.token, toolLink(ui, "files", pod));
  await cluster.exec("mkdir /tmp/in", pod);
  await browse(ui, "/tmp/in");
  await expect(page.getByText("This folder is empty.")).toBeVisible();
  const buffer = randomBytes(3 << 20);
  await page.locator("input[type=file][multiple]").setInputFiles({ name: "big", mimeType: "", buffer });
  await expect(transfers(ui)).toContainText("Checked");
  expect(fs.readFileSync(await (await download(ui, "Download big")).path()).equals(buffer)).toBe(true);

  await page.goto(ui.url + toolLink(ui, "logs", pod));
  await expect(logLines(ui)).toHaveText(["first"]);
  await print(cluster, pod, "echo second");
  await expect(logLines(ui)).toHaveText(["first", "second"]);

  // The Kubernetes route, which kubectl follows, is not held back either.
  const log = `${ui.url}clusters/${ui.cluster}/api/v1/namespaces/${NAMESPACE}/pods/${pod}/log?follow=true`;
  const reader = (await fetch(log, { headers: bearer(user.token) })).body?.getReader();
  expect(Buffer.from((await reader?.read())?.value ?? []).toString()).toContain("first");
  await reader?.cancel();
});

test("forwarded headers count only from a configured proxy", async ({ serve, cluster, defer }) => {
  const log = path.join(scratch(), "audit.jsonl");
  const gateway = await serve(["--audit-log", log, "--forwarded-from=127.0.0.1"]);
  const forward = "proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;";
  const proxy = await nginx(`location / { proxy_pass ${gateway.url}; ${forward} }`, defer);
  const headers = { "x-forwarded-for": "192.0.2.1", forwarded: "for=192.0.2.2" };
  for (const [port, localAddress] of [
    [proxy, "127.0.0.7"],
    [gateway.port, "127.0.0.8"],
  ] as const) {
    const request = { host: "127.0.0.1", port, localAddress, headers, agent: false };
    const [reply] = await once(http.get({ ...request, path: `/clusters/${cluster.name}/version` }), "response");
    expect(reply.resume().statusCode).toBe(401);
  }
  const addresses = (): string[] => fs.readFileSync(log, "utf8").match(/(?<="address":")[^"]+/g) ?? [];
  await expect.poll(addresses).toEqual(["127.0.0.7", "127.0.0.8"]);
});

/** Uses the console as test-sa, whom the proxy does not know, and checks that no token is stored. */
async function useOnSharedOrigin(ui: Console, token: string): Promise<void> {
  const { page } = ui;
  await page.goto(ui.url + ui.link("test-pod"));
  await expect(page.getByText("shares this page’s origin")).toBeVisible();
  await ui.submitToken(token);
  await ui.prompt();
  expect(await ui.run("hostname")).toBe("test-pod");
  await expect(page.locator(".identity strong")).toHaveText(`${NAMESPACE}/test-sa`);
  await expect(page.getByText("shares this page’s origin")).toBeVisible();
  await page.evaluate((fragment) => (location.hash = fragment), toolLink(ui, "files", "test-pod"));
  await browse(ui, "/");
  await expect(ui.button("etc")).toBeVisible();
  expect(await page.evaluate(() => Object.keys(sessionStorage))).toEqual([]);
  expect(await page.evaluate(() => JSON.stringify(localStorage))).not.toContain("eyJ");
  page.once("dialog", (dialog) => dialog.accept());
  await page.reload();
  await expect(page.getByLabel("Token", { exact: true })).toBeVisible();
}

test("through kubectl proxy, the token stays in memory and the page warns @sandbox", async ({
  ui,
  services,
  serve,
  defer,
}) => {
  const { cluster } = services;
  const [origin] = await kubectlProxy(["--kubeconfig", cluster.kubeconfig, "--cache-dir", scratch()], defer);
  const gateway = await serve(["--kubeconfig", cluster.kubeconfig, "--allow-origin", origin]);
  const url = origin + (await services.expose(gateway.port));
  await useOnSharedOrigin(ui.at(url), await cluster.token("test-sa"));
});

test("so it does straight through the service proxy, with a long token @sandbox", async ({
  browser,
  services,
  serve,
  defer,
}) => {
  const { cluster } = services;
  const gateway = await serve(["--kubeconfig", cluster.kubeconfig, "--allow-origin", cluster.server]);
  const [certPath, keyPath] = ["crt", "key"].map((kind) => path.join(cluster.folder, `pki/admin.${kind}`));
  const clientCertificates = [{ origin: cluster.server, certPath, keyPath }];
  const context = await browser.newContext({ clientCertificates, ignoreHTTPSErrors: true });
  defer(() => context.close());
  const url = `${cluster.server}${await services.expose(gateway.port)}/`;
  await useOnSharedOrigin(new Console(await context.newPage(), url, cluster.name), await longToken(cluster));
});
