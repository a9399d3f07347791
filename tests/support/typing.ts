// One trace of ordinary work, and how soon each of its keys is shown.

import { setTimeout } from "node:timers/promises";
import type { Page } from "@playwright/test";
import headless from "@xterm/headless";
import type { Terminal } from "@xterm/xterm";
import type { Process } from "./programs.ts";

/** What a terminal has shown before its cursor, from each time on. */
type Shown = [time: number, text: string][];

/** A terminal that is being watched. */
export interface Typed {
  /** Presses a key, and gives the time of that. */
  press(key: string): Promise<number>;
  shown(): Promise<Shown>;
}

/** Lines of keys, each with where it is typed. The others are not measured. */
const TRACE = [
  ["prompt", "cd /tmp"],
  ["prompt", "ls -la /ect⌫⌫tc"],
  ["prompt", "cat /etc/hostname"],
  ["prompt", "ps | grep -c slep←←e"],
  ["prompt", "env | sort | head -3"],
  ["prompt", "wc -l /etc/paswd←←s→→"],
  ["prompt", "vi notes.yaml"],
  ["other", "i"],
  ["vi", "replicas: 3"],
  ["vi", "image: registy⌫ry/web:1.4"],
  ["vi", "timeout: 30s # was ten"],
  ["other", "⎋"],
  ["other", ":q!\r"],
] as const;

const KEYS: Record<string, [name: string, bytes: string]> = {
  "⌫": ["Backspace", "\x7f"],
  "←": ["ArrowLeft", "\x1b[D"],
  "→": ["ArrowRight", "\x1b[C"],
  "⎋": ["Escape", "\x1b"],
  "\r": ["Enter", "\r"],
};

/** What is before the cursor after each of `keys`. */
function expected(keys: string[]): string[] {
  let [before, after] = ["", ""];
  return keys.map((key) => {
    if (key === "←") after = before.slice(-1) + after;
    if (key === "←" || key === "⌫") return (before = before.slice(0, -1));
    if (key !== "→") return (before += key);
    [before, after] = [before + after.slice(0, 1), after.slice(1)];
    return before;
  });
}

/** Types the trace at a shell's prompt, and gives the milliseconds until each key was shown. */
export async function typeTrace(terminal: Typed): Promise<Record<"prompt" | "vi", number[]>> {
  const waits = { prompt: [] as number[], vi: [] as number[] };
  for (const key of "PS1='$ '\r") await terminal.press(key);
  let seed = 1;
  for (const [place, line] of TRACE) {
    await setTimeout(900);
    const [keys, times] = [[...line], [] as number[]];
    for (const key of keys) {
      times.push(await terminal.press(key));
      await setTimeout(70 + ((seed = (seed * 48271) % 0x7fffffff) % 130));
    }
    if (place === "other") continue;
    await setTimeout(400);
    const [shown, states] = [await terminal.shown(), expected(keys).map((it) => (place === "vi" ? it : `$ ${it}`))];
    times.forEach((typed, index) => {
      const first = shown.find(([time, text]) => time >= typed && states.includes(text, index));
      if (!first) throw new Error(`“${states[index]}” was never shown`);
      waits[place].push(first[0] - typed);
    });
    await terminal.press("\r");
  }
  return waits;
}

/** The terminal of Porthole or of the plain page, looked at in each frame. */
export async function inPage(page: Page): Promise<Typed> {
  const watched = await page.locator(".xterm-screen").evaluateHandle((screen) => {
    const terminal: Terminal = Reflect.get(screen.closest(".widget") ?? {}, "terminal") ?? Reflect.get(window, "term");
    const watched = { shown: [] as Shown, pressed: 0 };
    addEventListener("keydown", ({ timeStamp }) => (watched.pressed = timeStamp), { capture: true });
    const look = (): void => {
      const { active } = terminal.buffer;
      const upTo = (x: number): string =>
        active.getLine(active.baseY + active.cursorY)?.translateToString(false, 0, x) ?? "";
      const guess = screen.querySelector<HTMLElement>(".guess");
      const cursor = [...(guess?.children ?? [])].findIndex((cell) => cell.hasAttribute("style"));
      const from = Math.round((parseFloat(guess?.style.left ?? "") * terminal.cols) / 100);
      const text = guess ? upTo(from) + guess.textContent.slice(0, cursor) : upTo(active.cursorX);
      if (text !== watched.shown.at(-1)?.[1]) watched.shown.push([performance.now(), text]);
      requestAnimationFrame(look);
    };
    look();
    terminal.focus();
    return watched;
  });
  return {
    async press(key) {
      await page.keyboard.press(KEYS[key]?.[0] ?? key);
      return watched.evaluate((it) => it.pressed);
    },
    shown: () => watched.evaluate((it) => it.shown),
  };
}

/** The 80×24 terminal of a program, looked at after each write. */
export function ofProgram({ child }: Process): Typed {
  const [terminal, shown] = [new headless.Terminal({ cols: 80, rows: 24, allowProposedApi: true }), [] as Shown];
  const look = (): void => {
    const { active } = terminal.buffer;
    const line = active.getLine(active.baseY + active.cursorY);
    shown.push([performance.now(), line?.translateToString(false, 0, active.cursorX) ?? ""]);
  };
  child.stdout?.on("data", (bytes: Buffer) => terminal.write(bytes, look));
  return {
    press: (key) => (child.stdin?.write(KEYS[key]?.[1] ?? key), Promise.resolve(performance.now())),
    shown: () => Promise.resolve(shown),
  };
}
