// Driving the console as a user does.

import { type Locator, type Page, expect } from "@playwright/test";
import type { Terminal } from "@xterm/xterm";
import { NAMESPACE, unique } from "./cluster.ts";

/** The scrollback and the screen, with wrapped lines joined. It runs in the page. */
export function textOf({ buffer: { active } }: Terminal): string {
  let text = "";
  for (let row = 0; row < active.length; row++) {
    const line = active.getLine(row);
    text += (row === 0 || line?.isWrapped ? "" : "\n") + line?.translateToString(true);
  }
  return text.trimEnd();
}

/** Runs a command at the prompt of a terminal in either browser, and gives its output. */
export async function runIn(shell: Pick<Console, "enter" | "shows" | "text">, command: string): Promise<string> {
  const mark = unique("m");
  await shell.enter(`echo ${mark}''a; ${command}; echo ${mark}''b`);
  const pattern = new RegExp(`${mark}a\\n([^]*)${mark}b\\n.*[#$]$`);
  await shell.shows(pattern);
  return pattern.exec(await shell.text())?.[1]?.trim() ?? "";
}

export class Console {
  constructor(
    readonly page: Page,
    readonly url: string,
    readonly cluster: string,
  ) {}

  /** The same page, on another site. */
  at(url: string, cluster = this.cluster): Console {
    return new Console(this.page, url, cluster);
  }

  /** Sets preferences, as if from an earlier visit. */
  async prefer(settings: object): Promise<void> {
    const entry = [`porthole:${this.url}:settings`, JSON.stringify(settings)] as const;
    await this.page.addInitScript(([key, value]) => localStorage.setItem(key, value), entry);
  }

  async submitToken(token: string): Promise<void> {
    await this.page.getByLabel("Token", { exact: true }).fill(token);
    await this.page.keyboard.press("Enter");
  }

  async signIn(token: string, fragment = ""): Promise<void> {
    await this.page.goto(this.url + fragment);
    await this.submitToken(token);
    await expect(this.button("Sign out")).toBeVisible();
  }

  /** Signs out where no work is running. */
  async signOut(): Promise<void> {
    await this.button("Sign out").click();
    await expect(this.button("Sign out")).toBeHidden();
  }

  /** What a close or a sign-out asks before it ends running work. */
  get question(): Locator {
    return this.root.getByRole("dialog", { name: /end running work/i });
  }

  /** Answers that the work is to be ended. */
  async endWork(): Promise<void> {
    await this.question.getByRole("button", { name: /^End/ }).click();
  }

  /** Opens `fragment` in a new tab of this browser, as a link from another site does. */
  async newTab(fragment = ""): Promise<Console> {
    const tab = new Console(await this.page.context().newPage(), this.url, this.cluster);
    await tab.page.goto(this.url + fragment);
    return tab;
  }

  link(pod: string): string {
    return `#/${this.cluster}/${NAMESPACE}/${pod}`;
  }

  /** Opens `pod` from the page of pods. */
  async pick(pod: string): Promise<void> {
    await this.page.getByRole("link", { name: pod, exact: true }).click();
  }

  /** Signs in by a deep link, and waits for the prompt. */
  async shell(token: string, pod = "test-pod"): Promise<void> {
    await this.signIn(token, this.link(pod));
    await this.prompt();
  }

  /** Reloads the page, agreeing to leave it, and waits for the shell to be back. */
  async reload(): Promise<void> {
    this.page.once("dialog", (dialog) => dialog.accept());
    await this.page.reload();
    await expect(this.status).toHaveText("Connected");
  }

  /** What holds its buttons and panes. */
  protected get root(): Page | Locator {
    return this.page;
  }

  button(name: string | RegExp): Locator {
    return this.root.getByRole("button", { name, exact: true }).filter({ visible: true });
  }

  /** Chooses from the menu of the pane that has the keyboard. */
  async choose(name: string): Promise<void> {
    await this.root.locator(".tile.current").getByRole("button", { name: "Actions" }).click();
    await this.root.getByRole("menuitem", { name, exact: true }).click();
  }

  /** Types `words` into the palette, and takes its first line, which must be `label`. */
  async goTo(words: string, label: string): Promise<void> {
    await this.page.keyboard.press("Control+Shift+K");
    await this.root.getByRole("dialog", { name: "Go to" }).getByRole("combobox").fill(words);
    await expect(this.root.locator("#choice-0 .grow")).toHaveText(label);
    await this.page.keyboard.press("Enter");
  }

  /** The terminal that has the keyboard. */
  get pane(): Locator {
    return this.root.locator(".pane.current");
  }

  get status(): Locator {
    return this.pane.locator(".pane-head .state");
  }

  get diagnosis(): Locator {
    return this.page.locator(".diagnosis").filter({ visible: true });
  }

  /** Runs `read` on the pane's xterm.js. It cannot use variables from outside. */
  terminal<T>(read: (terminal: Terminal) => T): Promise<T> {
    return this.pane
      .locator(".widget")
      .evaluate(
        (element, source) => (0, eval)(source)((element as unknown as { terminal: Terminal }).terminal) as T,
        `(${read.toString()})`,
      );
  }

  text(): Promise<string> {
    return this.terminal(textOf);
  }

  async shows(pattern: RegExp): Promise<void> {
    await expect.poll(() => this.text(), { intervals: [25, 50, 100] }).toMatch(pattern);
  }

  prompt(): Promise<void> {
    return this.shows(/[#$]$/);
  }

  /** Types a line. */
  async enter(line: string): Promise<void> {
    await this.page.keyboard.insertText(line);
    await this.page.keyboard.press("Enter");
  }

  /** Runs a command at the prompt, and gives its output. */
  run(command: string): Promise<string> {
    return runIn(this, command);
  }

  /** Shares the terminal, and gives the link's fragment. */
  async share(): Promise<string> {
    await this.button("Share").click();
    await this.button("Make a link").click();
    const link = await this.root.getByRole("dialog").getByText("!watch/").innerText();
    await this.page.keyboard.press("Escape");
    return new URL(link).hash;
  }

  /** Pastes through the browser's own clipboard. */
  async paste(text: string): Promise<void> {
    await this.page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
    await this.page.evaluate((text) => navigator.clipboard.writeText(text), text);
    await this.page.keyboard.press("Control+Shift+V");
  }

  async clipboard(): Promise<string> {
    await this.page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
    return this.page.evaluate(() => navigator.clipboard.readText());
  }
}
