// Three replicas behind round-robin nginx, with nothing shared but a certificate.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import https from "node:https";
import WebSocket, { type ClientOptions } from "ws";
import { NAMESPACE, SHELL_RULES } from "../support/cluster.ts";
import { bearer, handshakes, send, subprotocol } from "../support/http.ts";
import { type Certificate, certificate, scratch } from "../support/network.ts";
import { download, toolLink } from "../support/operations.ts";
import { enterCode, listed, resumeListed, showCode } from "../support/owners.ts";
import { Ports, ask, mirror, startApp } from "../support/previews.ts";
import { provided, run } from "../support/programs.ts";
import { expectShells, gone, shellOnEach, test } from "../support/replica-shells.ts";
import { Replicas, peerFlags } from "../support/replicas.ts";
import { expect, shellAs, signInAs } from "../support/sign-in/fixtures.ts";
import { longToken } from "../support/tokens.ts";

test("shells on three replicas are resumed, listed and signed out through any, by a handle", async ({
  web,
  page,
  replicas,
  cluster,
}) => {
  const sockets = await handshakes(page);
  const pids = await shellOnEach(web, replicas, await longToken(cluster));
  await replicas.via(web);
  for (let round = 0; round < 3; round++) {
    await web.reload();
    await expectShells(web, pids);
  }
  // More than a window of output, in few lines: an emulated node prints about 70 a second.
  await web.enter("seq 30000 | tr -d '\\n'; echo");
  await web.shows(/2999930000\n.*[#$]$/);

  const offer = sockets.findLast(({ url }) => url.endsWith("/api/sessions"))?.request["sec-websocket-protocol"];
  const handle = Buffer.from(offer?.split(".").at(-1) ?? "", "base64url").toString();
  expect(handle).toMatch(/^.{44,80}$/);
  const pods = `/clusters/${cluster.name}/api/v1/namespaces/${NAMESPACE}/pods`;
  const statuses = (): Promise<number[]> =>
    Promise.all(replicas.all.map(async (replica) => (await send(replica, pods, bearer(handle))).status));
  expect(await statuses()).toEqual([200, 200, 200]);

  for (const left of [2, 1, 0]) {
    await web.choose("Detach, and leave it running");
    await expect(page.locator(".pane")).toHaveCount(left);
  }
  await page.reload();
  await expect(page.locator(".elsewhere li")).toHaveCount(3);
  await web.button("Sign out").click();
  await gone(cluster, ...pids);
  await expect.poll(statuses).toEqual([401, 401, 401]);
  await expect(page.getByText(/could not be|may still/)).toBeHidden();
});

test("tabs and a guest on different replicas share one shell", async ({
  web,
  page,
  context,
  colleague,
  replicas,
  token,
  cluster,
}) => {
  const [guest, stranger] = await Promise.all([cluster.user(SHELL_RULES), cluster.user([])]);
  await replicas.via(web, 0);
  await web.shell(token);
  const pid = await web.run("echo $$");
  await replicas.via(web, 1);
  const [twin] = await Promise.all([
    context.waitForEvent("page"),
    page.evaluate(() => void window.open(location.href)),
  ]);
  await expect(web.status).toHaveText("Open elsewhere");
  await web.button("Take it back").click();
  await expect(twin.getByText("Open elsewhere")).toBeVisible();
  await web.reload();
  await web.choose("Share this shell…");
  await web.button("Make a link").click();
  await web.button("Copy").click();
  const fragment = new URL(await web.clipboard()).hash;
  await page.keyboard.press("Escape");

  // The owner asks the cluster about each guest.
  const watcher = colleague.at(replicas.url);
  await replicas.via(watcher, 2);
  await watcher.signIn(stranger.token, fragment);
  await expect(watcher.diagnosis).toContainText("exec");
  await watcher.signOut();
  await watcher.signIn(guest.token, fragment);
  await expect(web.pane.locator(".badge")).toContainText(guest.name);
  await web.run("echo sh''ared");
  await watcher.shows(/^shared$/m);

  await twin.getByRole("button", { name: "Sign out" }).click();
  await expect(page.getByLabel("Token", { exact: true })).toBeVisible();
  await expect(watcher.status).toHaveText("Disconnected");
  await gone(cluster, pid);
});

test("the owner judges a forwarded caller, and logs their true address", async ({ serve, defer, cluster, token }) => {
  const log = `${scratch()}/audit`;
  const replicas = await Replicas.start(
    (flags) => serve([...flags, "--forwarded-from=127.0.0.2", `--audit-log=${log}`]),
    defer,
  );
  const [secret, size] = [randomUUID(), { cols: 80, rows: 24 }];
  let attempt = 0;
  /** Sends one frame on a new socket of the same client, and gives the first answer with that name. */
  const call = async (url: string, options: ClientOptions, frame: object, name: string, caller = token) => {
    const socket = new WebSocket(`${url}api/sessions`, ["v1.session.porthole", subprotocol(caller)], options);
    defer(() => socket.terminate());
    const answers: Record<string, { session: { id: string } }>[] = [];
    socket.on("message", (data, binary) => binary || answers.push(JSON.parse(`${data}`)));
    await once(socket, "open");
    socket.send(JSON.stringify({ hello: { cluster: cluster.name, secret, client: secret, attempt: ++attempt } }));
    socket.send(JSON.stringify(frame));
    const answer = () => answers.find((each) => each[name])?.[name];
    await expect.poll(answer).toBeDefined();
    return answer();
  };
  const [owner, other, third] = replicas.all;
  const target = { cluster: cluster.name, namespace: NAMESPACE, pod: "test-pod" };
  const opened = await call(owner.url, {}, { open: { stream: 1, target, program: {}, size } }, "attached");
  const resume = (stream: number): object => ({ resume: { stream, session: opened?.session.id, size, take: true } });

  const { token: colleague } = await cluster.user(SHELL_RULES);
  expect(await call(other.url, {}, resume(2), "ended", colleague)).toMatchObject({
    end: { failed: { code: "unknown-session" } },
  });
  const forged = {
    "x-porthole-peer-client": "127.0.0.2:1",
    "x-porthole-peer-to": opened?.session.id.slice(0, 12) ?? "",
    "x-forwarded-for": "192.0.2.1",
  };
  await call(replicas.url, { localAddress: "127.0.0.3", headers: { cookie: "via=1" } }, resume(3), "attached");
  await call(other.url, { localAddress: "127.0.0.4", headers: forged }, resume(4), "attached");
  await call(owner.url, { localAddress: "127.0.0.5", headers: forged }, resume(5), "attached");
  const resumed = (): string[] =>
    (fs.readFileSync(log, "utf8").match(/.*\n/g) ?? [])
      .map((line) => JSON.parse(line))
      .filter(({ action, outcome }) => action === "resume" && outcome === "succeeded")
      .map(({ address }) => address);
  await expect.poll(resumed).toEqual(["127.0.0.3", "127.0.0.4", "127.0.0.5"]);

  // A close that was lost with its socket names only its stream.
  expect(await call(third.url, {}, { close: { stream: 5 } }, "closed")).toEqual({ stream: 5, remains: null });
  await expect.poll(() => owner.log).toContain("a session ended");
});

test("downloads and previews work through every replica", async ({ web, page, replicas, cluster }) => {
  const [app, { token }] = await Promise.all([startApp(cluster), cluster.userWith("files", "ports")]);
  const numbers = await cluster.exec("seq 50000 | tee /tmp/numbers", app.pod);
  await replicas.via(web, 0);
  await web.signIn(token, toolLink(web, "files", app.pod));
  await page.locator(".entries[aria-busy=false], .files .empty").waitFor();
  await page.getByLabel("Path").fill("/tmp/numbers");
  const file = await download(web, "Download");
  expect(fs.readFileSync(await file.path(), "utf8")).toBe(numbers);
  const used = new URL(file.url()).pathname;
  for (const replica of replicas.all) expect((await send(replica, used)).status).toBe(410);

  await page.goto(`${web.url}#/${cluster.name}/!ports/${NAMESPACE}/${app.pod}`);
  const ports = new Ports(web);
  const tab = await ports.open(app.port);
  await replicas.via(web, 1);
  expect((await ports.open(app.port)).url()).toBe(tab.url());
  const key = await ports.key();
  const second = (await ports.open(app.second)).url();
  await expect(ports.list).toHaveCount(2);
  for (let round = 0; round < 3; round++) {
    const greeting = tab.evaluate(() => {
      const socket = new WebSocket(`ws://${location.host}/socket`, "chat");
      socket.onopen = () => socket.send("hello");
      return new Promise((resolve) => ((socket.onmessage = ({ data }) => resolve(data)), (socket.onclose = resolve)));
    });
    expect(await greeting).toBe("HELLO");
  }
  const hosts = (origin: string): string[] =>
    replicas.all.map(({ port }) => Object.assign(new URL(origin), { port }).href);
  const streams = [];
  for (const host of hosts(tab.url())) {
    expect((await ask(`${host}echo`)).status).toBe(403);
    const stream = await mirror(host, key);
    await stream.echo("both ways");
    streams.push(stream.cut);
  }

  await replicas.via(web, 2);
  await web.button("Sign out").click();
  await Promise.all(streams);
  for (const host of [...hosts(tab.url()), ...hosts(second)])
    await expect.poll(async () => (await ask(host)).body).toContain("this preview has ended");
});

test("a one-time code from one replica works at another", async ({ web, colleague, replicas, token }) => {
  await replicas.via(web, 0);
  await web.shell(token);
  const [pid, laptop] = [await web.run("echo $$"), colleague.at(replicas.url)];
  await replicas.via(laptop, 1);
  await laptop.signIn(token);
  await enterCode(laptop, await showCode(web));
  await resumeListed(laptop);
  expect(await laptop.run("echo $$")).toBe(pid);
});

test("a provider's user finds their shell through another replica", async ({
  ui,
  colleague,
  fleet,
  entries,
  defer,
}) => {
  const replicas = await Replicas.start((flags) => fleet([entries.impersonate], {}, ...flags), defer);
  const [desk, laptop] = [ui.at(replicas.url, "c"), colleague.at(replicas.url, "c")];
  await replicas.via(desk, 0);
  await replicas.via(laptop, 1);
  await shellAs(desk, "ann");
  await signInAs(laptop, "ann");
  await expect(listed(laptop)).toHaveCount(1);
});

test("every use of a refresh token meets on one replica", async ({ ui, page, fleet, entries, provider, defer }) => {
  const replicas = await Replicas.start((flags) => fleet([entries.impersonate], {}, ...flags), defer);
  await replicas.via(ui, 0);
  await shellAs(ui.at(replicas.url, "c"), "ann");
  const grants = await page.evaluate((url) => sessionStorage[`porthole:${url}:grants`], replicas.url);
  let refresh: string = JSON.parse(grants)[0].refresh;
  const everywhere = async (some = replicas.all.slice()): Promise<void> => {
    const [before, body] = [provider.count("/token"), JSON.stringify({ refresh })];
    const replies = await Promise.all(some.map((replica) => send(replica, "/api/sign-in/sso/refresh", {}, body)));
    refresh = JSON.parse(replies[0]?.text ?? "").refresh;
    for (const { status, text } of replies) expect([status, JSON.parse(text).refresh]).toEqual([200, refresh]);
    expect(provider.count("/token")).toBe(before + 1);
  };
  await everywhere();
  await everywhere();
  // The two that are left agree on a token that neither has seen.
  await replicas.all[0].process.stop("SIGKILL");
  await everywhere(replicas.all.slice(1));
});

test("the peer port takes only the peers' certificate, and the public port has none of its routes", async ({
  replicas,
  serve,
  cluster,
}) => {
  const { ca } = replicas.certificate;
  const status = (files?: Certificate): Promise<string> =>
    new Promise((resolve) => {
      const own = files && { cert: fs.readFileSync(files.cert), key: fs.readFileSync(files.key) };
      const server = { host: "127.0.0.1", port: replicas.peerPorts[0], servername: "porthole-peer" };
      https
        .get({ ...server, ...own, ca: fs.readFileSync(ca), agent: false }, (reply) =>
          resolve(`${reply.resume().statusCode}`),
        )
        .on("error", () => resolve("refused"));
    });
  const foreign = await certificate("DNS:porthole-peer");
  const misnamed = await certificate("DNS:another-service", replicas.certificate);
  const answers = await Promise.all([replicas.certificate, undefined, foreign, misnamed].map(status));
  expect(answers).toEqual(["404", "refused", "refused", "refused"]);

  const json = { "content-type": "application/json" };
  for (const path of ["/status", "/handles/find"])
    expect((await send(replicas.all[0], path, json, '""')).status).toBeGreaterThanOrEqual(404);

  const peers = [`localhost:${replicas.peerPorts[0]}`];
  for (const files of [misnamed, { ...foreign, ca }]) {
    const { code, stderr } = await run(provided("PORTHOLE_BIN"), ["serve", ...peerFlags(files, 0, peers)], {
      env: { PORTHOLE_LISTEN: "127.0.0.1:0", PORTHOLE_KUBECONFIG: cluster.kubeconfig },
    });
    expect([code, stderr]).toEqual([1, expect.stringContaining("for the DNS name porthole-peer")]);
  }
  const [added, outsider] = [
    await serve(peerFlags(replicas.certificate, 0, peers)),
    await serve(peerFlags(foreign, 0, peers)),
  ];
  await expect.poll(() => added.log).toContain('"found":1');
  await expect.poll(() => outsider.log).toMatch(/a peer does not answer.*certificate[^]*"found":0/);
});
