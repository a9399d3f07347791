// A link with distance and a speed limit.

import dgram from "node:dgram";
import { once } from "node:events";
import net from "node:net";
import type { Defer } from "./network.ts";
import { listen } from "./programs.ts";

/** The most bytes of one connection that are on their way in one direction. */
const IN_FLIGHT = 512 * 1024;

export class SlowLink {
  /** How many bytes it has carried, both ways. */
  bytes = 0;
  /** For each direction, when it has sent all that it was given. */
  readonly #free = { up: 0, down: 0 };

  constructor(
    readonly roundTripMs: number,
    readonly bitsPerSecond: number,
    readonly defer: Defer,
  ) {}

  /** When `length` bytes that are given to it now arrive. */
  #arrival(direction: "up" | "down", length: number): number {
    this.bytes += length;
    this.#free[direction] = Math.max(this.#free[direction], performance.now()) + (length * 8000) / this.bitsPerSecond;
    return this.#free[direction] + this.roundTripMs / 2;
  }

  #carry(from: net.Socket, to: net.Socket, direction: "up" | "down", connected: number): void {
    let [last, waiting] = [Promise.resolve(), 0];
    const later = (length: number, act: () => void): void => {
      const due = Math.max(this.#arrival(direction, length), connected + this.roundTripMs / 2);
      last = last.then(async () => {
        if (due > performance.now()) await new Promise((resolve) => setTimeout(resolve, due - performance.now()));
        act();
      });
    };
    from.on("data", (bytes: Buffer) => {
      if ((waiting += bytes.length) > IN_FLIGHT) from.pause();
      later(bytes.length, () => to.write(bytes, () => (waiting -= bytes.length) <= IN_FLIGHT && from.resume()));
    });
    from.on("end", () => later(0, () => to.end())).on("error", () => later(0, () => to.destroy()));
  }

  /** A port that leads to the TCP `port`. A new connection takes a round trip. */
  async to(port: number): Promise<number> {
    const server = net.createServer({ noDelay: true, allowHalfOpen: true }, (near) => {
      const far = net.connect({ port, host: "127.0.0.1", noDelay: true, allowHalfOpen: true });
      this.defer(() => (near.destroy(), far.destroy()));
      this.#carry(near, far, "up", performance.now() + this.roundTripMs);
      this.#carry(far, near, "down", 0);
    });
    this.defer(() => server.close());
    return listen(server);
  }

  /** The same for one client of a UDP `port`. */
  async toUdp(port: number): Promise<number> {
    const socket = dgram.createSocket("udp4").bind(0, "127.0.0.1");
    let [client, isOpen] = [0, true];
    socket.on("message", (bytes, from) => {
      const isUp = from.port !== port;
      if (isUp) client = from.port;
      const wait = this.#arrival(isUp ? "up" : "down", bytes.length) - performance.now();
      setTimeout(() => isOpen && socket.send(bytes, isUp ? port : client, "127.0.0.1"), wait);
    });
    this.defer(() => ((isOpen = false), socket.close()));
    await once(socket, "listening");
    return socket.address().port;
  }
}
