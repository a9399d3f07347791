// Several clusters in one page, and files that change under a running gateway.

import fs from "node:fs";
import https from "node:https";
import net from "node:net";
import tls from "node:tls";
import { bearer, send } from "../support/http.ts";
import { inspect } from "../support/look.ts";
import { kubeconfig } from "../support/network.ts";
import { listen } from "../support/programs.ts";
import { Authority } from "../support/sign-in/authority.ts";
import { address, expect, test, write } from "../support/sign-in/fixtures.ts";

test("a pasted kubeconfig gives the token of the context with a labelled cluster's name", async ({
  ui,
  serve,
  cluster,
  token,
}) => {
  const clusters = [{ name: "prod", label: "Production", ...address(cluster) }];
  const gateway = await serve(["--config", write({ clusters })]);
  const pasted = kubeconfig({ other: {}, prod: {} }, { token });
  await ui.at(gateway.url, "prod").signIn(fs.readFileSync(pasted, "utf8"));
  await expect(ui.page.locator(".identity")).toContainText("test-sa");
});

test("clusters stand side by side, share a token only if told to, and wait for no other", async ({
  ui: base,
  page,
  serve,
  cluster,
  token,
  defer,
}) => {
  const silent = net.createServer((socket) => socket.on("error", () => undefined).resume());
  const server = `https://127.0.0.1:${await listen(silent)}`;
  defer(() => silent.close());
  const clusters = [
    { name: "prod", label: "Production", color: "red", signIn: "team", ...address(cluster) },
    { name: "staging", label: "Staging", color: "blue", signIn: "team", ...address(cluster) },
    { name: "stuck", signIn: "team", ...address(cluster), server },
    { name: "apart", context: cluster.name },
  ];
  const gateway = await serve(["--config", write({ signIns: [{ name: "team" }], clusters })]);
  const sentTo = new Set<string | undefined>();
  page.on(
    "request",
    (request) =>
      request.headers()["x-porthole-authorization"]?.includes(token) &&
      sentTo.add(/\/clusters\/(\w+)/.exec(request.url())?.[1]),
  );

  const ui = base.at(gateway.url, "prod");
  await ui.shell(token);
  await page.goto(`${ui.url}#/stuck`);
  await expect(page.getByRole("status")).toContainText("Signing in to stuck");
  await inspect(page, "joining");
  await page.goto(ui.url + ui.at(ui.url, "staging").link("test-pod"));
  await expect(page.locator(".tab .cluster-mark")).toHaveText(["Production", "Staging"]);
  await expect(page.locator(".tab .cluster-mark").first()).toHaveCSS("background-color", "rgb(192, 38, 45)");
  await ui.prompt();
  expect(await ui.run("echo here")).toBe("here");

  // The token and the namespace are the same, and the answer need not be.
  await page.goto(`${ui.url}#/prod/!access/test-ns`);
  await expect(page.locator(".abilities")).toBeVisible();
  await Promise.all([
    page.waitForRequest(/staging\/.*selfsubjectrulesreviews$/),
    page.goto(`${ui.url}#/staging/!access/test-ns`),
  ]);
  await expect(page.locator(".abilities")).toBeVisible();

  await ui.button("All clusters").click();
  const rows = page.getByRole("dialog").getByRole("listitem");
  await expect(rows).toHaveText([
    /Signed in.*test-sa/,
    /Signed in.*test-sa/,
    /Unreachable/,
    /Reachable.*Not signed in/,
  ]);
  await inspect(page, "clusters");
  await rows.last().getByRole("button").click();
  await expect(page.getByRole("heading", { name: "Sign in to apart" })).toBeVisible();
  expect([...sentTo].filter(Boolean).sort()).toEqual(["prod", "staging", "stuck"]);

  await ui.signOut();
  await page.getByLabel("Token", { exact: true }).fill("meant-for-apart");
  await page.goto(`${ui.url}#/staging`);
  await expect(page.getByRole("heading", { name: "Sign in to Staging" })).toBeVisible();
  await expect(page.getByLabel("Token", { exact: true })).toHaveValue("");
  expect(await page.evaluate(() => JSON.stringify(sessionStorage))).not.toContain(token);
});

test("a rotated CA file is picked up without a restart", async ({ serve, defer }) => {
  const [old, next] = [await Authority.create("old"), await Authority.create("next")];
  // It stands in for an API server, whose own CA cannot be changed while it runs.
  const server = https.createServer(await next.issue(), (_, response) => response.end("{}"));
  const ca = write(old.pem);
  const clusters = [{ name: "c", server: `https://127.0.0.1:${await listen(server)}`, certificateAuthority: ca }];
  defer(() => server.close().closeAllConnections());
  const gateway = await serve(["--config", write({ clusters })]);
  const source = async (): Promise<unknown> =>
    (await send(gateway, "/clusters/c/version", bearer("any"))).headers["x-porthole-source"];
  expect(await source()).toBe("untrusted-certificate");
  fs.writeFileSync(ca, next.pem);
  expect(await source()).toBe("cluster");
});

test("a rotated TLS certificate is served once its key has come too", async ({ serve }) => {
  const authority = await Authority.create("site");
  const [old, next] = [await authority.issue("old"), await authority.issue("next")];
  const [tlsCert, tlsKey] = [write(old.cert), write(old.key)];
  const gateway = await serve(["--config", write({ tlsCert, tlsKey })]);
  const { port } = gateway;
  const served = (): Promise<unknown> =>
    new Promise((resolve, reject) => {
      const socket = tls.connect({ port, host: "127.0.0.1", ca: authority.pem }, () => {
        resolve(socket.getPeerCertificate().subject.CN);
        socket.end();
      });
      socket.on("error", reject);
    });
  fs.writeFileSync(tlsCert, next.cert);
  await expect.poll(() => gateway.log).toContain("a changed file cannot be used");
  expect(await served()).toBe("old");
  fs.writeFileSync(tlsKey, next.key);
  await expect.poll(served).toBe("next");
});
