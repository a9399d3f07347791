// Tokens too long for a proxy, and the handles that stand for them.

import { randomUUID } from "node:crypto";
import { EventEmitter, once } from "node:events";
import http from "node:http";
import { WebSocket } from "ws";
import { NAMESPACE, SHELL_RULES } from "../support/cluster.ts";
import { expect, test } from "../support/fixtures.ts";
import type { Gateway } from "../support/gateway.ts";
import { type Reply, bearer, entry, handshakes, send, subprotocol } from "../support/http.ts";
import { behindNginx, kubeconfig } from "../support/network.ts";
import { browse, toolLink } from "../support/operations.ts";
import { startApp } from "../support/previews.ts";
import { freePort } from "../support/programs.ts";
import { Replicas } from "../support/replicas.ts";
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
    const ui = direct.at(await behindNginx(gateway.url, defer));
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
  const ui = direct.at(await behindNginx(gateway.url, defer));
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

/** A session socket that the gateway has welcomed, by default to a sign-in of its own, and all that it is told. */
async function signIn(
  gateway: Gateway,
  cluster: string,
  credential: string,
  secret = randomUUID(),
): Promise<[WebSocket, string[]]> {
  const socket = new WebSocket(`${gateway.url}api/sessions`, ["v1.session.porthole", subprotocol(credential)]);
  const heard: string[] = [];
  socket.on("message", (message) => heard.push(`${message}`));
  await once(socket, "open");
  socket.send(JSON.stringify({ hello: { cluster, secret, client: randomUUID() } }));
  await expect.poll(() => heard.join()).toContain("welcome");
  return [socket, heard];
}

test("sign-out ends all that a handle has opened, on any replica, and nothing that its token has", async ({
  serve,
  cluster,
  defer,
}) => {
  const [{ token }, app] = await Promise.all([cluster.userWith("shell", "logs", "ports"), startApp(cluster)]);
  const [issuer, other] = (await Replicas.start(serve, defer)).all;
  const handle = await handleOf(issuer, cluster.name, token);
  const target = { cluster: cluster.name, namespace: NAMESPACE, pod: "test-pod" };
  const pod = `clusters/${cluster.name}/api/v1/namespaces/${NAMESPACE}/pods/test-pod`;
  const open = new Set<string>();
  const track = (name: string, stream: EventEmitter): void => {
    open.add(name);
    stream.on("error", () => undefined).on("close", () => open.delete(name));
  };

  const told: string[][] = [];
  for (const [name, gateway] of Object.entries({ issuer, other })) {
    const [session, heard] = await signIn(gateway, cluster.name, handle);
    told.push(heard);
    track(`session at ${name}`, session);

    const exec = `${gateway.url}${pod}/exec?command=cat&stdin=true&stdout=true`;
    const relayed = new WebSocket(exec, ["v4.channel.k8s.io", subprotocol(handle)]);
    track(`exec at ${name}`, relayed);
    await once(relayed, "open");

    const operations = new WebSocket(`${gateway.url}api/operations`, ["v1.operations.porthole", subprotocol(handle)]);
    track(`operations at ${name}`, operations);
    operations.on("open", () => operations.send(JSON.stringify([1, { Start: [target, "MayRun"] }])));
    await once(operations, "message");

    const request = http.get(`${gateway.url}${pod}/log?follow=true`, { headers: bearer(handle), agent: false });
    request.on("error", () => undefined);
    const [log] = (await once(request, "response")) as [http.IncomingMessage];
    expect(log.statusCode).toBe(200);
    track(`log at ${name}`, log.resume());
  }
  const secret = randomUUID();
  const previews = async (credential: string, action: object): Promise<unknown[]> => {
    const call = JSON.stringify({ cluster: cluster.name, secret, ...action });
    return JSON.parse((await send(issuer, "/api/previews", bearer(credential), call)).text).previews;
  };
  expect(await previews(handle, { action: "open", namespace: NAMESPACE, pod: app.pod, port: app.port })).toHaveLength(
    1,
  );
  const [bystander, answers] = await signIn(other, cluster.name, token);
  track("session by the token", bystander);
  expect(open.size).toBe(9);

  const shared = randomUUID();
  const [leaving, farewell] = await signIn(issuer, cluster.name, handle, shared);
  const [, twin] = await signIn(other, cluster.name, handle, shared);
  leaving.send(JSON.stringify("sign-out"));
  await expect.poll(() => farewell.at(-1)).toContain("signed-out");
  await expect.poll(() => twin.at(-1)).toContain("signed-out");
  await expect.poll(() => [...open]).toEqual(["session by the token"]);
  for (const heard of told) expect(heard.at(-1)).toContain("unknown-handle");
  await expect.poll(() => previews(token, { action: "list" })).toEqual([]);
  bystander.send(JSON.stringify("list"));
  await expect.poll(() => answers.join()).toContain('"sessions"');
  bystander.close();
});

test("a trade that takes longer than a handshake may is not taken for a socket that failed", async ({
  ui,
  page,
  cluster,
}) => {
  // The first trade is the sign-in's, and the next the socket's.
  const gate = new EventEmitter();
  const [asked, answered] = [once(gate, "asked"), once(gate, "answered")];
  let trades = 0;
  await page.route("**/api/handles", async (route) => {
    if (++trades > 1) {
      gate.emit("asked");
      await answered;
    }
    await route.continue();
  });
  await page.clock.install();
  await ui.signIn(await longToken(cluster), ui.link("test-pod"));
  await asked;
  await expect(ui.status).toHaveText("Connecting…");
  await page.clock.fastForward(15_000);
  gate.emit("answered");
  await expect(ui.status).toHaveText("Connected");
  await expect(ui.diagnosis).toHaveCount(0);
});

test("a long token that has expired gets no handle, and the page says when it did @sandbox", async ({
  ui,
  page,
  gateway,
  cluster,
  defer,
}) => {
  const expired = resigned(cluster, await longToken(cluster), { exp: now() - 3600 });
  await page.goto(await behindNginx(gateway.url, defer));
  await ui.submitToken(expired);
  await expect(ui.diagnosis).toHaveAttribute("data-code", "token-expired");
});
