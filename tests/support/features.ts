// Asking a gateway for each of its features, as its own page and Kubernetes clients would.

import { on, once } from "node:events";
import { WebSocket } from "ws";
import { NAMESPACE } from "./cluster.ts";
import type { Gateway } from "./gateway.ts";
import { bearer, send, subprotocol } from "./http.ts";

const secret = "s".repeat(32);

/** Sends `frames` on a new socket, and gives the first answer that matches `last`. */
async function answer(url: string, protocols: string[], frames: unknown[], last: RegExp): Promise<string> {
  const socket = new WebSocket(url, protocols);
  const answers = on(socket, "message", { close: ["close"] });
  await once(socket, "open");
  for (const frame of frames) socket.send(JSON.stringify(frame));
  for await (const [message] of answers) if (last.test(`${message}`)) return (socket.close(), `${message}`);
  throw new Error("the socket closed with no answer");
}

/** What the gateway says to each, by name. None gets as far as a process, since its pod or image does not exist. */
export async function tryEveryFeature(
  gateway: Gateway,
  cluster: string,
  token: string,
  reason?: string,
): Promise<Record<string, string>> {
  const target = { cluster, namespace: NAMESPACE, pod: "no-such-pod" };
  const headers = { ...bearer(token), ...(reason && { "x-porthole-reason": encodeURIComponent(reason) }) };
  const operate = (operation: unknown): Promise<string> => {
    const frames = [...(reason ? [[1, { Reason: reason }]] : []), [1, { Start: [target, operation] }]];
    return answer(`${gateway.url}api/operations`, ["v1.operations.porthole", subprotocol(token)], frames, /"End"/);
  };
  const ask = (frames: unknown[]): Promise<string> => {
    const all = [{ hello: { cluster, secret, client: crypto.randomUUID() } }, ...frames];
    const protocols = ["v1.session.porthole", subprotocol(token)];
    return answer(`${gateway.url}api/sessions`, protocols, all, /^\{"(refused|ended|sessions)"/);
  };
  const open = (program: object, place: object = target): Promise<string> =>
    ask([{ open: { stream: 1, target: place, program: { ...program, reason }, size: { cols: 80, rows: 24 } } }]);
  const mark = "0123456789abcdef";
  const kept = { target, program: { reason }, mark, keeper: `/tmp/porthole-keeper-${mark}` };
  const post = async (route: string, body: object): Promise<string> =>
    `${(await send(gateway, route, headers, JSON.stringify(body))).headers["x-porthole-source"]}`;
  const relay = async (way: string, upgrade: string): Promise<string> => {
    const path = `/clusters/${cluster}/api/v1/namespaces/${NAMESPACE}/pods/${target.pod}/${way}`;
    const handshake = {
      connection: "upgrade",
      upgrade,
      "sec-websocket-version": "13",
      "sec-websocket-key": Buffer.alloc(16).toString("base64"),
      "sec-websocket-protocol": "v4.channel.k8s.io",
    };
    return `${(await send(gateway, path, { ...headers, ...handshake })).headers["x-porthole-source"]}`;
  };
  const both = async (way: string): Promise<string> => {
    const [first, second] = [await relay(way, "websocket"), await relay(way, "SPDY/3.1")];
    return first === second ? first : "WebSocket and SPDY differ";
  };
  return {
    shell: await open({}),
    command: await open({ command: "true" }),
    attach: await open({ attach: { stdin: true, tty: true } }),
    nodeShell: await open({ node: "no-such-node" }),
    podCopy: await open({ copy: "no-such-pod" }, { ...target, container: "app" }),
    takeUp: await ask([{ "take-up": { stream: 1, session: kept, size: { cols: 80, rows: 24 }, take: true } }]),
    logs: await operate({ Logs: { follow: false, previous: false, resume: "" } }),
    list: await operate({ List: "/" }),
    directories: await operate("Directories"),
    download: await operate({ Download: "/etc/passwd" }),
    upload: await operate({ Upload: { path: "/tmp/x", size: 0, overwrite: false } }),
    read: await operate({ Read: "/etc/passwd" }),
    save: await operate({ Save: { path: "/tmp/x", size: 0, version: "" } }),
    change: await operate({ Change: { folder: "/tmp", name: "x", change: "Delete" } }),
    mayRun: await operate("MayRun"),
    run: await operate({ Run: { pods: ["no-such-pod"], command: "true", seconds: 5 } }),
    share: await ask([{ share: { stream: 1, on: true } }, "list"]),
    watch: await ask([{ watch: { stream: 1, key: "key" } }, "list"]),
    preview: await post("/api/previews", { ...target, secret, action: "open", port: 80 }),
    debug: await post("/api/debug", { target: { ...target, pod: "test-pod" }, add: { image: "unlisted" } }),
    relayedExec: await both("exec?command=true&stdout=true"),
    relayedAttach: await both("attach?stdout=true"),
    forward: await both("portforward?ports=80"),
  };
}
