// The worst that one user can do to a gateway of 1 GiB, while another types.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import { setTimeout } from "node:timers/promises";
import WebSocket from "ws";
import { percentile, report } from "../support/bench.ts";
import { Cluster, NAMESPACE } from "../support/cluster.ts";
import { expect, test as base } from "../support/fixtures.ts";
import { bearer, entry } from "../support/http.ts";
import { kubeconfig, scratch } from "../support/network.ts";
import { idleWorkload } from "../support/pods.ts";
import { mirror, startApp } from "../support/previews.ts";
import { descendants } from "../support/processes.ts";
import { run } from "../support/programs.ts";
import { ECHOES, Shell, execPath } from "../support/shells.ts";

const SECONDS = 15;
/** Lines with a colour and 15 marks in each cell. */
const COSTLY = `m=$(printf '\\314\\201%.0s' $(seq 15)); l=$(for x in $(seq 250); do printf '\\033[38;2;1;2;%dme%s' $x $m; done); yes "$l" | head -n 3000`;
/** One line that fills the scrollback, and must all be wrapped anew at each size. */
const WRAPPED = `yes $(printf %0999d 0) | tr -d '\\n' | head -c 5000000`;

// A worker fixture gives this file a sandbox of its own, with which its shells end.
const test = base.extend<object, { ownSandbox: void }>({
  ownSandbox: [({}, use) => use(), { scope: "worker", auto: true }],
});

