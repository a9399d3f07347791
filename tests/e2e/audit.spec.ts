// The audit log.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import WebSocket from "ws";
import { Library, relayed, test } from "../support/audit.ts";
import { BUSYBOX, NAMESPACE } from "../support/cluster.ts";
import { expect } from "../support/fixtures.ts";
import { bearer, send, subprotocol } from "../support/http.ts";
import { kubeconfig, nginx, UPGRADE } from "../support/network.ts";
import { browse, download, toolLink, transfers } from "../support/operations.ts";
import { Ports, startApp } from "../support/previews.ts";
import { provided, run } from "../support/programs.ts";

const account = (name: string): string => `system:serviceaccount:${NAMESPACE}:${name}`;
const TEST_SA = account("test-sa");

test("a shell's lines say who, where, who watched and how it ended", async ({
  ui,
  colleague,
  serve,
  audit,
  cluster,
  token,
}) => {
  const gateway = await serve(audit.flags());
  const [guest, stranger] = await Promise.all([cluster.userWith("shell"), cluster.userWith("logs")]);
  [ui, colleague] = [ui.at(gateway.url), colleague.at(gateway.url)];
  await ui.shell(token);
  const start = await audit.line({ event: "start", action: "exec" });
  expect(start).toMatchObject({ version: 1, user: TEST_SA, address: "127.0.0.1", protocol: "session", tty: true });
  expect(start).toMatchObject({ cluster: cluster.name, namespace: NAMESPACE, pod: "test-pod" });
  expect(start.time).toMatch(/^\d{4}-\d\d-\d\dT[\d:]{8}\.\d{3}Z$/);
  await expect(ui.page.getByText("Recorded")).toHaveCount(0);
  await expect(ui.button("Recordings")).toHaveCount(0);
  const { session, id } = start;
  await ui.reload();
  await audit.line({ action: "resume", session, outcome: "succeeded" });

  await ui.button("Share").click();
  await ui.button("Make a link").click();
  const fragment = new URL(await ui.page.getByRole("dialog").locator("pre").innerText()).hash;
  await audit.line({ action: "share", session, user: TEST_SA });
  await colleague.signIn(stranger.token, fragment);
  await audit.line({ action: "watch", session, user: account(stranger.name), outcome: "denied", code: "rbac-denied" });
  await colleague.signOut();
  await colleague.signIn(guest.token, fragment);
  await colleague.prompt();
  await ui.button("Revoke the link").click();
  await audit.line({ action: "unshare", session });
  await audit.line({ event: "end", action: "watch", user: account(guest.name), owner: TEST_SA, outcome: "closed" });

  await ui.page.keyboard.press("Escape");
  await ui.pane.locator(".screen").click();
  await ui.enter("exit 7");
  await audit.line({ event: "end", id, user: TEST_SA, outcome: "exited", exitCode: 7, seconds: expect.any(Number) });
  expect(fs.readFileSync(audit.log, "utf8")).not.toContain(fragment.split("/").at(-1));

  await colleague.signOut();
  await colleague.signIn(stranger.token, colleague.link("test-pod"));
  await audit.line({ action: "exec", user: account(stranger.name), outcome: "denied", code: "rbac-denied" });
});

test("kubectl is audited over WebSocket and SPDY, and no token is logged", async ({
  withKubectl,
  audit,
  cluster,
  token,
}) => {
  const [kubectl, gateway] = await withKubectl(audit.flags());
  const reader = await cluster.userWith("logs");
  const exec = ["exec", "test-pod", "--", "sh", "-c", "exit 7", token];
  const common = { event: "end", action: "exec", pod: "test-pod", command: ["sh", "-c", "exit 7", "<token>"] };
  for (const spdy of [false, true]) {
    const protocol = spdy ? "spdy" : "channel";
    expect((await kubectl(exec, { spdy })).code).toBe(7);
    const end = spdy ? { outcome: "unknown" } : { outcome: "exited", exitCode: 7 };
    await audit.line({ ...common, ...end, protocol, user: TEST_SA, tty: false });
    expect((await kubectl(exec, { spdy, token: reader.token })).stderr).toContain("pods/exec");
    await audit.line({ ...common, protocol, user: account(reader.name), outcome: "denied", code: "rbac-denied" });
  }
  const stdin = await cluster.pod(
    [],
    {},
    { containers: [{ name: "app", image: BUSYBOX, command: ["sh"], stdin: true }] },
  );
  const attacher = await cluster.userWith("attach");
  await kubectl(["attach", "-i", stdin], { token: attacher.token, input: "exit 3\n" });
  await audit.line({ event: "end", action: "attach", pod: stdin, user: account(attacher.name), protocol: "channel" });

  await gateway.process.stop();
  const ids = (event: string): unknown[] =>
    audit
      .lines({ event })
      .map((line) => line.id)
      .sort();
  expect(ids("end")).toEqual(ids("start"));
});

