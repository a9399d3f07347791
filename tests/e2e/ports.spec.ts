// Opening a pod's port, as a user with just the Role in deploy/rbac/ports.yaml.

import { createHash, randomBytes } from "node:crypto";
import type { Page } from "@playwright/test";
import { NAMESPACE, type User } from "../support/cluster.ts";
import { expect, test as base } from "../support/fixtures.ts";
import { subprotocol } from "../support/http.ts";
import { certificate } from "../support/network.ts";
import { type App, Ports, ask, mirror, startApp } from "../support/previews.ts";
import { Process, freePort, provided } from "../support/programs.ts";

const test = base.extend<object, { app: App; user: User }>({
  app: [
    async ({ cluster }, use) => {
      const app = await startApp(cluster);
      cluster.keep(app.pod);
      await use(app);
    },
    { scope: "worker", timeout: 180_000 },
  ],
  user: [async ({ cluster }, use) => use(await cluster.userWith("ports")), { scope: "worker" }],
});

const ENDED = /this preview has ended/;
const NUMBERS = Array.from({ length: 300_000 }, (_, index) => `${index + 1}\n`).join("");

/** What a page's script gets for `url`: the body, or "blocked". */
function fetched(page: Page, url: string, init: RequestInit = {}): Promise<string> {
  return page.evaluate(
    ([url, init]) =>
      fetch(url, init).then(
        (reply) => reply.text(),
        () => "blocked",
      ),
    [url, init] as const,
  );
}

/** Has `page` say hello on a WebSocket, which stays open as `window.socket`. */
function greet(page: Page, url: string): Promise<string> {
  return page.evaluate((url) => {
    const socket = new WebSocket(url.replace("http", "ws"), "chat");
    Object.assign(window, { socket });
    return new Promise<string>((resolve) => {
      socket.onopen = () => socket.send("hello");
      socket.onmessage = ({ data }) => resolve(`${socket.protocol} ${data}`);
      socket.onclose = () => resolve("blocked");
    });
  }, url);
}

test("a declared port opens with the app's own login, cookies and sockets", async ({ ui, user, app, cluster }) => {
  const ports = await Ports.signIn(ui, user.token, app.pod);
  await expect(ui.page.getByText("No port is open.")).toBeVisible();
  await expect(ui.page.locator(".ports .actions button")).toHaveText([`${app.port} web in app`]);
  const answered = ui.page.waitForResponse(async (reply) => reply.request().postData()?.includes('"open"') === true);
  const tab = await ports.tab(() => ui.button(/web in app/).click());
  const { visit } = await (await answered).json();
  expect(tab.url()).toMatch(/^http:\/\/[0-9a-f]{44}\.localhost:\d+\/$/);
  const seenByScripts = await tab.evaluate(() => [window.opener, document.referrer, document.cookie, history.length]);
  expect(seenByScripts).toEqual([null, "", "", 1]);

  await tab.evaluate(() => (document.cookie = "theme=dark"));
  const head = await fetched(tab, "/echo?a=%2F", { headers: { authorization: "Bearer of-the-app" } });
  expect(head.split("\n")).toEqual(
    expect.arrayContaining(["GET /echo?a=%2F", "Authorization: Bearer of-the-app", "Cookie: theme=dark"]),
  );
  expect(await greet(tab, `${tab.url()}socket`)).toBe("chat HELLO");
  expect(await fetched(tab, "/moved")).toMatch(/^GET \/echo\?moved/);
  expect(await fetched(tab, "/echo", { headers: { authorization: `Bearer ${user.token}` } })).toMatch(/no pod may see/);
  for (const handle of ["Bearer porthole-handle.0123", subprotocol("porthole-handle.0123")]) {
    expect(await fetched(tab, "/echo", { headers: { "x-any": handle } })).toMatch(/no pod may see/);
  }
  await expect(tab.evaluate(() => navigator.serviceWorker.register("/worker.js"))).rejects.toThrow(/403/);

  expect(await ask(visit)).toMatchObject({ status: 403, body: expect.stringMatching(/works once/) });
  expect(await ask(tab.url())).toMatchObject({ status: 403, body: expect.stringMatching(/from the console/) });
  const seen = await cluster.exec('cat "$HOME/seen"', app.pod);
  expect(seen).toContain("GET /socket");
  expect(seen).not.toMatch(new RegExp(`porthole|eyJhbGci|${new URL(visit).search.slice(1)}`, "i"));

  // The host is the app's alone, and nobody's once the preview is closed.
  const routes = ["config.json", "healthz", `clusters/${cluster.name}/version`, "api/previews"];
  for (const route of routes) expect(await fetched(tab, `/${route}`)).toContain(`GET /${route}\n`);
  expect((await ports.tab(() => ui.button("Open tab").click())).url()).toBe(tab.url());
  await ui.button("Close").click();
  await expect(ports.list).toHaveCount(0);
  await tab.waitForFunction("socket.readyState === WebSocket.CLOSED");
  for (const route of ["", ...routes]) expect((await ask(tab.url() + route)).body).toMatch(ENDED);
  expect((await ports.open(app.port)).url()).not.toBe(tab.url());
});

