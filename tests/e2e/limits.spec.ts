// Going past the limits on sizes and connections, under a memory cap.

import { once } from "node:events";
import WebSocket from "ws";
import { unique } from "../support/cluster.ts";
import { expect } from "../support/fixtures.ts";
import { bearer, send } from "../support/http.ts";
import { CAP, type Raw, frameStart, head, hears, test, upgrade } from "../support/limits.ts";
import { metricsUrl } from "../support/metrics.ts";

test("what is too long is refused at once, in words", async ({ capped, cluster, token }) => {
  const { gateway, pods, connect, connectTo, unharmed } = await capped();
  await hears(await connect("GET / HTTP/1.1\r\nx: ".padEnd(128 << 10, "x")), "431 Request Header Fields Too Large");
  const metrics = Number(new URL(metricsUrl(gateway)).port);
  await hears(await connectTo(metrics, "GET /metrics HTTP/1.1\r\nx: ".padEnd(16 << 10, "x")), "431 Request Header");
  expect((await send(gateway, pods, bearer("x".repeat((32 << 10) + 1)))).text).toMatch(/token.*32/);

  const review = `/clusters/${cluster.name}/apis/authorization.k8s.io/v1/selfsubjectaccessreviews`;
  for (const [path, kibibytes] of [
    [review, 64],
    ["/api/sign-in/any/start", 64],
    ["/api/handles", 65],
    ["/api/debug", 4],
    ["/api/previews", 4],
  ] as const) {
    const endless = head(`POST ${path}`, `authorization: Bearer ${token}`, `content-length: ${2 ** 40}`);
    await hears(await connect(endless, Buffer.alloc(kibibytes * 1024 + 1)), `${kibibytes} KiB`);
  }

  for (const [path, protocol, words] of [
    ["/api/sessions", "v1.session.porthole", "--session-max-frame"],
    ["/api/operations", "v1.operations.porthole", "a message may have 262148 bytes"],
  ] as const) {
    await hears(await connect(upgrade(path, protocol, token), frameStart(2 ** 40)), words);
  }
  await unharmed();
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
