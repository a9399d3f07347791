// Actions that must go by how things stand, and not by how they last stood.

import { BUSYBOX, SHELL_RULES } from "../support/cluster.ts";
import { expect, test } from "../support/fixtures.ts";
import { bearer, send } from "../support/http.ts";

test("Enter in the palette takes what was typed, though that is not drawn yet", async ({ ui, page, token }) => {
  await ui.signIn(token);
  await page.keyboard.press("Control+Shift+K");
  const field = page.getByRole("dialog").getByRole("combobox");
  await field.fill("no-shell-pod");
  await expect(page.getByRole("option")).toContainText(["no-shell-pod"]);
  await field.evaluate((input: HTMLInputElement) => {
    input.value = "test-pod";
    input.dispatchEvent(new InputEvent("input", { bubbles: true, composed: true }));
    input.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", bubbles: true, composed: true }));
  });
  await expect(ui.pane.locator(".place strong")).toHaveText("test-pod");
});

test("Enter in the palette waits for a list that is on its way", async ({ ui, page, token }) => {
  await ui.signIn(token);
  await expect(page.locator("a.pod").first()).toBeVisible();
  let release = (): void => {};
  const released = new Promise<void>((resolve) => (release = resolve));
  await page.route(/\/pods\?limit/, (route) => released.then(() => route.continue()));
  await page.keyboard.press("Control+Shift+K");
  await page.getByRole("dialog").getByRole("combobox").pressSequentially("k2x9p proxy\n");
  await expect(page.getByRole("dialog").getByRole("status")).toContainText("The best match opens");
  release();
  await expect(ui.pane.locator(".place")).toContainText("web-7d4b9c6f58-k2x9p / proxy");
});

test("a link that is opened with a dead token gets the default container with the next", async ({
  ui,
  page,
  cluster,
  serve,
}) => {
  const gateway = await serve(["--session-recheck=1s"]);
  const containers = ["app", "side"].map((name) => ({ name, image: BUSYBOX, command: ["sleep", "86400"] }));
  const [pod, { name, token }] = await Promise.all([cluster.pod([], {}, { containers }), cluster.user(SHELL_RULES)]);
  await cluster.kubectl(["create", "secret", "generic", name]);
  const revocable = await cluster.token(name, "--bound-object-kind=Secret", `--bound-object-name=${name}`);
  await ui.at(gateway.url).shell(revocable);
  await cluster.kubectl(["delete", "secret", name]);
  await expect(ui.status).toHaveText("Locked");
  await expect
    .poll(async () => (await send(gateway, `/clusters/${cluster.name}/api`, bearer(revocable))).status)
    .toBe(401);

  const refused = page.waitForResponse((reply) => reply.url().endsWith(pod) && reply.status() === 401);
  await page.evaluate((link) => (location.hash = link), ui.link(pod));
  await refused;
  await page.locator(".identity").click();
  await ui.submitToken(token);
  await expect(ui.pane.locator(".place")).toContainText(`${pod} / app`);
  await ui.prompt();
});
