// HTTP/2, and the closes for bad frames.

import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import http2 from "node:http2";
import WebSocket from "ws";
import { expect, test } from "../support/fixtures.ts";
import { bearer, entry, subprotocol } from "../support/http.ts";
import { certificate, kubeconfig } from "../support/network.ts";
import { listen } from "../support/programs.ts";

const PODS = "api/v1/namespaces/test-ns/pods";

test.describe("over TLS", () => {
  test.use({ ignoreHTTPSErrors: true });

  test("requests to a cluster that hangs delay no other's", async ({ ui, page, serve, cluster, token, defer }) => {
    let waiting = 0;
    const hanging = http.createServer((request, response) => {
      if (request.url?.endsWith("/pods")) waiting++;
      else response.end(JSON.stringify({ status: { userInfo: { username: "ann" } } }));
    });
    defer(() => hanging.close().closeAllConnections());
    const hung = { server: `http://127.0.0.1:${await listen(hanging)}` };
    const { cert, key } = await certificate();
    const config = kubeconfig({ [cluster.name]: entry(cluster), hung });
    ui = ui.at((await serve(["--kubeconfig", config, "--tls-cert", cert, "--tls-key", key])).url);
    await ui.shell(token);
    const get = (name: string): string =>
      `fetch("clusters/${name}/${PODS}", ${JSON.stringify({ headers: bearer(token) })})`;
    for (let count = 0; count < 10; count++) await page.evaluate(`void ${get("hung")}.catch(() => {})`);
    await expect.poll(() => waiting).toBe(10);
    expect(await page.evaluate(`${get(cluster.name)}.then((reply) => reply.status)`)).toBe(200);
    await ui.reload();
    expect(await ui.run("echo still")).toBe("still");
  });
});

test("the page cancels what it asked of a cluster that hangs", async ({ ui, page, serve, cluster, token, defer }) => {
  const waiting = new Set<http.IncomingMessage>();
  const hanging = http.createServer((request, response) => {
    if (request.url?.endsWith("/selfsubjectreviews"))
      return void response.end(JSON.stringify({ status: { userInfo: { username: "ann" } } }));
    waiting.add(request);
    response.on("close", () => waiting.delete(request));
  });
  defer(() => hanging.close().closeAllConnections());
  const hung = { server: `http://127.0.0.1:${await listen(hanging)}` };
  ui = ui.at((await serve(["--kubeconfig", kubeconfig({ [cluster.name]: entry(cluster), hung })])).url);
  await ui.signIn(token, `#/${cluster.name}/test-ns`);
  await page.goto(`${ui.url}#/hung/first`);
  await ui.submitToken("any-token");
  for (const namespace of ["first", "a", "b", "c", "d"]) {
    await page.goto(`${ui.url}#/hung/${namespace}`);
    await expect.poll(() => [...waiting].map(({ url }) => url).join()).toContain(`/namespaces/${namespace}/pods`);
  }
  await page.goto(`${ui.url}#/${cluster.name}/test-ns`);
  await expect(page.getByRole("link", { name: "test-pod", exact: true })).toBeVisible();
  await expect.poll(() => [...waiting].map(({ url }) => url)).toEqual([]);
});

test("each HTTP/2 stream counts as a connection, and a stop ends them", async ({ serve, cluster, defer }) => {
  const { token } = await cluster.userWith("pods-live");
  const { ca, cert, key } = await certificate();
  const gateway = await serve(["--max-connections-per-user=3", "--tls-cert", cert, "--tls-key", key]);
  const client = http2.connect(gateway.url, { ca: fs.readFileSync(ca) }).on("error", () => undefined);
  defer(() => client.destroy());
  const streams: http2.ClientHttp2Stream[] = [];
  const watch = async (): Promise<Record<string, unknown>> => {
    const stream = client.request({
      ":path": `/clusters/${cluster.name}/${PODS}?watch=1&resourceVersion=0`,
      ...bearer(token),
    });
    streams.push(stream.on("error", () => undefined).resume());
    return (await once(stream, "response"))[0];
  };
  for (let count = 0; count < 3; count++) expect((await watch())[":status"]).toBe(200);
  expect(await watch()).toMatchObject({ ":status": 429, "retry-after": "1", "x-porthole-source": "limit" });
  streams[0]?.close(http2.constants.NGHTTP2_CANCEL);
  await expect.poll(async () => (await watch())[":status"]).toBe(200);
  expect(await gateway.process.stop()).toBe(0);
  expect(gateway.log).not.toContain("stopped with connections open");
});

test("every close for a bad frame has a code and a reason", async ({ gateway, cluster, token }) => {
  const exec = `clusters/${cluster.name}/${PODS}/test-pod/exec?command=cat&stdin=true&stdout=true`;
  const [sessions, operations, relay] = [
    ["api/sessions", "v1.session.porthole"],
    ["api/operations", "v1.operations.porthole"],
    [exec, "v5.channel.k8s.io"],
  ] as const;
  const unmasked = (socket: WebSocket) => socket.send("x", { mask: false });
  const notUtf8 = (socket: WebSocket) => socket.send(Uint8Array.of(0xff), { binary: false });
  for (const [[path, protocol], send, code, words] of [
    [sessions, unmasked, 1008, "WebSocket protocol"],
    [sessions, notUtf8, 1008, "UTF-8"],
    [sessions, (socket: WebSocket) => socket.send("{"), 1008, "hello"],
    [operations, unmasked, 1002, "WebSocket protocol"],
    [operations, (socket: WebSocket) => socket.send("{"), 1007, "an id and a request"],
    [operations, (socket: WebSocket) => socket.send(Uint8Array.of(1)), 1007, "start with an id"],
    [relay, unmasked, 1002, "WebSocket protocol"],
    [relay, notUtf8, 1007, "UTF-8"],
  ] as const) {
    const socket = new WebSocket(gateway.url + path, [protocol, subprotocol(token)]);
    await once(socket, "open");
    send(socket);
    const [closed, reason] = await once(socket, "close");
    expect([closed, `${reason}`], path).toEqual([code, expect.stringContaining(words)]);
  }
});
