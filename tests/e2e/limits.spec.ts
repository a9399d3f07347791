// Going past the gateway's limits under a memory cap, beside a shell that must not notice.

import { once } from "node:events";
import net from "node:net";
import WebSocket from "ws";
import { NAMESPACE, unique } from "../support/cluster.ts";
import { test as base, expect } from "../support/fixtures.ts";
import type { Gateway } from "../support/gateway.ts";
import { bearer, handshakes, send } from "../support/http.ts";
import { METRICS, metric } from "../support/metrics.ts";
import { run } from "../support/programs.ts";

/** The most that the gateway may allocate. An allocation past it ends the process. */
const CAP = 160 << 20;
const LOBBY = 512;

interface Capped {
  gateway: Gateway;
  /** The route of the test namespace's pods. */
  pods: string;
  /** Fails unless the shell answers, on the socket that it started with. */
  unharmed: () => Promise<void>;
  /** Opens a connection, and sends these bytes. */
  connect: (...pieces: (string | Buffer)[]) => Promise<Raw>;
}

/** A connection, and all that it has been sent, in Latin-1. */
interface Raw {
  socket: net.Socket;
  heard: string;
}

const test = base.extend<{ capped: (...flags: string[]) => Promise<Capped> }>({
  capped: async ({ serve, cluster, ui, token, defer }, use) =>
    use(async (...flags) => {
      // Each thread's stack and heap count against the cap, so their number must not depend on the machine.
      const threads = { TOKIO_WORKER_THREADS: "2", MALLOC_ARENA_MAX: "1" };
      const gateway = await serve([METRICS, "--log-level=warn", ...flags], threads);
      const limited = await run("prlimit", [`--pid=${gateway.process.child.pid}`, `--data=${CAP}`]);
      expect(limited.code, limited.stderr).toBe(0);
      const [own, sockets] = [ui.at(gateway.url), await handshakes(ui.page)];
      await own.shell(token);
      const socket = sockets.findLast(({ url }) => url.endsWith("/api/sessions"));
      const unharmed = async (): Promise<void> => {
        expect(await own.run("echo $((6 * 7))")).toBe("42");
        expect(socket?.closed).toBe(false);
      };
      const connect = async (...pieces: (string | Buffer)[]): Promise<Raw> => {
        const raw = { socket: net.connect({ port: gateway.port, host: "127.0.0.1", noDelay: true }), heard: "" };
        defer(() => raw.socket.destroy());
        raw.socket.on("error", () => undefined).on("data", (bytes: Buffer) => (raw.heard += bytes.toString("latin1")));
        for (const piece of pieces) await new Promise((sent) => raw.socket.write(piece, sent));
        return raw;
      };
      return { gateway, unharmed, connect, pods: `/clusters/${cluster.name}/api/v1/namespaces/${NAMESPACE}/pods` };
    }),
});

function head(line: string, ...headers: string[]): string {
  return [`${line} HTTP/1.1`, "host: localhost", ...headers, "", ""].join("\r\n");
}

function upgrade(path: string, protocol: string, token: string): string {
  const usual = ["connection: upgrade", "upgrade: websocket", "sec-websocket-version: 13"];
  const key = `sec-websocket-key: ${Buffer.alloc(16).toString("base64")}`;
  return head(`GET ${path}`, ...usual, key, `sec-websocket-protocol: ${protocol}`, `authorization: Bearer ${token}`);
}

/** The start of a binary WebSocket frame of `length` bytes. */
function frameStart(length: number): Buffer {
  const start = Buffer.alloc(14);
  start.set([0x82, 0xff]);
  start.writeBigUInt64BE(BigInt(length), 2);
  return start;
}

function hears(raw: Raw, text: string): Promise<void> {
  return expect.poll(() => raw.heard, { intervals: [10, 50] }).toContain(text);
}

