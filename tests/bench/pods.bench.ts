// The pod list with up to 20,000 pods: how soon rows appear, and whether filtering keeps up with typing.

import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import https from "node:https";
import { type Locator, expect, test } from "@playwright/test";
import { inTurns, ratio, report, seconds } from "../support/bench.ts";
import { Cluster, NAMESPACE } from "../support/cluster.ts";
import { Console } from "../support/console.ts";
import { Gateway } from "../support/gateway.ts";
import { idlePod } from "../support/pods.ts";

const PER_WORKLOAD = 20;

function adminToken(cluster: Cluster): Promise<string> {
  return cluster.kubectl(["config", "view", "--minify", "--raw", "-o", "jsonpath={.users[0].user.token}"]);
}

/** Makes the pods with these numbers, in one namespace or spread over `namespaces`, many at a time. kubectl makes one after another. */
async function fill(cluster: Cluster, token: string, from: number, to: number, namespaces = 0): Promise<void> {
  const agent = new https.Agent({ ca: cluster.ca, keepAlive: true });
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const create = async (path: string, object: object): Promise<void> => {
    const request = https.request(`${cluster.server}/api/v1/${path}`, { method: "POST", agent, headers });
    const [reply] = (await once(request.end(JSON.stringify(object)), "response")) as [IncomingMessage];
    const body = (await reply.toArray()).join("");
    if (reply.statusCode !== 201 && reply.statusCode !== 409) throw new Error(body);
  };
  for (let team = 0; team < namespaces; team++) {
    await create("namespaces", { metadata: { name: `team-${team}` } });
    await create(`namespaces/team-${team}/serviceaccounts`, { metadata: { name: "default" } });
  }
  let made = from;
  const maker = async (): Promise<void> => {
    while (made < to) {
      const workload = Math.floor(made / PER_WORKLOAD);
      const [app, namespace] = [`service-${workload}`, namespaces ? `team-${workload % namespaces}` : NAMESPACE];
      const pod = idlePod(`${app}-abc-${made++}`, { app, tier: `t${made % 3}` }, app);
      await create(`namespaces/${namespace}/pods`, pod);
    }
  };
  await Promise.all(Array.from({ length: 16 }, maker));
  agent.destroy();
}

/** Types `text` and erases it, and says how long each key took to be drawn. */
async function type(field: Locator, text: string): Promise<string> {
  const times = await field.evaluateHandle((input) => {
    const times: number[] = [];
    // A timer that is set in a frame's callback runs after that frame is painted.
    const time = ({ timeStamp }: Event): unknown =>
      requestAnimationFrame(() => setTimeout(() => times.push(performance.now() - timeStamp)));
    input.addEventListener("keydown", time);
    return times;
  });
  await field.pressSequentially(text, { delay: 100 });
  await expect(field.page().locator(".count")).toContainText(" of ");
  for (let left = text.length; left > 0; left--) await field.press("Backspace", { delay: 100 });
  const sorted = (await times.jsonValue()).sort((a, b) => a - b).map(Math.round);
  return `median ${sorted[sorted.length >> 1]} ms, worst ${sorted.at(-1)} ms, over ${sorted.length} keys`;
}

