// Checking that what a page shows is accessible and fits.

import AxeBuilder from "@axe-core/playwright";
import { type FrameLocator, type Page, expect } from "@playwright/test";

/** Colours depend on the scheme and layout on the width, so these two cover both of each. */
const LOOKS = [
  ["dark", 360],
  ["light", 1200],
] as const;

/** Runs axe on `page` as it stands, narrow and dark, then wide and light. The console is in `root`. */
export async function inspect(page: Page, name: string, root: Page | FrameLocator = page): Promise<void> {
  for (const [colorScheme, width] of LOOKS) {
    const where = `${name}, ${colorScheme}, at ${width} px`;
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 740 });
    await expect(root.locator(".console").first()).toBeVisible();
    await expect(root.locator(`.console:not([data-theme=${colorScheme}])`)).toHaveCount(0);
    const boxes = root.locator(".top, .scroller, .pane-head, .cover, dialog").filter({ visible: true });
    const spilling = (): Promise<string[]> =>
      boxes.evaluateAll((all) => all.filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.className));
    await expect.poll(spilling, where).toEqual([]);
    // The legacy mode is quicker, but cannot look into another origin's frame.
    const { violations } = await new AxeBuilder({ page })
      .setLegacyMode(root === page)
      .options({ resultTypes: ["violations"] })
      .analyze();
    const found = violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html}`));
    expect.soft(found, where).toEqual([]);
  }
}
