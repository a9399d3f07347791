// What can stand between a browser and the gateway, or serve a static site.

import fs from "node:fs";
import net from "node:net";
import path from "node:path";
import { test } from "@playwright/test";
import { unique } from "./cluster.ts";
import { Process, freePort, listen, provided, run } from "./programs.ts";

/** Has something done when the test ends. */
export type Defer = (act: () => unknown) => void;

/** A TCP proxy that fails on demand. */
export class Wire {
  url = "";
  /** Where new connections lead. */
  port = 0;
  /** How many WebSocket handshakes it has passed on. */
  upgrades = 0;
  #state: "open" | "down" | "hole" = "open";
  readonly #pairs = new Set<[net.Socket, net.Socket]>();
  /** While downloads are held, what lets each go on. */
  #held: (() => void)[] | undefined;

  static async to(port: number, defer: Defer): Promise<Wire> {
    const wire = new Wire();
    wire.port = port;
    const server = net.createServer({ noDelay: true }, (near) => wire.#carry(near));
    wire.url = `http://127.0.0.1:${await listen(server)}/`;
    defer(() => (wire.cut(), server.close()));
    return wire;
  }

  #carry(near: net.Socket): void {
    if (this.#state === "down") return void near.resetAndDestroy();
    const far = net.connect({ port: this.port, host: "127.0.0.1", noDelay: true });
    const pair: [net.Socket, net.Socket] = [near, far];
    this.#pairs.add(pair);
    for (const socket of pair) socket.on("error", () => undefined);
    if (this.#state === "hole") return void near.resume();
    near.once("data", (head) => (this.upgrades += Number(/^upgrade: websocket/im.test(head.toString()))));
    near.pipe(far).pipe(near);
    // How many bytes of a download have passed. An end that aborts one is heard by the other.
    let passed = -Infinity;
    for (const socket of pair) socket.on("error", () => passed >= 0 && pair.forEach((each) => each.destroy()));
    near.on("data", (bytes: Buffer) => bytes.includes("GET /api/downloads/") && (passed = 0));
    far.on("data", (bytes: Buffer) => {
      if (!this.#held || (passed += bytes.length) < 100_000) return;
      far.unpipe(near).pause();
      this.#held.push(() => far.pipe(near));
    });
  }

  /** Makes downloads wait after their first bytes, until `release`. */
  hold(): void {
    this.#held ??= [];
  }

  release(): void {
    for (const resume of this.#held ?? []) resume();
    this.#held = undefined;
  }

  /** How many bytes today's connections have carried, both ways. */
  get bytes(): number {
    return [...this.#pairs].reduce((sum, [near]) => sum + near.bytesRead + near.bytesWritten, 0);
  }

  /** Resets every connection. New ones work. */
  cut(): void {
    for (const socket of [...this.#pairs].flat()) socket.resetAndDestroy();
    this.#pairs.clear();
  }

  /** Resets every connection, and every new one until `restore`. */
  down(): void {
    this.#state = "down";
    this.cut();
  }

  /** Holds all bytes back, and gives the function that lets them go on. */
  stall(): () => void {
    const pairs = [...this.#pairs];
    for (const socket of pairs.flat()) socket.unpipe().pause();
    return () => pairs.forEach(([near, far]) => near.pipe(far).pipe(near));
  }

  /** Loses all bytes and tells neither end: on today's connections for good, on new ones until `restore`. */
  blackHole(): void {
    this.#state = "hole";
    for (const socket of [...this.#pairs].flat()) socket.unpipe().resume();
  }

  restore(): void {
    this.#state = "open";
  }
}

/** The lines that make nginx pass WebSockets. */
export const UPGRADE = `proxy_http_version 1.1; proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection "upgrade";`;
/** The line that makes nginx pass the page's own host. */
export const HOST = "proxy_set_header Host $http_host;";

/** Starts real nginx with these lines in its one server, and `http` before that, and gives its port. */
export async function nginx(server: string, defer: Defer, listenFlags = "", http = ""): Promise<number> {
  const [folder, port] = [scratch(), await freePort()];
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${folder};`);
  const config = `daemon off; master_process off; pid ${folder}/pid; error_log stderr; events {}
    http {
      access_log off; ${temporary.join(" ")}
      types { text/html html; text/javascript js; application/wasm wasm; application/json json; image/svg+xml svg; }
      ${http}
      server { listen 127.0.0.1:${port} ${listenFlags}; ${server} }
    }`;
  fs.writeFileSync(path.join(folder, "nginx.conf"), config);
  const running = new Process(provided("PORTHOLE_TEST_NGINX"), ["-e", "stderr", "-p", folder, "-c", "nginx.conf"]);
  defer(() => running.stop());
  await running.until(() => fs.existsSync(path.join(folder, "pid")));
  return port;
}

/** Starts nginx as a proxy of `to` that passes WebSockets and the host, with more `lines`. Gives its address. */
export async function behindNginx(to: string, defer: Defer, lines = ""): Promise<string> {
  return `http://127.0.0.1:${await nginx(`location / { proxy_pass ${to}; ${UPGRADE} ${HOST} ${lines} }`, defer)}/`;
}

/** Starts `kubectl proxy` with these flags. Gives its origin, and the process. */
export async function kubectlProxy(flags: string[], defer: Defer): Promise<[string, Process]> {
  const proxy = new Process(provided("PORTHOLE_TEST_KUBECTL"), ["proxy", "--port=0", ...flags]);
  defer(() => proxy.stop());
  await proxy.until(() => proxy.stdout.includes("\n"));
  return [`http://${proxy.stdout.trim().split(" ").at(-1)}`, proxy];
}

/** A new folder that lasts as long as the test's results. */
export function scratch(): string {
  const folder = test.info().outputPath(unique("scratch"));
  fs.mkdirSync(folder, { recursive: true });
  return folder;
}

export interface Certificate {
  ca: string;
  cert: string;
  key: string;
}

/** The files of a CA, which is new unless it is `sibling`'s, and of a certificate from it for these names. */
export async function certificate(names = "IP:127.0.0.1", sibling?: Certificate): Promise<Certificate> {
  const folder = scratch();
  const make = async (name: string, ...flags: string[]): Promise<void> => {
    const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", `${name}.key`];
    const args = ["req", "-x509", ...key, "-subj", `/CN=${name}`, "-out", `${name}.crt`, ...flags];
    const { code, stderr } = await run("openssl", args, { cwd: folder });
    if (code !== 0) throw new Error(stderr);
  };
  if (sibling) fs.cpSync(path.dirname(sibling.ca), folder, { recursive: true });
  else await make("ca", "-addext", "keyUsage=keyCertSign");
  const extensions = ["-addext", "basicConstraints=CA:FALSE", "-addext", `subjectAltName=${names}`];
  await make("leaf", "-CA", "ca.crt", "-CAkey", "ca.key", ...extensions);
  return { ca: `${folder}/ca.crt`, cert: `${folder}/leaf.crt`, key: `${folder}/leaf.key` };
}

/** Writes a kubeconfig with a context for each cluster, all of one user, and gives its path. */
export function kubeconfig(clusters: Record<string, object>, user: object = {}): string {
  const file = path.join(scratch(), "kubeconfig");
  const config = {
    apiVersion: "v1",
    kind: "Config",
    "current-context": Object.keys(clusters)[0],
    clusters: Object.entries(clusters).map(([name, cluster]) => ({ name, cluster })),
    contexts: Object.keys(clusters).map((name) => ({ name, context: { cluster: name, user: "user" } })),
    users: [{ name: "user", user }],
  };
  fs.writeFileSync(file, JSON.stringify(config));
  return file;
}
