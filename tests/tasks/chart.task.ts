// `cargo xtask try-chart`: the image and the chart on a real kubelet, by the guide's own commands.

import path from "node:path";
import { expect, test } from "@playwright/test";
import { Cluster, unique } from "../support/cluster.ts";
import { Console } from "../support/console.ts";
import { type Defer, Wire } from "../support/network.ts";
import { Process, ROOT, freePort, provided, run } from "../support/programs.ts";

const REPLICAS = "--selector=app.kubernetes.io/name=porthole";
/** A node may be slow, as under emulation. */
const PATIENT = { timeout: 600_000, intervals: [2000] };

interface Pod {
  metadata: { name: string; deletionTimestamp?: string };
  status: { containerStatuses?: { ready: boolean; restartCount: number }[] };
}

/** One release, and a user with a pod beside it, in a namespace of their own. */
class Trial {
  readonly namespace = unique("porthole-trial");

  constructor(readonly cluster: Cluster) {}

  kubectl(...args: string[]): Promise<string> {
    return this.cluster.kubectl(["-n", this.namespace, ...args]);
  }

  /** Runs `helm install` or `helm upgrade` with these values. */
  async helm(verb: string, values: string, ...flags: string[]): Promise<void> {
    const index = await run("tar", ["-xOf", provided("PORTHOLE_TEST_IMAGE"), "manifest.json"]);
    const repository = JSON.parse(index.stdout)[0].RepoTags[0].replace(/:[^:]*$/, "");
    const { code, stderr } = await run(provided("PORTHOLE_TEST_HELM"), [
      ...[verb, "porthole", provided("PORTHOLE_TEST_CHART"), "--kubeconfig", this.cluster.kubeconfig],
      ...["--namespace", this.namespace, "--timeout=10m", ...flags],
      ...["--set", `image.repository=${repository},config.auditLog=-`, "--set", values],
    ]);
    expect(code, stderr).toBe(0);
  }

  /** The names of the gateway's pods that pass `test`. */
  async replicas(test: (pod: Pod) => unknown): Promise<string[]> {
    const { items } = JSON.parse(await this.kubectl("get", "pods", REPLICAS, "-o", "json")) as { items: Pod[] };
    return items.filter(test).map((pod) => pod.metadata.name);
  }

  serving(): Promise<string[]> {
    return this.replicas(({ metadata, status }) => status.containerStatuses?.[0]?.ready && !metadata.deletionTimestamp);
  }

  /** The replicas that have been told to stop, and are still there. */
  leaving(): Promise<string[]> {
    return this.replicas(({ metadata }) => metadata.deletionTimestamp);
  }

  /** Upgrades it, and waits until only new replicas serve. */
  async upgrade(values: string): Promise<void> {
    const old = await this.serving();
    await this.helm("upgrade", values);
    await expect.poll(async () => (await this.serving()).filter((pod) => !old.includes(pod)), PATIENT).toHaveLength(2);
  }

  /** The one replica whose audit log has `action`. */
  async holder(action: string): Promise<string> {
    const pods = await this.serving();
    const logs = await Promise.all(pods.map((pod) => this.kubectl("logs", pod)));
    const holders = pods.filter((_, index) => logs[index]?.includes(`"action":"${action}"`));
    expect(holders).toHaveLength(1);
    return holders[0] as string;
  }

  /** Asks a pod to leave, as a node's drain does. */
  async evict(pod: string): Promise<void> {
    const eviction = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name: pod } };
    const route = `/api/v1/namespaces/${this.namespace}/pods/${pod}/eviction`;
    await this.cluster.kubectl(["create", "--raw", route, "-f", "-"], JSON.stringify(eviction));
  }

  /** Starts a job that counts. What it gives stops that, and checks that each line was shown once. */
  async count(ui: Console): Promise<() => Promise<void>> {
    const stop = `/tmp/${unique("stop")}`;
    await ui.enter(`n=0; until [ -e ${stop} ]; do n=$((n + 1)); echo line $n; sleep 1; done; echo counted $n`);
    await ui.shows(/^line 2$/m);
    return async () => {
      await this.kubectl("exec", "app", "--", "touch", stop);
      await ui.shows(/^counted \d+$/m);
      const text = await ui.text();
      const length = Number(/^counted (\d+)$/m.exec(text)?.[1]);
      expect(text.match(/^line \d+$/gm)).toEqual(Array.from({ length }, (_, index) => `line ${index + 1}`));
    };
  }

  /** A local port that leads to just this replica. */
  async forward(pod: string, defer: Defer): Promise<number> {
    const [port, where] = [await freePort(), ["--kubeconfig", this.cluster.kubeconfig, "-n", this.namespace]];
    const running = new Process(provided("PORTHOLE_TEST_KUBECTL"), [...where, "port-forward", pod, `${port}:8080`]);
    defer(() => running.stop());
    await running.until(() => running.stdout.includes("Forwarding"));
    return port;
  }
}

async function isSameShell(ui: Console): Promise<void> {
  await expect(ui.status).toHaveText("Connected", PATIENT);
  await ui.pane.locator(".widget").click();
  expect(await ui.run("echo $mine")).toBe("42");
}

