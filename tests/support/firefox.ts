// Driving the console in a stock Firefox, through WebDriver BiDi. Playwright's channel for that
// needs commands that Firefox ESR lacks, so this is Puppeteer's work.

import fs from "node:fs";
import path from "node:path";
import type { Terminal } from "@xterm/xterm";
import puppeteer, { type Browser, type ElementHandle, type KeyInput, type Page } from "puppeteer-core";
import { runIn, textOf } from "./console.ts";
import { test as base, expect } from "./fixtures.ts";
import { scratch } from "./network.ts";
import { provided } from "./programs.ts";

const PREFERENCES = {
  // It calls no service of its own, and whatever is left can look up no name but localhost.
  "app.normandy.enabled": false,
  "browser.region.network.url": "",
  "browser.topsites.contile.enabled": false,
  "dom.push.connection.enabled": false,
  "extensions.blocklist.enabled": false,
  "extensions.systemAddon.update.enabled": false,
  "network.captive-portal-service.enabled": false,
  "network.connectivity-service.enabled": false,
  "network.dns.disabled": true,
  "network.proxy.type": 0,
  "network.trr.mode": 5,
  // Its own request for a portal's icon would count as a breach of the portal's policy.
  "browser.chrome.site_icons": false,
  // A test may write and read the clipboard, in place of another program.
  "dom.events.testing.asyncClipboard": true,
};

const SOON = { intervals: [25, 50, 100] };
const PANE = ".pane.current";

/** A browser tab. Its selectors are CSS, and reach into shadow roots. */
export class Tab {
  /** The kinds of the browser's own dialogs so far, all of which were accepted. */
  readonly asked: string[] = [];

  constructor(
    readonly page: Page,
    private readonly downloads: string,
  ) {
    page.on("dialog", (dialog) => (this.asked.push(dialog.type()), dialog.accept()));
  }

  /** The first visible match whose label or text is `name`, if there is one now. */
  async #match(selector: string, name?: string): Promise<ElementHandle<HTMLElement> | null> {
    const found = await this.page.evaluateHandle(
      (selector, name) => {
        const shadows = [...document.querySelectorAll("*")].flatMap(({ shadowRoot }) => shadowRoot ?? []);
        return [document, ...shadows]
          .flatMap((root) => [...root.querySelectorAll<HTMLElement>(selector)])
          .find((it) => it.checkVisibility() && (!name || (it.ariaLabel ?? it.innerText.trim()) === name));
      },
      selector,
      name,
    );
    return found.asElement() as ElementHandle<HTMLElement> | null;
  }

  async find(selector: string, name?: string): Promise<ElementHandle<HTMLElement>> {
    const message = `${selector} ${name ?? ""}`;
    await expect.poll(async () => Boolean(await this.#match(selector, name)), { ...SOON, message }).toBe(true);
    return (await this.#match(selector, name)) ?? this.find(selector, name);
  }

  /** Clicks a button or a link. */
  async click(name: string): Promise<void> {
    // The page may draw it anew between the finding and the click.
    await expect(async () => (await this.find("a, button:enabled", name)).click()).toPass({ timeout: 30_000 });
  }

  async reads(selector: string, pattern: RegExp): Promise<void> {
    const text = async (): Promise<string> =>
      (await (await this.#match(selector))?.evaluate((it) => it.innerText)) ?? "";
    await expect.poll(text, { ...SOON, message: selector }).toMatch(pattern);
  }

  async focused(selector: string): Promise<void> {
    await this.find(`${selector}:focus`);
  }

  /** Presses keys together. */
  async press(...keys: KeyInput[]): Promise<void> {
    for (const key of keys) await this.page.keyboard.down(key);
    for (const key of keys.toReversed()) await this.page.keyboard.up(key);
  }

  /** Types a line, key by key. */
  enter(line: string): Promise<void> {
    return this.page.keyboard.type(`${line}\n`);
  }

  /** Puts `text` on the clipboard, and presses the keys that paste it. */
  async paste(text: string, ...keys: KeyInput[]): Promise<void> {
    await this.page.evaluate((text) => navigator.clipboard.writeText(text), text);
    await this.press(...keys);
  }

  clipboard(): Promise<string> {
    return this.page.evaluate(() => navigator.clipboard.readText());
  }

  async signIn(url: string, token: string): Promise<void> {
    await this.page.goto(url);
    await this.focused("form :is(input, textarea)");
    await this.paste(token, "Control", "v");
    await this.press("Enter");
    await this.find("button", "Sign out");
  }

  /** Runs `read` on the pane's xterm.js. It cannot use variables from outside. */
  async terminal<T>(read: (terminal: Terminal) => T): Promise<T> {
    const widget = await this.find(`${PANE} .widget:has(.xterm)`);
    const terminal = await widget.evaluateHandle((it) => Reflect.get(it, "terminal") as Terminal);
    return terminal.evaluate(read);
  }

  text(): Promise<string> {
    return this.terminal(textOf);
  }

  async shows(pattern: RegExp): Promise<void> {
    await expect.poll(() => this.text(), SOON).toMatch(pattern);
  }

  prompt(): Promise<void> {
    return this.shows(/[#$]$/);
  }

  /** Runs a command at the prompt, and gives its output. */
  run(command: string): Promise<string> {
    return runIn(this, command);
  }

  /** What Firefox has saved under `name` so far. */
  saved(name: string): Buffer {
    try {
      return fs.readFileSync(path.join(this.downloads, name));
    } catch {
      return Buffer.alloc(0);
    }
  }
}

export const test = base.extend<{ tab: Tab }, { gecko: Browser }>({
  gecko: [
    async ({}, use) => {
      const browser = await puppeteer.launch({
        browser: "firefox",
        executablePath: provided("PORTHOLE_TEST_FIREFOX"),
        extraPrefsFirefox: PREFERENCES,
        defaultViewport: { width: 1200, height: 760 },
        timeout: 150_000,
      });
      await use(browser);
      await browser.close();
    },
    { scope: "worker", timeout: 180_000 },
  ],
  /** A tab in a profile of its own. The test fails if its page throws or breaks its CSP. */
  tab: async ({ gecko }, use) => {
    const downloadPath = scratch();
    const context = await gecko.createBrowserContext({ downloadBehavior: { policy: "allow", downloadPath } });
    const [page, problems] = [await context.newPage(), [] as string[]];
    // Firefox counts a socket that was cut among a page's errors, so the page itself is asked.
    page.on("console", (message) => message.text().startsWith("problem: ") && problems.push(message.text()));
    await page.evaluateOnNewDocument(() => {
      const report = (what: unknown): void => console.error(`problem: ${what}`);
      addEventListener("error", (event) => event instanceof ErrorEvent && report(event.message));
      addEventListener("unhandledrejection", ({ reason }) => report(reason));
      addEventListener("securitypolicyviolation", (it) => report(`${it.violatedDirective} ${it.blockedURI}`));
    });
    await use(new Tab(page, downloadPath));
    await context.close();
    expect(problems).toEqual([]);
  },
});
