// The list of shells, names, and the question before running work is ended.

import type { Locator } from "@playwright/test";
import type { Console } from "../support/console.ts";
import { expect, test } from "../support/fixtures.ts";
import { inspect } from "../support/look.ts";
import { Wire } from "../support/network.ts";

const rows = ({ page }: Console): Locator => page.locator(".shells li").filter({ visible: true });
const kept = ({ page }: Console): Promise<string[]> =>
  page.evaluate(() => Object.entries<string>(localStorage).flatMap(([key, it]) => (/:shell:/.test(key) ? [it] : [])));

/** Starts a job in the foreground, and gives its process. */
async function startJob(ui: Console, seconds = 901): Promise<string> {
  await ui.enter(`sh -c 'echo job $$; exec sleep ${seconds}'`);
  await ui.shows(/job \d+$/);
  return /\d+$/.exec(await ui.text())?.[0] ?? "";
}

async function name(ui: Console, name: string): Promise<void> {
  await ui.choose("Name this shell");
  await ui.page.getByLabel("The shell’s name").fill(name);
  await ui.page.keyboard.press("Enter");
}

test("closing asks about a job, names it and can detach, but not about an idle shell @main", async ({
  ui,
  page,
  token,
  cluster,
}) => {
  await ui.shell(token);
  const job = await startJob(ui);
  for (const close of [
    () => page.keyboard.press("Control+Shift+X"),
    () => ui.button("Close test-pod").click(),
    () => ui.button("Sign out").click(),
  ]) {
    await close();
    await expect(ui.question).toContainText(/test-ns\/test-pod.*sleep 901/);
    await page.keyboard.press("Escape");
    await expect(ui.question).toBeHidden();
    await expect(ui.pane.locator("textarea")).toBeFocused();
  }
  await ui.button("Close the terminal").click();
  await expect(ui.button("Detach")).toBeFocused();
  await inspect(page, "the question before a close");
  await page.keyboard.press("Enter");
  await expect(rows(ui)).toHaveText([/sleep 901.*Detached/]);
  expect(await cluster.hasProcess(job)).toBe(true);

  await ui.pick("bash-pod");
  await ui.prompt();
  const idle = await ui.run("echo $$");
  await page.keyboard.press("Control+Shift+X");
  await expect.poll(() => cluster.hasProcess(idle, "bash-pod")).toBe(false);

  await ui.button("End").click();
  await expect(ui.question).toContainText("sleep 901");
  await ui.endWork();
  await expect.poll(() => cluster.hasProcess(job)).toBe(false);
  await expect(rows(ui)).toHaveCount(0);
  expect(await kept(ui)).toEqual([]);
});

test("a sign-out ends a job only if the user says so", async ({ ui, page, token, cluster }) => {
  await ui.shell(token);
  const job = await startJob(ui);
  await ui.button("Sign out").click();
  await ui.button("Detach and sign out").click();
  await expect(page.getByLabel("Token", { exact: true })).toBeVisible();
  expect(await page.evaluate(() => JSON.stringify([sessionStorage, localStorage]))).not.toContain(token);

  await page.reload();
  await ui.submitToken(token);
  await expect(rows(ui)).toHaveText([/sleep 901.*Detached/]);
  await ui.button("Sign out").click();
  await expect(ui.question).toContainText("sleep 901");
  await ui.endWork();
  await expect.poll(() => cluster.hasProcess(job)).toBe(false);
  await expect.poll(() => kept(ui)).toEqual([]);
});

test("a name shows everywhere, the list works by keyboard, and a link offers the shell", async ({
  ui,
  page,
  token,
}) => {
  const given = "<b>migration</b>";
  await ui.shell(token);
  await name(ui, given);
  await startJob(ui);
  await ui.reload();
  await expect(page.locator(".tab.current")).toContainText(given);
  await expect(ui.pane.locator(".place")).toContainText(given);
  await expect(page).toHaveTitle(`${given} · test-pod · Porthole`);
  await page.keyboard.press("Control+Shift+E");
  await ui.prompt();
  await ui.choose("Name this shell");
  await inspect(page, "naming a shell");
  await page.keyboard.press("Escape");

  await page.keyboard.press("Control+Shift+S");
  await expect(rows(ui)).toHaveText([/migration.*sleep 901.*Open here.*opened \d+ \w+ ago/, /Idle.*Open here/]);
  await inspect(page, "the list of shells");
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Delete");
  await expect(rows(ui)).toHaveCount(1);
  await expect(ui.button("Show")).toBeFocused();
  await page.keyboard.press("Enter");
  await expect(ui.pane.locator("textarea")).toBeFocused();
  await ui.choose("Detach, and leave it running");

  await page.goto(`${ui.url}#/${ui.cluster}/kube-system`);
  await expect(rows(ui)).toContainText([given]);
  await expect(ui.button("Shells 1")).toBeVisible();
  await page.keyboard.press("Control+Shift+K");
  await page.keyboard.type("migr");
  await expect(page.getByRole("dialog").getByRole("option", { selected: true })).toContainText(/migration.*Detached/);
  await page.keyboard.press("Escape");

  await page.goto(ui.url + ui.link("test-pod"));
  await expect(ui.button("Resume")).toBeFocused();
  await inspect(page, "a link's offer");
  await page.keyboard.press("Enter");
  await ui.shows(/job \d+$/);
  await expect(page.locator(".pane")).toHaveCount(1);
  await ui.choose("Detach, and leave it running");
  await page.goto(ui.url + ui.link("test-pod"));
  await ui.button("New shell").click();
  await ui.prompt();
  expect(await ui.text()).not.toContain("job");
});

