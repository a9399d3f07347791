// A gateway that keeps an audit log and recordings, and reading both.

import { randomBytes } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { text as readText } from "node:stream/consumers";
import WebSocket from "ws";
import { type Kubectl, serveClients } from "./clients.ts";
import { type Cluster, NAMESPACE } from "./cluster.ts";
import { test as base, expect } from "./fixtures.ts";
import type { Gateway } from "./gateway.ts";
import { bearer, subprotocol } from "./http.ts";
import { scratch } from "./network.ts";

export type Line = Record<string, unknown>;

/** An asciicast, read strictly. */
class Cast {
  readonly header: Line;
  readonly events: [number, string, string][];

  constructor(readonly text: string) {
    expect(text.endsWith("\n")).toBe(true);
    [this.header, ...this.events] = text
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(this.header.version).toBe(2);
    const times = this.events.map(([time]) => time);
    expect(times).toEqual(times.toSorted((a, b) => a - b));
  }

  /** The data of the events with this code. */
  of(code: "o" | "i" | "r" | "m"): string[] {
    return this.events.filter((event) => event[1] === code).map((event) => event[2]);
  }

  get output(): string {
    return this.of("o").join("");
  }
}

/** Where a test's gateways keep their log and recordings. */
export class AuditLog {
  readonly log = path.join(scratch(), "audit.jsonl");
  readonly store = path.join(scratch(), "recordings");

  flags(recording = "off", store = this.store): string[] {
    return ["--audit-log", this.log, "--recording", recording, "--recording-store", store];
  }

  /** The whole lines that have these fields. */
  lines(fields: Line = {}): Line[] {
    const text = fs.existsSync(this.log) ? fs.readFileSync(this.log, "utf8") : "";
    expect(text).not.toMatch(/eyJhbGci|ZXlKaGJH/);
    const lines = text
      .split("\n")
      .slice(0, -1)
      .map((line): Line => JSON.parse(line));
    return lines.filter((line) => expect.objectContaining(fields).asymmetricMatch(line));
  }

  /** Waits for the first line with these fields. */
  async line(fields: Line): Promise<Line> {
    await expect.poll(() => this.lines(), { intervals: [25, 100] }).toContainEqual(expect.objectContaining(fields));
    return this.lines(fields)[0] ?? {};
  }
}

interface Listed {
  recordings: (Line & { id: string })[];
  audits: string | null;
  namespaces: string[];
  next: string | null;
}

/** The routes of recordings, as one user. */
export class Library {
  constructor(
    readonly gateway: { url: string },
    readonly cluster: Cluster,
    readonly token: string,
  ) {}

  get(rest: string): Promise<Response> {
    const url = `${this.gateway.url}api/clusters/${this.cluster.name}/recordings${rest}`;
    return fetch(url, { headers: bearer(this.token) });
  }

  async list(query = ""): Promise<Listed> {
    return (await this.get(`?${query}`)).json();
  }

  async cast(id: unknown): Promise<Cast> {
    return new Cast(await (await this.get(`/${id}`)).text());
  }
}

/** Puts a finished recording into a store's folder, as a gateway would have, and gives its id. */
export function storeRecording(
  store: string,
  cluster: string,
  started: Date,
  about: object,
  events: unknown[],
): string {
  const porthole = { action: "exec", cluster, namespace: NAMESPACE, ...about };
  const stamp = started.toISOString().replace(/[-:]/g, "");
  const id = `${stamp}-${randomBytes(6).toString("hex")}_${porthole.namespace}_${"0".repeat(32)}`;
  const folder = path.join(store, cluster, id.slice(0, 8), id);
  const header = { version: 2, width: 80, height: 24, timestamp: Math.floor(+started / 1000), title: "", porthole };
  const files = { "000000000.cast": [header], "000000001.cast": events, "end.json": [{ seconds: 1, whole: true }] };
  fs.mkdirSync(folder, { recursive: true });
  for (const [name, lines] of Object.entries(files))
    fs.writeFileSync(path.join(folder, name), lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
  return id;
}

export interface Ended {
  output: string;
  /** What came on the status channel. */
  status: string;
}

/** Runs a script in a pod by the channel protocol, to its end. A refusal gives its body as the status. */
export function relayed(
  gateway: { url: string },
  cluster: Cluster,
  token: string,
  script: string,
  tty = false,
  pod = "test-pod",
): Promise<Ended> {
  const query = new URLSearchParams(tty ? "stdin=true&stdout=true&tty=true" : "stdout=true&stderr=true");
  for (const word of ["sh", "-c", script]) query.append("command", word);
  const url = `${gateway.url}clusters/${cluster.name}/api/v1/namespaces/${NAMESPACE}/pods/${pod}/exec?${query}`;
  const [socket, messages] = [new WebSocket(url, ["v4.channel.k8s.io", subprotocol(token)]), [] as Buffer[]];
  const text = (channels: number[]): string =>
    `${Buffer.concat(messages.filter(([first]) => channels.includes(first ?? 0)).map((it) => it.subarray(1)))}`;
  return new Promise((resolve, reject) => {
    socket.on("message", (message: Buffer) => messages.push(message)).on("error", reject);
    socket.on("unexpected-response", async (_, reply) => resolve({ output: "", status: await readText(reply) }));
    socket.on("close", () => resolve({ output: text([1, 2]), status: text([3]) }));
  });
}

export const test = base.extend<{ audit: AuditLog; withKubectl: (flags: string[]) => Promise<[Kubectl, Gateway]> }>({
  audit: ({}, use) => use(new AuditLog()),
  withKubectl: ({ serve, cluster, token }, use) =>
    use(async (flags) => {
      const { kubectl, gateway } = await serveClients(serve, cluster, token, flags);
      return [kubectl, gateway];
    }),
});
