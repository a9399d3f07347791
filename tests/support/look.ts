// Checking that what a page shows is accessible and fits.

import AxeBuilder from "@axe-core/playwright";
import { type FrameLocator, type Locator, type Page, expect } from "@playwright/test";

/** Colours depend on the scheme and layout on the width, so these two cover both of each. */
const LOOKS = [
  ["dark", 360],
  ["light", 1200],
] as const;

/** Runs axe on `page` as it stands, narrow and dark, then wide and light. The console is in `root`. */
export async function inspect(page: Page, name: string, root: Page | FrameLocator = page): Promise<void> {
  // The legacy mode is quicker, but cannot look into another origin's frame.
  await audit(page, name, root === page, async (colorScheme, where) => {
    await expect(root.locator(".console").first()).toBeVisible();
    await expect(root.locator(`.console:not([data-theme=${colorScheme}])`)).toHaveCount(0);
    await expectToFit(root.locator(".top, .scroller, .pane-head, .tile-head, .cover, dialog"), where);
    // A long identity is cut short, but enough of it must remain to tell whose it is.
    await expectToFit(root.locator(".identity strong"), where, 120);
  });
}

/** The same, for a page that has no console in it, or one that keeps to one scheme. */
export async function inspectPlain(page: Page, name: string, framed = false): Promise<void> {
  await audit(page, name, !framed, (_, where) => expectToFit(page.locator("html"), where));
}

/** Each of `boxes` that is on show must hold all its content, or at least `enough` pixels of it. */
async function expectToFit(boxes: Locator, where: string, enough = Infinity): Promise<void> {
  const spilling = (): Promise<string[]> =>
    boxes.evaluateAll(
      (all, enough) =>
        all
          .filter((box) => box.clientWidth < Math.min(box.scrollWidth, enough))
          .map((box) => box.className || box.tagName),
      enough,
    );
  await expect.poll(spilling, where).toEqual([]);
}

async function audit(
  page: Page,
  name: string,
  legacyMode: boolean,
  settle: (colorScheme: string, where: string) => Promise<void>,
): Promise<void> {
  for (const [colorScheme, width] of LOOKS) {
    const where = `${name}, ${colorScheme}, at ${width} px`;
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 740 });
    await settle(colorScheme, where);
    const { violations } = await new AxeBuilder({ page })
      .setLegacyMode(legacyMode)
      .options({ resultTypes: ["violations"] })
      .analyze();
    const found = violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html}`));
    expect.soft(found, where).toEqual([]);
  }
}
