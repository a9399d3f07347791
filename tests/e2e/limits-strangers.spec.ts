// What callers who have not signed in can take of a gateway under a memory cap.

import { once } from "node:events";
import { unique } from "../support/cluster.ts";
import { expect } from "../support/fixtures.ts";
import { bearer, send } from "../support/http.ts";
import { frameStart, head, hears, test, upgrade } from "../support/limits.ts";
import { metric } from "../support/metrics.ts";

const LOBBY = 512;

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