test("a result waits in the list, and a reload keeps its pane until that is closed", async ({
  ui,
  page,
  serve,
  token,
  cluster,
}) => {
  const [gateway, pod] = await Promise.all([serve(), cluster.pod()]);
  await ui.at(gateway.url).signIn(token);
  await page
    .getByLabel("Command", { exact: true })
    .fill("echo began; until [ -e /tmp/go ]; do sleep 0.2; done; echo batch 2400; exit 3");
  await ui.pick(pod);
  await ui.shows(/began/);
  expect(await kept(ui)).toEqual([expect.not.stringContaining("batch")]);
  await ui.choose("Detach, and leave it running");
  await cluster.exec("touch /tmp/go", pod);
  await expect.poll(() => gateway.log).toContain("a session ended");
  await page.reload();
  await expect(rows(ui)).toHaveText([/Exited with code 3.*kept for 2[34] h/]);
  await inspect(page, "a finished shell above the pods");
  await ui.button("View").click();
  await expect(ui.status).toHaveText("Exited with code 3");
  await page.reload();
  await ui.shows(/batch 2400/);
  await expect(ui.status).toHaveText("Exited with code 3");
  await ui.button("Close").click();
  await expect(page.getByLabel("Pod", { exact: true })).toBeVisible();
  await expect(rows(ui)).toHaveCount(0);
  expect(gateway.log.match(/opening a session/g)).toHaveLength(1);
});

test("a job whose link is lost is said to run on, and can be ended @sandbox", async ({ ui, page, token, cluster }) => {
  await ui.shell(token);
  const job = await startJob(ui);
  await cluster.fault("drop");
  await expect(ui.pane.locator(".prompt")).toContainText("“sleep 901” still runs, and will stall");
  await expect(ui.status).toHaveText("Cut off");
  await inspect(page, "a job that is cut off");
  await page.reload();
  await ui.shows(/job \d+$/);
  expect(await cluster.hasProcess(job)).toBe(true);
  await ui.button("End it").click();
  await expect(ui.pane.locator(".prompt")).toContainText("has since ended");
  expect(await cluster.hasProcess(job)).toBe(false);
});

test("after a gateway is killed, the next one lists its jobs and ends them", async ({
  ui,
  page,
  serve,
  token,
  cluster,
  defer,
}) => {
  const [first, next] = await Promise.all([serve(), serve()]);
  const wire = await Wire.to(first.port, defer);
  await ui.at(wire.url).shell(token);
  await name(ui, "index");
  const detached = await startJob(ui, 902);
  await ui.choose("Detach, and leave it running");
  await ui.pick("test-pod");
  await ui.prompt();
  const open = await startJob(ui);

  page.once("dialog", (dialog) => dialog.accept());
  await page.goto("about:blank");
  await first.process.stop("SIGKILL");
  wire.port = next.port;
  await page.goto(wire.url + ui.link("test-pod"));
  await expect(ui.pane.locator(".prompt")).toContainText("“sleep 901” still runs");
  await ui.button("End it").click();
  await expect.poll(() => cluster.hasProcess(open)).toBe(false);
  await ui.button("Close").click();
  await expect(rows(ui)).toHaveText([/index.*sleep 902.*Cut off/]);
  await ui.button("End").click();
  await ui.endWork();
  await expect.poll(() => cluster.hasProcess(detached)).toBe(false);
});

test("the operator's limit shows from the start, and a deleted pod is named", async ({ ui, serve, token, cluster }) => {
  const [gateway, pod] = await Promise.all([serve(["--session-max-age=8h"]), cluster.pod()]);
  await ui.at(gateway.url).shell(token, pod);
  await expect(ui.pane.locator(".badge")).toHaveText(/^Ends in (8 h|7 h 59 min)$/);
  await cluster.kubectl(["delete", "pod", pod, "--wait=false"]);
  await expect(ui.pane.locator(".prompt")).toContainText("The pod was deleted.");
  await expect(ui.pane.locator(".badge")).toBeHidden();
});