test("previews under one domain reach neither each other nor the console", async ({
  ui,
  serve,
  user,
  app,
  cluster,
}) => {
  const port = await freePort();
  const gateway = await serve([`--listen=127.0.0.1:${port}`, `--preview-domain=http://previews.localhost:${port}`]);
  const ports = await Ports.signIn(ui.at(gateway.url), user.token, app.pod);
  const [first, second] = [await ports.open(app.port), await ports.open(app.second)];

  await fetched(first, "/login");
  expect(await fetched(first, "/echo")).toMatch(/^Cookie: session=1$/m);
  expect(await fetched(second, "/echo")).not.toMatch(/Cookie/);
  // A neighbour's cookie of the gateway's name neither locks the user out nor reaches the pod.
  await first.evaluate(() => (document.cookie = "porthole-preview=false; Domain=previews.localhost; Path=/echo"));
  expect(await second.context().cookies(`${second.url()}echo`)).toHaveLength(2);
  expect(await fetched(second, "/echo")).toMatch(/^GET \/echo(?![^]*Cookie)/);

  const target = `${second.url()}from-a-neighbour`;
  expect(await fetched(first, target, { credentials: "include" })).toBe("blocked");
  await fetched(first, target, { credentials: "include", mode: "no-cors", method: "POST" });
  expect(await greet(first, `${second.url()}socket`)).toBe("blocked");
  expect(await fetched(first, `${gateway.url}config.json`)).toBe("blocked");
  await first.evaluate((target) => location.assign(target), target);
  await expect(first.getByText("another site asked for this address")).toBeVisible();
  expect(await cluster.exec('cat "$HOME/seen"', app.pod)).not.toContain("from-a-neighbour");
  await first.getByRole("link", { name: "Continue" }).click();
  await expect(first.getByText("GET /from-a-neighbour")).toBeVisible();
  expect((await ask(`http://any.previews.localhost:${port}/config.json`)).body).toMatch(ENDED);
});

test.describe(() => {
  test.use({ ignoreHTTPSErrors: true });

  test("over HTTPS, no other host can set a preview's cookie", async ({ ui, serve, user, app }) => {
    const [port, { cert, key }] = [await freePort(), await certificate()];
    const tls = [`--listen=127.0.0.1:${port}`, `--tls-cert=${cert}`, `--tls-key=${key}`];
    const gateway = await serve([...tls, `--preview-domain=previews.localhost:${port}`, "--base-path=/tools"]);
    const tab = await (await Ports.signIn(ui.at(gateway.url), user.token, app.pod)).open(app.port);
    const domain = new URL(tab.url()).hostname;
    expect(await tab.context().cookies()).toMatchObject([
      { name: "__Host-porthole-preview", domain, secure: true, httpOnly: true, sameSite: "Strict" },
    ]);
    expect(await fetched(tab, "/moved")).toMatch(/^X-Forwarded-Proto: https$/m);
    expect(await greet(tab, `${tab.url()}socket`)).toBe("chat HELLO");
  });
});

test("a key streams both ways until it is revoked or expires", async ({ ui, user, app }) => {
  const ports = await Ports.signIn(ui, user.token, app.pod);
  const [other, origin] = [(await ports.open(app.second)).url(), (await ports.open(app.port)).url()];
  await ui.page.getByLabel("New keys last").selectOption("15 min");
  const key = await ports.key();
  await expect(ports.list.first()).toContainText(/expires in 1[34] min/);
  await ui.page.bringToFront();
  await ui.button("Copy key").click();
  expect(await ui.clipboard()).toBe(key["x-porthole-key"]);

  const sent = { ...key, authorization: "Basic YTpi", connection: "x-hop", "x-hop": "1" };
  const { body: head } = await ask(`${origin}echo`, { ...sent, "x-porthole-authorization": "Bearer a" });
  expect(head).toMatch(/^Authorization: Basic YTpi$/m);
  expect(head).not.toMatch(/porthole|hop/i);
  expect(Number((await ask(`${origin}served`, key)).body), "requests on the same connection").toBeGreaterThan(0);
  expect((await ask(other, key)).status).toBe(403);
  expect((await ask(`${origin}numbers`, key)).body === NUMBERS).toBe(true);
  const upload = randomBytes(2_000_000);
  expect((await ask(`${origin}sum`, key, upload)).body).toContain(createHash("sha1").update(upload).digest("hex"));

  const stream = await mirror(origin, key);
  await stream.echo("one");
  await stream.echo("two");
  await ui.button("Revoke").click();
  await stream.cut;
  expect(await ask(origin, key)).toMatchObject({ status: 403, body: expect.stringMatching(/revoked/) });

  const id = new URL(origin).hostname.split(".")[0];
  const { body } = await ports.call(user.token, { action: "add-key", id, seconds: 5 });
  const brief = { "x-porthole-key": JSON.parse(body).key };
  await (
    await mirror(origin, brief)
  ).cut;
  expect((await ask(origin, brief)).status).toBe(403);
});