test("a node that dies under kubectl gives no exit code @sandbox", async ({ withKubectl, audit, cluster }) => {
  const [kubectl] = await withKubectl(audit.flags());
  const exec = (...rest: string[]): string[] => ["exec", "test-pod", ...rest];
  expect((await kubectl(exec("--", "true"))).code).toBe(0);
  await audit.line({ command: ["true"], outcome: "exited", exitCode: 0 });
  // Only v5 can end the input.
  expect((await kubectl(exec("-i", "--", "cat"), { input: "whole" })).stdout).toBe("whole");

  for (const flags of [[], ["-i"]]) {
    const file = `/tmp/${randomUUID()}`;
    const command = ["sh", "-c", `touch ${file}; sleep 60`];
    const running = kubectl(exec(...flags, "--", ...command), { input: "" });
    await cluster.exec(`until [ -e ${file} ]; do sleep 0.1; done`);
    await cluster.fault("drop");
    const { code } = await running;
    if (flags.length === 0) expect(code).not.toBe(0);
    const end = await audit.line({ event: "end", command });
    expect([end.outcome, end.exitCode]).toEqual([expect.stringMatching(/unknown|failed/), undefined]);
  }
});

test("kubectl with no rights at all is a denial", async ({ withKubectl, audit, cluster }) => {
  const [[kubectl], nobody] = await Promise.all([withKubectl(audit.flags()), cluster.userWith()]);
  const denied = { user: account(nobody.name), namespace: NAMESPACE, outcome: "denied", code: "rbac-denied" };
  expect((await kubectl(["exec", "test-pod", "--", "true"], nobody)).stderr).toContain("cannot get resource");
  await audit.line({ ...denied, action: "exec", pod: "test-pod" });
  expect((await kubectl(["get", "pods"], nobody)).stderr).toContain("cannot list resource");
  await audit.line({ ...denied, action: "request" });
});

test("a shell that loses its rights was not denied, and only it is recorded", async ({ serve, audit, cluster }) => {
  const [gateway, user] = await Promise.all([
    serve([...audit.flags("on"), "--session-recheck=1s"]),
    cluster.userWith("shell"),
  ]);
  const socket = new WebSocket(`${gateway.url}api/sessions`, ["v1.session.porthole", subprotocol(user.token)]);
  await once(socket, "open");
  const [secret, size, say] = [randomUUID(), { cols: 80, rows: 24 }, (it: object) => socket.send(JSON.stringify(it))];
  const target = (pod: string) => ({ cluster: cluster.name, namespace: NAMESPACE, pod });
  let shown = "";
  socket.on("message", (message: Buffer) => (shown += `${message}`));
  say({ hello: { cluster: cluster.name, secret, client: secret } });
  say({ open: { stream: 1, target: target("no-shell-pod"), program: {}, size } });
  await audit.line({ event: "end", pod: "no-shell-pod", outcome: "failed" });
  await relayed(gateway, cluster, user.token, "true", false, "no-shell-pod");
  await audit.line({ event: "end", pod: "no-shell-pod", protocol: "channel", outcome: "failed" });

  say({ open: { stream: 2, target: target("test-pod"), program: {}, size } });
  const { id, session, recording } = await audit.line({ event: "start", pod: "test-pod" });
  await expect.poll(() => shown).toContain("7717;start");
  await cluster.kubectl(["delete", "rolebinding", `${user.name}-porthole-shell`]);
  await audit.line({ id, outcome: "closed", code: "rbac-denied", reason: expect.stringContaining("pods/exec") });
  say({ resume: { stream: 3, session, size, take: true } });
  await audit.line({ action: "resume", session, outcome: "failed" });
  const { recordings } = await new Library(gateway, cluster, user.token).list("mine");
  expect(recordings.map((it) => it.id)).toEqual([recording]);
  socket.terminate();
});

