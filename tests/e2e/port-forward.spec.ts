// Port-forward for Kubernetes clients, with a real Redis at one end and its own client at the other.

import { randomBytes } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import WebSocket from "ws";
import { test as base } from "../support/audit.ts";
import { serveClients } from "../support/clients.ts";
import { BUSYBOX, NAMESPACE } from "../support/cluster.ts";
import { expect } from "../support/fixtures.ts";
import { subprotocol } from "../support/http.ts";
import { inspect } from "../support/look.ts";
import { scratch } from "../support/network.ts";
import { Ports } from "../support/previews.ts";
import { Process, freePort, provided, run } from "../support/programs.ts";

/** Gathers this machine's Redis server, which is the program redis-check-rdb, with its libraries and loader. */
const GATHER = `server=$(command -v redis-check-rdb) && cp "$server" redis-server &&
  cp $(ldd "$server" | grep -o '/[^ ]*') . && mv ld-* loader`;

const test = base.extend<object, { redis: { pod: string; port: number } }>({
  redis: [
    async ({ cluster }, use) => {
      const [folder, port] = [scratch(), await freePort()];
      expect(await run("sh", ["-c", GATHER], { cwd: folder })).toMatchObject({ code: 0 });
      const start = `until [ -e /tmp/go ]; do sleep 0.1; done; cd /tmp/redis
        exec ./loader --library-path . ./redis-server --bind 127.0.0.1 --port ${port} --save ''`;
      const ports = [{ name: "redis", containerPort: port }];
      const containers = [{ name: "db", image: BUSYBOX, command: ["sh", "-c", start], ports }];
      const pod = await cluster.pod([], { labels: { db: `${port}` } }, { containers });
      cluster.keep(pod);
      await cluster.kubectl(["cp", folder, `${pod}:/tmp/redis`]);
      await cluster.exec("chmod +x /tmp/redis/* && touch /tmp/go", pod);
      await expect.poll(() => cluster.kubectl(["logs", pod])).toContain("Ready to accept connections");
      await use({ pod, port });
      await cluster.kubectl(["delete", "pod", pod, "--wait=false"]);
    },
    { scope: "worker" },
  ],
});

/** Waits until `kubectl` forwards, and gives a way to run redis-cli there. */
async function client(kubectl: Process): Promise<(args: string[], input?: string) => Promise<string>> {
  const local = (): string | undefined => /from 127\.0\.0\.1:(\d+) ->/.exec(kubectl.stdout)?.[1];
  await kubectl.until(() => local() !== undefined);
  return async (args, input) => (await run("redis-cli", ["-p", `${local()}`, ...args], { input })).stdout;
}

for (const protocol of ["websocket", "spdy"]) {
  test(`redis-cli works through kubectl and the gateway, audited, by ${protocol}`, async ({
    serve,
    cluster,
    audit,
    redis: { pod, port },
    defer,
  }) => {
    const user = await cluster.user([
      { resources: ["pods", "services"], verbs: ["get", "list"] },
      { resources: ["pods/portforward"], verbs: ["get", "create"] },
    ]);
    const service = { selector: { db: `${port}` }, ports: [{ port: 6379, targetPort: port }] };
    await cluster.apply({ apiVersion: "v1", kind: "Service", metadata: { name: pod }, spec: service });
    const clients = await serveClients(serve, cluster, user.token, audit.flags("required"));
    const kubectl = clients.start(["port-forward", "--address=127.0.0.1", `service/${pod}`, ":6379"], {
      spdy: protocol === "spdy",
    });
    defer(() => kubectl.stop());
    const redis = await client(kubectl);
    const value = randomBytes(1 << 20).toString("hex");
    expect(await redis(["-x", "set", protocol], value)).toBe("OK\n");
    expect((await redis(["get", protocol])) === `${value}\n`).toBe(true);

    const who = { pod, user: expect.stringContaining(user.name) };
    await audit.line({ ...who, action: "forward-port", port });
    await kubectl.stop();
    const end = await audit.line({ ...who, action: "port-forward", event: "end" });
    expect(end).toMatchObject({ protocol, ports: [port], connections: 2, outcome: "closed" });
    for (const count of [end.bytesToPod, end.bytesFromPod]) expect(count).toBeCloseTo(value.length, -3);
    expect(audit.lines({ action: "forward-port" })).toHaveLength(1);
  });
}

test("a port-forward needs its right, and obeys the switch and the limit", async ({
  serve,
  cluster,
  audit,
  token,
  redis: { pod, port },
  defer,
}) => {
  const user = await cluster.userWith("ports");
  const off = await serveClients(serve, cluster, user.token, [...audit.flags(), "--disable=port-forward"]);
  expect((await off.kubectl(["port-forward", pod, `:${port}`])).stderr).toContain("turned off port forward");
  await audit.line({ action: "port-forward", outcome: "denied", code: "turned-off" });

  // The channel protocol, as the Python client speaks it.
  const gateway = await serve([...audit.flags(), "--max-connections-per-user=1"]);
  const url = `${gateway.url}clusters/${cluster.name}/api/v1/namespaces/${NAMESPACE}/pods/${pod}/portforward`;
  const dial = (token: string): WebSocket =>
    new WebSocket(`${url}?ports=${port}`, ["v4.channel.k8s.io", subprotocol(token)]);
  await expect(once(dial(token), "open")).rejects.toThrow("403");
  await audit.line({ action: "port-forward", outcome: "denied", reason: expect.stringContaining("pods/portforward") });
  const [socket, heard] = [dial(user.token), [] as string[]];
  defer(() => socket.close());
  await once(
    socket.on("message", (message) => heard.push(`${message}`)),
    "open",
  );
  socket.send(Buffer.from("\0PING\r\n"));
  await expect.poll(() => heard).toContain("\0+PONG\r\n");
  await audit.line({ action: "port-forward", event: "start", protocol: "channel", ports: [port] });
  await expect(once(dial(user.token), "open")).rejects.toThrow("429");
});

test.describe(() => {
  test.use({ ignoreHTTPSErrors: true });

  test("for a port that is not HTTP, Ports gives commands that work", async ({
    ui,
    serve,
    cluster,
    redis: { pod, port },
    defer,
  }) => {
    const user = await cluster.userWith("ports");
    const { gateway, ca } = await serveClients(serve, cluster, user.token);
    await Ports.signIn(ui.at(gateway.url), user.token, pod);
    const commands = await ui.page.locator(".kubectl pre").innerText();
    await expect(ui.button(new RegExp(`^${port}`))).toHaveCount(0);
    await inspect(ui.page, "a port for kubectl");

    // The user's own kubeconfig leads straight to the cluster.
    const KUBECONFIG = path.join(scratch(), "config");
    fs.copyFileSync(cluster.kubeconfig, KUBECONFIG);
    const script = commands.replace("\nkubectl", "\nexec kubectl").replace(/\d+$/, ":$& --address=127.0.0.1");
    const kubectl = new Process(
      "sh",
      ["-c", script.replaceAll("kubectl ", '"$0" '), provided("PORTHOLE_TEST_KUBECTL")],
      {
        env: { ...process.env, KUBECONFIG, KUBECACHEDIR: scratch(), SSL_CERT_FILE: ca },
      },
    );
    defer(() => kubectl.stop());
    expect(await (await client(kubectl))(["ping"])).toBe("PONG\n");
    expect(gateway.log).toContain("portforward.k8s.io");
  });
});
