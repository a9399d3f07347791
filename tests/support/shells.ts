// Processes in test-pod, as a program with no terminal reaches them over either socket protocol.

import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import { setTimeout } from "node:timers/promises";
import WebSocket from "ws";
import { percentile, report, spread } from "./bench.ts";
import { type Cluster, NAMESPACE } from "./cluster.ts";
import { subprotocol } from "./http.ts";

const STDOUT = 1;
/** The bytes before the payload of a session's data frame. */
export const DATA_HEADER = 13;
/** Those of stream 1's first input. */
const INPUT_HEADER = "\0\0\0\0\x01".padEnd(DATA_HEADER, "\0");

/** The exec route of a script in test-pod, below an API server's address. */
export function execPath(script: string, tty = true): string {
  const query = new URLSearchParams(tty ? "stdin=true&stdout=true&tty=true" : "stdout=true");
  for (const word of ["sh", "-c", script]) query.append("command", word);
  return `/api/v1/namespaces/${NAMESPACE}/pods/test-pod/exec?${query}`;
}

export class Shell extends EventEmitter<{ output: [Buffer] }> {
  /** Sends keys. */
  type: (text: string) => void = () => undefined;

  private constructor(readonly socket: WebSocket) {
    super();
  }

  /** Runs a script by the channel protocol, on whatever stands for the API server at `server`. */
  static channel(server: string, cluster: Cluster, token: string, script: string, tty = true): Shell {
    const options = { ca: cluster.ca, perMessageDeflate: false, headers: { authorization: `Bearer ${token}` } };
    const shell = new Shell(new WebSocket(server + execPath(script, tty), ["v4.channel.k8s.io"], options));
    shell.socket.on("message", (data: Buffer) => {
      if (data[0] === STDOUT && data.length > 1) shell.emit("output", data.subarray(1));
    });
    shell.type = (text) => shell.socket.send(Buffer.from(`\0${text}`));
    return shell;
  }

  /** Opens a session with a socket and a sign-in of its own. With no `command`, it is a shell. */
  static session(
    gateway: string,
    cluster: Cluster,
    token: string,
    command?: string,
    size = { cols: 80, rows: 24 },
    durable = false,
  ): Shell {
    const shell = new Shell(new WebSocket(`${gateway}api/sessions`, ["v1.session.porthole", subprotocol(token)]));
    const send = (frame: object): void => shell.socket.send(JSON.stringify(frame));
    const [secret, target] = [randomUUID(), { cluster: cluster.name, namespace: NAMESPACE, pod: "test-pod" }];
    shell.socket.on("open", () => {
      send({ hello: { cluster: cluster.name, secret, client: secret, extras: [] } });
      send({ open: { stream: 1, target, program: { command, durable }, size } });
    });
    shell.socket.on("message", (data: Buffer, binary) => {
      if (!binary) return void (/^\{"(refused|ended)"/.test(`${data}`) && shell.socket.emit("error", Error(`${data}`)));
      shell.emit("output", data.subarray(DATA_HEADER));
      send({ ack: { stream: 1, bytes: data.length - DATA_HEADER } });
    });
    let offset = 0;
    shell.type = (text) => {
      const frame = Buffer.from(INPUT_HEADER + text);
      frame.writeUInt32BE(offset, DATA_HEADER - 4);
      offset += frame.length - DATA_HEADER;
      shell.socket.send(frame);
    };
    return shell;
  }

  /** Waits for `text` in the output from now on. */
  prints(text: string): Promise<this> {
    return new Promise((resolve, reject) => {
      let tail = "";
      const look = (data: Buffer): void => {
        tail = (tail + data.subarray(-256).toString("latin1")).slice(-512);
        if (!tail.includes(text)) return;
        this.off("output", look).socket.off("error", reject);
        resolve(this);
      };
      this.on("output", look).socket.once("error", reject);
    });
  }

  /** The microseconds from a key to its echo. */
  echo(): Promise<number> {
    return new Promise((resolve) => {
      const start = performance.now();
      this.once("output", () => resolve((performance.now() - start) * 1000)).type("x");
    });
  }

  close(): void {
    this.socket.on("error", () => undefined).terminate();
  }
}

/** A script that prints "ready", and then each key. */
export const ECHOES = "stty raw -echo; printf ready; exec cat";

/** Types in all the shells in turns, key by key, then closes them. Gives each round's percentiles, in microseconds. */
export async function echoes<Name extends string>(
  shells: Record<Name, Shell>,
): Promise<Record<"p50" | "p99", Record<Name, number[]>>> {
  const all = Object.entries<Shell>(shells);
  const lists = (): Record<string, number[]> => Object.fromEntries(all.map(([name]) => [name, []]));
  const [p50, p99] = [lists(), lists()];
  for (let round = 0; round < 7; round++) {
    const times = lists();
    for (let key = 0; key < 500; key++) {
      for (const [name, shell] of [...all.slice(key % all.length), ...all.slice(0, key % all.length)]) {
        // What follows one echo, such as an acknowledgement, must not delay the next shell's.
        await setTimeout(2);
        times[name]?.push(await shell.echo());
      }
    }
    for (const [name, list] of Object.entries(times)) {
      p50[name]?.push(percentile(list, 0.5));
      p99[name]?.push(percentile(list, 0.99));
    }
  }
  for (const [name, shell] of all) {
    report(`  ${name}`, `p50 ${spread(p50[name] ?? [], "µs")}, p99 ${spread(p99[name] ?? [], "µs")}`);
    shell.close();
  }
  return { p50, p99 };
}
