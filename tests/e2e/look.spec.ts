// Every page and dialog is accessible and fits, wide and narrow, light and dark.
// look-trouble.spec.ts has the states in which something is wrong or missing.

import { AuditLog } from "../support/audit.ts";
import { NAMESPACE, SHELL_RULES } from "../support/cluster.ts";
import { Console } from "../support/console.ts";
import { expect } from "../support/fixtures.ts";
import { inspect, inspectPlain } from "../support/look.ts";
import { Wire } from "../support/network.ts";
import { browse, drop, logLines, scripted, toolLink, transfers } from "../support/operations.ts";
import { podLink } from "../support/pods.ts";
import { terminal, test } from "../support/portal.ts";
import { Ports, startApp } from "../support/previews.ts";

test("the way to a shell passes axe and fits", async ({ ui, page, token }) => {
  await page.goto(ui.url);
  await page.getByRole("link", { name: "Have it explained" }).click();
  await page
    .getByLabel("The error")
    .fill('User "ann" cannot list resource "pods" in API group "" at the cluster scope');
  await ui.button("Explain").click();
  await expect(ui.diagnosis).toBeVisible();
  await inspect(page, "explain");
  await page.goto(ui.url);
  await ui.submitToken("not-the-token");
  await expect(ui.diagnosis).toBeVisible();
  await inspect(page, "sign-in");
  await ui.submitToken(token);
  await expect(page.locator("a.pod").first()).toBeVisible();
  await inspect(page, "pods");
  await page.goto(ui.url + ui.link("test-pod"));
  await ui.prompt();
  await page.keyboard.press("Control+Shift+K");
  await page.keyboard.type("no-shell");
  await expect(page.getByRole("dialog").getByRole("option", { selected: true })).toContainText("Running");
  await inspect(page, "palette");
  await page.keyboard.press("Enter");
  await expect(ui.diagnosis).toBeVisible();
  await inspect(page, "diagnosis");
  await page.getByRole("link", { name: "Access" }).click();
  await page.getByText("All rules").click();
  await inspect(page, "access");
  await ui.button("Settings").click();
  await expect(page.getByLabel("Font size")).toBeVisible();
  await inspect(page, "settings");
});

test("a terminal's states and its recording pass axe and fit", async ({
  ui,
  colleague,
  page,
  serve,
  cluster,
  defer,
}) => {
  const audit = new AuditLog();
  const [gateway, { token }] = await Promise.all([serve(audit.flags("on")), cluster.user(SHELL_RULES)]);
  const wire = await Wire.to(gateway.port, defer);
  ui = ui.at(wire.url);
  await ui.shell(token);
  await ui.run("echo hello");
  await ui.paste("echo one\necho two\n");
  await expect(page.getByRole("dialog")).toBeVisible();
  await inspect(page, "paste");
  await ui.button("Cancel").click();

  await ui.button("Share").click();
  await ui.button("Make a link").click();
  const { hash } = new URL(await page.getByRole("dialog").locator("pre").innerText());
  await colleague.at(gateway.url).signIn(token, hash);
  await colleague.shows(/^hello$/m);
  await inspect(colleague.page, "guest");
  await inspect(page, "share");
  await page.keyboard.press("Escape");

  await ui.choose("Find in the terminal");
  await page.getByLabel("Find in the terminal").fill("hello");
  await ui.choose("Split down");
  await expect(page.locator(".pane")).toHaveCount(2);
  await ui.prompt();
  await ui.enter("exit 3");
  await expect(ui.status).toHaveText("Exited with code 3");
  await inspect(page, "split, with a search and an exit");
  await ui.button("Close").click();
  wire.down();
  await expect(ui.status).toHaveText("Reconnecting…");
  await inspect(page, "outage");
  wire.restore();
  await expect(ui.status).toHaveText("Connected");
  await ui.choose("Detach, and leave it running");
  await expect(ui.button("Resume")).toBeVisible();
  await inspect(page, "detached");

  await audit.line({ event: "end", exitCode: 3 });
  await ui.button("Recordings").click();
  await ui.button("Replay").first().click();
  await expect(page.locator(".ap-term")).toContainText("exit 3");
  await inspect(page, "replay");
});

test("logs, files and runs pass axe and fit", async ({ ui, page, cluster }) => {
  const denial = 'User "ann" cannot list resource "pods" in API group "" in the namespace "shop"';
  const [pod, { token }] = await Promise.all([
    scripted(
      cluster,
      String.raw`for n in 0 1 2 3 4 5 6 7; do printf "\033[3$n""mplain \033[9$n""mbright\033[m\n"; done
      for level in debug info warn error; do echo '{"level":"'$level'","msg":"a request","ms":12}'; done
      echo 'pods is forbidden: ${denial}'; mkdir /tmp/folder; seq 999 >/tmp/notes.txt`,
    ),
    cluster.userWith("logs", "files", "run-on-many"),
  ]);
  await ui.signIn(token, toolLink(ui, "logs", pod));
  await expect(logLines(ui)).toHaveCount(13);
  await page.getByLabel("Search the log").fill("request");
  await page.keyboard.press("Enter");
  await inspect(page, "logs");
  await ui.button("Explain").click();
  await expect(ui.diagnosis).toBeVisible();
  await inspect(page, "a log line explained");
  await page.keyboard.press("Escape");

  await page.goto(ui.url + toolLink(ui, "files", pod));
  await browse(ui, "/tmp");
  await expect(ui.button("Download notes.txt")).toBeVisible();
  const file = (name: string) => ({ name, mimeType: "", buffer: Buffer.from("new") });
  await page.locator("input[type=file][multiple]").setInputFiles([file("new.txt"), file("notes.txt")]);
  await expect(transfers(ui)).toContainText(["Checked", "That file exists"]);
  await inspect(page, "files");

  await page.goto(ui.url + toolLink(ui, "run", pod, "test-pod", "no-shell-pod"));
  await page.getByRole("textbox", { name: "Command" }).fill("hostname; ls /tmp/notes.txt");
  await page.keyboard.press("Enter");
  await expect(ui.button("Run it")).toBeVisible();
  await inspect(page, "a run's confirmation");
  await ui.button("Run it").click();
  await expect(page.getByText("Finished in 3 pods")).toBeVisible();
  await inspect(page, "run");

  await page.goto(ui.url + ui.link(pod));
  await ui.prompt();
  await ui.choose("Split down");
  await expect(page.locator(".pane")).toHaveCount(2);
  await ui.prompt();
  await ui.run("cd /tmp");
  await drop(ui, "dropped.txt");
  await expect(page.getByRole("dialog")).toBeVisible();
  await inspect(page, "drop");
});

