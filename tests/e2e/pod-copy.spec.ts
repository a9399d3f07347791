// A shell in a copy of a pod that crashes at start, as a user with deploy/rbac/pod-copies.yaml.

import { BUSYBOX, type Cluster, NAMESPACE, unique } from "../support/cluster.ts";
import { expect, test } from "../support/fixtures.ts";
import { inspect } from "../support/look.ts";
import type { Defer } from "../support/network.ts";
import { toolLink } from "../support/operations.ts";

// A real node takes its time over each container.
const POD_START = { timeout: 240_000 };
test.describe.configure({ timeout: 600_000 });

async function copies(cluster: Cluster): Promise<{ metadata: { labels: object }; spec: object }[]> {
  const list = await cluster.kubectl(["get", "pods", "-l", "app.kubernetes.io/name=porthole-pod-copy", "-o", "json"]);
  return JSON.parse(list).items;
}

async function crashing(cluster: Cluster, defer: Defer, prepare: string): Promise<string> {
  const name = unique("crash");
  const script = (name: string, line: string): object => ({ name, image: BUSYBOX, command: ["sh", "-c", line] });
  const app = {
    ...script("app", "touch /tmp/started; echo no config; exit 3"),
    env: [{ name: "APP", valueFrom: { fieldRef: { fieldPath: "metadata.labels['app']" } } }],
    livenessProbe: { tcpSocket: { port: 1 }, periodSeconds: 1, failureThreshold: 1 },
  };
  const spec = { initContainers: [script("prepare", prepare)], containers: [app] };
  await cluster.apply({ apiVersion: "v1", kind: "Pod", metadata: { name, labels: { app: "shop" } }, spec });
  defer(() => cluster.kubectl(["delete", "pod", name, "--wait=false"]));
  return name;
}

test("from a crash's diagnosis to a shell in a copy, which goes with it", async ({ ui, page, cluster, defer }) => {
  const pod = await crashing(cluster, defer, "true");
  const ended = "jsonpath={.status.containerStatuses[0].lastState.terminated.exitCode}";
  await expect.poll(() => cluster.kubectl(["get", "pod", pod, "-o", ended]), POD_START).not.toBe("");
  await ui.signIn((await cluster.userWith("pod-copies", "logs")).token, ui.link(pod));
  // A shell can catch the container in the moment that it runs.
  await expect(async () => {
    await ui.button(/^(New shell|Try again)$/).click();
    await expect(ui.diagnosis.getByRole("log")).toHaveText("no config", { timeout: 20_000 });
  }).toPass(POD_START);
  await expect(ui.diagnosis).not.toContainText("kubectl");
  await inspect(page, "a crash's diagnosis");
  await ui.button("Open a shell in a copy…").click();
  await expect(page.locator(".way").first()).toContainText("The init containers: prepare.");
  await inspect(page, "the offer of a copy");
  expect(await copies(cluster)).toEqual([]);

  await ui.button("Open a shell in a copy").click();
  await expect(() => ui.prompt()).toPass(POD_START);
  await expect(ui.pane).toContainText(`copy of ${pod}`);
  expect(await ui.run("echo $APP; ls /tmp | grep -c started")).toBe("shop\n0");
  const [copy] = await copies(cluster);
  expect(copy?.metadata.labels).not.toHaveProperty("app");
  expect(copy?.spec).toMatchObject({ activeDeadlineSeconds: 3610 });
  await ui.enter("exit");
  await expect.poll(() => copies(cluster)).toEqual([]);
  await ui.button("New shell").click();
  await expect(() => ui.shows(/new process[^]*[#$]$/)).toPass(POD_START);
  await ui.button("Sign out").click();
  await expect(ui.question).toContainText(`deletes the copy of ${pod}`);
  await ui.endWork();
  await expect.poll(() => copies(cluster)).toEqual([]);
  await cluster.kubectl(["get", "pod", pod]);
});

test("a copy outlasts a reload while it starts, and a cut stream @sandbox", async ({ ui, page, cluster, defer }) => {
  const pod = await crashing(cluster, defer, "sleep 3");
  await ui.signIn((await cluster.userWith("pod-copies")).token, toolLink(ui, "debug", pod));
  await ui.button("Open a shell in a copy").click();
  await expect(ui.pane).toContainText("Starting a copy of the pod…");
  await expect.poll(() => copies(cluster)).toHaveLength(1);
  page.once("dialog", (dialog) => dialog.accept());
  await page.reload();
  await ui.prompt();
  await expect(ui.pane).toContainText(`copy of ${pod}`);
  await ui.run("echo notes >/tmp/n");

  defer(() => cluster.fault("none"));
  await cluster.fault("drop");
  await expect(ui.pane).toContainText("Ending it deletes the copy.");
  await cluster.fault("none");
  await ui.button("New shell").click();
  await ui.shows(/new process[^]*[#$]$/);
  expect(await ui.run("cat /tmp/n")).toBe("notes");
  await ui.button("Sign out").click();
  await ui.endWork();
  await expect.poll(() => copies(cluster)).toEqual([]);
});

test("a copy whose init container fails says so, and is removed", async ({ ui, cluster, defer }) => {
  const pod = await crashing(cluster, defer, "exit 7");
  await ui.signIn((await cluster.userWith("pod-copies")).token, toolLink(ui, "debug", pod));
  await ui.button("Open a shell in a copy").click();
  await expect(ui.diagnosis).toContainText(/init container prepare.*exit code 7/, POD_START);
  await expect.poll(() => copies(cluster)).toEqual([]);
});

test("no copy is made where the operator has turned that off", async ({ ui, page, cluster, serve }) => {
  ui = ui.at((await serve(["--disable=pod-copies"])).url);
  await ui.signIn((await cluster.userWith("pod-copies")).token, `#/${cluster.name}/!debug/${NAMESPACE}/test-pod`);
  await expect(page.getByRole("region", { name: "Copy of the pod" })).toContainText("has turned pod copies off");
  // The gateway checks for itself, whatever the page offers.
  await page.route("**/api/debug", async (route) => {
    const response = await route.fetch();
    await route.fulfill({ response, json: { ...(await response.json()), copy: {} } });
  });
  await ui.button("Open a shell in a copy").click();
  await expect(ui.diagnosis).toHaveAttribute("data-code", "turned-off");
  expect(await copies(cluster)).toEqual([]);
  await page.unrouteAll({ behavior: "ignoreErrors" });
});
