// What the gateway lets through, and what it adds.

import { once } from "node:events";
import http from "node:http";
import zlib from "node:zlib";
import WebSocket from "ws";
import { expect, test } from "../support/fixtures.ts";
import { bearer, send, subprotocol } from "../support/http.ts";
import { behindNginx, kubeconfig } from "../support/network.ts";
import { listen, provided, run } from "../support/programs.ts";

const PODS = "api/v1/namespaces/test-ns/pods";
const CAT = `${PODS}/test-pod/exec?command=cat&stdin=true&stdout=true`;

test("no token, no access, though the kubeconfig is an administrator's", async ({ gateway, cluster, token }) => {
  const path = `/clusters/${cluster.name}/${PODS}`;
  expect(await send(gateway, path)).toMatchObject({ status: 401, headers: { "x-porthole-source": "no-token" } });
  expect((await send(gateway, path, { authorization: "Basic YTpi" })).status).toBe(401);
  expect(await send(gateway, path, bearer("wrong"))).toMatchObject({
    status: 401,
    headers: { "x-porthole-source": "cluster" },
  });
  expect((await send(gateway, path, bearer(token))).status).toBe(200);
  expect(
    (await send(gateway, path, { ...bearer("a proxy's own"), "x-porthole-authorization": `Bearer ${token}` })).status,
  ).toBe(200);
});

test("only listed routes pass, even for an administrator", async ({ gateway, cluster }) => {
  const admin = bearer(
    await cluster.kubectl(["config", "view", "--minify", "--raw", "-o", "jsonpath={.users[0].user.token}"]),
  );
  const base = `/clusters/${cluster.name}`;
  expect((await send(gateway, `${base}/api/v1//namespaces/./test-ns/%70ods`, admin)).status).toBe(200);
  const refused = { status: 403, headers: { "x-porthole-source": "route-not-allowed" } };
  for (const path of [
    "api/v1/secrets",
    `${PODS}/../secrets`,
    `${PODS}/%2e%2e%2fsecrets`,
    `${PODS}/test-pod%2Fproxy`,
    "metrics",
  ]) {
    expect(await send(gateway, `${base}/${path}`, admin), path).toMatchObject(refused);
  }
  expect(await send(gateway, `${base}/${PODS}/test-pod`, admin, undefined, "DELETE")).toMatchObject(refused);
  expect((await send(gateway, "/clusters/elsewhere/version", admin)).status).toBe(404);
  const review = `${base}/apis/authentication.k8s.io/v1/selfsubjectreviews`;
  expect((await send(gateway, review, admin, " ".repeat(65 * 1024))).status).toBe(413);
});

test("only listed headers pass, either way, and impersonation is refused aloud", async ({ serve, defer }) => {
  // A recorder stands in for the API server, which does not say what it was sent.
  const seen: http.IncomingHttpHeaders[] = [];
  const recorder = http.createServer((request, reply) => {
    if (request.url?.endsWith("/selfsubjectreviews"))
      return void reply.end(JSON.stringify({ status: { userInfo: { username: "ann" } } }));
    seen.push(request.headers);
    reply
      .writeHead(302, { location: "/elsewhere", "set-cookie": "a=b" })
      .end(`you sent ${request.headers.authorization}`);
  });
  const server = `http://127.0.0.1:${await listen(recorder)}`;
  defer(() => recorder.close());
  const gateway = await serve(["--kubeconfig", kubeconfig({ c: { server } }, { token: "the-gateways-own" })]);
  const extras = {
    cookie: "a=b",
    "x-remote-user": "root",
    "x-remote-group": "system:masters",
    "x-forwarded-for": "127.0.0.9",
  };

  const reply = await send(gateway, "/clusters/c/version", { ...bearer("the-callers"), ...extras, accept: "a/b" });
  expect(Object.keys(seen[0] ?? {}).sort()).toEqual(["accept", "authorization", "host", "user-agent"]);
  expect(seen[0]?.authorization).toBe("Bearer the-callers");
  expect([reply.headers.location, reply.headers["set-cookie"]]).toEqual([undefined, undefined]);

  const offer = ["v5.channel.k8s.io", "v1.failure.porthole", subprotocol("the-callers")];
  const [failure] = await once(new WebSocket(`${gateway.url}clusters/c/${CAT}`, offer, { headers: extras }), "message");
  expect(seen[1]).toMatchObject({ authorization: "Bearer the-callers", "sec-websocket-protocol": "v5.channel.k8s.io" });
  expect(Object.keys(seen[1] ?? {}).filter((name) => name in extras)).toEqual([]);
  expect(JSON.parse(`${failure}`)).toEqual({ kind: "cluster", status: 302, body: "you sent Bearer <token>" });

  for (const name of ["Impersonate-User", "impersonate-group", "Impersonate-Extra-Scopes"]) {
    const refused = await send(gateway, "/clusters/c/version", { ...bearer("the-callers"), [name]: "root" });
    expect(refused).toMatchObject({ status: 403, text: expect.stringContaining(name.toLowerCase()) });
  }
  expect(seen).toHaveLength(2);
  expect(gateway.log).not.toMatch(/the-callers|the-gateways-own/);
});

