// Debug containers and attach.

import { BUSYBOX, NAMESPACE, OWN_CLUSTER, unique } from "../support/cluster.ts";
import { expect, test } from "../support/fixtures.ts";
import { bearer, send } from "../support/http.ts";
import { isConfined } from "../support/pods.ts";
import { ROOT } from "../support/programs.ts";

const IMAGES = `--debug-image=${BUSYBOX},localhost/missing:1`;
const NO_SHELL = { name: "app", image: "localhost/no-shell:1", command: ["/sleep", "86400"] };

const debugLink = (cluster: { name: string }, pod: string): string => `#/${cluster.name}/!debug/${NAMESPACE}/${pod}`;
const ADDED = ["-o", "jsonpath={.spec.ephemeralContainers}"];

test("an image with no shell gets one by a click, and the same one the next time", async ({
  ui,
  page,
  cluster,
  serve,
}) => {
  const pod = await cluster.pod([], {}, { containers: [{ ...NO_SHELL, securityContext: { runAsUser: 1234 } }] });
  const added = async () => JSON.parse((await cluster.kubectl(["get", "pod", pod, ...ADDED])) || "[]");
  ui = ui.at((await serve([IMAGES])).url);
  await ui.signIn((await cluster.userWith("debug-containers")).token, ui.link(pod));
  await ui.button("Use a debug container…").click();
  const card = page.getByRole("region", { name: "Debug container" });
  await expect(card).toContainText("cannot be removed");
  await expect(page.getByRole("region", { name: "Attach" })).toContainText("you lack get on pods/attach");
  await page.getByText("The Role for “Attach”").click();
  await expect(page.locator(".role[open]")).toContainText(/kind: Role\n[^]*"pods\/attach"/);
  await expect(page.getByRole("region", { name: "Node shell" })).toContainText("has not turned it on");
  expect(await added()).toEqual([]);

  for (let round = 0; round < 2; round++) {
    await ui.button("Add and open").click();
    await expect(page).toHaveURL(/\/porthole-debug-1$/);
    await ui.prompt();
    expect(await ui.run("echo $PORTHOLE_DEBUGS")).toBe("app");
    if (isConfined(cluster)) {
      expect(await ui.run("tr '\\0' ' ' </proc/1/cmdline; ls /proc/1/root | cat")).toMatch(
        /^\/sleep 86400 [^]*^sleep$/m,
      );
    }
    await ui.button("Close the terminal").click();
    await page.goto(ui.url + debugLink(cluster, `${pod}/app`));
  }
  expect(await added()).toMatchObject([
    { image: BUSYBOX, targetContainerName: "app", securityContext: { runAsUser: 1234 } },
  ]);

  await card.getByLabel("Image").selectOption("localhost/missing:1");
  await ui.button("Add and open").click();
  await expect(card).toContainText(/localhost\/missing:1 · (ErrImagePull|ImagePullBackOff)/);
  await expect(ui.button("Open")).toHaveCount(1);
});

test("a crash loop under the restricted level gets its user and volumes, and is no target", async ({
  ui,
  page,
  cluster,
  serve,
  defer,
}) => {
  const [namespace, pod, user] = [unique("restricted"), "crasher", await cluster.userWith("debug-containers")];
  const kubectl = (...args: string[]) => cluster.kubectl([...args, "-n", namespace]);
  const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
  await cluster.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace, labels } });
  defer(() => kubectl("delete", "pod", pod, "--wait=false"));
  await kubectl("apply", "-f", `${ROOT}/deploy/rbac/debug-containers.yaml`);
  await kubectl(
    "create",
    "rolebinding",
    "b",
    "--role=porthole-debug-containers",
    `--serviceaccount=${NAMESPACE}:${user.name}`,
  );
  await kubectl("create", "serviceaccount", "app");
  const securityContext = { runAsUser: 1234, allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } };
  const data = { name: "data", mountPath: "/data" };
  const volumeMounts = [data, { name: "data", mountPath: "/part", subPath: "part" }];
  const spec = {
    ...{ serviceAccountName: "app", automountServiceAccountToken: false, terminationGracePeriodSeconds: 1 },
    securityContext: { runAsNonRoot: true, seccompProfile: { type: "RuntimeDefault" } },
    volumes: [{ name: "data", emptyDir: {} }],
    containers: [{ name: "app", image: BUSYBOX, command: ["false"], securityContext, volumeMounts }],
  };
  await cluster.kubectl(
    ["create", "-n", namespace, "-f", "-"],
    JSON.stringify({ apiVersion: "v1", kind: "Pod", metadata: { name: pod }, spec }),
  );
  await kubectl(
    "wait",
    `pod/${pod}`,
    "--timeout=120s",
    "--for=jsonpath={.status.containerStatuses[0].state.waiting.reason}=CrashLoopBackOff",
  );

  ui = ui.at((await serve([IMAGES])).url);
  await ui.signIn(user.token, `#/${cluster.name}/${namespace}/${pod}`);
  await ui.button("Open a shell in a copy…").click();
  const card = page.getByRole("region", { name: "Debug container" });
  await expect(card).toContainText(/same volumes: \/data\..*lacks \/part\..*user 1234/);
  await card.getByLabel("User id").fill("0");
  await ui.button("Add and open").click();
  await expect(ui.diagnosis).toContainText("runAsNonRoot, so the user cannot be 0");
  await card.getByLabel("User id").fill("");
  await ui.button("Add and open").click();
  await expect(page).toHaveURL(/\/porthole-debug-1$/);
  await ui.prompt();
  const [added] = JSON.parse(await kubectl("get", "pod", pod, ...ADDED));
  expect([added.targetContainerName, added.securityContext, added.volumeMounts]).toEqual([
    undefined,
    securityContext,
    [data],
  ]);
  // The sandbox's node has no users and no volumes.
  if (OWN_CLUSTER) expect(await ui.run("id -u; ls -d /data | cat")).toBe("1234\n/data");
});

