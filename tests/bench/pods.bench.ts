// The pod list with 1,000 and 10,000 pods: how soon rows appear, and whether filtering keeps up with typing.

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

/** Makes the pods with these numbers, many at a time. kubectl makes one after another. */
async function fill(cluster: Cluster, from: number, to: number): Promise<void> {
  const { token } = await cluster.user([{ resources: ["pods"], verbs: ["create"] }]);
  const agent = new https.Agent({ ca: cluster.ca, keepAlive: true });
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  let made = from;
  const maker = async (): Promise<void> => {
    while (made < to) {
      const app = `service-${Math.floor(made / PER_WORKLOAD)}`;
      const pod = idlePod(`${app}-abc-${made++}`, { app, tier: `t${made % 3}` }, app);
      const url = `${cluster.server}/api/v1/namespaces/${NAMESPACE}/pods`;
      const request = https.request(url, { method: "POST", agent, headers }).end(JSON.stringify(pod));
      const [reply] = (await once(request, "response")) as [IncomingMessage];
      const body = (await reply.toArray()).join("");
      if (reply.statusCode !== 201) throw new Error(body);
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
      await fill(cluster, from, to);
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