test("what is too long is refused at once, in words", async ({ capped, cluster, token }) => {
  const { gateway, pods, connect, unharmed } = await capped();
  await hears(await connect("GET / HTTP/1.1\r\nx: ".padEnd(128 << 10, "x")), "431 Request Header Fields Too Large");
  expect((await send(gateway, pods, bearer("x".repeat((32 << 10) + 1)))).text).toMatch(/token.*32/);

  const review = `/clusters/${cluster.name}/apis/authorization.k8s.io/v1/selfsubjectaccessreviews`;
  for (const [path, kibibytes] of [
    [review, 64],
    ["/api/sign-in/any/start", 64],
    ["/api/debug", 4],
    ["/api/previews", 4],
  ] as const) {
    const endless = head(`POST ${path}`, `authorization: Bearer ${token}`, `content-length: ${2 ** 40}`);
    await hears(await connect(endless, Buffer.alloc(kibibytes * 1024 + 1)), `${kibibytes} KiB`);
  }

  const exec = `${pods}/test-pod/exec?command=sleep&command=60&stdin=1&stdout=1`;
  for (const [path, protocol, words] of [
    ["/api/sessions", "v1.session.porthole", "--session-max-frame"],
    ["/api/operations", "v1.operations.porthole", "a message may have 262148 bytes"],
    [exec, "v5.channel.k8s.io", "a message may have 33554432 bytes"],
  ] as const) {
    await hears(await connect(upgrade(path, protocol, token), frameStart(2 ** 40)), words);
  }
  await unharmed();
});

test("strangers who never finish cannot fill the memory, or keep anyone out", async ({ capped, cluster }) => {
  const { token } = await cluster.userWith("pods-live");
  const { gateway, pods, connect, unharmed } = await capped();
  const watch = await connect(head(`GET ${pods}?watch=1&resourceVersion=0`, `authorization: Bearer ${token}`));
  await hears(watch, "200 OK");
  // A proxy sends one user's request after another's on the same connection.
  const reused = await connect(head(`GET ${pods}/test-pod`, `authorization: Bearer ${token}`));
  await hears(reused, "200 OK");
  reused.socket.write(
    head("POST /api/debug", "authorization: Bearer guess", "content-length: 1", "expect: 100-continue"),
  );
  await hears(reused, "100 Continue");

  for (let count = 0; count < LOBBY; count++) await connect("G");
  await hears(reused, "503 Service Unavailable");

  // Held whole, either of these floods would pass the cap.
  const endlessBody = Buffer.from(head("POST /api/sign-in/any/start", "content-length: 65536") + "x".repeat(65535));
  const endlessHead = Buffer.from("GET / HTTP/1.1\r\nx: ".padEnd(127 << 10, "x"));
  for (let count = 0; count < 900; count++) await Promise.all([connect(endlessHead), connect(endlessBody)]);
  const [hello, most] = [upgrade("/api/operations", "v1.operations.porthole", "guess"), Buffer.alloc(255 << 10)];
  for (let count = 0; count < 700; count++) {
    const { socket, heard } = await connect(hello, frameStart(256 << 10), most);
    if (!heard) await once(socket, "data");
  }
  expect(await metric(gateway, "porthole_lobby_evictions_total")).toBeGreaterThan(LOBBY);

  const dribbled = await connect(...upgrade("/api/socket-check", "none", "none"));
  await hears(dribbled, "101 Switching Protocols");
  expect((await send(gateway, pods, bearer(token))).status).toBe(200);
  expect(watch.socket.readableEnded || watch.socket.destroyed).toBe(false);
  await unharmed();
});

test("a flood of bad tokens is paced, and passes by those who have signed in", async ({ capped, cluster, token }) => {
  const { gateway, pods, unharmed } = await capped();
  const renewed = await cluster.token("test-sa", "--duration=2h");
  const [start, replies] = [performance.now(), [] as string[]];
  let enough = false;
  const guesser = async (): Promise<void> => {
    for (let count = 0; count < 100 && !enough; count++) {
      const { status, headers } = await send(gateway, pods, bearer(unique("guess")));
      replies.push(`${status} ${headers["x-porthole-source"]}`);
    }
  };
  const flood = Promise.all(Array.from({ length: 450 }, guesser));
  try {
    // By then the burst is spent. Only on a machine that outruns the pace are some refused.
    await expect.poll(() => replies.length, { timeout: 120_000, intervals: [50] }).toBeGreaterThan(150);
    for (const good of [token, renewed]) expect((await send(gateway, pods, bearer(good))).status).toBe(200);
    await unharmed();
  } finally {
    enough = true;
    await flood;
  }
  const tried = replies.filter((reply) => reply !== "429 sign-in-busy");
  expect(new Set(tried)).toEqual(new Set(["401 cluster"]));
  expect(tried.length).toBeLessThanOrEqual(100 + (performance.now() - start) / 20);
});

