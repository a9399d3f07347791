// Going past the limits of sessions, handles, operations and previews, under a memory cap.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import https from "node:https";
import { json } from "node:stream/consumers";
import { AuditLog } from "../support/audit.ts";
import { type Cluster, NAMESPACE, SHELL_RULES } from "../support/cluster.ts";
import { expect } from "../support/fixtures.ts";
import { bearer, send } from "../support/http.ts";
import { type Talk, hears, test, upgrade } from "../support/limits.ts";
import { metric } from "../support/metrics.ts";
import { scripted } from "../support/operations.ts";
import { idleWorkload } from "../support/pods.ts";
import { ask, mirror, startApp } from "../support/previews.ts";

const FOLLOW = { follow: true, previous: false, resume: "" };

function target(cluster: Cluster, pod = "test-pod"): object {
  return { cluster: cluster.name, namespace: NAMESPACE, pod };
}

/** Follows the logs of no pod under each number up to `last`, which costs the node nothing. */
function follow(talk: Talk, cluster: Cluster, last: number): void {
  for (let id = 1; id <= last; id++) talk.say([id, { Start: [target(cluster, "no=pod"), { Logs: FOLLOW }] }]);
}

/** A short text frame from a client. */
function textFrame(frame: unknown): Buffer {
  const text = Buffer.from(JSON.stringify(frame));
  return Buffer.from([0x81, 0x80 | text.length, 0, 0, 0, 0, ...text]);
}

