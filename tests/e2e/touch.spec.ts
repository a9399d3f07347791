// A terminal on a touch screen, and with a Mac's mouse.

import { expect, test } from "../support/fixtures.ts";
import { inspect } from "../support/look.ts";

test.describe("on a phone", () => {
  test.use({ hasTouch: true, isMobile: true, viewport: { width: 360, height: 740 } });

  test("a finger scrolls back, selects, copies, pastes and holds Ctrl", async ({ ui, page, context, token }) => {
    const browser = await context.newCDPSession(page);
    const touch = (type: "touchStart" | "touchMove" | "touchEnd", ...touchPoints: { x: number; y: number }[]) =>
      browser.send("Input.dispatchTouchEvent", { type, touchPoints });
    await ui.shell(token);
    await ui.run("seq 200");
    await ui.button("Ctrl").waitFor();
    await touch("touchStart", { x: 150, y: 250 });
    for (const y of [300, 400, 500]) await touch("touchMove", { x: 150, y });
    await touch("touchEnd");
    await expect
      .poll(() => ui.terminal(({ buffer: { active } }) => active.baseY - active.viewportY))
      .toBeGreaterThan(9);

    await ui.enter("clear; echo first second third");
    await ui.shows(/^first second third\n.*[#$]$/m);
    const box = await ui.pane.locator(".xterm-screen").boundingBox();
    const cell = (box?.width ?? 0) / (await ui.terminal(({ cols }) => cols));
    const at = (column: number) => ({ x: (box?.x ?? 0) + (column + 0.5) * cell, y: (box?.y ?? 0) + 8 });
    await touch("touchStart", at(8));
    await expect.poll(() => ui.terminal((it) => it.getSelection())).toBe("second");
    await touch("touchMove", at(17));
    await touch("touchEnd");
    await ui.button("Copy").tap();
    await expect.poll(() => ui.clipboard()).toBe("second third");
    await ui.button("Paste").tap();
    await ui.shows(/[#$] second third$/);

    await ui.button("Ctrl").tap();
    await page.keyboard.insertText("w");
    await page.keyboard.insertText("w");
    await ui.shows(/[#$] second w\s*$/);
    await ui.button("Ctrl").tap();
    await ui.button("←").tap();
    await ui.button("Ctrl").tap();
    await ui.button("←").tap();
    await page.keyboard.insertText("x");
    await ui.shows(/[#$] xsecond w\s*$/);
    const compose = (text: string) =>
      browser.send("Input.imeSetComposition", { text, selectionStart: text.length, selectionEnd: text.length });
    await compose("y");
    await ui.button("Ctrl").tap();
    await compose("ya");
    await page.keyboard.insertText("z");
    await ui.shows(/[#$] zxysecond w\s*$/);
    await inspect(page, "touch keys");
  });
});

test("on a Mac, Option-drag selects while a program has the mouse, and Cmd+C copies", async ({ ui, page, token }) => {
  await page.addInitScript(() => Object.defineProperty(navigator, "platform", { value: "MacIntel" }));
  await ui.shell(token);
  await ui.enter("clear; printf 'chosen\\n\\033[?1000h'; cat");
  await expect.poll(() => ui.terminal(({ modes }) => modes.mouseTrackingMode)).toBe("vt200");
  await ui.pane.locator(".xterm-screen").hover({ position: { x: 1, y: 8 } });
  await page.keyboard.down("Alt");
  await page.mouse.down();
  await ui.pane.locator(".xterm-screen").hover({ position: { x: 200, y: 8 } });
  await page.mouse.up();
  await page.keyboard.up("Alt");
  await page.keyboard.press("Meta+c");
  await expect.poll(() => ui.clipboard()).toBe("chosen");
});