test("a preview is one sign-in's, and ends with it", async ({ ui, colleague, user, app, token }) => {
  const ports = await Ports.signIn(ui, user.token, app.pod);
  const tab = await ports.open(app.port);
  const [origin, key] = [tab.url(), await ports.key()];
  const id = new URL(origin).hostname.split(".")[0];

  const theirs = await Ports.signIn(colleague, user.token, app.pod);
  await expect(colleague.page.getByText("No port is open.")).toBeVisible();
  for (const action of ["visit", "add-key"]) {
    expect((await theirs.call(user.token, { action, id, seconds: 60 })).body).toMatch(/no such preview/);
    expect((await ports.call(token, { action, id, seconds: 60 })).body).toMatch(/no such preview/);
  }
  await theirs.call(user.token, { action: "close", id });
  const theirTab = await theirs.open(app.port);
  expect(theirTab.url()).not.toBe(origin);

  await ui.page.reload();
  await expect(ports.list).toContainText(`${NAMESPACE}/${app.pod}:${app.port}`);
  const stream = await mirror(origin, key);
  await ui.button("Sign out").click();
  await stream.cut;
  await tab.reload();
  await expect(tab.getByText(ENDED)).toBeVisible();
  expect(await fetched(theirTab, "/echo")).toMatch(/^GET/);
});

test("a preview follows a renewed token, and pauses while it has none", async ({ ui, serve, app, cluster }) => {
  const { name } = await cluster.userWith("ports");
  const bound = async (life: string): Promise<string> => {
    await cluster.kubectl(["create", "secret", "generic", `${name}-${life}`]);
    return cluster.token(
      name,
      `--duration=${life}`,
      "--bound-object-kind=Secret",
      `--bound-object-name=${name}-${life}`,
    );
  };
  const [first, longer, shorter] = await Promise.all([bound("1h"), bound("2h"), bound("30m")]);
  const gateway = await serve(["--session-recheck=1s"]);
  const ports = await Ports.signIn(ui.at(gateway.url), first, app.pod);
  const [origin, key] = [(await ports.open(app.port)).url(), await ports.key()];
  const stream = await mirror(origin, key);
  await ui.button(/^Close Ports/).click();

  for (const [life, old, renewed] of [
    ["1h", first, longer],
    ["2h", longer, shorter],
  ] as const) {
    await ui.page.getByTitle("Click to paste a new token").click();
    const told = ui.page.waitForEvent("websocket").then((socket) => socket.waitForEvent("framereceived"));
    await ui.submitToken(renewed);
    await told;
    await cluster.kubectl(["delete", "secret", `${name}-${life}`]);
    const version = `${gateway.url}clusters/${cluster.name}/version`;
    await expect.poll(async () => (await ask(version, { authorization: `Bearer ${old}` })).status).toBe(401);
    // A POST always takes a new connection.
    await expect.poll(async () => (await ask(`${origin}sum`, key, "")).status).toBe(200);
    await stream.echo(`after ${life}`);
  }

  await cluster.kubectl(["delete", "secret", `${name}-30m`]);
  await stream.cut;
  expect(await ask(origin, key)).toMatchObject({ status: 503, body: expect.stringContaining("is paused") });
  await ui.page.getByTitle("Click to paste a new token").click();
  await ui.submitToken(await bound("3h"));
  await expect.poll(async () => (await ask(`${origin}sum`, key, "")).status).toBe(200);
});

test("a preview ends when its rights go, and the diagnosis has the Role", async ({ ui, serve, app, cluster }) => {
  const user = await cluster.userWith("ports");
  const gateway = await serve(["--session-recheck=1s"]);
  const ports = await Ports.signIn(ui.at(gateway.url), user.token, app.pod);
  const stream = await mirror((await ports.open(app.port)).url(), await ports.key());
  await cluster.kubectl(["delete", "rolebinding", `${user.name}-porthole-ports`]);
  await stream.cut;
  await expect(ports.list).toContainText(/Ended: its rights were withdrawn.*pods\/portforward/);
  await ui.button("Dismiss").click();
  await expect(ports.list).toHaveCount(0);

  await ui.page.reload();
  await expect(ui.page.getByText("The pod could not be read")).toBeVisible();
  await ports.submit(app.port);
  await expect(ui.diagnosis).toContainText("is denied get and create on pods/portforward");
});