test("transfers, runs, logs, previews, debug containers and node shells are audited", async ({
  ui,
  serve,
  audit,
  cluster,
}) => {
  const image = BUSYBOX;
  const [gateway, app, user] = await Promise.all([
    serve([...audit.flags(), `--debug-image=${image}`]),
    startApp(cluster),
    cluster.userWith("files", "run-on-many", "ports", "debug-containers"),
  ]);
  const [pod, page] = [app.pod, ui.page];
  const ended = { event: "end", user: account(user.name), pod };
  ui = ui.at(gateway.url);
  const ports = await Ports.signIn(ui, user.token, pod);
  await (await ports.open(app.port)).close();
  const { preview } = await audit.line({ event: "start", action: "preview", pod, port: app.port });
  const key = (await ports.key())["x-porthole-key"];
  await audit.line({ action: "add-preview-key", preview, outcome: "succeeded" });
  await ports.call(user.token, { action: "close", id: preview });
  await audit.line({ ...ended, action: "preview", preview, outcome: "closed" });
  expect(fs.readFileSync(audit.log, "utf8")).not.toContain(key);

  await page.goto(ui.url + toolLink(ui, "files", pod));
  await browse(ui, "/tmp");
  await audit.line({ ...ended, action: "list-files", path: "/tmp", outcome: "succeeded" });
  await expect(ui.button("Download bin")).toBeHidden();
  const name = `audited-${pod}`;
  await page.locator("input[type=file][multiple]").setInputFiles({ name, mimeType: "", buffer: Buffer.from("12345") });
  await expect(transfers(ui)).toContainText("Checked");
  await (await download(ui, `Download ${name}`)).path();
  for (const action of ["upload", "download"]) {
    await audit.line({ ...ended, action, container: "app", path: `/tmp/${name}`, bytes: 5, outcome: "succeeded" });
  }

  await page.goto(ui.url + toolLink(ui, "run", pod));
  await page.getByRole("textbox", { name: "Command" }).fill("exit 4");
  await page.keyboard.press("Enter");
  await ui.button("Run it").click();
  await audit.line({ ...ended, action: "run", command: ["exit 4"], container: "app", exitCode: 4 });

  await page.goto(ui.url + toolLink(ui, "logs", pod));
  await audit.line({ ...ended, action: "logs", outcome: "denied", code: "rbac-denied" });

  const target = { cluster: cluster.name, namespace: NAMESPACE, pod };
  const add = (image: string) =>
    send(gateway, "/api/debug", bearer(user.token), JSON.stringify({ target, add: { image } }));
  const { added } = JSON.parse((await add(image)).text).debug;
  await audit.line({ ...ended, action: "debug-container", image, added, outcome: "succeeded" });
  await add("other");
  await audit.line({ ...ended, action: "debug-container", image: "other", outcome: "denied", code: "request-refused" });

  // Node shells are on here, and this user may not make their pods.
  const nodes = await serve([...audit.flags(), `--node-shell-image=${image}`]);
  const node = await cluster.kubectl(["get", "pod", pod, "-o", "jsonpath={.spec.nodeName}"]);
  const socket = new WebSocket(`${nodes.url}api/sessions`, ["v1.session.porthole", subprotocol(user.token)]);
  await once(socket, "open");
  const secret = randomUUID();
  socket.send(JSON.stringify({ hello: { cluster: cluster.name, secret, client: secret } }));
  socket.send(JSON.stringify({ open: { stream: 1, target, program: { node }, size: { cols: 80, rows: 24 } } }));
  await audit.line({ action: "node-shell", node, user: account(user.name), outcome: "denied", code: "rbac-denied" });
  socket.send(JSON.stringify({ watch: { stream: 2, key: "wrong" } }));
  await audit.line({ action: "watch", event: "instant", outcome: "denied", code: "not-shared" });
  socket.terminate();
});

