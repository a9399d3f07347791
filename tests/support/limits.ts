// A gateway under a memory cap, beside a shell that must not notice, and callers who go past its limits.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import net from "node:net";
import WebSocket from "ws";
import { NAMESPACE } from "./cluster.ts";
import { test as base, expect } from "./fixtures.ts";
import type { Gateway } from "./gateway.ts";
import { bearer } from "./http.ts";
import { METRICS } from "./metrics.ts";
import { run } from "./programs.ts";
import { Shell } from "./shells.ts";

/** The most that the gateway may allocate. An allocation past it ends the process. */
export const CAP = 160 << 20;

interface Capped {
  gateway: Gateway;
  /** The route of the test namespace's pods. */
  pods: string;
  /** Fails unless the shell answers, on the socket that it started with. */
  unharmed: () => Promise<void>;
  /** Opens a connection, and sends these bytes. */
  connect: (...pieces: (string | Buffer)[]) => Promise<Raw>;
  /** The same, to another port. */
  connectTo: (port: number, ...pieces: (string | Buffer)[]) => Promise<Raw>;
  /** Opens an operations socket. */
  operations: (token: string) => Promise<Talk>;
  /** Opens a session socket, and says hello. All of them have the same secret. */
  sessions: (token: string, cluster?: string) => Promise<Talk>;
}

/** A connection, and all that it has been sent, in Latin-1. */
export interface Raw {
  socket: net.Socket;
  heard: string;
}

/** A WebSocket, and a line for each message that it has been sent and for its close. */
export interface Talk {
  socket: WebSocket;
  heard: string;
  /** Sends each of these as JSON. */
  say: (...frames: unknown[]) => void;
}

export const test = base.extend<{ capped: (...flags: string[]) => Promise<Capped> }>({
  capped: async ({ serve, cluster, token, defer }, use) =>
    use(async (...flags) => {
      // Each thread's stack and heap count against the cap, so their number must not depend on the machine.
      const threads = { TOKIO_WORKER_THREADS: "2", MALLOC_ARENA_MAX: "1" };
      const gateway = await serve([METRICS, "--log-level=warn", ...flags], threads);
      const limited = await run("prlimit", [`--pid=${gateway.process.child.pid}`, `--data=${CAP}`]);
      expect(limited.code, limited.stderr).toBe(0);
      // Not a page, which would replace a socket that the gateway dropped, or one that is only slow.
      const shell = Shell.session(gateway.url, cluster, token);
      shell.socket.on("error", () => undefined);
      defer(() => shell.close());
      await shell.prints("# ");
      const unharmed = async (): Promise<void> => {
        expect(shell.socket.readyState).toBe(WebSocket.OPEN);
        shell.type("echo =$((6 * 7))=\r");
        await shell.prints("=42=");
      };
      const connectTo: Capped["connectTo"] = async (port, ...pieces) => {
        const raw = { socket: net.connect({ port, host: "127.0.0.1", noDelay: true }), heard: "" };
        defer(() => raw.socket.destroy());
        raw.socket.on("error", () => undefined).on("data", (bytes: Buffer) => (raw.heard += bytes.toString("latin1")));
        for (const piece of pieces) await new Promise((sent) => raw.socket.write(piece, sent));
        return raw;
      };
      const talk = async (route: string, protocol: string, token: string): Promise<Talk> => {
        const socket = new WebSocket(`${gateway.url}api/${route}`, protocol, { headers: bearer(token) });
        const say = (...frames: unknown[]): void => frames.forEach((frame) => socket.send(JSON.stringify(frame)));
        const talk = { socket, heard: "", say };
        defer(() => socket.terminate());
        socket.on("message", (message) => (talk.heard += `${message}\n`));
        socket.on("close", (code, reason) => (talk.heard += `close ${code} ${reason}\n`));
        await once(
          socket.on("error", () => undefined),
          "open",
        );
        return talk;
      };
      const secret = randomUUID();
      return {
        gateway,
        pods: `/clusters/${cluster.name}/api/v1/namespaces/${NAMESPACE}/pods`,
        unharmed,
        connect: (...pieces) => connectTo(gateway.port, ...pieces),
        connectTo,
        operations: (token) => talk("operations", "v1.operations.porthole", token),
        sessions: async (token, name = cluster.name) => {
          const opened = await talk("sessions", "v1.session.porthole", token);
          opened.say({ hello: { cluster: name, secret, client: randomUUID() } });
          return opened;
        },
      };
    }),
});

export function head(line: string, ...headers: string[]): string {
  return [`${line} HTTP/1.1`, "host: localhost", ...headers, "", ""].join("\r\n");
}

export function upgrade(path: string, protocol: string, token: string): string {
  const usual = ["connection: upgrade", "upgrade: websocket", "sec-websocket-version: 13"];
  const key = `sec-websocket-key: ${Buffer.alloc(16).toString("base64")}`;
  return head(`GET ${path}`, ...usual, key, `sec-websocket-protocol: ${protocol}`, `authorization: Bearer ${token}`);
}

/** The start of a binary WebSocket frame of `length` bytes. */
export function frameStart(length: number): Buffer {
  const start = Buffer.alloc(14);
  start.set([0x82, 0xff]);
  start.writeBigUInt64BE(BigInt(length), 2);
  return start;
}

/** Waits for `text` in all that a peer has been sent. */
export function hears(peer: { heard: string }, text: string | RegExp): Promise<void> {
  return expect.poll(() => peer.heard, { intervals: [10, 50], timeout: 120_000 }).toMatch(text);
}