test("the worst that one user can do", async ({ serve, cluster, defer }) => {
  test.setTimeout(1_200_000);
  const [{ name }, app, selector] = await Promise.all([
    cluster.userWith("logs", "files", "ports", "run-on-many"),
    startApp(cluster),
    idleWorkload(cluster, defer, 100),
  ]);
  const tokens = await Promise.all([1, 2, 3, 4].map((hours) => cluster.token(name, `--duration=${hours}h`)));
  const target = (pod = "test-pod"): object => ({ cluster: cluster.name, namespace: NAMESPACE, pod });
  await cluster.exec("truncate -s 1G /tmp/large");
  // A cluster's work is done on other machines. Here the user's yields the processors, and the bystander has another.
  for (const { pid } of descendants(process.pid).slice(1))
    await run("sh", ["-c", `renice -n 19 -p $(ls /proc/${pid}/task)`]);
  const calm = await Cluster.start();
  calm.name = "calm";
  defer(() => calm.stop());
  const [token, both] = [
    await calm.token("test-sa"),
    kubeconfig({ [cluster.name]: entry(cluster), [calm.name]: entry(calm) }),
  ];

  const under = async (what: string, attack: (user: User) => Promise<unknown>): Promise<number> => {
    const kept = [`--audit-log=${scratch()}/audit`, "--recording=on", `--recording-store=${scratch()}`];
    const gateway = await serve([`--kubeconfig=${both}`, "--log-level=warn", "--max-memory=1GiB", ...kept]);
    const { pid } = gateway.process.child;
    expect((await run("prlimit", [`--pid=${pid}`, `--data=${1 << 30}`])).code).toBe(0);
    const bystanders = [
      await Shell.session(gateway.url, calm, token, ECHOES).prints("ready"),
      await Shell.channel(calm.server, calm, token, ECHOES).prints("ready"),
    ];
    const user = new User(gateway.url, cluster.name, tokens);
    const attacking = attack(user);
    const times = bystanders.map((): number[] => []);
    const typing = bystanders.map(async (shell, index) => {
      while (!user.isOver) times[index]?.push((await setTimeout(10).then(() => shell.echo())) / 1000);
    });
    await setTimeout(SECONDS * 1000);
    user.isOver = true;
    await Promise.all([attacking, ...typing]);
    expect((await fetch(`${gateway.url}healthz`)).status).toBe(200);
    const peak = Number(/VmHWM:\s*(\d+)/.exec(fs.readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) >> 10;
    const [p99 = NaN, direct = NaN] = times.map((it) => percentile(it, 0.99));
    const figure = `peak ${peak} MiB; echo p99 ${p99.toFixed(1)} ms, and ${direct.toFixed(1)} with no gateway`;
    report(what, figure, limit ? { words: `${limit.toFixed(0)} ms`, met: p99 <= limit } : undefined);
    bystanders.forEach((it) => it.close());
    user.sockets.forEach((it) => it.terminate());
    await gateway.process.stop("SIGKILL");
    await cluster.exec("killall -9 yes cat dd 2>/dev/null; true");
    return p99;
  };
  let limit = 0;
  limit = Math.max(50, 5 * (await under("nothing", () => Promise.resolve())));

  const terminals = async (user: User, count: number, command: string, rows: number): Promise<Talker> => {
    const say = await user.sessions();
    for (let stream = 1; stream <= count; stream++) {
      say({ open: { stream, target: target(), program: { command }, size: { cols: 1000, rows } } });
      await setTimeout(30);
    }
    return say;
  };
  const relay = (user: User, script: string): Promise<WebSocket> =>
    user.socket(`clusters/${cluster.name}${execPath(script)}`, "v4.channel.k8s.io");
  const attacks: Record<string, (user: User) => Promise<unknown>> = {
    "resizes full terminals without end": async (user) => {
      const say = await terminals(user, 4, `${WRAPPED}; while :; do printf .; sleep 0.02; done`, 50);
      for (let count = 0; !user.isOver; await setTimeout(1), count++)
        say({ resize: { stream: 1 + (count % 4), size: { cols: 500 + (count % 499), rows: 50 } } });
    },
    "asks for snapshots without end": async (user) => {
      const say = await terminals(user, 4, `${WRAPPED}; cat`, 50);
      for (let count = 0; !user.isOver; await setTimeout(2), count++) {
        const [stream, session] = [1 + (count % 4), user.ids[count % 4]];
        if (session) say({ resume: { stream, session, take: true, size: { cols: 1000, rows: 50 } } });
      }
    },
    "fills 64 terminals of 1,000 columns": (user) => terminals(user, 64, `${WRAPPED}; cat`, 50),
    "fills the largest terminals with the costliest output": (user) => terminals(user, 64, `${COSTLY}; cat`, 500),
    "clears the largest screens without end": (user) => terminals(user, 8, `yes "$(printf '\\033[41m\\033[2J')"`, 500),
    "relays 16 messages of 32 MiB": async (user) => {
      const message = Buffer.alloc(32 << 20);
      for (let count = 0; count < 16; count++) (await relay(user, "stty raw -echo; cat >/dev/null")).send(message);
    },
    "opens relays, and reads none": async (user) => {
      while (!user.isOver && user.sockets.length < 400) (await relay(user, "exec yes")).pause();
    },
    "follows 100 pods' logs, again and again": async (user) => {
      const say = await user.operations();
      for (let id = 1; id <= 64; id++)
        say([id, { Start: [target(selector), { Logs: { follow: true, previous: false, resume: "" } }] }]);
    },
    "starts transfers, lists and commands, and finishes none": async (user) => {
      const piece = Buffer.alloc(4 + (256 << 10));
      for (let socket = 0; socket < 8; socket++) {
        const say = await user.operations();
        for (let id = 1; id <= 16; id++) {
          const upload = { Upload: { path: `/tmp/up-${socket}-${id}`, size: 1 << 30, overwrite: true } };
          const command = { Run: { pods: ["test-pod"], command: "head -c 9999999 /dev/zero; sleep 20", seconds: 30 } };
          say([id, { Start: [target(), [upload, { Download: "/tmp/large" }, { List: "/bin" }, command][id % 4]] }]);
          piece.writeUInt32BE(id);
          for (let count = 0; id % 4 === 0 && count < 8; count++) user.sockets.at(-1)?.send(piece);
          await setTimeout(20);
        }
      }
    },
    "holds watches and previews open, with four tokens": async (user) => {
      const call = {
        cluster: cluster.name,
        secret: randomUUID(),
        action: "open",
        namespace: NAMESPACE,
        pod: app.pod,
        port: app.port,
      };
      const post = (more: object): Promise<Response> =>
        fetch(`${user.url}api/previews`, {
          method: "POST",
          headers: bearer(user.token),
          body: JSON.stringify({ ...call, ...more }),
        });
      const [{ id, origin }] = ((await (await post({})).json()) as { previews: [{ id: string; origin: string }] })
        .previews;
      const { key } = (await (await post({ action: "add-key", id, seconds: 600 })).json()) as { key: string };
      for (let count = 0; count < 128 && !user.isOver; count++)
        await mirror(`${origin}/`, { "x-porthole-key": key }).catch(String);
      const watch = `${user.url}clusters/${cluster.name}/api/v1/namespaces/${NAMESPACE}/pods?watch=1`;
      for (let count = 0; count < 600 && !user.isOver; count++)
        user.held.push(await fetch(watch, { headers: bearer(user.token) }));
    },
    "asks for opens that are denied, without end": async (user) => {
      const [say, denied] = [await user.sessions(), { ...target(), namespace: "kube-system" }];
      for (let count = 0; !user.isOver; await setTimeout(5), count++)
        say(
          { open: { stream: 1 + count, target: denied, program: {}, size: { cols: 80, rows: 24 } } },
          { detach: { stream: count } },
        );
    },
  };
  for (const [what, attack] of Object.entries(attacks)) await under(what, attack);
});

type Talker = (...frames: unknown[]) => void;

/** A signed-in user who means harm. */
class User {
  isOver = false;
  readonly sockets: WebSocket[] = [];
  readonly held: Response[] = [];
  /** The ids of their sessions. */
  readonly ids: string[] = [];
  #uses = 0;

  constructor(
    readonly url: string,
    readonly cluster: string,
    readonly tokens: string[],
  ) {}

  /** Each of their tokens in turn. */
  get token(): string {
    return this.tokens[this.#uses++ % this.tokens.length] ?? "";
  }

  /** A socket that is open, or was refused. */
  async socket(route: string, protocol: string): Promise<WebSocket> {
    // A mask of zeros spares the process that also times the echoes.
    const socket = new WebSocket(this.url + route, protocol, {
      headers: bearer(this.token),
      generateMask: (mask) => void mask.fill(0),
    });
    this.sockets.push(socket.on("error", () => undefined));
    await once(socket, "open").catch(String);
    return socket;
  }

  async operations(): Promise<Talker> {
    const socket = await this.socket("api/operations", "v1.operations.porthole");
    return (...frames) => frames.forEach((frame) => socket.send(JSON.stringify(frame)));
  }

  async sessions(): Promise<Talker> {
    const socket = await this.socket("api/sessions", "v1.session.porthole");
    const say: Talker = (...frames) => frames.forEach((frame) => socket.send(JSON.stringify(frame)));
    socket.on("message", (data: Buffer, isBinary) => {
      const id = isBinary ? undefined : /"session":\{"id":"(\w+)"/.exec(`${data}`)?.[1];
      if (id && !this.ids.includes(id)) this.ids.push(id);
    });
    say({ hello: { cluster: this.cluster, secret: randomUUID(), client: randomUUID() } });
    return say;
  }
}
