// The live pod list, a pod's overview, and the link to a ready pod.

import fs from "node:fs";
import type { Page, Request } from "@playwright/test";
import { BUSYBOX, NAMESPACE, unique } from "../support/cluster.ts";
import { expect, test } from "../support/fixtures.ts";
import { inspect } from "../support/look.ts";
import { deleteApp, idlePod, podLink, podRow, replicaOf } from "../support/pods.ts";

const POD_START = { timeout: 120_000 };
const isWatch = (url: URL | string): boolean => `${url}`.includes("watch=true");
const field = (page: Page, label: string) => page.getByLabel(label, { exact: true });

/** The watches that are open at any time. */
function watches(page: Page): Set<Request> {
  const open = new Set<Request>();
  page.on("request", (request) => isWatch(request.url()) && open.add(request));
  page.on("requestfinished", (request) => open.delete(request));
  page.on("requestfailed", (request) => open.delete(request));
  return open;
}

test("the list follows a pod's life by one watch, which is closed while the list is away", async ({
  ui,
  page,
  cluster,
}) => {
  const [open, name] = [watches(page), unique("live")];
  let lists = 0;
  page.on("request", (request) => (lists += Number(/\/pods\?limit/.test(request.url()))));
  await ui.signIn((await cluster.userWith("pods-live")).token);
  await field(page, "Pod").fill(name);
  await expect(page.getByText("Live", { exact: true })).toBeVisible();

  await cluster.apply(idlePod(name));
  await expect(podRow(page, name)).toContainText("SchedulingGated");
  await page.getByLabel(`Choose ${name}`).check();
  await expect(page.getByText("Run a command on 1 pod. Unavailable: you lack get on pods/exec")).toBeVisible();
  await cluster.kubectl(["patch", "pod", name, "--type=merge", "-p", '{"spec":{"schedulingGates":null}}']);
  await expect(podRow(page, name)).toContainText(/Completed|CrashLoopBackOff/, POD_START);
  await cluster.kubectl(["delete", "pod", name, "--wait=false"]);
  await expect(page.getByText("No pod matches")).toBeVisible();
  expect([lists, open.size]).toEqual([1, 1]);

  const hide = (hidden: boolean) =>
    page.evaluate((value) => {
      Object.defineProperty(document, "hidden", { value, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
    }, hidden);
  await hide(true);
  await expect.poll(() => open.size).toBe(0);
  await cluster.apply(idlePod(`${name}-2`));
  await hide(false);
  await expect(podLink(page, `${name}-2`)).toBeVisible();
  await cluster.kubectl(["delete", "pod", `${name}-2`]);

  await page.goto(`${ui.url}#/${cluster.name}/!access`);
  await expect.poll(() => open.size).toBe(0);
});

test("a watch from a version that the server has forgotten leads to a new list", async ({
  ui,
  page,
  cluster,
  defer,
}) => {
  const name = unique("missed");
  defer(() => cluster.kubectl(["delete", "pod", "-l", `case=${name}`]));
  await page.route(
    isWatch,
    async (route) => {
      await cluster.apply(idlePod(name, { case: name }));
      // A new API server forgets nothing for minutes, so this one reply is a stand-in.
      const object = { kind: "Status", status: "Failure", reason: "Expired", code: 410 };
      const body = `${JSON.stringify({ type: "ERROR", object })}\n`;
      await route.fulfill({ headers: { "x-porthole-source": "cluster" }, body });
    },
    { times: 1 },
  );
  const polled = page
    .getByText("the watch was interrupted")
    .waitFor({ timeout: 0 })
    .then(() => "polled", String);
  await ui.signIn((await cluster.userWith("pods-live")).token);
  await field(page, "Pod").fill(name);
  const listed = podLink(page, name)
    .waitFor()
    .then(() => "listed at once", String);
  expect(await Promise.race([listed, polled])).toBe("listed at once");
  await cluster.apply(idlePod(`${name}-2`, { case: name }));
  await expect(podLink(page, `${name}-2`)).toBeVisible();
  await expect(page.getByText("Live", { exact: true })).toBeVisible();
});

test("without watch and events the list is polled, says why, and is never denied", async ({
  ui,
  page,
  cluster,
  token,
  defer,
}) => {
  const [name, denied] = [unique("polled"), [] as string[]];
  defer(() => cluster.kubectl(["delete", "pod", name]));
  page.on(
    "response",
    (reply) => reply.status() === 403 && /api\/v1.*(pods|events)/.test(reply.url()) && denied.push(reply.url()),
  );
  await ui.signIn(token);
  await expect(page.getByText("you may not watch pods")).toBeVisible();
  await cluster.apply(idlePod(name, { app: name }, name));
  await field(page, "Pod").fill(name);
  const logs = page.getByRole("table").getByRole("link", { name: `Logs of Deployment ${name}` });
  await expect(logs).toHaveAccessibleDescription(/you lack get on pods\/log/);
  await podLink(page, `Overview of ${name}`).click();
  await expect(page.locator(".overview")).toContainText(`you lack list on events in ${NAMESPACE}`);
  expect(denied).toEqual([]);

  await page.goBack();
  await logs.click();
  await expect(ui.diagnosis).toHaveAttribute("data-code", "rbac-denied");
  await expect(ui.diagnosis).toContainText("pods/log");
});

test("a long list is drawn in part, filtered, grouped and chosen from", async ({ ui, page, cluster, defer }) => {
  const app = unique("many");
  const nth = (index: number): string => `${app}-${String(index).padStart(3, "0")}`;
  defer(() => deleteApp(cluster, app));
  await cluster.apply(
    ...Array.from({ length: 120 }, (_, index) => idlePod(nth(index), { app, shard: `s${index % 40}` }, app)),
  );
  // Smaller pages than the console asks for, so that these pods fill several.
  await page.route(/\/pods\?limit=500/, (route) =>
    route.continue({ url: route.request().url().replace("limit=500", "limit=50") }),
  );
  await ui.signIn((await cluster.userWith("pods-live", "logs", "run-on-many")).token);
  const count = page.locator(".count");

  await field(page, "Labels").fill(`app=${app}`);
  await expect(count).toContainText("120 of");
  const heading = page.getByRole("row").filter({ hasText: "Deployment · 0 of 120 ready" });
  await expect(heading.getByRole("link", { name: "Logs" })).toHaveAttribute(
    "href",
    `#/${cluster.name}/!logs/${NAMESPACE}/deployment%2F${app}`,
  );
  expect(await page.getByRole("row").count()).toBeLessThan(60);
  await field(page, "Pod").focus();
  for (let row = 0; row <= 70; row++) await page.keyboard.press("ArrowDown");
  await expect(podLink(page, nth(70))).toBeFocused();
  await expect(podLink(page, nth(70))).toBeInViewport();
  await podLink(page, `Logs of ${nth(70)}`).focus();
  for (let row = 0; row < 70; row++) await page.keyboard.press("ArrowUp");
  await expect(podLink(page, `Logs of ${nth(0)}`)).toBeFocused();
  await page.keyboard.press("ArrowUp");
  await expect(field(page, "Pod")).toBeFocused();
  await heading.hover();
  await page.mouse.wheel(0, 100_000);
  await expect(podLink(page, nth(119))).toBeInViewport();
  await expect(podLink(page, nth(0))).toHaveCount(0);

  await field(page, "Labels").fill(`app=${app}, shard in (s1,s2), shard!=s2`);
  await expect(page.locator("a.pod")).toHaveText([nth(1), nth(41), nth(81)]);
  await page.getByLabel("State").selectOption("Ready");
  await expect(page.getByText("No pod matches")).toBeVisible();
  await page.getByLabel("State").selectOption("Not ready");
  await page.getByLabel(`Choose Deployment ${app}`).check();
  await page.getByLabel(`Choose ${nth(41)}`).uncheck();

  await field(page, "Labels").fill("shard in (s1");
  await expect(page.getByText("“shard in (s1” is not a label selector")).toBeVisible();
  await ui.button("Refresh").click();
  await ui.button("Run a command on 2 pods").click();
  await expect(page).toHaveURL(`${ui.url}#/${cluster.name}/!run/${NAMESPACE}/${nth(1)}/${nth(81)}`);
});

test("from a service's name to why it was killed, across namespaces", async ({ ui, page, cluster, defer }) => {
  const env = [{ name: "PASSWORD", valueFrom: { secretKeyRef: { name: "db", key: "word", optional: true } } }];
  // `exec`, so that a kernel which kills only the largest process ends the container too.
  const command = [
    "sh",
    "-c",
    "echo '<i>loading</i> everything'; mkfifo /tmp/f; exec dd if=/dev/zero bs=64M count=1 1<>/tmp/f",
  ];
  const containers = [{ name: "app", image: BUSYBOX, command, env, resources: { limits: { memory: "32Mi" } } }];
  const name = unique("greedy");
  await cluster.apply({ apiVersion: "v1", kind: "Pod", metadata: { name }, spec: { containers } });
  defer(() => cluster.kubectl(["delete", "pod", name, "--ignore-not-found", "--wait=false"]));
  const uid = await cluster.kubectl(["get", "pod", name, "-o", "jsonpath={.metadata.uid}"]);
  const event = (uid: string, message: string): object => ({
    ...{ apiVersion: "v1", kind: "Event", metadata: { name: unique("event") }, type: "Warning", reason: "Slow" },
    ...{ message, count: 3, involvedObject: { kind: "Pod", namespace: NAMESPACE, name, uid } },
  });
  await cluster.apply(event(uid, "<b>probe</b> failed"), event("another", "of an earlier pod"));
  const admin = await cluster.kubectl(["config", "view", "--minify", "--raw"]);
  await ui.signIn(admin, `#/${cluster.name}/*`);
  await field(page, "Pod").fill(name);
  await page.getByLabel("State").selectOption("Failing");
  await expect(podRow(page, name)).toContainText(NAMESPACE, POD_START);
  await ui.button("Restarts").click();
  await page.reload();
  await expect(page).toHaveURL(`${ui.url}#/${cluster.name}/*?pod=${name}&state=failing&sort=restarts`);
  await expect(page.locator("a.pod")).toHaveText([name]);
  await inspect(page, "all namespaces");
  const heading = page.getByRole("columnheader", { name: "Namespace" });
  expect(await heading.evaluate((cell) => cell.scrollWidth - cell.clientWidth)).toBe(0);

  // The gateway's answer shows that the route passes. No test cluster has a metrics server to give one.
  await page.route(/metrics\.k8s\.io/, async (route) => {
    const response = await route.fetch();
    if (response.headers()["x-porthole-source"] !== "cluster") return route.fulfill({ response });
    const json = { timestamp: "1", containers: [{ name: "app", usage: { cpu: "5000000n", memory: "30720Ki" } }] };
    return route.fulfill({ json });
  });
  await podLink(page, `Overview of ${name}`).click();
  const [overview, cause] = [page.locator(".overview"), page.getByRole("region", { name: "What is wrong" })];
  await expect(cause).toContainText(/Killed for memory \d+ s ago: its limit is 32 MiB/);
  await expect(cause.getByRole("log")).toHaveText("<i>loading</i> everything");
  const app = page.getByRole("region", { name: "Container app" });
  await expect(app).toContainText("PASSWORD ← Secret db, key word");
  await expect(app).toContainText("Memory 30 MiB of 32 MiB");
  await expect(overview.getByRole("listitem").filter({ hasText: "<b>probe</b> failed" })).toContainText("3 times");
  await expect(overview).not.toContainText("of an earlier pod");
  await page.getByText("YAML").click();
  await expect(overview.locator("pre")).toContainText(`uid: ${uid}`);
  await expect(overview.locator("pre")).not.toContainText("managedFields");
  await inspect(page, "a pod's overview");
  await cluster.kubectl(["delete", "pod", name, "--wait=false"]);
  await expect(overview).toContainText("The pod has been deleted");
  await page.unrouteAll({ behavior: "ignoreErrors" });
  await podLink(page, "Pods").click();
  await expect(field(page, "Pod")).toHaveValue(name);
});

test("a Service's name leads to its pods, and a failing one to the container that fails", async ({
  ui,
  page,
  cluster,
  defer,
}) => {
  const [name, service] = [unique("held"), unique("front")];
  const script = (name: string, text: string): object => ({ name, image: BUSYBOX, command: ["sh", "-c", text] });
  const spec = { containers: [script("app", "sleep 600")], initContainers: [script("migrate", "echo no db; exit 3")] };
  const selector = { app: name };
  await cluster.apply(
    { apiVersion: "v1", kind: "Pod", metadata: { name, labels: selector }, spec },
    { apiVersion: "v1", kind: "Service", metadata: { name: service }, spec: { selector, ports: [{ port: 80 }] } },
  );
  defer(() => cluster.kubectl(["delete", `pod/${name}`, `service/${service}`, "--wait=false"]));
  await ui.signIn((await cluster.userWith("pods-live", "logs")).token);
  await field(page, "Pod").fill(service);
  const offer = podLink(page, `Show the pods of the Service ${service} in ${NAMESPACE}`);
  await expect(offer).toBeVisible();
  await inspect(page, "a Service's name");
  await offer.click();
  await expect(page.locator("a.pod")).toHaveText([name]);

  await expect(podRow(page, name)).toContainText(/Init:(Error|CrashLoopBackOff)/, POD_START);
  await podLink(page, `Logs of ${name}`).click();
  await expect(page.getByRole("log")).toContainText("no db");
  await page.keyboard.press("/");
  await expect(field(page, "Search the log")).toBeFocused();

  await podLink(page, "Pods").click();
  await expect(field(page, "Labels")).toHaveValue(`app=${name}`);
  await page.getByLabel("State").selectOption("Completed");
  await ui.button("Clear the filters").click();
  await expect(page).toHaveURL(`${ui.url}#/${cluster.name}/${NAMESPACE}`);
});

test("a first sign-in lands in the cluster's named namespaces, or asks for one", async ({
  ui,
  page,
  cluster,
  serve,
}) => {
  const [elsewhere, config] = [unique("team"), test.info().outputPath("porthole.json")];
  const { name, token } = await cluster.user([]);
  const inNamespace = ["--namespace", elsewhere];
  await cluster.kubectl(["create", "namespace", elsewhere]);
  await cluster.kubectl(["create", "serviceaccount", "default", ...inNamespace]).catch(() => "a controller was sooner");
  await cluster.kubectl(["create", "-f", "-", ...inNamespace], JSON.stringify(idlePod("theirs")));
  await cluster.kubectl(["create", "role", "list", "--verb=list", "--resource=pods", ...inNamespace]);
  await cluster.kubectl([
    "create",
    "rolebinding",
    "list",
    "--role=list",
    `--serviceaccount=${NAMESPACE}:${name}`,
    ...inNamespace,
  ]);

  await ui.signIn(token);
  await expect(page.getByText("Type your namespace above")).toBeVisible();
  await expect(ui.diagnosis).toBeHidden();
  await podLink(page, "All namespaces").click();
  await page.getByText("Why, and the Role").click();
  await expect(ui.diagnosis).toHaveAttribute("data-code", "rbac-denied");

  fs.writeFileSync(config, JSON.stringify({ clusters: [{ name: cluster.name, namespaces: ["closed", elsewhere] }] }));
  const named = ui.at((await serve(["--config", config])).url);
  await named.signIn(token);
  await expect(page.locator("a.pod")).toHaveText(["theirs"]);
  await expect(page.getByText(`Refreshed now and then: ${elsewhere}`)).toBeVisible();
  await page.keyboard.press("Control+Shift+K");
  await page.keyboard.type("overview thei");
  await page.getByRole("option", { name: `${elsewhere}/theirs` }).click();
  await expect(page).toHaveURL(`${named.url}#/${cluster.name}/!pod/${elsewhere}/theirs`);
  await cluster.kubectl(["delete", "pod", "theirs", ...inNamespace]);
});

test("a link to a workload or a selector waits for a ready pod, and opens it", async ({ ui, page, cluster, defer }) => {
  const app = unique("shop");
  const labels = { "example.test/app": app };
  defer(() => cluster.kubectl(["delete", "pod", "-l", `example.test/app=${app}`, "--wait=false"]));
  await cluster.apply(idlePod(`a-${app}`, labels, app));
  const link = `#/${cluster.name}/!ready/${NAMESPACE}`;
  await ui.signIn((await cluster.userWith("shell")).token, `${link}/deployment/${app}`);
  await expect(page.getByText(`deployment/${app} has 1 pod`)).toBeVisible();

  const ready = await cluster.pod(["app"], replicaOf(app, labels));
  await expect(page).toHaveURL(`${ui.url}${ui.link(ready)}/app`);
  await ui.prompt();
  expect(await ui.run("hostname")).toBe(ready);
  await ui.button("Close the terminal").click();

  await page.goto(`${ui.url}${link}/example.test/app=${app}`);
  await expect(page).toHaveURL(`${ui.url}${ui.link(ready)}/app`);
  await page.goto(`${ui.url}${link}/a%20b`);
  await expect(ui.diagnosis).toContainText("unable to parse requirement");
});