test("other origins and other names are refused unless allowed", async ({ serve, cluster, token }) => {
  const gateway = await serve([], { PORTHOLE_ALLOW_ORIGIN: "https://a.test,https://portal.test/" });
  const verdict = async (headers: object): Promise<unknown> =>
    (await send(gateway, "/config.json", { ...headers })).headers["x-porthole-source"];
  for (const origin of [
    "https://other.test",
    "null",
    "http://portal.test",
    "http://127.0.0.1:1",
    "https://portal.test.other.test",
  ]) {
    expect(await verdict({ origin }), origin).toBe("origin-not-allowed");
  }
  expect(await verdict({ host: "rebound.test", origin: "http://rebound.test" })).toBe("host-not-allowed");
  for (const headers of [
    { origin: gateway.url.slice(0, -1) },
    { host: "localhost:1" },
    { host: "[::1]" },
    { host: "portal.test" },
  ]) {
    expect(await verdict(headers)).toBe("gateway");
  }
  const preflight = await send(gateway, "/clusters/x/version", { origin: "https://portal.test" }, undefined, "OPTIONS");
  expect(preflight).toMatchObject({ status: 204, headers: { "access-control-allow-origin": "https://portal.test" } });

  for (const [path, protocol] of [
    [`clusters/${cluster.name}/${CAT}`, "v5.channel.k8s.io"],
    ["api/sessions", "v1.session.porthole"],
  ] as const) {
    const socket = new WebSocket(gateway.url + path, [protocol, subprotocol(token)], { origin: "https://other.test" });
    expect(`${(await once(socket, "error"))[0]}`).toContain("403");
  }
});

test("the page is compressed, cacheable, unframeable and under a strict policy", async ({ gateway }) => {
  const page = await send(gateway, "/");
  const policy = `${page.headers["content-security-policy"]}`;
  expect(policy).toMatch(
    /default-src 'none'; script-src 'self' 'wasm-unsafe-eval';.*connect-src 'self';.*frame-ancestors 'none'/,
  );
  expect((await send(gateway, "/", { "if-none-match": page.headers.etag })).status).toBe(304);

  const wasm = `/${/assets\/[^"]+\.wasm/.exec(page.text)?.[0]}`;
  const plain = await send(gateway, wasm);
  expect(plain.headers).toMatchObject({
    "content-type": "application/wasm",
    "cache-control": expect.stringContaining("immutable"),
  });
  expect(
    zlib.brotliDecompressSync((await send(gateway, wasm, { "accept-encoding": "gzip, br" })).body).equals(plain.body),
  ).toBe(true);
  expect(
    zlib.gunzipSync((await send(gateway, wasm, { "accept-encoding": "gzip, br;q=0" })).body).equals(plain.body),
  ).toBe(true);
  for (const path of ["/assets/none.js", "/../bundle/bundle.js", "/assets/../../bundle/bundle.js"]) {
    expect((await send(gateway, path)).status, path).toBe(404);
  }
});

test("it works under a base path, behind a proxy that strips Authorization", async ({
  ui,
  page,
  serve,
  token,
  defer,
}) => {
  const gateway = await serve(["--base-path", "tools/porthole/"]);
  expect((await send(gateway, "/tools/porthole/healthz")).status).toBe(200);
  expect((await send(gateway, "/tools/porthole/readyz")).status).toBe(200);
  expect((await send(gateway, "/tools/portholes")).status).toBe(404);
  const proxy = await behindNginx(new URL(gateway.url).origin, defer, `proxy_set_header Authorization "";`);
  await ui.at(`${proxy}tools/porthole`).shell(token);
  expect(page.url()).toContain("/tools/porthole/#/");
  expect(await ui.run("hostname")).toBe("test-pod");
});

test("a message in fragments arrives as one", async ({ gateway, cluster, token }) => {
  const socket = new WebSocket(`${gateway.url}clusters/${cluster.name}/${CAT}`, [
    "v4.channel.k8s.io",
    subprotocol(token),
  ]);
  let output = "";
  socket.on("message", (message: Buffer) => (output += message.subarray(1)));
  await once(socket, "open");
  socket.send(Buffer.from("\0first "), { fin: false });
  socket.send(Buffer.from("second"), { fin: true });
  await expect.poll(() => output).toBe("first second");
  socket.close();
});

test("a signal closes its sockets properly, and it exits with 0", async ({ serve, cluster, token }) => {
  const gateway = await serve();
  const socket = new WebSocket(`${gateway.url}clusters/${cluster.name}/${CAT}`, [
    "v5.channel.k8s.io",
    subprotocol(token),
  ]);
  await once(socket, "open");
  const closed = once(socket, "close");
  expect(await gateway.process.stop()).toBe(0);
  expect((await closed)[0]).toBe(1001);
  const lines = gateway.process.stderr
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(lines).toContainEqual(expect.objectContaining({ level: "INFO", message: "stopping" }));
});

test("a bad setting stops it with the cause", async ({ cluster, gateway }) => {
  const good = ["--kubeconfig", cluster.kubeconfig];
  for (const [flags, words] of [
    [["--kubeconfig", "/no/such/file"], "cannot read the kubeconfig /no/such/file"],
    [[...good, "--listen", `127.0.0.1:${gateway.port}`], "cannot listen on"],
    [[...good, "--allow-origin", "*"], "no path or wildcard"],
    [[...good, "--tls-cert", cluster.kubeconfig, "--tls-key", cluster.kubeconfig], "holds no PEM certificate"],
  ] as const) {
    const { code, stderr } = await run(provided("PORTHOLE_BIN"), ["serve", ...flags]);
    expect(stderr).toContain(words);
    expect(code).not.toBe(0);
  }
});
