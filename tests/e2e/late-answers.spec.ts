// What comes late must not replace what the user asked for since.

import type { Page } from "@playwright/test";
import { NAMESPACE } from "../support/cluster.ts";
import { expect, test } from "../support/fixtures.ts";

/** Holds up the requests for `address` whose body has `words`, until the result is called. */
async function hold(page: Page, address: RegExp, words = ""): Promise<() => void> {
  let release = (): void => undefined;
  const held = new Promise<void>((resolve) => (release = resolve));
  await page.route(address, async (route) => {
    if ((route.request().postData() ?? "").includes(words)) await held;
    await route.continue();
  });
  return release;
}

test("a late answer for another namespace leaves the Access page alone", async ({ ui, page, token }) => {
  const release = await hold(page, /selfsubjectrulesreviews$/, NAMESPACE);
  const asked = page.waitForRequest(/selfsubjectrulesreviews$/);
  await ui.signIn(token, `#/${ui.cluster}/!access/${NAMESPACE}`);
  const late = await asked;
  await page.goto(`${ui.url}#/${ui.cluster}/!access/kube-system`);
  await expect(page.locator(".abilities")).toContainText("Needs list on pods");

  let further = 0;
  page.on("request", (request) => (further += Number(request.url().endsWith("selfsubjectaccessreviews"))));
  release();
  await late.response();
  await page.evaluate(() => fetch("healthz").then(({ ok }) => ok));
  expect(further).toBe(0);
  await expect(page.locator(".abilities")).toContainText("Needs list on pods");
});

test("a search that is typed while its code loads finds the whole word", async ({ ui, page, token }) => {
  const release = await hold(page, /addon-search/);
  await ui.shell(token);
  await ui.run("echo nee''dles");
  await page.keyboard.press("Control+Shift+F");
  await expect(page.getByLabel("Find in the terminal")).toBeFocused();
  await page.keyboard.type("needles");
  release();
  await expect.poll(() => ui.terminal((terminal) => terminal.getSelection())).toBe("needles");
});