test("1,000 and 10,000 pods", async ({ page }) => {
  test.setTimeout(600_000);
  // A cluster of its own, so that the pods slow no other benchmark.
  const cluster = await Cluster.start();
  const gateway = await Gateway.start(["--kubeconfig", cluster.kubeconfig, "--log-level=warn"]);
  try {
    const ui = new Console(page, gateway.url, cluster.name);
    await ui.signIn((await cluster.userWith("pods-live")).token);
    const until = async (selector: string, text: string): Promise<number> => {
      await page.goto(`${ui.url}#/${cluster.name}/!access`);
      await page.reload();
      await expect(ui.button("Sign out")).toBeVisible();
      const root = await page.locator(".console").elementHandle();
      const listing = async (): Promise<void> => {
        await page.evaluate((hash) => (location.hash = hash), `#/${cluster.name}/${NAMESPACE}`);
        await page.waitForFunction(
          ([root, selector, text]) => root?.querySelector(selector)?.textContent?.includes(text),
          [root, selector, text] as const,
        );
      };
      return 1000 * (await seconds(listing));
    };
    const measure = async (from: number, to: number): Promise<number[]> => {
      await fill(cluster, await adminToken(cluster), from, to);
      console.log(`${to} pods`);
      const times = await inTurns(3, "ms", {
        "first rows": () => until("a.pod", ""),
        "all rows": () => until(".roster-bar", "Live"),
        "kubectl get pods": async () => 1000 * (await seconds(() => cluster.kubectl(["get", "pods"]))),
      });
      return times["all rows"];
    };
    const [few, many] = [await measure(0, 1000), await measure(1000, 10_000)];
    ratio("all rows, 10,000 pods over 1,000", many, few, { most: 10 });
    await expect(page.locator(".count")).toHaveText(/^1000\d pods$/);
    report("key to paint, name", await type(page.getByLabel("Pod", { exact: true }), "service-417 gated"));
    report("key to paint, labels", await type(page.getByLabel("Labels"), "tier in (t1,t2),app"));
  } finally {
    await gateway.process.stop();
    await cluster.stop();
  }
});

test("20,000 pods in 200 namespaces", async ({ page }) => {
  test.setTimeout(1_200_000);
  const cluster = await Cluster.start();
  const gateway = await Gateway.start(["--kubeconfig", cluster.kubeconfig, "--log-level=warn"]);
  try {
    const [ui, token] = [new Console(page, gateway.url, cluster.name), await adminToken(cluster)];
    const devtools = await page.context().newCDPSession(page);
    await ui.signIn(token, `#/${cluster.name}/!access`);
    /** Lists them in a fresh page, and gives the bytes of its wasm's memory, which never shrinks, and of its heap. */
    const list = async (from: number, to: number): Promise<number> => {
      await page.goto(`${ui.url}#/${cluster.name}/!access`);
      await fill(cluster, token, from, to, 200);
      await page.reload();
      await expect(ui.button("Sign out")).toBeVisible();
      const taken = await seconds(async () => {
        await page.evaluate((hash) => (location.hash = hash), `#/${cluster.name}/*`);
        await page.locator(".roster-bar").getByText("Live").waitFor({ timeout: 120_000 });
      });
      await devtools.send("HeapProfiler.collectGarbage");
      const { result } = await devtools.send("Runtime.evaluate", { expression: "WebAssembly.Memory.prototype" });
      const { objects } = await devtools.send("Runtime.queryObjects", { prototypeObjectId: result.objectId ?? "" });
      const wasm = await devtools.send("Runtime.callFunctionOn", {
        objectId: objects.objectId ?? "",
        functionDeclaration: "function () { return this.reduce((sum, it) => sum + it.buffer.byteLength, 0) }",
      });
      await devtools.send("Runtime.releaseObject", { objectId: objects.objectId ?? "" });
      const bytes = Number(wasm.result.value) + (await devtools.send("Runtime.getHeapUsage")).usedSize;
      report(`${to} pods`, `all rows in ${taken.toFixed(1)} s; the page holds ${(bytes / 2 ** 20).toFixed(1)} MiB`);
      return bytes;
    };
    const [few, , many] = [await list(0, 5000), await list(5000, 10_000), await list(10_000, 20_000)];
    ratio("memory, 20,000 pods over 5,000", [many], [few], { most: 4 });
    await expect(page.locator(".count")).toHaveText(/^2000\d pods$/);
    const name = page.getByLabel("Pod", { exact: true });
    report("key to paint, name", await type(name, "team-17/service-417 gated"));
    report("key to paint, labels", await type(page.getByLabel("Labels"), "tier in (t1,t2),app"));
    await ui.button("Name").click();
    report("key to paint, sorted by name", await type(name, "service-417 gated"));
  } finally {
    await gateway.process.stop();
    await cluster.stop();
  }
});
