// Driving the console in WebKitGTK, Safari's engine, through classic WebDriver.

import { runIn, textOf } from "./console.ts";
import { test as base, expect } from "./fixtures.ts";
import { scratch } from "./network.ts";
import { Process, freePort, provided } from "./programs.ts";

/** WebDriver's names for keys. */
export const KEY = { control: "\uE009", shift: "\uE008", enter: "\uE007" };

const ROOT = 'const root = document.getElementById("porthole")?.shadowRoot ?? document;';

/** The browser's one tab. Its selectors are CSS, inside the console's shadow root. */
export class WebKitTab {
  constructor(private readonly session: string) {}

  async call<T>(command: string, body: object = {}): Promise<T> {
    return post(`${this.session}/${command}`, body);
  }

  /** Runs the body of a function, which has the console's `root`. */
  evaluate<T>(body: string, ...args: unknown[]): Promise<T> {
    return this.call("execute/sync", { script: ROOT + body, args });
  }

  /** The text of all visible matches. */
  async reads(selector: string, pattern: RegExp): Promise<void> {
    const script = `return [...root.querySelectorAll(arguments[0])]
      .filter((it) => it.checkVisibility()).map((it) => it.value || it.innerText).join("\\n")`;
    await expect.poll(() => this.evaluate(script, selector), { message: selector }).toMatch(pattern);
  }

  async focused(selector: string): Promise<void> {
    const script = "return root.activeElement?.matches(arguments[0])";
    await expect.poll(() => this.evaluate(script, selector), { message: selector }).toBe(true);
  }

  /** Clicks the button of this label or text. */
  async click(name: string): Promise<void> {
    const script = `const it = [...root.querySelectorAll("button:enabled")]
        .find((it) => it.checkVisibility() && (it.ariaLabel ?? it.innerText.trim()) === arguments[0]);
      it?.scrollIntoView({ block: "nearest" });
      const box = it?.getBoundingClientRect();
      return box && { x: Math.round(box.x + box.width / 2), y: Math.round(box.y + box.height / 2) }`;
    await expect.poll(() => this.evaluate(script, name), { message: name }).toBeTruthy();
    const move = { type: "pointerMove", ...(await this.evaluate<object>(script, name)) };
    const actions = [move, { type: "pointerDown", button: 0 }, { type: "pointerUp", button: 0 }];
    await this.call("actions", { actions: [{ type: "pointer", id: "mouse", actions }] });
  }

  /** Presses each group of keys together, one group after another. */
  async press(...groups: string[][]): Promise<void> {
    const actions = groups.flatMap((keys) => [
      ...keys.map((value) => ({ type: "keyDown", value })),
      ...keys.toReversed().map((value) => ({ type: "keyUp", value })),
    ]);
    await this.call("actions", { actions: [{ type: "key", id: "keyboard", actions }] });
  }

  /** Inserts a line, as an input method does, and presses Enter. */
  async enter(line: string): Promise<void> {
    await this.evaluate('document.execCommand("insertText", false, arguments[0])', line);
    await this.press([KEY.enter]);
  }

  async signIn(url: string, token: string): Promise<void> {
    await this.call("url", { url });
    await this.focused("form :is(input, textarea)");
    await this.enter(token);
  }

  /** Runs the source of a function on the current pane's xterm.js. */
  terminal<T>(source: string): Promise<T> {
    return this.evaluate(
      `const it = root.querySelector(".pane.current .widget"); return it && (${source})(it.terminal)`,
    );
  }

  async text(): Promise<string> {
    return (await this.terminal<string | null>(textOf.toString())) ?? "";
  }

  async shows(pattern: RegExp): Promise<void> {
    await expect.poll(() => this.text()).toMatch(pattern);
  }

  run(command: string): Promise<string> {
    return runIn(this, command);
  }
}

async function post<T>(url: string, body: object): Promise<T> {
  const reply = await fetch(url, { method: "POST", body: JSON.stringify(body) });
  const { value } = (await reply.json()) as { value: T };
  if (!reply.ok) throw new Error(`${url}: ${JSON.stringify(value)}`);
  return value;
}

export const test = base.extend<{ tab: WebKitTab }>({
  tab: async ({ defer }, use) => {
    const display = new Process("Xvfb", ["-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1280x900x24"]);
    defer(() => display.stop());
    await display.until(() => display.stdout.includes("\n"));
    const [port, env] = [await freePort(), { ...process.env, DISPLAY: `:${display.stdout.trim()}`, HOME: scratch() }];
    const driver = new Process(provided("PORTHOLE_TEST_WEBKIT"), [`--port=${port}`], { env });
    defer(() => driver.child.kill());
    const url = `http://127.0.0.1:${port}`;
    await driver.until(() => fetch(`${url}/status`).then(Boolean, () => false));
    const { sessionId } = await post<{ sessionId: string }>(`${url}/session`, { capabilities: {} });
    defer(() => fetch(`${url}/session/${sessionId}`, { method: "DELETE" }));
    const tab = new WebKitTab(`${url}/session/${sessionId}`);
    await tab.call("window/rect", { width: 1200, height: 800 });
    await use(tab);
  },
});
