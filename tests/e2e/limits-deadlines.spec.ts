// Callers, clusters and replicas that take too long or send too much, under a memory cap.

import { once } from "node:events";
import http from "node:http";
import { WebSocket, WebSocketServer } from "ws";
import { type Cluster, NAMESPACE, unique } from "../support/cluster.ts";
import { expect } from "../support/fixtures.ts";
import { bearer, entry, send } from "../support/http.ts";
import { type Raw, head, hears, test, upgrade } from "../support/limits.ts";
import { metric, metricsUrl } from "../support/metrics.ts";
import { type Defer, certificate, kubeconfig } from "../support/network.ts";
import { Process, freePort, listen, provided } from "../support/programs.ts";
import { peerFlags } from "../support/replicas.ts";
import { execPath } from "../support/shells.ts";

/** A loopback port that ignores whoever connects, as a firewall does: its queue is full, and it accepts nothing. */
async function deafPort(defer: Defer): Promise<number> {
  const script = `import signal, socket
server = socket.create_server(("127.0.0.1", 0), backlog=0)
queued = socket.create_connection(server.getsockname())
print(server.getsockname()[1], flush=True)
signal.pause()`;
  const holder = new Process(provided("PORTHOLE_TEST_PYTHON"), ["-c", script]);
  defer(() => holder.stop());
  await holder.until(() => holder.stdout.endsWith("\n"));
  return Number(holder.stdout);
}

/** The flag for a gateway on `cluster`, on "odd" and "busy", which `server` stands in for, and on "deaf". */
async function beside(cluster: Cluster, server: http.Server, defer: Defer): Promise<string> {
  const odd = { server: `http://127.0.0.1:${await listen(server)}` };
  defer(() => server.close().closeAllConnections());
  const deaf = { server: `http://127.0.0.1:${await deafPort(defer)}` };
  return `--kubeconfig=${kubeconfig({ [cluster.name]: entry(cluster), odd, busy: odd, deaf })}`;
}

function closes({ socket }: Raw): Promise<void> {
  return expect.poll(() => socket.destroyed, { timeout: 120_000, intervals: [100] }).toBe(true);
}

