// Tabs, splits, the palette, detached shells, and watching together.

import { SHELL_RULES } from "../support/cluster.ts";
import { expect, test } from "../support/fixtures.ts";
import { inspect } from "../support/look.ts";

test("tabs and splits come back after a reload, each with its own shell", async ({ ui, page, token }) => {
  await ui.shell(token);
  await ui.run("name=left");
  await page.keyboard.press("Control+Shift+E");
  await ui.prompt();
  await ui.run("name=right");
  await page.keyboard.press("Control+Shift+K");
  await page.keyboard.type("bash-p");
  await expect(page.getByRole("option", { selected: true })).toContainText(/test-ns\/bash-pod\s*Running/);
  await page.keyboard.press("Enter");
  await expect(ui.pane).toContainText("bash-pod");
  await ui.prompt();
  await ui.run("name=other");

  await ui.reload();
  await expect(page.locator(".pane")).toHaveCount(3);
  for (const name of ["other", "left", "right"]) {
    await expect(page.locator(".pane:visible")).toHaveCount(name === "other" ? 1 : 2);
    await ui.prompt();
    expect(await ui.run("echo $name")).toBe(name);
    await page.keyboard.press("Control+Shift+]");
  }
});

test("a detached shell is listed for its sign-in alone, to resume or hang up", async ({
  ui,
  colleague,
  page,
  token,
  cluster,
}) => {
  await ui.shell(token);
  const pid = await ui.run("echo $$");
  await ui.choose("Detach, and leave it running");
  await expect(page.locator(".elsewhere")).toContainText("test-ns/test-pod");

  await colleague.signIn(token);
  await expect(colleague.page.getByRole("link", { name: "test-pod", exact: true })).toBeVisible();
  await ui.button("Resume").click();
  await ui.shows(new RegExp(`^${pid}$`, "m"));
  expect(await ui.run("echo $$")).toBe(pid);
  await ui.choose("Detach, and leave it running");
  await expect(ui.button("End")).toBeVisible();
  await expect(colleague.page.locator(".elsewhere")).toBeHidden();
  await ui.button("End").click();
  await expect.poll(() => cluster.hasProcess(pid)).toBe(false);
});

test("a duplicate of the browser tab takes the shell, and signs both out", async ({ ui, page, context, token }) => {
  await ui.shell(token);
  const pid = await ui.run("echo $$");
  const [twin] = await Promise.all([
    context.waitForEvent("page"),
    page.evaluate(() => void window.open(location.href)),
  ]);
  await expect(ui.status).toHaveText("Open elsewhere");
  await inspect(page, "a shell that is open elsewhere");
  await ui.button("Take it back").click();
  await expect(twin.getByText("Open elsewhere")).toBeVisible();
  expect(await ui.run("echo $$")).toBe(pid);
  await twin.getByRole("button", { name: "Sign out" }).click();
  await expect(page.getByLabel("Token", { exact: true })).toBeVisible();
  expect(await page.evaluate(() => sessionStorage.length)).toBe(0);
});

test("a held shortcut acts once, and none leaves a dialog open in a hidden tab", async ({ ui, page, token }) => {
  await ui.shell(token);
  await page.keyboard.press("Control+Shift+E");
  await ui.prompt();
  for (const key of ["Control", "Shift", "X", "X", "X"]) await page.keyboard.down(key);
  for (const key of ["X", "Shift", "Control"]) await page.keyboard.up(key);
  await expect(page.locator(".pane")).toHaveCount(1);
  await ui.button("Share").click();
  await page.keyboard.press("Control+Shift+L");
  await page.getByRole("link", { name: "bash-pod", exact: true }).click();
  await expect(ui.pane).toContainText("bash-pod");
});