const undo: (() => unknown)[] = [];
const defer: Defer = (act) => undo.unshift(act);
test.afterEach(async () => {
  for (const act of undo.splice(0)) await act();
});

test("shells through the Service survive a change of replica, a bad upgrade and good ones", async ({
  page,
  browser,
}) => {
  test.setTimeout(40 * 60_000);
  const trial = new Trial(await Cluster.start());
  const { namespace } = trial;
  defer(() => trial.cluster.stop());
  defer(() => trial.kubectl("delete", "namespace", namespace, "--ignore-not-found", "--wait=false"));
  // The namespace may take long to go, and the next trial needs this port.
  defer(() => trial.kubectl("delete", "service", "outside", "--ignore-not-found"));

  await test.step("install", async () => {
    await trial.helm("install", "config.maxSessions=100", "--create-namespace", "--wait");
    const ports = [{ port: 8080, targetPort: "http", nodePort: 30080 }];
    const overrides = `--overrides=${JSON.stringify({ spec: { ports } })}`;
    await trial.kubectl("expose", "service", "porthole", "--name=outside", "--type=NodePort", overrides);
    await trial.kubectl("create", "serviceaccount", "on-call");
    await trial.kubectl("apply", "-f", path.join(ROOT, "deploy/rbac/shell.yaml"));
    await trial.kubectl(
      "create",
      "rolebinding",
      "on-call",
      "--role=porthole-shell",
      `--serviceaccount=${namespace}:on-call`,
    );
    await trial.kubectl("run", "app", `--image=${provided("PORTHOLE_TEST_POD_IMAGE")}`, "--", "sleep", "7200");
    await trial.kubectl("wait", "--for=condition=Ready", "--timeout=5m", "pod/app");
  });
  const key = (): Promise<string> =>
    trial.kubectl("get", "secret/porthole-peer-tls", "-o", "jsonpath={.data.ca\\.crt}");
  const firstKey = await key();

  const service = Number(provided("PORTHOLE_TEST_PORT"));
  const wire = await Wire.to(service, defer);
  const ui = new Console(page, wire.url, "in-cluster");
  const openShell = async (ui: Console): Promise<void> => {
    await ui.signIn((await trial.kubectl("create", "token", "on-call")).trim(), `#/in-cluster/${namespace}/app`);
    await ui.prompt();
    expect(await ui.run("mine=$((6 * 7)); hostname")).toBe("app");
  };
  await test.step("a shell through the Service", async () => {
    const isReady = (): Promise<unknown> => fetch(`http://127.0.0.1:${service}/readyz`).then(({ ok }) => ok, String);
    await expect.poll(isReady, PATIENT).toBe(true);
    await openShell(ui);
  });

  const holder = await trial.holder("exec");
  const other = (await trial.serving()).find((pod) => pod !== holder) as string;

  await test.step("a resume on the other replica", async () => {
    wire.port = await trial.forward(other, defer);
    wire.cut();
    await ui.reload();
    await isSameShell(ui);
    wire.port = service;
    wire.cut();
  });

  await test.step("a mistake in the configuration stops only the new pod", async () => {
    await trial.helm("upgrade", "config.maxSesions=100");
    const crashed = (): Promise<string[]> =>
      trial.replicas(({ status }) => status.containerStatuses?.[0]?.restartCount);
    await expect.poll(crashed, PATIENT).toHaveLength(1);
    const [broken = ""] = await crashed();
    await expect.poll(() => trial.kubectl("logs", broken), PATIENT).toContain("maxSesions: unknown key");
    // Its replacement starts from nothing, and must get the old configuration.
    await trial.kubectl("delete", "pod", other);
    await expect.poll(() => trial.serving(), PATIENT).toHaveLength(2);
    await isSameShell(ui);
  });

  await test.step("an upgrade under a running job, for which the old replica stays", async () => {
    const finish = await trial.count(ui);
    await trial.upgrade("config.maxSessions=150");
    await expect.poll(() => trial.leaving(), PATIENT).toEqual([holder]);

    // The Service now leads only to new replicas.
    wire.cut();
    await finish();
    await isSameShell(ui);
    expect(await key()).toBe(firstKey);

    await ui.enter("exit");
    await expect.poll(() => trial.leaving(), PATIENT).toEqual([]);
    await page.close();
  });

  await test.step("an upgrade and an eviction under a durable shell, which holds up neither", async () => {
    const durable = new Console(await browser.newPage(), wire.url, "in-cluster");
    await durable.prefer({ durable: true });
    await openShell(durable);
    const finish = await trial.count(durable);
    const hasMoved = async (): Promise<void> => {
      await expect.poll(() => trial.leaving(), PATIENT).toEqual([]);
      await expect(durable.status).toHaveText("Connected", PATIENT);
    };
    await trial.upgrade("config.maxSessions=200");
    await hasMoved();
    await trial.evict(await trial.holder("link"));
    await hasMoved();
    await finish();
    await isSameShell(durable);

    await durable.enter("exit");
    await expect(durable.status).toHaveText("Exited with code 0");
  });
});
