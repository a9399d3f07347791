// Plain requests to the gateway, with nothing tidied on the way.

import { once } from "node:events";
import http from "node:http";
import type { Page } from "@playwright/test";
import type { Cluster } from "./cluster.ts";
import type { Gateway } from "./gateway.ts";

export interface Reply {
  status: number;
  headers: http.IncomingHttpHeaders;
  body: Buffer;
  text: string;
}

/** Sends `path` exactly as it is written. */
export async function send(
  gateway: Gateway,
  path: string,
  headers: http.OutgoingHttpHeaders = {},
  body?: string,
  method = body ? "POST" : "GET",
): Promise<Reply> {
  const request = http
    .request({ host: "127.0.0.1", port: gateway.port, path, method, headers, agent: false })
    .end(body);
  const [reply] = (await once(request, "response")) as [http.IncomingMessage];
  const bytes = Buffer.concat(await reply.toArray());
  return { status: reply.statusCode ?? 0, headers: reply.headers, body: bytes, text: bytes.toString() };
}

export function bearer(token: string): { authorization: string } {
  return { authorization: `Bearer ${token}` };
}

export function subprotocol(token: string): string {
  return `base64url.bearer.authorization.k8s.io.${Buffer.from(token).toString("base64url")}`;
}

/** A kubeconfig's entry for `cluster`. */
export function entry(cluster: Cluster): { server: string; "certificate-authority-data": string } {
  return { server: cluster.server, "certificate-authority-data": Buffer.from(cluster.ca).toString("base64") };
}

export interface Handshake {
  url: string;
  request: Record<string, string>;
  reply: Record<string, string>;
  closed: boolean;
}

/** The page's WebSocket handshakes from now on, as the browser's network layer sees them. */
export async function handshakes(page: Page): Promise<Handshake[]> {
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Network.enable");
  const [all, byId] = [[] as Handshake[], new Map<string, Handshake>()];
  const lower = (headers: object): Record<string, string> =>
    Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));
  const note = (id: string, part: Partial<Handshake>): object => Object.assign(byId.get(id) ?? {}, part);
  devtools.on("Network.webSocketCreated", ({ requestId, url }) => {
    const handshake = { url, request: {}, reply: {}, closed: false };
    all.push(handshake);
    byId.set(requestId, handshake);
  });
  devtools.on("Network.webSocketWillSendHandshakeRequest", (e) =>
    note(e.requestId, { request: lower(e.request.headers) }),
  );
  devtools.on("Network.webSocketHandshakeResponseReceived", (e) =>
    note(e.requestId, { reply: lower(e.response.headers) }),
  );
  devtools.on("Network.webSocketClosed", (e) => note(e.requestId, { closed: true }));
  return all;
}
