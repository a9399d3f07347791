// Finding one's shells from another tab or browser.

import { type Locator, expect } from "@playwright/test";
import type { Console } from "./console.ts";

/** The shells that are listed above the pods. */
export function listed(ui: Console): Locator {
  return ui.page.getByRole("region", { name: "Your shells" }).getByRole("listitem");
}

/** Opens the one that is listed, and waits for its prompt. */
export async function resumeListed(ui: Console): Promise<void> {
  await expect(listed(ui)).toHaveCount(1);
  await listed(ui).getByRole("button").first().click();
  await ui.prompt();
}

/** Opens a shell of its own, and expects the gateway to list no other. */
export async function expectNoShells(ui: Console): Promise<void> {
  // A link to the pod would offer any shell that was theirs.
  await ui.page.goto(ui.url + ui.link("test-pod"));
  await ui.prompt();
  await ui.choose("Detach, and leave it running");
  await expect(listed(ui)).toHaveCount(1);
}

async function openHandover(ui: Console): Promise<void> {
  await ui.page.locator(".identity").click();
  await ui.button("Use another machine").click();
}

export async function showCode(ui: Console): Promise<string> {
  await openHandover(ui);
  await ui.button("Show a code").click();
  return ui.page.getByRole("dialog").getByRole("status").locator("pre").innerText();
}

export async function enterCode(ui: Console, code: string): Promise<void> {
  await openHandover(ui);
  await ui.page.getByLabel("Code from your other browser").fill(code);
  await ui.page.keyboard.press("Enter");
}
