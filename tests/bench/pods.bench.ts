// The pod list with up to 20,000 pods: how soon rows appear, and whether filtering keeps up with typing.

import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import https from "node:https";
import { type Locator, type Page, expect, test } from "@playwright/test";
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
  // Unlike the time on the clock, this does not grow when the machine is busy.
  const devtools = await field.page().context().newCDPSession(field.page());
  await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
  const worked = async (): Promise<number> =>
    (await devtools.send("Performance.getMetrics")).metrics.find((it) => it.name === "TaskDuration")?.value ?? NaN;
  const before = await worked();
  await field.pressSequentially(text, { delay: 100 });
  await expect(field.page().locator(".count")).toContainText(" of ");
  for (let left = text.length; left > 0; left--) await field.press("Backspace", { delay: 100 });
  const work = (1000 * ((await worked()) - before)) / (2 * text.length);
  await devtools.detach();
  const sorted = (await times.jsonValue()).sort((a, b) => a - b).map(Math.round);
  return `median ${sorted[sorted.length >> 1]} ms, worst ${sorted.at(-1)} ms, over ${sorted.length} keys; ${work.toFixed(1)} ms of processor time a key`;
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

/** Answers the list of all pods with `count` variants of the sandbox's checkout pod, as its API server gives that. */
async function multiply(page: Page, count: number): Promise<void> {
  let sample: { rows: object[] } | undefined;
  await page.unrouteAll();
  await page.route(/\/api\/v1\/pods\?(?!.*watch=)/, async (route) => {
    const table = (sample ??= await (await route.fetch()).json());
    const row = table.rows.map((it: object) => JSON.stringify(it)).find((it: string) => it.includes('["checkout-'));
    const from = Number(new URL(route.request().url()).searchParams.get("continue"));
    const rows = Array.from({ length: 500 }, (_, place) => {
      const [number, workload] = [from + place, Math.floor((from + place) / PER_WORKLOAD)];
      return row
        .replaceAll("p4z8d", `${number}`)
        .replaceAll("checkout", `service-${workload}`)
        .replaceAll(NAMESPACE, `team-${workload % 200}`);
    });
    const metadata = { ...table.metadata, continue: from + 500 < count ? `${from + 500}` : "" };
    const head = JSON.stringify({ ...table, metadata, rows: undefined }).slice(0, -1);
    const headers = { "content-type": "application/json", "x-porthole-source": "cluster" };
    await route.fulfill({ headers, body: `${head},"rows":[${rows.join()}]}` });
  });
}

test("20,000 pods in 200 namespaces", async ({ page }) => {
  test.setTimeout(1_200_000);
  const cluster = await Cluster.start();
  const gateway = await Gateway.start(["--kubeconfig", cluster.kubeconfig, "--log-level=warn"]);
  try {
    const ui = new Console(page, gateway.url, cluster.name);
    // A wasm memory never shrinks, so its size is the most that was ever held.
    await page.addInitScript(() => {
      const instantiate = WebAssembly.instantiateStreaming;
      WebAssembly.instantiateStreaming = async (...given) => {
        const made = await instantiate(...given);
        const { memory } = made.instance.exports;
        return memory ? (Object.assign(window, { memory }), made) : made;
      };
    });
    await ui.signIn(await cluster.kubectl(["config", "view", "--minify", "--raw"]), `#/${cluster.name}/!access`);
    await expect(ui.button("Sign out")).toBeVisible();
    const list = async (count: number): Promise<number> => {
      await page.goto(`${ui.url}#/${cluster.name}/!access`);
      await page.reload();
      await multiply(page, count);
      await page.goto(`${ui.url}#/${cluster.name}/*`);
      await expect(page.locator(".count")).toHaveText(`${count} pods`, { timeout: 400_000 });
      const bytes = await page.evaluate(
        () => (window as { memory?: WebAssembly.Memory }).memory?.buffer.byteLength ?? NaN,
      );
      report(`wasm memory, ${count} pods`, `${(bytes / 2 ** 20).toFixed(1)} MiB`);
      return bytes;
    };
    const [few, many] = [await list(5000), await list(20_000)];
    ratio("memory, 20,000 pods over 5,000", [many], [few], { most: 4 });
    const name = page.getByLabel("Pod", { exact: true });
    report("key to paint, name", await type(name, "team-17/service-417 run"));
    report("key to paint, labels", await type(page.getByLabel("Labels"), "app!=service-417"));
    await ui.button("Name").click();
    report("key to paint, sorted by name", await type(name, "service-417 run"));
  } finally {
    await gateway.process.stop();
    await cluster.stop();
  }
});