test("whoever is waited for has a deadline", async ({ capped, serve, gateway: lone, cluster, defer }) => {
  const [files, peerPort, { token }] = await Promise.all([
    certificate("DNS:porthole-peer"),
    freePort(),
    cluster.userWith("files"),
  ]);
  const peers = [`127.0.0.1:${peerPort}`];
  // It refuses guesses, and answers nothing else.
  const server = http.createServer(({ headers }, reply) => {
    if (headers.authorization?.startsWith("Bearer guess")) reply.writeHead(401).end();
  });
  const { gateway, connect, connectTo, operations, sessions, unharmed } = await capped(
    await beside(cluster, server, defer),
    ...peerFlags(files, peerPort, peers),
  );
  // The gateway knows of this replica only because it has called.
  const replica = await serve(peerFlags(files, 0, peers));
  await expect.poll(() => replica.log, { intervals: [25] }).toContain('"looked for peers","found":1');
  const ticket = `/api/downloads/${/"replica":"(\w+)"/.exec(replica.log)?.[1]}${"0".repeat(32)}`;
  replica.process.child.kill("SIGSTOP");
  defer(() => replica.process.child.kill("SIGCONT"));

  const post = (path: string): string => head(`POST ${path}`, `authorization: Bearer ${token}`, "content-length: 2");
  const review = `/clusters/${cluster.name}/apis/authorization.k8s.io/v1/selfsubjectaccessreviews`;
  const unfinished = [
    ["GET / HTTP/1.1\r\n", /408 [^]*a request's headers must arrive within 30s/],
    [post(review), /413 [^]*64 KiB, and arrive within 30 s/],
    [post("/api/debug"), /413 [^]*4 KiB, and arrive within 30 s/],
    [post("/api/sign-in/any/start"), /400 [^]*64 KiB of JSON within 10 s/],
    [post("/api/previews"), /400 [^]*4 KiB of JSON within 10 s/],
    [post("/api/handles"), /502 [^]*the token did not arrive, or the cluster did not judge it, in 30 seconds/],
    [upgrade("/api/sessions", "v1.session.porthole", token), "no hello came within 5 seconds"],
    [upgrade("/api/operations", "v1.operations.porthole", token), "a socket must start an operation within 10s"],
  ] as const;
  const testPod = { cluster: cluster.name, namespace: NAMESPACE, pod: "test-pod" };
  const others = {
    async "a lone gateway, which reads this body itself"() {
      await hears(await connectTo(lone.port, post("/api/previews")), "4 KiB of JSON within 10 s");
    },
    async "a TLS handshake, and a connection that asks nothing"() {
      // The start of the longest record, from more callers than the lobby holds.
      const record = Buffer.concat([Buffer.from([0x16, 3, 1, 0x40, 0]), Buffer.alloc(16_000)]);
      for (let count = 0; count < 520; count++) await connectTo(peerPort, record);
      for (const raw of [await connectTo(peerPort, record), await connect()]) {
        await closes(raw);
        expect(raw.heard).toBe("");
      }
      expect(await metric(gateway, "porthole_lobby_evictions_total")).toBeGreaterThan(0);
    },
    async "scrapes that take every turn"() {
      const port = Number(new URL(metricsUrl(gateway)).port);
      const stalled = await Promise.all(Array.from({ length: 16 }, () => connectTo(port, "G")));
      expect(await metric(gateway, "porthole_sessions")).toBe(1);
      await Promise.all(stalled.map(closes));
    },
    async "a cluster that never answers"() {
      const talk = await sessions(token, "odd");
      expect(JSON.parse((await send(gateway, "/api/clusters/odd/health")).text)).toEqual({ reachable: false });
      await hears(talk, "did not answer in 20 seconds");
    },
    async "a cluster that takes no connection"() {
      const asking = await connect(head("GET /clusters/deaf/api", "authorization: Bearer patient"));
      await hears(asking, /502 [^]*no connection was made within 10s/);
    },
    async "a cluster that never begins its reply"() {
      const asking = await connect(head("GET /clusters/odd/api", "authorization: Bearer patient"));
      await hears(asking, /502 [^]*no reply came within 65s/);
    },
    async "a browser that answers no ping"() {
      const socket = new WebSocket(`${gateway.url}api/operations`, "v1.operations.porthole", {
        headers: bearer(token),
        autoPong: false,
      });
      let pings = 0;
      socket.on("ping", () => pings++);
      await once(socket, "open");
      socket.send(JSON.stringify([1, { Start: [testPod, { List: "/" }] }]));
      await once(socket, "close");
      // One in 20 seconds, for 90.
      expect(pings).toBe(5);
    },
    async "new tokens that wait for a turn"() {
      // Each connection always has a next request. At 50 a second, the last of 400 would wait for 8.
      const guess = (): string => head("GET /clusters/busy/api", `authorization: Bearer ${unique("guess")}`);
      const guesses = (): string => Array.from({ length: 10 }, guess).join("");
      const guessers = await Promise.all(Array.from({ length: 400 }, () => connect(guesses())));
      const refusal = /429 [^]*the cluster has just refused too many tokens, so this new one was not tried/;
      await expect.poll(() => guessers.some(({ heard }) => refusal.test(heard)), { timeout: 120_000 }).toBe(true);
      for (const { socket } of guessers) socket.destroy();
    },
    async "a download that no browser comes for"() {
      const file = `/tmp/${unique("unwanted")}`;
      await cluster.exec(`echo small >${file}`);
      const talk = await operations(token);
      talk.say([1, { Start: [testPod, { Download: file }] }]);
      await hears(talk, "The browser did not start the download.");
      expect((await send(gateway, `/${/"Ticket":"(.*?)"/.exec(talk.heard)?.[1]}`)).status).toBe(410);
    },
    async "a frozen replica, which is not taken for stopped, then or later"() {
      for (let round = 0; round < 2; round++) {
        expect((await send(gateway, ticket)).text).toContain("replica that holds this address does not answer");
      }
      await replica.process.stop("SIGKILL");
      expect((await send(gateway, ticket)).status).toBe(410);
    },
  };
  await Promise.all([
    ...unfinished.map(async ([start, words]) => hears(await connect(start), words)),
    ...Object.entries(others).map(([name, wait]) => test.step(name, wait)),
    unharmed(),
  ]);
  await unharmed();
});

test("a cluster's health is seldom asked, and what it sends is limited", async ({ capped, cluster, defer }) => {
  let healthChecks = 0;
  const server = http.createServer((request, reply) => {
    healthChecks += Number(request.url === "/version");
    if (!request.headers.authorization) return void reply.writeHead(401).end();
    if (request.method === "POST") return void reply.end('{"status":{"allowed":true,"userInfo":{"username":"ann"}}}');
    // A pod that never ends.
    const more = (): void => void reply.write(Buffer.alloc(1 << 20, " "));
    reply.on("drain", more);
    more();
  });
  // The fourth exec is the session's hang-up, which would be tried again if it broke too.
  let execs = 0;
  new WebSocketServer({ server, verifyClient: (_, done) => done(++execs < 4, 403) }).on("connection", (socket) => {
    socket.on("error", () => undefined).send(Buffer.alloc((1 << 20) + 1, 1));
  });
  const { gateway, connect, operations, sessions, unharmed } = await capped(await beside(cluster, server, defer));

  const start = performance.now();
  for (let count = 0; count < 20; count++) await send(gateway, "/api/clusters/odd/health");
  expect(healthChecks).toBeGreaterThan(0);
  expect(healthChecks).toBeLessThanOrEqual(2 + (performance.now() - start) / 3000);

  const target = { cluster: "odd", namespace: NAMESPACE, pod: "any" };
  const [tools, terminals] = [await operations("good"), await sessions("good", "odd")];
  tools.say([1, { Start: [target, { List: "/" }] }]);
  await hears(tools, "the cluster's reply is longer than the 4 MiB that the gateway reads");

  const tooLong = "the cluster sent a message longer than the 1048576 bytes that the gateway takes";
  tools.say([2, { Start: [{ ...target, container: "any" }, { List: "/" }] }]);
  await hears(tools, tooLong);
  await hears(await connect(upgrade(`/clusters/odd${execPath("true")}`, "v4.channel.k8s.io", "good")), tooLong);
  terminals.say({ open: { stream: 1, target, program: {}, size: { cols: 80, rows: 24 } } });
  await hears(terminals, new RegExp(`"ended".*"lost".*${tooLong}`));
  await unharmed();
});