test("a debug container takes the caller's rights and one of the operator's images", async ({
  ui,
  page,
  cluster,
  serve,
  token,
}) => {
  const gateway = await serve([IMAGES]);
  const target = { cluster: cluster.name, namespace: NAMESPACE, pod: "no-shell-pod" };
  const allowed = bearer((await cluster.userWith("debug-containers")).token);
  for (const [headers, body, status, words] of [
    [{}, { target }, 401, "no bearer token"],
    [bearer(token), { target, add: { image: BUSYBOX } }, 403, "pods/ephemeralcontainers"],
    [allowed, { target, add: { image: "localhost/bash:1" } }, 400, "not among the gateway's debug images"],
    [allowed, { target, add: { image: BUSYBOX, command: ["id"] } }, 400, "unknown field"],
    [allowed, { target: { ...target, pod: "a/b" } }, 400, "can be named"],
    [allowed, { target: { ...target, container: "other" } }, 400, "no container"],
    [allowed, { target: { ...target, pod: "a".repeat(5000) } }, 413, "4 KiB"],
  ] as const) {
    const reply = await send(gateway, "/api/debug", headers, JSON.stringify(body));
    expect([reply.status, reply.text]).toEqual([status, expect.stringContaining(words)]);
  }
  await ui.signIn(token, debugLink(cluster, target.pod));
  await expect(page.getByRole("region", { name: "Debug container" })).toContainText(
    "you lack patch on pods/ephemeralcontainers",
  );
  await expect(ui.button("Add and open")).toHaveCount(0);
  expect(await cluster.kubectl(["get", "pod", target.pod, ...ADDED])).not.toContain("porthole-debug");
});

test("an attach joins the first process, outlasts a check of its rights, and never hangs it up", async ({
  ui,
  page,
  cluster,
  serve,
}) => {
  const ticks = "while sleep 0.3; do echo out; echo err >&2; done";
  const containers = [
    { name: "shell", image: BUSYBOX, command: ["sh"], stdin: true, tty: true },
    { name: "ticker", image: BUSYBOX, command: ["sh", "-c", ticks] },
    { name: "pipe", image: BUSYBOX, command: ["sh"], stdin: true },
  ];
  const pod = await cluster.pod([], {}, { containers });
  const [gateway, user] = [await serve(["--session-recheck=300ms"]), await cluster.userWith("attach")];
  ui = ui.at(gateway.url);
  await ui.signIn(user.token, debugLink(cluster, pod));
  const attach = async (container: string): Promise<void> => {
    await page.goto(ui.url + debugLink(cluster, `${pod}/${container}`));
    await ui.button("Attach").click();
    await expect(ui.status).toHaveText("Connected");
  };

  await attach("shell");
  expect(await ui.run("kept=yes; sleep 1; echo $kept")).toBe("yes");
  await ui.button("Close the terminal").click();
  await expect.poll(() => gateway.log).toContain("a session ended");
  expect(gateway.log).not.toContain("may remain");
  await attach("shell");
  expect(await ui.run("echo $kept")).toBe("yes");
  await ui.enter("exit 3");
  await expect(ui.pane).toContainText("Kubernetes gives no exit code");

  await attach("pipe");
  await ui.enter("echo $((6 * 7)); echo two");
  await ui.shows(/^42\ntwo$/);

  await attach("ticker");
  await ui.shows(/^out$[^]*^err$[^]*^out$/m);

  // A reload keeps the attach on show, but a shell link to its container opens a shell.
  const link = page.url();
  await page.reload();
  await ui.shows(/^out$/m);
  await page.goto(ui.url + debugLink(cluster, `${pod}/ticker`));
  await expect(ui.pane).toBeHidden();
  await page.goto(link);
  await expect(ui.diagnosis).toContainText("pods/exec");

  await attach("ticker");
  await cluster.kubectl(["delete", "rolebinding", `${user.name}-porthole-attach`]);
  await expect(ui.pane).toContainText(/denied get.* on pods\/attach/);
});
