// One user's share of the memory, the audit log and the recordings is no other's.

import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import WebSocket from "ws";
import { AuditLog } from "../support/audit.ts";
import { type Cluster, NAMESPACE, SHELL_RULES } from "../support/cluster.ts";
import { expect } from "../support/fixtures.ts";
import { bearer } from "../support/http.ts";
import { head, hears, test } from "../support/limits.ts";
import { metric } from "../support/metrics.ts";
import { scratch } from "../support/network.ts";

/** One user's share of it is 24 MiB. */
const SMALL = "--max-memory=128MiB";
const FULL = "one user may hold 24 MiB of the gateway's memory";

function open(cluster: Cluster, stream: number, command = "cat", size = { cols: 80, rows: 24 }): object {
  const target = { cluster: cluster.name, namespace: NAMESPACE, pod: "test-pod" };
  return { open: { stream, target, program: { command }, size } };
}

test("a user's scrollback is shed, then their new work is refused, and nothing ends", async ({ capped, cluster }) => {
  const [{ gateway, sessions, unharmed }, ann] = await Promise.all([capped(SMALL), cluster.user(SHELL_RULES)]);
  const counted = (): Promise<number> => metric(gateway, "porthole_counted_bytes");
  const talk = await sessions(ann.token);
  const flood = `yes $(printf %0990d 0) | head -n 3000; touch /tmp/${ann.name}.$$; cat`;
  for (let stream = 1; stream <= 10; stream++) talk.say(open(cluster, stream, flood, { cols: 1000, rows: 24 }));
  await expect.poll(() => cluster.exec(`ls /tmp | grep -c ${ann.name}; true`), { timeout: 120_000 }).toBe("10\n");
  await expect.poll(counted).toBeLessThan(19 << 20);

  for (let stream = 11; stream <= 16; stream++) talk.say(open(cluster, stream, "cat", { cols: 1000, rows: 500 }));
  await hears(talk, new RegExp(`"stream":16,.*${FULL}`));
  expect(await counted()).toBeLessThan(25 << 20);
  expect(talk.heard).not.toMatch(/"ended":\{"stream":(\d|10),/);

  // There is still room to come back to a shell.
  const [session, again] = [
    /"attached":\{"stream":1,"session":\{"id":"(\w+)"/.exec(talk.heard)?.[1],
    await sessions(ann.token),
  ];
  again.say({ resume: { stream: 1, session, take: true, size: { cols: 1000, rows: 24 } } });
  await hears(again, "[Porthole dropped older lines to save memory.]");
  await unharmed();
  again.say("sign-out");
  await expect.poll(counted).toBeLessThan(1 << 20);
});

test("all of a user's tokens have one share", async ({ capped, cluster }) => {
  const [{ pods, connect, unharmed }, { name }] = await Promise.all([capped(SMALL), cluster.userWith("pods-live")]);
  const tokens = await Promise.all(["1h", "2h", "3h"].map((life) => cluster.token(name, `--duration=${life}`)));
  let [count, heard] = [0, ""];
  for (; count < 100 && !heard.includes("source: limit"); count++) {
    const watch = await connect(
      head(`GET ${pods}?watch=1&resourceVersion=0`, `authorization: Bearer ${tokens[count % 3]}`),
    );
    await hears(watch, /source: cluster|MiB/);
    heard = watch.heard;
  }
  expect([count, heard]).toEqual([49, expect.stringContaining(FULL)]);
  await unharmed();
});

test("a relayed message is passed on in pieces, whole", async ({ capped, token, defer }) => {
  const { gateway, pods, unharmed } = await capped();
  const data = randomBytes(33 << 20);
  const script = `dd iflag=fullblock bs=1M count=33 2>/dev/null | md5sum`;
  const query = new URLSearchParams([
    ...["sh", "-c", script].map((word) => ["command", word]),
    ["stdin", "1"],
    ["stdout", "1"],
  ]);
  // Held whole, these would pass the cap.
  const relays = Array.from({ length: 3 }, async () => {
    const socket = new WebSocket(new URL(`${pods}/test-pod/exec?${query}`, gateway.url), "v5.channel.k8s.io", {
      headers: bearer(token),
    });
    const peer = { heard: "" };
    defer(() => socket.terminate());
    await once(
      socket.on("message", (message) => (peer.heard += message)),
      "open",
    );
    socket.send(Buffer.concat([Buffer.of(0), data]));
    await hears(peer, createHash("md5").update(data).digest("hex"));
  });
  await Promise.all(relays);
  await unharmed();
});

test("opens that are denied keep nobody out, and take nobody's finished screen", async ({ capped, cluster, token }) => {
  const [{ sessions, unharmed }, ...strangers] = await Promise.all([
    capped("--max-sessions=3"),
    cluster.user([]),
    cluster.user([]),
  ]);
  const first = await sessions(token);
  first.say(open(cluster, 1, "echo the-result"));
  await hears(first, '{"closed":{"stream":1');
  for (const stranger of strangers) {
    const talk = await sessions(stranger.token);
    for (let stream = 1; stream <= 5; stream++) {
      talk.say(open(cluster, stream));
      await hears(talk, `{"closed":{"stream":${stream}`);
    }
    expect(talk.heard.match(/"status":403/g)).toHaveLength(5);
  }
  const [session, second] = [/"id":"(\w+)"/.exec(first.heard)?.[1], await sessions(token)];
  second.say({ resume: { stream: 1, session, take: true, size: { cols: 80, rows: 24 } } }, open(cluster, 2));
  await Promise.all([hears(second, "the-result"), hears(second, '{"attached":{"stream":2'), unharmed()]);
});

test("a user who fills their share of the audit log is refused, alone", async ({ capped, cluster, token }) => {
  const audit = new AuditLog();
  const [{ gateway, sessions }, ann] = await Promise.all([
    capped("--max-audit-per-user=64KiB", ...audit.flags()),
    cluster.user([]),
  ]);
  const talk = await sessions(ann.token);
  for (let stream = 1; stream <= 6; stream++) {
    talk.say(open(cluster, stream, "echo ".padEnd(10_000, " a")));
    await hears(talk, `{"closed":{"stream":${stream}`);
  }
  await hears(talk, /"stream":6,.*this user has had their share of the audit log/);
  const other = await sessions(token);
  other.say(open(cluster, 1));
  await hears(other, '{"attached":');
  await gateway.process.stop();
  await audit.line({ event: "dropped", reason: "over-share", user: expect.stringContaining(ann.name) });
});

test("a user who fills their share of the recordings is refused, alone", async ({ capped, cluster }) => {
  const recording = ["--recording=required", `--recording-store=${scratch()}`, "--max-recording-per-user=2MiB"];
  const [{ sessions, unharmed }, ann] = await Promise.all([capped(...recording), cluster.user(SHELL_RULES)]);
  const talk = await sessions(ann.token);
  talk.socket.on("message", (_, isData) => isData && talk.say({ ack: { stream: 1, bytes: 1 << 20 } }));
  talk.say(open(cluster, 1, "head -c 5000000 /dev/zero"));
  await hears(talk, /"stream":1,.*could not go on, because its store has had this user's share/);
  talk.say(open(cluster, 2));
  await hears(talk, /"stream":2,.*could not start, because its store has had this user's share/);
  await unharmed();
});
