// The Run tool, as a user with just deploy/rbac/run-on-many.yaml.

import fs from "node:fs";
import type { Console } from "../support/console.ts";
import { test as base, expect } from "../support/fixtures.ts";
import { Wire } from "../support/network.ts";
import { dashPod, download, nothingLeft, toolLink } from "../support/operations.ts";

const test = base.extend<{ pods: [string, string, string] }, { user: string }>({
  user: [async ({ cluster }, use) => use((await cluster.userWith("run-on-many")).token), { scope: "worker" }],
  pods: async ({ cluster }, use) => use(await Promise.all([cluster.pod(), cluster.pod(), cluster.pod(["a", "b"])])),
});

async function start(ui: Console, command: string): Promise<void> {
  await ui.page.getByLabel("Command", { exact: true }).fill(command);
  await ui.page.keyboard.press("Enter");
  await ui.button("Run it").click();
}

test("it is confirmed against the list, and results are grouped", async ({ ui, cluster, user, pods }) => {
  await cluster.exec("touch /tmp/odd", pods[2]);
  await ui.signIn(user, toolLink(ui, "run", ...pods, pods[0], "no-shell-pod"));
  await ui.page.getByLabel("Command", { exact: true }).fill("touch /tmp/unconfirmed");
  await ui.page.keyboard.press("Enter");
  await expect(ui.page.getByRole("dialog").getByRole("listitem")).toHaveText([...pods, "no-shell-pod"]);
  await ui.button("Cancel").click();

  await start(ui, `echo x >>/tmp/runs; echo '<b>same</b>'; cat; ! [ -e /tmp/odd ] || { echo odd >&2; exit 7; }`);
  const results = ui.page.locator(".result");
  await expect(ui.page.getByText("Finished in 4 pods")).toBeVisible();
  await expect(results).toHaveCount(3);
  await expect(results.first()).toContainText("2 pods: exit code 0");
  await expect(results.first().getByRole("listitem")).toHaveText(pods.slice(0, 2).sort());
  await expect(results.first().getByLabel("Output", { exact: true })).toHaveText("<b>same</b>");
  await expect(results.filter({ hasText: "1 pod: exit code 7" }).getByLabel("Error output")).toHaveText("odd");
  await expect(ui.diagnosis).toHaveAttribute("data-code", "no-shell");
  expect(await cluster.exec("cat /tmp/runs; ! [ -e /tmp/unconfirmed ]", pods[0])).toBe("x\n");

  // Outputs that differ only past what is shown are still told apart.
  await start(ui, "seq 20000; hostname");
  await expect(results.filter({ hasText: /1 pod: exit code 0[^]*more bytes/ })).toHaveCount(3);
});

test("a search of command lines finds only the pod's own processes", async ({ ui, cluster, user }) => {
  const pods = await Promise.all([cluster.pod(), dashPod(cluster)]);
  await ui.signIn(user, toolLink(ui, "run", ...pods));
  // As `pgrep -f sleep` does, which not every busybox has.
  await start(ui, "grep -l sleep /proc/[0-9]*/cmdline; echo $#; env | grep _ph_; exit 4");
  await expect(ui.page.locator(".result > h2")).toHaveText(["2 pods: exit code 4"]);
  await expect(ui.page.getByLabel("Output", { exact: true })).toHaveText("/proc/1/cmdline\n0");
});

test("a confirmation that is left open does not freeze another page", async ({ ui, user }) => {
  const pods = ["test-pod", "bash-pod", "no-shell-pod"] as const;
  await ui.signIn(user, toolLink(ui, "run", pods[0]));
  await ui.page.goto(ui.url + toolLink(ui, "run", ...pods));
  await ui.page.getByRole("heading", { name: "Run in 3 pods" }).waitFor();
  await ui.page.getByRole("textbox", { name: "Command" }).fill("true");
  await ui.page.keyboard.press("Enter");
  await expect(ui.page.getByRole("dialog")).toBeVisible();
  await ui.page.goBack();
  await expect(ui.page.locator("dialog:modal")).toHaveCount(0);
  await ui.page.goForward();
  await expect(ui.page.getByRole("dialog")).toBeVisible();
});

test("Stop keeps the output, which outlasts a reload and is exported", async ({ ui, page, cluster, user, pods }) => {
  const [field, output] = [page.getByLabel("Command", { exact: true }), page.getByLabel("Output", { exact: true })];
  await ui.signIn(user, toolLink(ui, "run", pods[0]));
  await start(ui, "echo first");
  await expect(output).toHaveText("first");
  await field.fill("echo so far");
  await page.keyboard.press("Shift+Enter");
  await ui.enter("sleep 777; true");
  await ui.button("Run it").click();
  await expect.poll(() => cluster.exec("ps", pods[0])).toMatch(/(?<!-c) sleep 777$/m);
  await ui.button("Stop").click();
  await expect(page.locator(".result")).toContainText(/so far[^]*You stopped it/);
  await nothingLeft(cluster, pods[0]);

  await page.reload();
  await expect(output).toHaveText("so far");
  await field.press("ArrowUp");
  await expect(field).toHaveValue("echo so far\nsleep 777; true");
  await ui.button(/^echo first/).click();
  const exported = JSON.parse(fs.readFileSync(await (await download(ui, "Export as JSON")).path(), "utf8"));
  expect(exported).toMatchObject({ command: "echo first", results: [{ pod: pods[0], exitCode: 0 }] });
  await ui.signOut();
  expect(await page.evaluate(() => JSON.stringify(sessionStorage))).not.toContain("so far");
});

test("a lost connection ends no command that has started", async ({ ui, gateway, cluster, user, defer }) => {
  const [pod, wire] = await Promise.all([cluster.pod(), Wire.to(gateway.port, defer)]);
  ui = ui.at(wire.url);
  await ui.signIn(user, toolLink(ui, "run", pod));
  await start(ui, "touch /tmp/began; until [ -e /tmp/go ]; do sleep 0.1; done; seq 50000; touch /tmp/done");
  await expect.poll(() => cluster.exec("ls /tmp", pod)).toContain("began");
  wire.cut();
  await expect(ui.page.getByText("No result from 1 pod")).toBeVisible();
  await cluster.exec("touch /tmp/go", pod);
  await expect.poll(() => cluster.exec("ls /tmp", pod)).toContain("done");
  await nothingLeft(cluster, pod);
});

test("eight pods run at a time, and a lost node is a failure @sandbox", async ({ ui, cluster, user, pods: three }) => {
  const pods = [...three, ...(await Promise.all(Array.from({ length: 6 }, () => cluster.pod())))].sort();
  await ui.signIn(user, toolLink(ui, "run", ...pods));
  await cluster.exec("touch /tmp/quick", pods[8]);
  await start(ui, "touch /tmp/began; [ -e /tmp/quick ] || sleep 600");
  for (const pod of pods.slice(0, 8)) await expect.poll(() => cluster.exec("ls /tmp", pod)).toContain("began");
  expect(await cluster.exec("ls /tmp", pods[8])).not.toContain("began");
  await cluster.fault("drop");
  await expect(ui.page.locator(".result > h2")).toHaveText(["8 pods: no exit code", "1 pod: exit code 0"]);
});

test("without the right, the reason is shown before anything is typed", async ({ ui, cluster }) => {
  await ui.signIn((await cluster.userWith("logs")).token, toolLink(ui, "run", "test-pod", "bash-pod"));
  await expect(ui.diagnosis).toContainText("pods/exec");
  await start(ui, "true");
  await expect(ui.page.locator(".result > h2")).toHaveText(["2 pods: no exit code"]);
});
