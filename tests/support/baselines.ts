// The other ways to a shell, which the benchmarks run beside Porthole.

import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import path from "node:path";
import { type Cluster, NAMESPACE } from "./cluster.ts";
import { entry, subprotocol } from "./http.ts";
import { type Defer, UPGRADE, kubeconfig, kubectlProxy, nginx, scratch } from "./network.ts";
import { Process, ROOT, freePort, listen, provided } from "./programs.ts";
import { execPath } from "./shells.ts";
import type { SlowLink } from "./slow-link.ts";

/** The flags that make kubectl the holder of `token`. */
export function kubectlFlags(cluster: Cluster, token: string): string[] {
  return [
    `--kubeconfig=${kubeconfig({ one: entry(cluster) }, { token })}`,
    `--cache-dir=${scratch()}`,
    `-n=${NAMESPACE}`,
  ];
}

/** The words of `kubectl exec -it` for a shell in test-pod. */
export function kubectlShell(cluster: Cluster, token: string, ...flags: string[]): string[] {
  return [
    provided("PORTHOLE_TEST_KUBECTL"),
    ...kubectlFlags(cluster, token),
    ...flags,
    "exec",
    "-it",
    "test-pod",
    "--",
    "sh",
  ];
}

/** The milliseconds until that `command` shows a prompt. */
export async function timeToPrompt(command: string[]): Promise<number> {
  const start = performance.now();
  // script gives it a terminal.
  const kubectl = new Process("script", ["--quiet", "--flush", "--command", command.join(" "), "/dev/null"]);
  while (!kubectl.stdout.includes("#")) await once(kubectl.child.stdout!, "data");
  const time = performance.now() - start;
  kubectl.child.stdin?.write("exit\n");
  await kubectl.ended;
  return time;
}

/** `kubectl proxy`, which lets exec through. */
export function kubectlRelay(cluster: Cluster, token: string, defer: Defer): Promise<[string, Process]> {
  return kubectlProxy([...kubectlFlags(cluster, token), "--reject-paths=^$"], defer);
}

/** nginx as a WebSocket proxy of the API server. */
export async function nginxRelay(cluster: Cluster, defer: Defer): Promise<string> {
  return `http://127.0.0.1:${await nginx(`location / { proxy_pass ${cluster.server}; ${UPGRADE} }`, defer)}`;
}

/** The page of `ttyd kubectl exec -it`, with the renderer that Porthole uses where there is no GPU. */
export async function ttyd(cluster: Cluster, token: string, defer: Defer): Promise<string> {
  const port = await freePort();
  const exec = kubectlShell(cluster, token);
  const flags = ["--interface=127.0.0.1", `--port=${port}`, "--writable", "--check-origin", "-t", "rendererType=dom"];
  const server = new Process(provided("PORTHOLE_TEST_TTYD"), [...flags, ...exec]);
  defer(() => server.stop());
  await server.until(() => server.stderr.includes("Listening on port"));
  return `http://127.0.0.1:${port}/`;
}

/** A client of mosh with an 80×24 terminal, whose server is beyond `link` and runs `kubectl exec -it`. */
export async function mosh(cluster: Cluster, token: string, link: SlowLink, defer: Defer): Promise<Process> {
  const [server, env] = [provided("PORTHOLE_TEST_MOSH_SERVER"), { ...process.env, LC_ALL: "C.UTF-8", TERM: "xterm" }];
  const exec = kubectlShell(cluster, token);
  const started = new Process(server, ["new", "-i", "127.0.0.1", "--", ...exec], { env });
  await started.ended;
  const [, port, key] = /MOSH CONNECT (\d+) (\S+)/.exec(started.stdout) ?? [];
  defer(() => process.kill(Number(/pid = (\d+)/.exec(started.stderr)?.[1])));
  const connect = `stty cols 80 rows 24; exec ${path.dirname(server)}/mosh-client 127.0.0.1 ${await link.toUdp(Number(port))}`;
  const client = new Process("script", ["--quiet", "--flush", "--command", connect, "/dev/null"], {
    env: { ...env, MOSH_KEY: key },
  });
  defer(() => client.stop("SIGKILL"));
  return client;
}

/** A page that joins xterm.js to the exec socket of the API server at `server`, and does nothing more. */
export async function plainPage(server: string, token: string, size: object, defer: Defer): Promise<string> {
  const xterm = (file: string): string => fs.readFileSync(path.join(ROOT, "node_modules/@xterm/xterm", file), "utf8");
  const page = `<!doctype html><meta charset="utf-8"><style>${xterm("css/xterm.css")}</style><body>
    <script>${xterm("lib/xterm.js")}</script>
    <script type="module">
      const size = ${JSON.stringify(size)};
      window.term = new Terminal({ ...size, scrollback: 5000 });
      term.open(document.body);
      // Chromium opens no WebSocket to a server that asks for a certificate until it has declined once.
      await fetch("${server}/version", { mode: "no-cors", credentials: "include" });
      const socket = new WebSocket("${server}${execPath("exec sh")}", ["v4.channel.k8s.io", "${subprotocol(token)}"]);
      const send = (text) => socket.send(new TextEncoder().encode(text));
      socket.binaryType = "arraybuffer";
      socket.onopen = () => send("\\x04" + JSON.stringify({ Width: size.cols, Height: size.rows }));
      // xterm.js refuses a write while 50 MB are waiting, which could lose the prompt.
      const refused = [];
      const flush = () => {
        try {
          for (; refused.length > 0; refused.shift()) term.write(refused[0]);
        } catch {
          setTimeout(flush, 10);
        }
      };
      socket.onmessage = ({ data }) => refused.push(new Uint8Array(data, 1)) === 1 && flush();
      term.onData((keys) => send("\\0" + keys));
    </script>`;
  const site = http.createServer((_, reply) => reply.setHeader("content-type", "text/html").end(page));
  defer(() => site.close());
  return `http://127.0.0.1:${await listen(site)}/`;
}
