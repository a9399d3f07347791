// The forms that a cluster's configuration takes.

import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import net from "node:net";
import path from "node:path";
import WebSocket from "ws";
import { Cluster, OLDEST } from "../support/cluster.ts";
import { expect, test } from "../support/fixtures.ts";
import { Gateway } from "../support/gateway.ts";
import { bearer, entry, send, subprotocol } from "../support/http.ts";
import { HOST, UPGRADE, Wire, certificate, kubeconfig, nginx, scratch } from "../support/network.ts";
import { Process, listen, provided } from "../support/programs.ts";
import { Shell, execPath } from "../support/shells.ts";

const POD = "api/v1/namespaces/test-ns/pods/test-pod";

/** Asserts that both REST and a socket reach the cluster called `name`. */
async function expectReached(gateway: Gateway, name: string, token: string): Promise<void> {
  const reply = await fetch(`${gateway.url}clusters/${name}/${POD}`, { headers: bearer(token) });
  expect(reply.status, await reply.text()).toBe(200);
  const socket = new WebSocket(`${gateway.url}clusters/${name}/${POD}/exec?command=hostname&stdout=true`, [
    "v5.channel.k8s.io",
    subprotocol(token),
  ]);
  let output = "";
  socket.on("message", (message: Buffer) => (output += message[0] === 1 ? message.subarray(1) : ""));
  await once(socket, "close");
  expect(output).toBe("test-pod\n");
}

test("a server with a path and tls-server-name is honoured, and certificates are checked", async ({
  serve,
  cluster,
  token,
  defer,
}) => {
  const { ca, cert, key } = await certificate("DNS:rancher.test");
  const lines = `ssl_certificate ${cert}; ssl_certificate_key ${key}; location /k8s/clusters/c-1/ { proxy_pass ${cluster.server}/; ${UPGRADE} }`;
  const server = `https://127.0.0.1:${await nginx(lines, defer, "ssl")}/k8s/clusters/c-1/`;
  const file = kubeconfig({
    named: { server, "certificate-authority": ca, "tls-server-name": "rancher.test" },
    unchecked: { server, "insecure-skip-tls-verify": true },
    "wrong-name": { server, "certificate-authority": ca },
    "wrong-ca": { ...entry(cluster), server, "tls-server-name": "rancher.test" },
  });
  const gateway = await serve(["--kubeconfig", file]);
  await expectReached(gateway, "named", token);
  await expectReached(gateway, "unchecked", token);
  for (const name of ["wrong-name", "wrong-ca"]) {
    expect((await send(gateway, `/clusters/${name}/version`, bearer(token))).headers["x-porthole-source"]).toBe(
      "untrusted-certificate",
    );
  }
});

test("proxy-url and the proxy variables are honoured", async ({ serve, cluster, token, defer }) => {
  // The name leads nowhere, so only the proxies can reach the cluster.
  const hidden = { ...entry(cluster), server: "https://api.test:6443", "tls-server-name": "127.0.0.1" };
  const join = (near: net.Socket): void => {
    const far = net.connect(Number(new URL(cluster.server).port), "127.0.0.1");
    for (const socket of [near, far]) socket.on("error", () => undefined);
    near.pipe(far).pipe(near);
  };
  const asked = new Set<string>();
  const tunnel = http.createServer().on("connect", (request, near: net.Socket) => {
    asked.add(`${request.url} ${request.headers["proxy-authorization"] ?? "anonymous"}`);
    near.write("HTTP/1.1 200 OK\r\n\r\n");
    join(near);
  });
  const socks = net.createServer(async (near) => {
    await once(near, "data");
    near.write(Uint8Array.of(5, 0));
    const [request] = await once(near, "data");
    asked.add(`socks ${request.subarray(5, -2)}`);
    near.write(Uint8Array.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0));
    join(near);
  });
  const [tunnelPort, socksPort] = [await listen(tunnel), await listen(socks)];
  defer(() => (tunnel.close(), socks.close()));
  const file = kubeconfig({
    tunnel: { ...hidden, "proxy-url": `http://me:pw@127.0.0.1:${tunnelPort}` },
    socks: { ...hidden, "proxy-url": `socks5://127.0.0.1:${socksPort}` },
    variable: hidden,
  });
  const gateway = await serve(["--kubeconfig", file], {
    HTTPS_PROXY: `127.0.0.1:${tunnelPort}`,
    NO_PROXY: "other.test",
  });
  for (const name of ["tunnel", "socks", "variable"]) await expectReached(gateway, name, token);
  expect([...asked]).toEqual(["api.test:6443 Basic bWU6cHc=", "socks api.test", "api.test:6443 anonymous"]);
});

