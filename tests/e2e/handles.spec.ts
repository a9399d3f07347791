// Tokens too long for a proxy, and the handles that stand for them.

import { once } from "node:events";
import { WebSocket } from "ws";
import { NAMESPACE, SHELL_RULES } from "../support/cluster.ts";
import { expect, test } from "../support/fixtures.ts";
import type { Gateway } from "../support/gateway.ts";
import { type Reply, bearer, entry, handshakes, send, subprotocol } from "../support/http.ts";
import { HOST, UPGRADE, kubeconfig, nginx } from "../support/network.ts";
import { browse, toolLink } from "../support/operations.ts";
import { freePort } from "../support/programs.ts";
import { longToken, now, resigned } from "../support/tokens.ts";

function trade(gateway: Gateway, cluster: string, token: string): Promise<Reply> {
  return send(gateway, "/api/handles", {}, JSON.stringify({ cluster, token }));
}

async function handleOf(gateway: Gateway, cluster: string, token: string): Promise<string> {
  const { handle } = JSON.parse((await trade(gateway, cluster, token)).text);
  expect(handle).toMatch(/^porthole-handle\.\w{32,64}$/);
  return handle;
}

function verdict({ status, headers }: Reply): string {
  return `${status} ${headers["x-porthole-source"]}`;
}

async function listPods(gateway: Gateway, cluster: string, handle: string, headers = {}): Promise<string> {
  const path = `/clusters/${cluster}/api/v1/namespaces/${NAMESPACE}/pods`;
  return verdict(await send(gateway, path, { ...bearer(handle), ...headers }));
}

async function behindNginx(port: number, defer: (act: () => unknown) => void): Promise<string> {
  const location = `location / { proxy_pass http://127.0.0.1:${port}; ${UPGRADE} ${HOST} }`;
  return `http://127.0.0.1:${await nginx(location, defer)}/`;
}

for (const length of [9000, 16_000]) {
  test(`${length} characters behind nginx's default buffers: a shell, a reload, and sign-out ends the handle`, async ({
    ui: direct,
    page,
    gateway,
    cluster,
    defer,
  }) => {
    const token = await longToken(cluster, length, (await cluster.user(SHELL_RULES)).name);
    expect(token.length - length).toBeGreaterThanOrEqual(0);
    const ui = direct.at(await behindNginx(gateway.port, defer));
    expect((await fetch(`${ui.url}healthz`, { headers: bearer(token) })).status).toBe(400);
    const sockets = await handshakes(page);
    await ui.shell(token);
    await ui.run("kept=yes");
    await ui.reload();
    expect(await ui.run("echo $kept")).toBe("yes");

    const handle = await handleOf(gateway, cluster.name, token);
    const offers = new Set(sockets.map(({ request }) => request["sec-websocket-protocol"]));
    expect([...offers]).toEqual([`v1.session.porthole, ${subprotocol(handle)}`]);
    expect(await page.evaluate(() => JSON.stringify([sessionStorage, localStorage]))).not.toContain(handle);
    expect(await listPods(gateway, cluster.name, handle)).toBe("200 cluster");
    await ui.button("Sign out").click();
    await expect.poll(() => listPods(gateway, cluster.name, handle)).toBe("401 unknown-handle");
  });
}

test("after a restart, REST and both sockets get a new handle unnoticed", async ({
  ui: direct,
  page,
  serve,
  cluster,
  defer,
}) => {
  const [token, port] = await Promise.all([longToken(cluster), freePort()]);
  let gateway = await serve([`--listen=127.0.0.1:${port}`]);
  const ui = direct.at(await behindNginx(port, defer));
  const visit = async (fragment: string): Promise<void> => {
    await gateway.process.stop();
    gateway = await serve([`--listen=127.0.0.1:${port}`]);
    await page.goto(ui.url + fragment);
  };
  await ui.signIn(token, toolLink(ui, "debug", "test-pod"));
  await expect(page.getByRole("heading", { name: "Node shell" })).toBeVisible();
  await page.getByRole("link", { name: "Access" }).click();
  await expect(page.locator(".abilities li", { hasText: "Open a shell" })).toContainText("Allowed");

  await visit(`#/${ui.cluster}/${NAMESPACE}`);
  await expect(page.getByRole("link", { name: "test-pod", exact: true })).toBeVisible();
  await visit(toolLink(ui, "files", "test-pod"));
  await browse(ui, "/");
  await expect(ui.button("etc")).toBeVisible();
  await visit(ui.link("test-pod"));
  await ui.prompt();
  expect(await ui.run("hostname")).toBe("test-pod");
  await expect(page.getByRole("alert")).toHaveCount(0);
});

test("a handle is only for an accepted token, and only for its cluster", async ({ serve, cluster, token }) => {
  const gateway = await serve(["--kubeconfig", kubeconfig({ one: entry(cluster), two: entry(cluster) })]);
  const handle = await handleOf(gateway, "one", token);
  for (const [name, offered, expected] of [
    ["one", "not-a-token", "401 cluster"],
    ["one", handle, "401 bad-token"],
    ["one", "porthole-proxy.", "401 bad-token"],
    ["one", "x".repeat(33_000), "401 bad-token"],
    ["three", token, "404 unknown-cluster"],
  ] as const) {
    expect(verdict(await trade(gateway, name, offered))).toBe(expected);
  }
  expect(await listPods(gateway, "one", handle)).toBe("200 cluster");
  expect(await listPods(gateway, "two", handle)).toBe("401 unknown-handle");
  const posing = { "x-porthole-traded-token": `one ${token}` };
  expect(await listPods(gateway, "one", `${handle}0`, posing)).toBe("401 unknown-handle");

  const exec = `api/v1/namespaces/${NAMESPACE}/pods/test-pod/exec?command=hostname&stdout=true`;
  const relayed = new WebSocket(`${gateway.url}clusters/one/${exec}`, ["v4.channel.k8s.io", subprotocol(handle)]);
  let output = "";
  await once(
    relayed.on("message", (message: Buffer) => (output += message)),
    "close",
  );
  expect(output).toContain("test-pod");

  const session = new WebSocket(`${gateway.url}api/sessions`, ["v1.session.porthole", subprotocol(handle)]);
  const hello = { cluster: "two", secret: "s".repeat(32), client: "c".repeat(32) };
  session.on("open", () => session.send(JSON.stringify({ hello })));
  expect(`${await once(session, "message")}`).toContain("unknown-handle");
});

test("a long token that has expired gets no handle, and the page says when it did @sandbox", async ({
  ui,
  page,
  gateway,
  cluster,
  defer,
}) => {
  const expired = resigned(cluster, await longToken(cluster), { exp: now() - 3600 });
  await page.goto(await behindNginx(gateway.port, defer));
  await ui.submitToken(expired);
  await expect(ui.diagnosis).toHaveAttribute("data-code", "token-expired");
});