test("an unused preview ends, but not while it carries something", async ({ ui, serve, user, app }) => {
  const gateway = await serve(["--preview-idle=4s"]);
  const ports = await Ports.signIn(ui.at(gateway.url), user.token, app.pod);
  const open = async (port: number): Promise<string> => {
    const { body } = await ports.call(user.token, { action: "open", namespace: NAMESPACE, pod: app.pod, port });
    return JSON.parse(body).visit;
  };
  const visit = await open(app.port);
  const cookie = (await ask(visit)).headers["set-cookie"]?.[0]?.split(";")[0];
  const stream = await mirror(new URL("/", visit).href, { cookie });
  await open(app.second);
  await expect(ports.list.filter({ hasText: `:${app.second}` })).toContainText("Ended: it was not used for 4s");
  await stream.echo("still here");
});

test("a port that cannot be opened, or a limit, is named", async ({ ui, serve, user, app }) => {
  const gateway = await serve(["--max-previews-per-user=1", "--max-preview-keys=1"]);
  const ports = await Ports.signIn(ui.at(gateway.url), user.token, app.pod);
  for (const [typed, words] of [
    ["65536", "a number from 1 to 65535"],
    [app.closed, `nothing listens on port ${app.closed}`],
    [app.other, `port ${app.other} gave no HTTP/1 reply`],
  ] as const) {
    await ports.submit(typed);
    await expect(ports.problem).toContainText(words);
  }
  await expect(ports.list).toHaveCount(0);
  await expect(ui.page.locator(".kubectl pre")).toContainText(`port-forward pod/${app.pod} ${app.other}`);

  const tab = await ports.open(app.port);
  await ports.key();
  await tab.close();
  await ports.submit(app.second);
  await expect(ports.problem).toContainText("--max-previews-per-user");
  await ui.button("New key").click();
  await expect(ports.problem).toContainText("--max-preview-keys");

  await ui.page.goto(`${gateway.url}#/${ui.cluster}/!ports/${NAMESPACE}/no-such-pod`);
  await ui.button("Close Ports " + app.pod).click();
  await ui.button("Close").click();
  await expect(ports.list).toHaveCount(0);
  await ports.submit(80);
  await expect(ui.diagnosis).toHaveAttribute("data-code", "pod-not-found");

  await Ports.signIn(ui.at((await serve(["--max-previews=0"])).url), user.token, app.pod);
  await expect(ports.problem).toContainText("the operator has turned previews off");
});

test("a lost node cuts a reply, and its faults are diagnosed @sandbox", async ({ ui, user, app, cluster, defer }) => {
  const ports = await Ports.signIn(ui, user.token, app.pod);
  const [origin, key] = [(await ports.open(app.port)).url(), await ports.key()];
  const stream = await mirror(origin, key);
  await cluster.fault("drop");
  await stream.cut;

  defer(() => cluster.fault("none"));
  await cluster.fault("unauthorized");
  expect((await ask(`${origin}sum`, key, "")).status).toBe(502);
  await ports.submit(app.second);
  await expect(ui.diagnosis).toHaveAttribute("data-code", "kubelet-unauthorized");
  await cluster.fault("none");
  expect((await ask(`${origin}sum`, key, "")).status).toBe(200);
});

for (const websockets of ["true", "false"]) {
  test(`the node forwards for kubectl, ${websockets === "true" ? "by WebSocket" : "by SPDY"}`, async ({
    app,
    cluster,
    defer,
  }) => {
    const flags = ["--kubeconfig", cluster.kubeconfig, "--cache-dir", `${cluster.folder}/kubectl`, "-n", NAMESPACE];
    const ports = ["--address=127.0.0.1", app.pod, `:${app.port}`, `:${app.closed}`];
    const kubectl = new Process(provided("PORTHOLE_TEST_KUBECTL"), [...flags, "port-forward", ...ports], {
      env: { ...process.env, KUBECTL_PORT_FORWARD_WEBSOCKETS: websockets },
    });
    defer(() => kubectl.stop());
    const local = (port: number): string | undefined => new RegExp(`from (\\S+) -> ${port}`).exec(kubectl.stdout)?.[1];
    await kubectl.until(() => local(app.closed) !== undefined);
    const bodies = await Promise.all([1, 2].map(async () => (await ask(`http://${local(app.port)}/numbers`)).body));
    expect(bodies.map((body) => body === NUMBERS)).toEqual([true, true]);
    await expect(ask(`http://${local(app.closed)}/`)).rejects.toThrow();
    await expect.poll(() => kubectl.stderr).toMatch(/error forwarding port \d+ to pod .*connection refused/);
  });
}
