// What the page shows when something is wrong or missing is accessible and fits too.

import { SHELL_RULES } from "../support/cluster.ts";
import { expect, test } from "../support/fixtures.ts";
import { entry } from "../support/http.ts";
import { inspect, inspectPlain } from "../support/look.ts";
import { kubeconfig } from "../support/network.ts";
import { browse, logLines, scripted, toolLink, transfers } from "../support/operations.ts";

test("a site that is misconfigured passes axe and fits", async ({ ui, page, serve, cluster }) => {
  const broken = { server: cluster.server, "certificate-authority": "/no/such.crt" };
  const { url } = await serve([], { PORTHOLE_KUBECONFIG: kubeconfig({ broken, good: entry(cluster) }) });
  await page.goto(`${url}#/broken`);
  await expect(page.getByRole("alert")).toContainText("cannot be used");
  await inspect(page, "a broken cluster");
  await page.goto(`${url}#/other`);
  await expect(page.getByText("No such cluster")).toBeVisible();
  await inspect(page, "no such cluster");

  await page.route(/config\.json$/, (route) => route.fulfill({ status: 502 }));
  await page.goto(ui.url);
  await expect(page.getByRole("status")).toContainText("could not start");
  await inspectPlain(page, "no start");
  await page.goto(`${ui.url}frame.html`);
  await expect(page.getByText("This page is for an iframe")).toBeVisible();
  await inspectPlain(page, "the frame's page alone");
});

test.describe(() => {
  test.use({ hasTouch: true });

  test("a token's renewal and a shell's end pass axe and fit", async ({ ui, page, serve, cluster, token }) => {
    const [gateway, user] = await Promise.all([serve(["--session-recheck=500ms"]), cluster.user(SHELL_RULES)]);
    ui = ui.at(gateway.url);
    await ui.prefer({ screenReader: true });
    await ui.shell(user.token);
    await expect(ui.button("Esc")).toBeVisible();
    await inspect(page, "a terminal for touch and a screen reader");
    await page.locator(".identity").click();
    await ui.submitToken(token);
    await expect(page.getByRole("dialog")).toContainText("Sign out first");
    await inspect(page, "renewal");
    await page.keyboard.press("Escape");

    await cluster.kubectl(["delete", "rolebinding", user.name]);
    await expect(ui.button("Details")).toBeVisible();
    await expect(page.getByLabel("Notices")).toContainText("may still be running");
    await inspect(page, "a shell that was cut off");
    await ui.button("Dismiss").click();
    await ui.button("Details").click();
    await expect(ui.diagnosis).toBeVisible();
    await inspect(page, "why it ended");
  });
});

test("finding nothing passes axe and fits", async ({ ui, page, token }) => {
  await ui.signIn(token);
  await expect(page.locator("a.pod").first()).toBeVisible();
  await page.getByLabel("Labels").fill("a b");
  await page.getByLabel("Pod", { exact: true }).fill("none-such");
  await expect(page.getByText("No pod matches")).toBeVisible();
  await inspect(page, "no pod matches");
  await page.keyboard.press("Control+Shift+K");
  await page.getByRole("dialog").getByRole("combobox").fill("?");
  await expect(page.getByText("Nothing matches.")).toBeVisible();
  await inspect(page, "an empty palette");
  await page.keyboard.press("Escape");
  await page.goto(`${ui.url}#/${ui.cluster}/kube-system`);
  await expect(page.getByText("You may not list pods here")).toBeVisible();
  await inspect(page, "no right to list");
  await page.goto(ui.url + toolLink(ui, "unheard-of", "test-pod"));
  await expect(page.getByText("no such page")).toBeVisible();
  await inspect(page, "no such tool");
  await page.goto(`${ui.url}#/!explain`);
  await page.getByLabel("The error").fill("Error: something else entirely");
  await ui.button("Explain").click();
  await expect(page.getByRole("alert")).toBeVisible();
  await inspect(page, "not understood");
});

test("tools that fail or are stopped pass axe and fit", async ({ ui, page, cluster }) => {
  const [pod, { token }] = await Promise.all([
    scripted(cluster, "seq 400"),
    cluster.userWith("logs", "files", "run-on-many"),
  ]);
  await ui.signIn(token, toolLink(ui, "logs", pod));
  await expect(logLines(ui).last()).toHaveText("400");
  await ui.button("Go to the oldest line").click();
  await expect(ui.button("Back to the end")).toBeVisible();
  await inspect(page, "a log that is held");

  await page.goto(ui.url + toolLink(ui, "files", pod));
  await browse(ui, "/no/such");
  await expect(page.locator(".files .contents .problem")).toBeVisible();
  await ui.button("Download").click();
  await expect(transfers(ui)).toContainText("Not transferred");
  await inspect(page, "files that are not there");

  await page.goto(ui.url + toolLink(ui, "run", pod));
  await page.getByRole("textbox", { name: "Command" }).fill("sleep 600");
  await page.getByLabel("Stop after").selectOption("10 min");
  await ui.button("Run…").click();
  await ui.button("Run it").click();
  await expect(ui.button("Stop")).toBeVisible();
  await inspect(page, "a run under way");
  await ui.button("Stop").click();
  await expect(page.getByRole("alert").filter({ visible: true })).toContainText("You stopped it.");
  await inspect(page, "a stopped run");
});