test("find reaches into the scrollback, and settings last", async ({ ui, page, token }) => {
  await ui.shell(token);
  await ui.run("echo nee''dle; seq 300");
  await page.keyboard.press("Control+Shift+F");
  await page.keyboard.type("needle");
  await expect
    .poll(() => ui.terminal((terminal) => [terminal.getSelection(), terminal.buffer.active.viewportY < 20]))
    .toEqual(["needle", true]);
  await page.keyboard.type("s");
  await expect(ui.pane).toContainText("No match");
  await page.keyboard.press("Escape");
  expect(await ui.run("echo back")).toBe("back");

  await ui.button("Settings").click();
  await page.getByLabel("Theme").selectOption("dark");
  await page.getByLabel("Font size").selectOption("20");
  await ui.reload();
  expect(await ui.terminal(({ options }) => [options.fontSize, options.theme?.background])).toEqual([20, "#0d1419"]);
});

test("a guest with exec rights watches, cannot type or resize, and is sent away by revoking", async ({
  ui,
  colleague,
  page,
  token,
  cluster,
}) => {
  const [guest, stranger] = await Promise.all([cluster.user(SHELL_RULES), cluster.user([])]);
  await ui.shell(token);
  const size = await ui.run("stty size");
  await ui.run("echo ear''lier; seq 100");
  await ui.button("Share").click();
  await ui.button("Make a link").click();
  await ui.button("Copy").click();
  await expect.poll(() => ui.clipboard()).toContain(ui.url);
  const fragment = new URL(await ui.clipboard()).hash;
  await page.keyboard.press("Escape");

  await colleague.page.setViewportSize({ width: 700, height: 500 });
  await colleague.signIn(stranger.token, fragment);
  await expect(colleague.diagnosis).toContainText("exec");
  expect(await colleague.text()).toBe("");
  await colleague.signOut();

  await colleague.signIn(guest.token, fragment);
  await colleague.shows(/^earlier$/m);
  await expect(colleague.pane).toContainText("Read-only");
  expect(colleague.page.url()).not.toContain(fragment);
  await expect(ui.pane.locator(".badge")).toContainText(guest.name);
  await colleague.enter("echo intruder");
  expect(await ui.run("stty size")).toBe(size);
  // The owner's terminal answers a query once, and the guest's not at all.
  const answers = "{ dd bs=1 count=4 2>/dev/null; stty min 0 time 10; cat; } | tr -cd n | wc -c";
  expect(await ui.run(`stty -echo -icanon min 1; printf '\\033[5n'; ${answers}; stty sane`)).toBe("1");
  await colleague.shows(/^1\nm-\w+b$/m);
  expect(await ui.text()).not.toContain("intruder");

  await ui.button("Share").click();
  await ui.button("Revoke the link").click();
  await expect(colleague.status).toHaveText("Disconnected");
  await expect(page.getByRole("dialog")).not.toContainText(guest.name);
});

test("what is typed before the palette's code has come is the palette's", async ({ ui, page, token }) => {
  await ui.shell(token);
  let send = (): void => {};
  const held = new Promise<void>((resolve) => (send = resolve));
  await page.route(/split_pods/, (route) => held.then(() => route.continue()));
  await page.keyboard.press("Control+Shift+K");
  await expect(page.getByRole("dialog")).toBeVisible();
  await ui.enter("settings");
  send();
  await expect(page.getByRole("dialog", { name: "Settings" })).toBeVisible();
  expect(await ui.text()).not.toContain("settings");
});

test("a first shell needs none of the tools' code, and a failure to fetch that is stated", async ({
  ui,
  page,
  token,
}) => {
  let refused = 0;
  await page.route(/split_later|split_pods/, (route) => (refused++, route.abort()));
  await ui.shell(token);
  expect(refused).toBe(0);
  await ui.button("Settings").click();
  await expect(page.getByRole("alert")).toContainText("did not send this part of the page");
  await inspect(page, "a part that was not sent");
  await page.unroute(/split_later|split_pods/);
  await ui.button("Try again").click();
  await expect(page.getByRole("dialog", { name: "Settings" })).toBeVisible();
});