test("one user's connections are limited, and so are everyone's", async ({ capped, cluster }) => {
  const { gateway, pods, connect, unharmed } = await capped("--max-connections-per-user=12", "--max-connections=20");
  /** Opens watches until one is refused. */
  const fill = async (token: string): Promise<Raw[]> => {
    const opened = [];
    while (opened.length < 20 && !opened[0]?.heard.includes("source: limit")) {
      const watch = await connect(head(`GET ${pods}?watch=1&resourceVersion=0`, `authorization: Bearer ${token}`));
      await hears(watch, "\r\n\r\n");
      opened.unshift(watch);
    }
    return opened;
  };
  const { name, token: first } = await cluster.userWith("pods-live");
  const second = await cluster.token(name, "--duration=2h");
  const [refused, ...held] = await fill(first);
  expect(held.length).toBe(12);
  await hears(refused as Raw, "one user may have 12 connections; close one, or raise --max-connections-per-user");
  await hears((await fill(second))[0] as Raw, "the gateway is at its limit of 20 connections");
  expect((await send(gateway, "/readyz")).status).toBe(200);
  await unharmed();

  for (const watch of held) watch.socket.destroy();
  await expect.poll(async () => (await send(gateway, pods, bearer(first))).status).toBe(200);
});

test("each operation counts as a connection", async ({ capped, cluster, defer }) => {
  const { gateway, unharmed } = await capped("--max-connections-per-user=12");
  const { token } = await cluster.userWith("logs");
  const socket = new WebSocket(`${gateway.url}api/operations`, "v1.operations.porthole", { headers: bearer(token) });
  defer(() => socket.terminate());
  let heard = "";
  await once(
    socket.on("message", (message) => (heard += String(message))),
    "open",
  );
  const target = { cluster: cluster.name, namespace: NAMESPACE, pod: "test-pod" };
  const follow = { Logs: { follow: true, previous: false, readable: false, resume: "" } };
  for (let id = 1; id <= 12; id++) socket.send(JSON.stringify([id, { Start: [target, follow] }]));
  await expect.poll(() => heard).toMatch(/\[12,[^[]*one user may have 12 connections/);
  await expect.poll(() => metric(gateway, "porthole_operations")).toBe(11);
  await unharmed();
});

test("a reader who stalls slows only their own command", async ({ capped, cluster, token, defer }) => {
  const { gateway, pods, unharmed } = await capped();
  const counter = `/tmp/${unique("written")}`;
  const script = `for n in $(seq 1000); do echo $n >${counter}.new; mv ${counter}.new ${counter}; dd if=/dev/zero bs=1M count=1 || exit; done`;
  const query = new URLSearchParams([...["sh", "-c", script].map((word) => ["command", word]), ["stdout", "1"]]);
  const reader = new WebSocket(new URL(`${pods}/test-pod/exec?${query}`, gateway.url), "v5.channel.k8s.io", {
    headers: bearer(token),
  });
  defer(() => reader.terminate());
  await once(reader, "open");
  reader.pause();
  const written = async (): Promise<number> => Number(await cluster.exec(`cat ${counter} || echo 0`));
  let mebibytes = 0;
  const stands = async (): Promise<boolean> => mebibytes === (mebibytes = await written()) && mebibytes > 0;
  await expect.poll(stands, { timeout: 120_000, intervals: [500] }).toBe(true);
  expect(mebibytes << 20).toBeLessThan(CAP);
  await unharmed();
  reader.resume();
  await expect.poll(written).toBeGreaterThan(mebibytes);
});
