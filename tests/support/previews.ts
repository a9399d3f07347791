// A web app in a pod, and using its previews from the console and from outside.

import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import { text } from "node:stream/consumers";
import { type Locator, type Page, expect } from "@playwright/test";
import { type Cluster, NAMESPACE } from "./cluster.ts";
import type { Console } from "./console.ts";
import { ROOT, freePort } from "./programs.ts";

export interface App {
  pod: string;
  /** The declared port of pod-app.bash. */
  port: number;
  /** Another of the same, which the pod does not declare. */
  second: number;
  /** A port that answers, but not in HTTP. */
  other: number;
  /** A port that nothing listens on. */
  closed: number;
}

/** Starts the app, which tests may share. Its ports are free here too, since an unconfined sandbox has this machine's. */
export async function startApp(cluster: Cluster): Promise<App> {
  const [port, second, other, closed] = await Promise.all([freePort(), freePort(), freePort(), freePort()]);
  const serve = (port: number): string => `PORT=${port} nc -ll -p ${port} -e bash "$HOME/app" &`;
  const script = fs.readFileSync(`${ROOT}/tests/support/pod-app.bash`).toString("base64");
  const start = `echo ${script} | base64 -d >"$HOME/app"; nc -ll -p ${other} -e yes SSH-2.0 &`;
  const container = {
    name: "app",
    image: "localhost/bash:1",
    command: ["bash", "-c", `${start} ${serve(second)} ${serve(port)} wait`],
    ports: [
      { name: "web", containerPort: port },
      { name: "dns", containerPort: 5353, protocol: "UDP" },
    ],
  };
  const pod = await cluster.pod([], {}, { containers: [container] });
  const listening = new RegExp([port, second, other].map((port) => `(?=[^]*:${port} )`).join(""));
  await expect.poll(() => cluster.exec("netstat -ltn", pod)).toMatch(listening);
  return { pod, port, second, other, closed };
}

/** The Ports tool. */
export class Ports {
  constructor(readonly ui: Console) {}

  static async signIn(ui: Console, token: string, pod: string): Promise<Ports> {
    await ui.signIn(token, `#/${ui.cluster}/!ports/${NAMESPACE}/${pod}`);
    return new Ports(ui);
  }

  get list(): Locator {
    return this.ui.page.locator(".ports li.card");
  }

  get problem(): Locator {
    return this.ui.page.locator(".ports .problem");
  }

  async submit(port: number | string): Promise<void> {
    await this.ui.page.getByLabel("Port", { exact: true }).fill(`${port}`);
    await this.ui.page.keyboard.press("Enter");
  }

  /** The browser tab that `act` opens, once it shows the app. */
  async tab(act: () => Promise<void>): Promise<Page> {
    const [tab] = await Promise.all([this.ui.page.context().waitForEvent("page"), act()]);
    await expect(tab.getByRole("heading", { name: "The app on" })).toBeVisible();
    return tab;
  }

  open(port: number): Promise<Page> {
    return this.tab(() => this.submit(port));
  }

  /** Makes a key for the newest preview, and gives the header that carries it. */
  async key(): Promise<{ "x-porthole-key": string }> {
    const preview = this.list.first();
    const before = await preview.locator(".key").count();
    await preview.getByRole("button", { name: "New key" }).click();
    await expect(preview.locator(".key")).toHaveCount(before + 1);
    return { "x-porthole-key": /Key: ([\w-]+)/.exec(await preview.locator("pre").innerText())?.[1] ?? "" };
  }

  /** Calls the gateway as this page would, with other fields where they are given. */
  async call(token: string, fields: object): Promise<Reply> {
    const stored = await this.ui.page.evaluate((url) => sessionStorage[`porthole:${url}:accounts`], this.ui.url);
    const [{ cluster, secret }] = JSON.parse(stored);
    const body = JSON.stringify({ cluster, secret, ...fields });
    return ask(`${this.ui.url}api/previews`, { authorization: `Bearer ${token}` }, body);
  }
}

export interface Reply {
  status: number | undefined;
  headers: http.IncomingHttpHeaders;
  body: string;
}

/** Begins a request to the gateway on loopback, under the host name in `url`. */
export function begin(url: string, headers: http.OutgoingHttpHeaders, method: string): http.ClientRequest {
  const { host, port, pathname, search } = new URL(url);
  const path = pathname + search;
  return http.request({ host: "127.0.0.1", port, path, method, agent: false, headers: { host, ...headers } });
}

/** A GET or, with a body, a POST. */
export async function ask(url: string, headers: http.OutgoingHttpHeaders = {}, body?: string | Buffer): Promise<Reply> {
  const request = begin(url, headers, body === undefined ? "GET" : "POST").end(body);
  const [reply] = (await once(request, "response")) as [http.IncomingMessage];
  return { status: reply.statusCode, headers: reply.headers, body: await text(reply) };
}

/** A request and its reply that both stay open, with the app sending back what it gets. */
export async function mirror(
  origin: string,
  headers: http.OutgoingHttpHeaders,
): Promise<{ echo: (words: string) => Promise<void>; cut: Promise<unknown> }> {
  const request = begin(`${origin}mirror`, headers, "POST").on("error", () => undefined);
  request.flushHeaders();
  const [reply] = (await once(request, "response")) as [http.IncomingMessage];
  expect(reply.statusCode).toBe(200);
  let received = "";
  reply.on("data", (chunk) => (received += chunk));
  const echo = async (words: string): Promise<void> => {
    request.write(words);
    await expect.poll(() => received).toContain(words);
  };
  return { echo, cut: once(reply, "error") };
}
