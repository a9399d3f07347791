// Replicas of the gateway behind real round-robin nginx.

import { expect } from "@playwright/test";
import type { Console } from "./console.ts";
import type { Gateway } from "./gateway.ts";
import { type Certificate, type Defer, HOST, UPGRADE, certificate, nginx } from "./network.ts";
import { freePort } from "./programs.ts";

/** The flags that make a gateway a replica. */
export function peerFlags({ ca, cert, key }: Certificate, port: number, peers: string[]): string[] {
  const files = [`--peer-cert=${cert}`, `--peer-key=${key}`, `--peer-ca=${ca}`];
  return [`--peer-listen=127.0.0.1:${port}`, `--peers=${peers.join()}`, ...files];
}

export class Replicas {
  private constructor(
    readonly all: [Gateway, Gateway, Gateway],
    readonly peerPorts: number[],
    readonly certificate: Certificate,
    /** The page's address at nginx. */
    readonly url: string,
  ) {}

  /** Starts three with `serve`, and nginx, which connects from 127.0.0.2. */
  static async start(serve: (flags: string[]) => Promise<Gateway>, defer: Defer): Promise<Replicas> {
    const files = await certificate("DNS:porthole-peer");
    const [all, ports] = [[] as Gateway[], [] as number[]];
    // Each is told of those before it, which learn of it when it starts.
    for (let index = 0; index < 3; index++) {
      const port = index === 0 ? await freePort() : 0;
      const peers = (index === 0 ? [port] : ports).map((port) => `127.0.0.1:${port}`);
      const replica = await serve(peerFlags(files, port, peers));
      await expect.poll(() => replica.log, { intervals: [25] }).toContain(`"looked for peers","found":${index}`);
      ports.push(Number(/"listening for peers","address":"[\d.]+:(\d+)"/.exec(replica.log)?.[1]));
      all.push(replica);
    }
    const servers = all.map(({ port }) => `server 127.0.0.1:${port};`);
    // Session sockets have a round of their own, so that each goes to the next replica.
    // Downloads go to the last, so that a test can be sure that another issued the ticket.
    const pools = `upstream pages { ${servers.join(" ")} } upstream sockets { ${servers.join(" ")} }
      ${servers.map((server, index) => `upstream only${index} { ${server} }`).join(" ")}
      map $uri $round { default pages; /api/sessions sockets; }
      map $cookie_via $chosen { "" $round; default only$cookie_via; }
      map $uri $pool { default $chosen; ~^/api/downloads/ only2; }`;
    const location = `location / { proxy_pass http://$pool; proxy_bind 127.0.0.2; proxy_buffering off;
      proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for; ${HOST} ${UPGRADE} }`;
    const port = await nginx(location, defer, "", pools);
    return new Replicas(all as Replicas["all"], ports, files, `http://127.0.0.1:${port}/`);
  }

  /** Has nginx send this browser's next connections to one replica, or with none in turn again. */
  async via(ui: Console, index?: number): Promise<void> {
    await ui.page.context().addCookies([{ name: "via", value: `${index ?? ""}`, url: this.url }]);
  }

  /** How many sessions each has started. */
  get opened(): number[] {
    return this.all.map(({ log }) => log.split('"opening a session"').length - 1);
  }
}