test("sessions, their guests, streams and sockets are limited", async ({ capped, cluster }) => {
  const [{ connect, sessions, unharmed }, ann, bob] = await Promise.all([
    capped("--max-sessions=4", "--max-sessions-per-user=2", "--max-guests=66"),
    cluster.user(SHELL_RULES),
    cluster.user(SHELL_RULES),
  ]);
  const open = (stream: number, command = "cat", size = { cols: 80, rows: 24 }): object => ({
    open: { stream, target: target(cluster), program: { command }, size },
  });
  const [anns, bobs] = [await sessions(ann.token), await sessions(bob.token)];
  const largest = `until [ "$(stty size)" = "500 1000" ]; do sleep 0.1; done; echo cl''amped; cat`;
  anns.say(open(1), open(2, largest, { cols: 65535, rows: 65535 }), open(3));
  await hears(anns, /"stream":3,.*one user may have 2 sessions; close one, or raise --max-sessions-per-user/);
  await hears(anns, "clamped");
  bobs.say(open(1), open(2));
  await hears(bobs, /"stream":2,.*the gateway is at its limit of 4 sessions; --max-sessions raises it/);

  await hears(anns, '{"attached":{"stream":1,');
  anns.say({ share: { stream: 1, on: true } });
  await hears(anns, '{"shared":');
  const [key, guest] = [/"key":"(\w+)"/.exec(anns.heard)?.[1], await sessions(bob.token)];
  for (let stream = 1; stream <= 67; stream++) guest.say({ watch: { stream, key } });
  await hears(guest, /"stream":67,.*one socket may carry 66 streams/);
  await hears(anns, /"guests":\[("[^"]+",){65}"/);
  bobs.say({ watch: { stream: 3, key } });
  await hears(bobs, /"stream":3,.*a session may have 66 guests; --max-guests raises that/);

  const hello = { hello: { cluster: cluster.name, secret: "s".repeat(22), client: "c".repeat(22) } };
  const hasty = await connect(upgrade("/api/sessions", "v1.session.porthole", bob.token), textFrame(hello));
  const pings = Buffer.concat(Array(20_000).fill(textFrame("ping")));
  await expect.poll(() => (hasty.socket.write(pings), hasty.heard)).toContain("1024 answers are waiting");

  /** Opens sockets until one is refused, and gives how many were not, and the refusal. */
  const fill = async (token: string): Promise<[number, string]> => {
    for (let count = 0; count < 80; count++) {
      const talk = await sessions(token);
      while (!/"welcome"|"refused"/.test(talk.heard)) await once(talk.socket, "message");
      if (talk.heard.includes('"refused"')) return [count, talk.heard];
    }
    throw new Error("no socket was refused");
  };
  expect(await fill(ann.token)).toEqual([65, expect.stringContaining("one user may have 66 session sockets")]);
  expect((await fill(bob.token))[1]).toContain("one user may have 66 session sockets");
  await unharmed();
});

test("one handle too many ends that user's oldest", async ({ capped, cluster, token }) => {
  const [{ gateway, pods, unharmed }, { name }, admin] = await Promise.all([
    capped(),
    cluster.user(SHELL_RULES),
    cluster.kubectl(["config", "view", "--minify", "--raw", "-o", "jsonpath={.users[0].user.token}"]),
  ]);
  // As many runs of kubectl would take seconds.
  const mint = async (expirationSeconds: number): Promise<string> => {
    const url = `${cluster.server}/api/v1/namespaces/${NAMESPACE}/serviceaccounts/${name}/token`;
    const headers = { ...bearer(admin), "content-type": "application/json" };
    const request = https.request(url, { method: "POST", ca: cluster.ca, headers });
    const [reply] = await once(request.end(JSON.stringify({ spec: { expirationSeconds } })), "response");
    return ((await json(reply as IncomingMessage)) as { status: { token: string } }).status.token;
  };
  const trade = async (token: string): Promise<string> =>
    JSON.parse((await send(gateway, "/api/handles", {}, JSON.stringify({ cluster: cluster.name, token }))).text).handle;
  const handles = [await trade(token)];
  // A token names the second of its expiry, which must differ.
  for (let count = 0; count <= 32; count++) handles.push(await trade(await mint(3000 + count)));
  const replies = await Promise.all(handles.slice(0, 3).map((handle) => send(gateway, pods, bearer(handle))));
  expect(replies.map(({ status, headers }) => `${status} ${headers["x-porthole-source"]}`)).toEqual([
    "200 cluster",
    "401 unknown-handle",
    "200 cluster",
  ]);
  await unharmed();
});

test("operations are limited in number and size, and each refusal is audited", async ({ capped, cluster }) => {
  const audit = new AuditLog();
  const [{ gateway, operations, unharmed }, { name, token }] = await Promise.all([
    capped("--max-connections-per-user=70", ...audit.flags()),
    cluster.userWith("logs", "files", "run-on-many"),
  ]);
  const audited = (words: string): Promise<unknown> =>
    audit.line({ user: expect.stringContaining(name), reason: expect.stringContaining(words) });
  const first = await operations(token);
  follow(first, cluster, 65);
  await hears(first, /\[65,.*at most 64 logs and transfers run at once/);
  await audited("at most 64 logs and transfers");
  // Each socket is a connection too.
  const second = await operations(token);
  follow(second, cluster, 5);
  await hears(second, /\[5,.*one user may have 70 connections/);
  await audited("one user may have 70 connections");
  await expect.poll(() => metric(gateway, "porthole_operations")).toBe(68);

  for (let piece = 0; piece <= 8; piece++) first.socket.send(Buffer.from([0, 0, 0, 1, piece]));
  await hears(first, "close 1008 an upload may be 8 pieces ahead");
  await expect.poll(() => metric(gateway, "porthole_operations")).toBe(4);

  const [path, longPath] = ["/".padEnd(4096, "x"), "A path starts with / and has fewer than 4096 bytes"];
  const [run, tooMuch] = [
    { pods: ["test-pod"], command: "true", seconds: 100 },
    "a command has at most 4096 bytes, 500 pods and 3600 seconds",
  ];
  const asked = [
    [{ List: path }, longPath],
    [{ Download: path }, longPath],
    [{ Upload: { path, size: 1, overwrite: false } }, longPath],
    [{ Run: { ...run, command: "x".repeat(4097) } }, tooMuch],
    [{ Run: { ...run, pods: Array(501).fill("test-pod") } }, tooMuch],
    [{ Run: { ...run, seconds: 3601 } }, tooMuch],
    [{ Run: { ...run, command: "sleep 60", seconds: 1 } }, "Stopped after 1 s"],
    [{ Run: { ...run, command: "head -c 1000000 /dev/zero" } }, `and ${1_000_000 - (32 << 10)} more bytes`],
  ] as const;
  asked.forEach(([operation], index) => second.say([10 + index, { Start: [target(cluster), operation] }]));
  for (const [index, [, words]] of asked.entries())
    await hears(second, new RegExp(`^\\[${10 + index},.*${words}`, "m"));
  await Promise.all([audited(longPath), audited(tooMuch)]);
  await unharmed();
});

test("a folder, a line or a workload that is too large is cut, and says so @sandbox", async ({
  capped,
  cluster,
  defer,
}) => {
  const [{ operations, unharmed }, { token }, pod, selector] = await Promise.all([
    capped(),
    cluster.userWith("logs", "files"),
    scripted(cluster, "printf '%020000d\\n' 0"),
    idleWorkload(cluster, defer, 101),
  ]);
  await cluster.exec("mkdir /tmp/many && cd /tmp/many && seq 5001 | xargs touch", pod);
  const talk = await operations(token);
  talk.say(
    [1, { Start: [target(cluster, pod), { List: "/tmp/many" }] }],
    [2, { Start: [target(cluster, pod), { Logs: FOLLOW }] }],
    [3, { Start: [target(cluster, selector), { SaveLogs: FOLLOW }] }],
    [4, { Start: [target(cluster, selector), { Logs: FOLLOW }] }],
  );
  await hears(talk, '[1,{"Listing"');
  const [, entries, whole] = JSON.parse(/^\[1,\{"Listing".*/m.exec(talk.heard)?.[0] ?? "")[1].Listing;
  expect([entries.length, whole]).toEqual([5000, false]);
  await hears(talk, /"0{16000,16384} … and \d+ more bytes, in the download/);
  await hears(talk, "The selector must match from 1 to 100 pods.");
  await hears(talk, "Only the first 100 pods are shown.");
  await unharmed();
});

test("previews, their keys and their connections are limited", async ({ capped, cluster }) => {
  const limits = ["previews=2", "previews-per-user=1", "preview-keys=1", "preview-connections=2"];
  const [{ gateway, unharmed }, app, ann] = await Promise.all([
    capped(...limits.map((limit) => `--max-${limit}`), "--preview-key-life=1h"),
    startApp(cluster),
    cluster.userWith("ports"),
  ]);
  const forwards = [{ resources: ["pods/portforward"], verbs: ["get", "create"] }];
  const [bob, cat] = await Promise.all([cluster.user(forwards), cluster.user(forwards)]);
  const secret = randomUUID();
  const call = async ({ token }: { token: string }, fields: object) => {
    const body = JSON.stringify({ cluster: cluster.name, secret, ...fields });
    return JSON.parse((await send(gateway, "/api/previews", bearer(token), body)).text);
  };
  const open = { action: "open", namespace: NAMESPACE, pod: app.pod, port: app.port };
  const [{ id, origin }] = (await call(ann, open)).previews;
  expect((await call(bob, open)).previews).toHaveLength(1);
  const addKey = { action: "add-key", id, seconds: 3600 };
  const key = { "x-porthole-key": (await call(ann, addKey)).key };
  for (const [user, fields, message] of [
    [ann, { ...open, port: app.second }, "one user may have 1 previews; close one, or raise --max-previews-per-user"],
    [cat, open, "the gateway is at its limit of 2 previews; --max-previews raises it"],
    [ann, addKey, "one preview may have 1 keys; revoke one, or raise --max-preview-keys"],
    [ann, { ...addKey, seconds: 3601 }, "a key may last from 1s to 1h; --preview-key-life raises that"],
  ] as const) {
    expect(await call(user, fields)).toMatchObject({ code: 429, message });
  }
  const [held] = [await mirror(`${origin}/`, key), await mirror(`${origin}/`, key)];
  expect(await ask(`${origin}/`, key)).toMatchObject({
    status: 429,
    body: "porthole: one preview may carry 2 requests at once; --max-preview-connections raises that\n",
  });
  await held.echo("still here");
  await unharmed();
});
