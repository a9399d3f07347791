// Every page is accessible and fits, wide and narrow, light and dark.

import AxeBuilder from "@axe-core/playwright";
import { Console } from "../support/console.ts";
import { expect, test } from "../support/fixtures.ts";

for (const [colorScheme, width] of [
  ["light", 1200],
  ["dark", 360],
] as const) {
  test(`every page passes axe and fits at ${width} px, ${colorScheme}`, async ({ ui, page, token }) => {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 740 });
    const check = async (name: string): Promise<void> => {
      await expect(page.locator(".console")).toHaveAttribute("data-theme", colorScheme);
      const { violations } = await new AxeBuilder({ page }).analyze();
      expect
        .soft(
          violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html}`)),
          name,
        )
        .toEqual([]);
      const boxes = page.locator(".top, .scroller, .pane-head, .cover, dialog").filter({ visible: true });
      const spilling = await boxes.evaluateAll((all) =>
        all.filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.className),
      );
      expect.soft(spilling, name).toEqual([]);
    };
    await page.goto(ui.url);
    await ui.submitToken("not-the-token");
    await expect(ui.diagnosis).toBeVisible();
    await check("sign-in");
    await ui.submitToken(token);
    await expect(page.getByRole("link", { name: "test-pod", exact: true })).toBeVisible();
    await check("pods");
    await page.getByRole("link", { name: "test-pod", exact: true }).click();
    await ui.prompt();
    await check("terminal");
    await page.keyboard.press("Control+Shift+K");
    await page.keyboard.type("no-shell");
    await expect(page.getByRole("option", { selected: true })).toContainText("Running");
    await check("palette");
    await page.keyboard.press("Enter");
    await expect(ui.diagnosis).toBeVisible();
    await check("diagnosis");
    await page.getByRole("link", { name: "Access" }).click();
    await page.getByText("All rules").click();
    await check("access");
    await ui.button("Settings").click();
    await check("settings");
  });
}

test("on plain HTTP the page warns, and copying still works", async ({
  ui,
  playwright,
  launchOptions,
  serve,
  token,
}) => {
  const gateway = await serve(["--allow-origin", "http://console.test"]);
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