test("a KUBECONFIG list gives every context, an ARN and a broken one among them", async ({
  ui,
  page,
  serve,
  cluster,
  token,
}) => {
  const arn = "arn:aws:eks:eu-west-1:000000000000:cluster/prod";
  const first = kubeconfig({ [arn]: { server: cluster.server, "certificate-authority": "beside.crt" } });
  fs.writeFileSync(path.join(path.dirname(first), "beside.crt"), cluster.ca.replaceAll("\n", "\r\n"));
  const second = kubeconfig({
    broken: { server: cluster.server, "certificate-authority": "/no/such.crt" },
    other: entry(cluster),
  });
  const gateway = await serve([], {
    PORTHOLE_KUBECONFIG: undefined,
    KUBECONFIG: [first, "/no/such/config", "", second].join(":"),
  });

  await ui.at(gateway.url).signIn(token);
  await page.getByRole("link", { name: "test-pod", exact: true }).click();
  await ui.prompt();
  expect(page.url()).toMatch(/#\/arn-aws-eks-eu-west-1-000000000000-cluster-prod-\w{8}\/test-ns\/test-pod/);
  const choice = page.getByLabel("Cluster", { exact: true });
  await expect(choice.locator("option")).toContainText([arn, "broken", "other"]);

  const sent: string[] = [];
  page.on("request", (request) => request.headers()["x-porthole-authorization"] && sent.push(request.url()));
  await choice.selectOption("broken");
  await expect(page.getByRole("alert")).toContainText("cannot read /no/such.crt");
  await choice.selectOption("other");
  await expect(page.getByRole("heading", { name: "Sign in to other" })).toBeVisible();
  expect(sent.filter((url) => !url.includes("/arn-aws"))).toEqual([]);
});

test("an administrator's client certificate is never presented for a caller @sandbox", async ({
  serve,
  cluster,
  token,
}) => {
  const admin = {
    "client-certificate": `${cluster.folder}/pki/admin.crt`,
    "client-key": `${cluster.folder}/pki/admin.key`,
  };
  const gateway = await serve(["--kubeconfig", kubeconfig({ c: entry(cluster) }, admin)]);
  expect((await send(gateway, "/clusters/c/api/v1/namespaces", bearer("wrong"))).status).toBe(401);
  expect((await send(gateway, "/clusters/c/api/v1/namespaces", bearer(token))).text).toContain("test-ns:test-sa");
});

test("in a pod it serves its own cluster, without its own token", async ({ cluster, token, defer }) => {
  const account = scratch();
  fs.writeFileSync(`${account}/ca.crt`, cluster.ca);
  fs.writeFileSync(`${account}/token`, token);
  fs.writeFileSync(`${account}/namespace`, "test-ns");
  const { hostname, port } = new URL(cluster.server);
  // bubblewrap puts the files where a pod has them.
  const mounts = [
    "--dev-bind",
    "/",
    "/",
    "--tmpfs",
    "/run",
    "--ro-bind",
    account,
    "/run/secrets/kubernetes.io/serviceaccount",
  ];
  const env = {
    PATH: process.env.PATH,
    HOME: account,
    KUBERNETES_SERVICE_HOST: hostname,
    KUBERNETES_SERVICE_PORT: port,
  };
  const pod = new Process(
    "bwrap",
    ["--die-with-parent", ...mounts, provided("PORTHOLE_BIN"), "serve", "--listen=127.0.0.1:0"],
    { env },
  );
  defer(() => pod.stop());
  const gateway = await Gateway.of(pod);
  await expectReached(gateway, "in-cluster", token);
  expect((await fetch(`${gateway.url}clusters/in-cluster/${POD}`)).status).toBe(401);
});

test("an idle session and an idle relay stay open between two proxies that time out", async ({
  ui,
  serve,
  cluster,
  token,
  defer,
}) => {
  // Five seconds stand for the usual sixty, with pings to match.
  const impatient = (to: string): Promise<number> =>
    nginx(`location / { proxy_pass ${to}; ${UPGRADE} ${HOST} proxy_read_timeout 5s; }`, defer);
  const file = kubeconfig({ c: { server: `http://127.0.0.1:${await impatient(cluster.server)}` } });
  const gateway = await serve([
    "--kubeconfig",
    file,
    "--relay-ping=1s",
    "--session-heartbeat=1s",
    "--session-keep-alive=1s",
  ]);
  const front = await impatient(gateway.url);
  const wire = await Wire.to(front, defer);
  const proxied = ui.at(wire.url, "c");
  await proxied.shell(token);
  await ui.enter("echo as''leep; sleep 8; echo aw''ake");
  // A page dials again when a busy gateway is slow to answer a key, so only the quiet time counts.
  await ui.shows(/^asleep$/m);
  const upgrades = wire.upgrades;
  await ui.shows(/^awake$/m);
  expect(wire.upgrades).toBe(upgrades);

  const relayed = Shell.channel(`http://127.0.0.1:${front}/clusters/c`, cluster, token, "sleep 8; echo awake");
  defer(() => relayed.close());
  await relayed.prints("awake");
});

test("the oldest API server, with only v4 and no SelfSubjectReview, gives a shell @sandbox", async ({
  ui,
  page,
  serve,
  defer,
}) => {
  const old = await Cluster.start(["--kubernetes-version", OLDEST]);
  defer(() => old.stop());
  const gateway = await serve(["--kubeconfig", old.kubeconfig]);
  const token = await old.token("test-sa");
  await page.goto(gateway.url);
  await ui.submitToken("not-the-token");
  await expect(ui.diagnosis).toContainText("Unauthorized");

  await ui.at(gateway.url).shell(token);
  await expect(ui.button(/test-ns\/test-sa\s*unverified/)).toBeVisible();
  const pid = await ui.run("echo $$");
  await ui.reload();
  expect(await ui.run("echo $$")).toBe(pid);

  await ui.enter("exit 6");
  await expect(ui.status).toHaveText("Exited with code 6");

  const offer = ["v5.channel.k8s.io", "v4.channel.k8s.io", subprotocol(token)];
  const relayed = new WebSocket(`${gateway.url}clusters/${old.name}${execPath("true")}`, offer);
  await once(relayed, "open");
  expect(relayed.protocol).toBe("v4.channel.k8s.io");
  relayed.close();
});