test("details, ports and debugging pass axe and fit @sandbox", async ({ ui, page, serve, cluster, token }) => {
  const [app, gateway, user] = await Promise.all([
    startApp(cluster),
    serve(["--debug-image=localhost/busybox:1"]),
    cluster.userWith("pods-live", "ports", "debug-containers", "logs", "run-on-many"),
  ]);
  ui = ui.at(gateway.url);
  const ports = await Ports.signIn(ui, user.token, app.pod);
  const tab = await ports.open(app.port);
  await ports.key();
  await expect(page.getByText("Unavailable")).toHaveCount(0);
  await inspect(page, "ports");
  await ui.button("Close").click();
  await expect(ports.list).toHaveCount(0);
  await tab.reload();
  await expect(tab.getByText("this preview has ended")).toBeVisible();
  await inspectPlain(tab, "a preview's notice");
  await tab.close();
  await page.goto(ui.url + toolLink(ui, "debug", app.pod));
  await ui.button("Add and open").click();
  await ui.prompt();
  await page.goto(ui.url + toolLink(ui, "debug", app.pod));
  await expect(ui.button("Open")).toBeVisible();
  await inspect(page, "debug");
  await page.goto(ui.url + toolLink(ui, "ready", "app=none"));
  await expect(page.getByText("No pod is ready")).toBeVisible();
  await inspect(page, "no ready pod");

  await page.goto(`${ui.url}#/${cluster.name}/${NAMESPACE}`);
  await page.getByLabel("Pod", { exact: true }).fill("w");
  await page.getByLabel("Choose Deployment web").check();
  await inspect(page, "chosen pods");

  await ui.signOut();
  await ui.signIn(token, toolLink(ui, "logs", "test-pod"));
  await expect(ui.diagnosis).toBeVisible();
  await inspect(page, "a tool without its right");
  await page.goto(ui.url + toolLink(ui, "ports", app.pod));
  await expect(page.getByText(`Unavailable: you lack get on pods/portforward in ${NAMESPACE}.`)).toBeVisible();
  await ports.submit(app.port);
  await expect(ui.diagnosis).toContainText("pods/portforward");
  await inspect(page, "ports without their right");
});

test("the elements pass axe and fit", async ({ portal, page, cluster }) => {
  const [pod, { token }] = await Promise.all([scripted(cluster, "seq 3"), cluster.userWith("shell", "logs")]);
  portal.provide = () => token;
  const show = async (elements: string): Promise<void> => {
    await portal.show(`<meta name="color-scheme" content="light dark"><main><h1>Portal</h1>${elements}</main>`);
  };
  await show(`${terminal()}${terminal('pod="no-shell-pod"')}<porthole-logs namespace="${NAMESPACE}" pod="${pod}">`);
  await portal.find("[pod=test-pod]").prompt();
  await expect(page.locator(".diagnosis")).toBeVisible();
  await expect(page.locator(".log-line")).toHaveCount(3);
  await inspect(page, "elements");
  await show(`<porthole-console namespace="${NAMESPACE}"></porthole-console>`);
  await page.getByPlaceholder("Filter").fill("test-pod");
  await expect(podLink(page, "test-pod")).toBeVisible();
  await inspect(page, "the console element");
  portal.provide = () => Promise.reject(new Error("signed out"));
  await show(`${terminal()}${terminal('pod="Not a name"')}`);
  await expect(page.getByRole("alert")).toContainText(["signed out", "not a name"]);
  await inspect(page, "elements that failed");
});

test("where plain HTTP is allowed the page warns, and copying still works", async ({
  ui,
  playwright,
  launchOptions,
  serve,
  token,
}) => {
  const gateway = await serve(["--allow-origin", "http://console.test", "--allow-plain-http"]);
  const browser = await playwright.chromium.launch({
    ...launchOptions,
    args: ["--host-resolver-rules=MAP console.test 127.0.0.1"],
  });
  const page = await browser.newPage();
  const plain = new Console(page, `http://console.test:${gateway.port}/`, ui.cluster);
  await page.goto(plain.url);
  await expect(page.getByText("came over plain HTTP")).toBeVisible();
  expect(await page.evaluate(() => navigator.clipboard)).toBeUndefined();
  await plain.button("Copy").click();
  await plain.shell(token);
  await page.keyboard.press("Control+Shift+V");
  await plain.shows(/kubectl create token SERVICE_ACCOUNT -n \S+$/);
  await browser.close();
});
