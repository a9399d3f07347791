// Short visits to a gateway, each of which takes one way through it and leaves, tidily or not.

import { randomUUID } from "node:crypto";
import { on, once } from "node:events";
import { expect } from "@playwright/test";
import WebSocket from "ws";
import { type Cluster, NAMESPACE } from "./cluster.ts";
import type { Gateway } from "./gateway.ts";
import { bearer, send } from "./http.ts";
import { DATA_HEADER, Shell } from "./shells.ts";

/** More than the smallest session buffer holds. */
const FLOOD = "stty -opost; seq 20000 | cat; stty opost";
const PATIENCE_MS = 120_000;
const [stream, size] = [1, { cols: 80, rows: 24 }];

/** A socket whose messages are read in order. */
class Line {
  readonly #messages: AsyncIterator<unknown[]>;

  private constructor(readonly socket: WebSocket) {
    this.#messages = on(socket, "message", { close: ["close"], signal: AbortSignal.timeout(PATIENCE_MS) });
  }

  static async open(url: string, protocol: string, token: string): Promise<Line> {
    const line = new Line(new WebSocket(url, protocol, { headers: bearer(token) }));
    await once(line.socket, "open");
    return line;
  }

  send(frame: unknown): void {
    this.socket.send(JSON.stringify(frame));
  }

  /** Reads until a message matches, and gives the pattern's group. A session's output is acknowledged. */
  async until(pattern: RegExp): Promise<string> {
    for (let last = ""; ;) {
      const next = await this.#messages.next();
      if (next.done) throw new Error(`the socket closed before ${pattern}, after ${last}`);
      const [data, binary] = next.value as [Buffer, boolean];
      if (binary) this.send({ ack: { stream, bytes: data.length - DATA_HEADER } });
      last = binary ? last.slice(-32) + data.subarray(DATA_HEADER) : `${data}`;
      const found = pattern.exec(last);
      if (found) return found[1] ?? "";
      if (/^\{"refused"|"End":\{"Err"/.test(last)) throw new Error(last);
    }
  }

  async drop(): Promise<void> {
    await this.#messages.return?.();
    this.socket.on("error", () => undefined).terminate();
  }
}

/** The visits, by name. `token` may exec and read logs. */
export function visits(gateway: Gateway, cluster: Cluster, token: string): Record<string, () => Promise<void>> {
  const target = { cluster: cluster.name, namespace: NAMESPACE, pod: "test-pod" };
  const server = `${gateway.url}clusters/${cluster.name}`;

  const signIn = async (secret = randomUUID()): Promise<Line> => {
    const line = await Line.open(`${gateway.url}api/sessions`, "v1.session.porthole", token);
    line.send({ hello: { cluster: cluster.name, secret, client: randomUUID(), extras: [] } });
    return line;
  };
  const run = (line: Line, command: string): Promise<string> => {
    line.send({ open: { stream, target, program: { command }, size } });
    return line.until(/^\{"attached".*"id":"([^"]+)"/);
  };
  const start = async (operation: object): Promise<Line> => {
    const line = await Line.open(`${gateway.url}api/operations`, "v1.operations.porthole", token);
    line.send([
      1,
      { Start: [{ ...target, pod: "Logs" in operation ? "api-5f6c8d7b94-m8r4t" : target.pod }, operation] },
    ]);
    return line;
  };
  const download = async (): Promise<[Line, Response]> => {
    const line = await start({ Download: "/bin/busybox" });
    return [line, await fetch(gateway.url + (await line.until(/"Ticket":"([^"]+)"/)))];
  };

  return {
    "a flood that ends": async () => {
      const line = await signIn();
      await run(line, FLOOD);
      await line.until(/^\{"closed"/);
      await line.drop();
    },
    "a flood dropped, resumed and hung up": async () => {
      const secret = randomUUID();
      const first = await signIn(secret);
      const session = await run(first, `${FLOOD}; echo done; exec cat`);
      await first.drop();
      const second = await signIn(secret);
      second.send({ resume: { stream, session, size, take: true } });
      await second.until(/done/);
      second.send({ close: { stream } });
      await second.until(/^\{"closed"/);
      await second.drop();
    },
    "a shell typed in and abandoned": async () => {
      const shell = await Shell.session(gateway.url, cluster, token).prints("# ");
      shell.type("echo $((6 * 7))x\n");
      (await shell.prints("42x")).close();
    },
    "a shared shell signed out": async () => {
      const [owner, guest] = [await signIn(), await signIn()];
      await run(owner, "echo ready; exec cat");
      owner.send({ share: { stream, on: true } });
      guest.send({ watch: { stream, key: await owner.until(/^\{"shared".*"key":"([^"]+)"/) } });
      await guest.until(/ready/);
      owner.send("sign-out");
      await owner.until(/^\{"signed-out"/);
      await Promise.all([owner.drop(), guest.drop()]);
    },
    "a followed log dropped": async () => {
      const line = await start({ Logs: { follow: true, previous: false, tail: 50, resume: "" } });
      await line.until(/"Lines"/);
      await line.drop();
    },
    "a download": async () => {
      const [line, reply] = await download();
      const acknowledge = (): void => line.send([1, "More"]);
      line.socket.on("message", acknowledge);
      acknowledge();
      await reply.arrayBuffer();
      await line.until(/"End":\{"Ok"/);
      await line.drop();
    },
    "a download dropped": async () => {
      const [line, reply] = await download();
      await reply.body?.cancel();
      await line.drop();
    },
    "a relay that ends": async () => {
      const shell = Shell.channel(server, cluster, token, `${FLOOD}; echo done`);
      await Promise.all([shell.prints("done"), once(shell.socket, "close")]);
    },
    "a relay dropped": async () => {
      (await Shell.channel(server, cluster, token, "echo ready; sleep 2").prints("ready")).close();
    },
    "a listing, and a bad token": async () => {
      const pods = `/clusters/${cluster.name}/api/v1/namespaces/${NAMESPACE}/pods`;
      expect((await send(gateway, pods, bearer(token))).status).toBe(200);
      expect((await send(gateway, pods, bearer(randomUUID()))).status).toBeGreaterThan(400);
    },
  };
}
