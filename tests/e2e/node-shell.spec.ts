// A shell on a node, and the removal of its helper pod.

import { BUSYBOX, type Cluster, NAMESPACE, OWN_CLUSTER } from "../support/cluster.ts";
import type { Console } from "../support/console.ts";
import { expect, test } from "../support/fixtures.ts";
import type { Gateway } from "../support/gateway.ts";
import { isConfined } from "../support/pods.ts";
import { now, resigned } from "../support/tokens.ts";

const ON = `--node-shell-image=${BUSYBOX}`;

async function helpers(cluster: Cluster): Promise<{ spec: object }[]> {
  const list = await cluster.kubectl(["get", "pods", "-l", "app.kubernetes.io/name=porthole-node-shell", "-o", "json"]);
  return JSON.parse(list).items;
}

async function open(ui: Console, token: string): Promise<void> {
  await ui.signIn(token, `#/${ui.cluster}/!debug/${NAMESPACE}/test-pod`);
  await ui.button("Open a node shell").click();
}

/** Says whether the shell started. An unconfined sandbox must refuse the pod instead. */
async function started(ui: Console, cluster: Cluster): Promise<boolean> {
  const able = isConfined(cluster);
  await (able ? ui.prompt() : expect(ui.diagnosis).toContainText("only where it can confine it"));
  return able;
}

test("a node shell runs through a pod with a deadline, and its end removes the pod and its processes", async ({
  ui,
  cluster,
  serve,
}) => {
  ui = ui.at((await serve([ON])).url);
  await open(ui, (await cluster.userWith("node-shell")).token);
  if (await started(ui, cluster)) {
    const nodeName = await cluster.kubectl(["get", "pod", "test-pod", "-o", "jsonpath={.spec.nodeName}"]);
    const spec = { nodeName, hostPID: true, activeDeadlineSeconds: 3610, automountServiceAccountToken: false };
    expect(await helpers(cluster)).toMatchObject([{ spec }]);
    await expect(ui.pane).toContainText(`node ${nodeName}`);
    // The sandbox's helper sees only itself.
    if (OWN_CLUSTER) expect(await ui.run("cat /proc/[0-9]*/comm 2>&1 | grep -x kubelet")).toBe("kubelet");
    else expect(await ui.run("cat /proc/1/comm; grep CapEff /proc/self/status")).toMatch(/^sleep\nCapEff:\s+0+$/);

    await ui.run("(setsid sleep 98765 &)");
    const left = () => ui.run("cat /proc/[0-9]*/cmdline 2>&1 | tr '\\0' ' ' | grep -c 'sleep 9876[5]'");
    await expect.poll(left).toBe("1");
    await ui.enter("exit");
    await ui.button("New shell").click();
    await ui.shows(/new process[^]*[#$]$/);
    await expect.poll(left).toBe("0");
  }
  await ui.button("Close the terminal").click();
  await expect.poll(() => helpers(cluster)).toEqual([]);
});

interface Ending {
  flags: string[];
  end: (parts: { ui: Console; gateway: Gateway }) => Promise<unknown>;
}

const ENDS: Record<string, Ending> = {
  "sign-out": { flags: [], end: ({ ui }) => ui.button("Sign out").click() },
  "the end of the grace period": { flags: ["--session-grace=1s"], end: ({ ui }) => ui.page.goto("about:blank") },
  "a stop of the gateway": { flags: [], end: ({ gateway }) => gateway.process.stop() },
};
for (const [name, { flags, end }] of Object.entries(ENDS)) {
  test(`the helper pod is removed at ${name}`, async ({ ui, page, cluster, serve }) => {
    const gateway = await serve([ON, ...flags]);
    ui = ui.at(gateway.url);
    page.on("dialog", (dialog) => dialog.accept());
    await open(ui, (await cluster.userWith("node-shell")).token);
    if (await started(ui, cluster)) {
      expect(await helpers(cluster)).toHaveLength(1);
      await end({ ui, gateway });
    }
    await expect.poll(() => helpers(cluster)).toEqual([]);
  });
}

for (const [name, flags, words] of [
  ["its image cannot be pulled", ["--node-shell-image=localhost/missing:1"], /ErrImagePull|ImagePullBackOff/],
  ["its time is up", [ON, "--node-shell-limit=1ms"], /reached its time limit/],
] as const) {
  test(`the helper pod is removed when ${name}`, async ({ ui, cluster, serve }) => {
    const gateway = await serve([...flags]);
    ui = ui.at(gateway.url);
    await open(ui, (await cluster.userWith("node-shell")).token);
    await expect(ui.diagnosis).toContainText(words);
    await expect.poll(() => gateway.log).toContain("a session ended");
    expect(await helpers(cluster)).toEqual([]);
  });
}

test("the helper pod is removed while a token that is about to expire still can @sandbox", async ({
  ui,
  cluster,
  serve,
}) => {
  const gateway = await serve([ON]);
  ui = ui.at(gateway.url);
  await open(ui, resigned(cluster, (await cluster.userWith("node-shell")).token, { exp: now() + 29 }));
  await expect(ui.diagnosis).toContainText("the token is about to expire");
  await expect.poll(() => gateway.log).toContain("a session ended");
  expect(await helpers(cluster)).toEqual([]);
});

test("no pod is made where the operator has not allowed it, or the user could not delete it", async ({
  ui,
  page,
  cluster,
  serve,
}) => {
  const rules = [
    { resources: ["pods"], verbs: ["get", "create"] },
    { resources: ["pods/exec"], verbs: ["get", "create"] },
  ];
  const [cannotDelete, allowed] = [await cluster.user(rules), await cluster.userWith("node-shell")];
  const on = await serve([ON]);
  await ui.at(on.url).signIn(cannotDelete.token, `#/${cluster.name}/!debug/${NAMESPACE}/test-pod`);
  await expect(page.getByRole("region", { name: "Node shell" })).toContainText(
    `you lack delete on pods in ${NAMESPACE}`,
  );

  // The gateway checks for itself, whatever the page offers.
  await page.route("**/api/debug", async (route) => {
    const response = await route.fetch();
    await route.fulfill({
      response,
      json: { ...(await response.json()), node: { name: "node", namespace: NAMESPACE } },
    });
  });
  await page.route("**/selfsubjectaccessreviews", (route) => route.abort());
  for (const [gateway, user, words] of [
    [await serve(), allowed, "node shells are off"],
    [await serve([ON, "--node-shell-namespace=ops"]), allowed, "only in the namespace ops"],
    [await serve([ON]), cannotDelete, "denied delete on pods"],
  ] as const) {
    await open(ui.at(gateway.url), user.token);
    await expect(ui.diagnosis).toContainText(words);
    expect(await helpers(cluster)).toEqual([]);
    await ui.button("Close the terminal").click();
  }
  await page.unrouteAll({ behavior: "ignoreErrors" });
});