test("strangers cause only so many lines, and cannot choose their address", async ({
  serve,
  audit,
  cluster,
  token,
}) => {
  const [gateway, began] = [await serve(audit.flags()), Date.now()];
  const pods = `/clusters/${cluster.name}/api/v1/pods`;
  await send(gateway, `${pods}?token=secret`, { ...bearer("wrong-token"), "x-forwarded-for": "192.0.2.1" });
  await audit.line({ action: "request", route: pods, address: "127.0.0.1", outcome: "denied" });
  await relayed(gateway, cluster, "wrong-token", "x".repeat(2000));
  const refused = await audit.line({ action: "exec", pod: "test-pod", outcome: "denied", truncated: true });
  expect([refused.user, JSON.stringify(refused).length < 1000]).toEqual([undefined, true]);
  for (let count = 0; count < 200; count++) await send(gateway, pods);
  await relayed(gateway, cluster, token, "exit 1");
  await audit.line({ user: TEST_SA, exitCode: 1 });

  await gateway.process.stop();
  const written = audit.lines({ event: "instant" }).length;
  expect(written).toBeLessThanOrEqual(60 * Math.ceil((Date.now() - began) / 30_000));
  const dropped = audit.lines({ event: "dropped", reason: "unauthenticated" });
  expect(dropped.reduce((sum, { count }) => sum + Number(count), written)).toBe(202);
  expect(fs.readFileSync(audit.log, "utf8")).not.toMatch(/wrong-token|secret|192\.0\.2/);
});

test("lines wait while the log cannot be written, and shells go on", async ({ serve, audit, cluster, token }) => {
  const gateway = await serve(audit.flags());
  fs.rmSync(path.dirname(audit.log), { recursive: true });
  expect((await relayed(gateway, cluster, token, "echo hi")).output).toBe("hi\n");
  await expect.poll(() => gateway.log).toContain("cannot write the audit log");
  const flags = ["serve", "--listen=127.0.0.1:0", "--kubeconfig", cluster.kubeconfig, ...audit.flags()];
  expect(await run(provided("PORTHOLE_BIN"), flags)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`cannot open the audit log ${audit.log}`),
  });
  fs.mkdirSync(path.dirname(audit.log));
  await audit.line({ event: "end", exitCode: 0 });
  expect(audit.lines().map((line) => line.event)).toEqual(["start", "end"]);
});

test("standard output holds only the log, with a proxy's client and a user who has no name", async ({
  serve,
  cluster,
  token,
  defer,
}) => {
  // A server from before SelfSubjectReview answers 404.
  const old = await nginx(
    `location ~ /selfsubjectreviews$ { return 404; } location / { proxy_pass ${cluster.server}; ${UPGRADE} }`,
    defer,
  );
  const config = kubeconfig({ [cluster.name]: { server: `http://127.0.0.1:${old}` } });
  const gateway = await serve(["--audit-log=-", "--kubeconfig", config, "--forwarded-from=127.0.0.1"]);
  const front = await nginx(
    `location / { proxy_pass ${gateway.url}; proxy_set_header X-Forwarded-For 192.0.2.7; ${UPGRADE} }`,
    defer,
  );
  await relayed({ url: `http://127.0.0.1:${front}/` }, cluster, token, "true");
  await gateway.process.stop();
  const lines = gateway.process.stdout
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  const who = {
    tokenSubject: TEST_SA,
    userKey: expect.stringMatching(/^[0-9a-f]{32}$/),
    address: "192.0.2.7",
    proxy: "127.0.0.1",
  };
  expect(lines).toMatchObject([
    { event: "start", ...who },
    { event: "end", ...who },
  ]);
  expect(lines[0]).not.toHaveProperty("user");
});
