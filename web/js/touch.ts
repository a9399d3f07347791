// A terminal under a finger: scrolling, selecting, and the keys that a phone lacks.
// xterm.js has none of these. It is fetched only where there is a touch screen.

import type { Terminal } from "@xterm/xterm";

/** How long a finger rests before it selects, and how far it may stray meanwhile. */
const HOLD_MS = 450;
const SLACK_PX = 8;

const KEYS = { Esc: "\x1b", Tab: "\t", "^C": "\x03" };
const ARROWS = { "←": "D", "↓": "B", "↑": "A", "→": "C" };

export interface Clipboard {
  copy(): void;
  pasted(text: string): void;
}

/** A drag scrolls. A rest selects a word, and a drag from there extends that. */
export function followTouches(terminal: Terminal, element: HTMLElement): void {
  let start = { clientX: 0, clientY: 0 };
  let [lastY, timer, moved] = [0, 0, false];
  /** The cells of the word that a rest selected, counted from the scrollback's first. */
  let word: [number, number] | undefined;

  const screen = (): Element => element.querySelector(".xterm-screen") ?? element;
  const cellAt = ({ clientX, clientY }: typeof start): number => {
    const { left, top, width, height } = screen().getBoundingClientRect();
    const within = (part: number, count: number): number => Math.max(0, Math.min(count - 1, Math.floor(part * count)));
    const row = terminal.buffer.active.viewportY + within((clientY - top) / height, terminal.rows);
    return row * terminal.cols + within((clientX - left) / width, terminal.cols);
  };
  const select = (first: number, last: number): void =>
    terminal.select(first % terminal.cols, Math.floor(first / terminal.cols), last - first + 1);
  const isInWord = (at: number): boolean => {
    const cell = terminal.buffer.active.getLine(Math.floor(at / terminal.cols))?.getCell(at % terminal.cols);
    return at >= 0 && cell !== undefined && (cell.getWidth() === 0 || cell.getChars().trim() !== "");
  };
  const hold = (): void => {
    word = [cellAt(start), cellAt(start)];
    while (isInWord(word[0]) && isInWord(word[0] - 1)) word[0]--;
    while (isInWord(word[1]) && isInWord(word[1] + 1)) word[1]++;
    select(...word);
  };
  const scroll = (lines: number, { clientX, clientY }: typeof start): void => {
    if (terminal.buffer.active.type === "normal" && terminal.modes.mouseTrackingMode === "none") {
      return terminal.scrollLines(lines);
    }
    // The program scrolls, and hears of it as it would of a wheel.
    const turn = { bubbles: true, clientX, clientY, deltaY: Math.sign(lines), deltaMode: WheelEvent.DOM_DELTA_LINE };
    for (let left = Math.abs(lines); left > 0; left--) screen().dispatchEvent(new WheelEvent("wheel", turn));
  };

  element.addEventListener("pointerdown", (event) => {
    if (event.pointerType !== "touch") return;
    clearTimeout(timer);
    [start, lastY, moved, word] = [event, event.clientY, false, undefined];
    // The row under the finger may be drawn anew, and would take the finger's events with it.
    element.setPointerCapture(event.pointerId);
    if (event.isPrimary) timer = window.setTimeout(hold, HOLD_MS);
  });
  element.addEventListener("pointermove", (event) => {
    if (event.pointerType !== "touch" || !event.isPrimary) return;
    if (word) return select(Math.min(word[0], cellAt(event)), Math.max(word[1], cellAt(event)));
    moved ||= Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) > SLACK_PX;
    if (!moved) return;
    clearTimeout(timer);
    const lineHeight = screen().clientHeight / terminal.rows;
    const lines = Math.trunc((lastY - event.clientY) / lineHeight);
    lastY -= lines * lineHeight;
    scroll(lines, event);
  });
  element.addEventListener("pointercancel", () => clearTimeout(timer));
  element.addEventListener("pointerup", (event) => {
    clearTimeout(timer);
    if (event.pointerType === "touch" && !word && !moved) terminal.focus();
  });
  // The mouse events and the menu that a browser makes of a rest would undo the selection.
  for (const name of ["mousedown", "contextmenu"]) {
    const swallow = (event: Event): void => {
      if (!word) return;
      event.preventDefault();
      event.stopPropagation();
    };
    element.addEventListener(name, swallow, { capture: true });
  }
  element.addEventListener("pointerdown", (event) => event.pointerType !== "touch" && (word = undefined));
}

/** Fills `row` with keys. Gives what turns the next typed character into a control key, after a tap on Ctrl. */
export function drawKeys(terminal: Terminal, row: HTMLElement, clipboard: Clipboard): (typed: string) => string {
  const key = (label: string, press: () => void, className = "small types"): HTMLButtonElement => {
    const button = Object.assign(document.createElement("button"), { type: "button", className, textContent: label });
    // The terminal keeps the keyboard, or a phone's would close.
    button.addEventListener("mousedown", (event) => event.preventDefault());
    button.addEventListener("click", press);
    return row.appendChild(button);
  };
  const type = (text: string): void => (terminal.input(text), terminal.focus());
  const control = key("Ctrl", () => {
    control.ariaPressed = String(control.ariaPressed !== "true");
    terminal.focus();
  });
  control.ariaPressed = "false";
  for (const [label, text] of Object.entries(KEYS)) key(label, () => type(text));
  for (const [label, end] of Object.entries(ARROWS)) {
    key(label, () => type((terminal.modes.applicationCursorKeysMode ? "\x1bO" : "\x1b[") + end));
  }
  const copy = key("Copy", () => clipboard.copy(), "small word");
  copy.disabled = true;
  terminal.onSelectionChange(() => (copy.disabled = !terminal.hasSelection()));
  const paste = async (): Promise<void> => {
    try {
      clipboard.pasted(await navigator.clipboard.readText());
    } catch {
      clipboard.pasted(prompt("The browser does not let this page read the clipboard. Paste here:") ?? "");
    }
  };
  key("Paste", () => void paste(), "small types word");

  // Android's keyboards hold letters back until a word is whole, and a control key cannot wait for that.
  row.parentElement?.addEventListener("input", (event) => {
    const { isComposing, data, target } = event as InputEvent;
    if (!isComposing || !data || target !== terminal.textarea || control.ariaPressed !== "true") return;
    // That ends the word, and xterm.js drops it.
    terminal.blur();
    control.ariaPressed = "false";
    terminal.input(data.slice(0, -1));
    control.ariaPressed = "true";
    type(data.slice(-1));
  });

  return (typed) => {
    if (control.ariaPressed !== "true") return typed;
    control.ariaPressed = "false";
    if (typed.startsWith("\x1b") && /^.[[O][A-D]$/.test(typed)) return `\x1b[1;5${typed.at(-1)}`;
    return /^[ @-_a-z]$/.test(typed) ? String.fromCharCode(typed.charCodeAt(0) & 0x1f) : typed;
  };
}
