// All that the Rust side sees of xterm.js. web/src/widget.rs declares it.

import { FitAddon } from "@xterm/addon-fit";
import type { SearchAddon } from "@xterm/addon-search";
import { Unicode11Addon } from "@xterm/addon-unicode11";
import { WebLinksAddon } from "@xterm/addon-web-links";
import type { WebglAddon } from "@xterm/addon-webgl";
import { type IEvent, Terminal } from "@xterm/xterm";
import { copyText, saveText } from "./browser.ts";
import { cursorRow, drawGuess } from "./guess.ts";
import { look } from "./themes.ts";

interface Listener {
  /** Bytes for the process: typed by the user, or the terminal's own reply. */
  input(bytes: Uint8Array, typed: boolean): void;
  resized(cols: number, rows: number): void;
  parsed(count: number): void;
  /** Whether the page takes this key press from the terminal. */
  takesKey(event: KeyboardEvent): boolean;
  /** The user pasted this; nothing is sent until `paste` is called. */
  pasted(text: string): void;
}

/** The private parts that we use. Each has a test, and the version is pinned. */
interface Internals {
  coreService: {
    /** Nothing public tells a key from the terminal's own reply. */
    onUserInput: IEvent<void>;
  };
  /** It stays set if the key comes up elsewhere, and then text that comes with no key is dropped. */
  _keyDownSeen: boolean;
  _inputHandler: { eraseInDisplay(sequence: { params: number[] }): boolean };
}

/** Ends any unfinished sequence, and shows the cursor, which a snapshot's own reset would leave hidden. */
const BEFORE_SNAPSHOT = "\x18\x1b[?25h";

let hasGpu: boolean | undefined;

/** WebGL drawn in software is slower than the DOM. */
function gpuIsReal(): boolean {
  if (hasGpu === undefined) {
    const gl = document.createElement("canvas").getContext("webgl2", { failIfMajorPerformanceCaveat: true });
    const info = gl?.getExtension("WEBGL_debug_renderer_info");
    const name = gl && info ? String(gl.getParameter(info.UNMASKED_RENDERER_WEBGL)) : "";
    hasGpu = gl !== null && !/swiftshader|llvmpipe|software|basic render/i.test(name);
    gl?.getExtension("WEBGL_lose_context")?.loseContext();
  }
  return hasGpu;
}

/** Where the last whole UTF-8 character ends. xterm.js 6.0 drops some that are split between writes. */
function wholeCharacters(bytes: Uint8Array): number {
  for (let back = 1; back <= 3; back++) {
    const byte = bytes.at(-back) ?? 0;
    if (byte < 0x80) break;
    // A first byte's leading ones count the character's bytes.
    if (byte >= 0xc0) return Math.clz32(~byte << 24) > back ? bytes.length - back : bytes.length;
  }
  return bytes.length;
}

function openLink(_: MouseEvent, address: string): void {
  if (/^https?:\/\//i.test(address)) window.open(address, "_blank", "noopener,noreferrer");
}

export class Widget {
  readonly #element = document.createElement("div");
  readonly #terminal: Terminal;
  readonly #fit = new FitAddon();
  readonly #observer = new ResizeObserver(() => this.#layOut());
  /** For each write not yet parsed, whether its replies are dropped. */
  readonly #muted: boolean[] = [];
  /** Unset on disposal, when its functions stop being callable. */
  #listener: Listener | undefined;
  #search: SearchAddon | undefined;
  #webgl: WebglAddon | undefined;
  /** What goes before the next write. */
  #unfinished = new Uint8Array();
  #renderer = "auto";
  #dark = false;
  #fontSize = 14;
  /** The look that it has, in JSON. */
  #look = "";
  #typed = false;
  /** Applies the Ctrl of the touch keys to what is typed. */
  #withControl = (typed: string): string => typed;
  #wantsFocus = false;
  #size = "";
  #scrolling = 0;
  readonly #follows: boolean;

  /** A terminal that `follows` takes its size from snapshots, and keeps its cursor in view. */
  constructor(listener: Listener, follows: boolean) {
    this.#listener = listener;
    this.#follows = follows;
    const terminal = new Terminal({
      allowProposedApi: true,
      lineHeight: 1.15,
      // While a program has the mouse, Shift selects elsewhere, and on a Mac only this does.
      macOptionClickForcesSelection: true,
      scrollback: 5000,
      // The text of such a link need not be its address, so the address is shown.
      linkHandler: {
        activate: openLink,
        hover: (_, address) => (this.#element.title = address),
        leave: () => (this.#element.title = ""),
      },
    });
    this.#terminal = terminal;
    for (const addon of [this.#fit, new Unicode11Addon(), new WebLinksAddon(openLink)]) {
      terminal.loadAddon(addon);
    }
    terminal.unicode.activeVersion = "11";

    // Erasing above the last cell throws in xterm.js 6.0, which then parses no more. It equals erasing all.
    terminal.parser.registerCsiHandler({ final: "J" }, ([what]) => {
      const { cursorX, cursorY } = terminal.buffer.active;
      const atEnd = cursorX >= terminal.cols - 1 && cursorY === terminal.rows - 1;
      return what === 1 && atEnd && this.#core._inputHandler.eraseInDisplay({ params: [2] });
    });

    const encoder = new TextEncoder();
    this.#core.coreService.onUserInput(() => (this.#typed = true));
    terminal.onData((text) => {
      const typed = this.#typed;
      this.#typed = false;
      if (typed || !this.#muted[0])
        this.#listener?.input(encoder.encode(typed ? this.#withControl(text) : text), typed);
    });
    terminal.onBinary((text) =>
      this.#listener?.input(
        Uint8Array.from(text, (byte) => byte.charCodeAt(0)),
        true,
      ),
    );
    terminal.attachCustomKeyEventHandler((event) => event.type !== "keydown" || !this.#listener?.takesKey(event));
    const onPaste = (event: ClipboardEvent): void => {
      event.preventDefault();
      event.stopPropagation();
      this.#listener?.pasted(event.clipboardData?.getData("text/plain") ?? "");
    };
    this.#element.addEventListener("paste", onPaste, { capture: true });
    this.#element.addEventListener("focusin", () => (this.#core._keyDownSeen = false));
    this.#element.addEventListener("transitionend", ({ target }) => target === this.#element && this.#layOut());
    if (follows) for (const on of [terminal.onCursorMove, terminal.onResize]) on(() => this.#showCursor());
    this.#element.className = "widget";
    // Tests and debuggers read the screen here, since WebGL leaves no text in the DOM.
    Object.assign(this.#element, { terminal });
  }

  get #core(): Internals {
    return (this.#terminal as unknown as { _core: Internals })._core;
  }

  get #visible(): boolean {
    return this.#element.clientWidth > 0 && this.#element.clientHeight > 0;
  }

  mount(parent: HTMLElement, touchKeys: HTMLElement): void {
    parent.append(this.#element);
    this.#observer.observe(this.#element);
    if (!matchMedia("(any-pointer: coarse)").matches) return;
    import("./touch.ts").then(
      ({ followTouches, drawKeys }) => {
        if (!this.#listener) return;
        followTouches(this.#terminal, this.#element);
        const clipboard = { copy: () => this.copy(), pasted: (text: string) => this.#listener?.pasted(text) };
        this.#withControl = drawKeys(this.#terminal, touchKeys, clipboard);
      },
      () => touchKeys.append("The gateway did not send the keys. Reload the page."),
    );
  }

  configure(fontSize: number, dark: boolean, renderer: string, screenReader: boolean, scrollback: number): void {
    this.#terminal.options = { scrollback, screenReaderMode: screenReader };
    [this.#fontSize, this.#dark, this.#renderer] = [fontSize, dark, renderer];
    this.#layOut();
  }

  write(bytes: Uint8Array, replay: boolean): void {
    // The bytes are a view of wasm memory, good only during this call.
    const count = bytes.length;
    const all = new Uint8Array(this.#unfinished.length + count);
    all.set(this.#unfinished);
    all.set(bytes, this.#unfinished.length);
    const end = wholeCharacters(all);
    this.#unfinished = all.slice(end);
    this.#enqueue(all.subarray(0, end), replay, () => this.#listener?.parsed(count));
  }

  /** Writes the page's own text, which no one waits for. */
  print(text: string): void {
    this.#unfinished = new Uint8Array();
    this.#enqueue(new TextEncoder().encode(text), true, () => undefined);
  }

  /** The next write is a snapshot of this size. It resets the terminal itself, so no blank frame is drawn. */
  reset(cols: number, rows: number): void {
    this.#unfinished = new TextEncoder().encode(BEFORE_SNAPSHOT);
    const resize = (): void => this.#terminal.resize(cols, rows);
    if (this.#muted.length > 0) this.#enqueue(new Uint8Array(), true, resize);
    else resize();
  }

  /** After all earlier writes, takes the size of its box again. */
  refit(): void {
    this.#enqueue(new Uint8Array(), true, () => this.#layOut());
  }

  #enqueue(bytes: Uint8Array, muted: boolean, done: () => void): void {
    this.#muted.push(muted);
    this.#terminal.write(bytes, () => {
      this.#muted.shift();
      if (this.#listener) done();
    });
  }

  focus(): void {
    this.#wantsFocus = true;
    this.drawn();
  }

  /** Gives the keyboard to the first answer to what its pane asks, once any dialog is gone. */
  focusQuestion(): void {
    requestAnimationFrame(() => {
      this.#wantsFocus = false;
      this.#element.closest(".pane")?.querySelector<HTMLElement>(":is(.prompt, .cover) :is(button, input)")?.focus();
    });
  }

  /** The page was drawn again. A dialog that had the keyboard may be gone, or this tab on show. */
  drawn(): void {
    if (this.#wantsFocus) this.#layOut();
  }

  /** Copies the selection, and says whether there was one. */
  copy(): boolean {
    if (!this.#terminal.hasSelection()) return false;
    void copyText(this.#terminal.getSelection());
    this.#terminal.clearSelection();
    return true;
  }

  /** Saves the scrollback and the screen, and after them that of a full-screen program, with wrapped lines joined. */
  save(name: string): void {
    const { normal, active } = this.#terminal.buffer;
    const { scrollback = 0 } = this.#terminal.options;
    let text = normal.baseY < scrollback ? "" : `[The terminal keeps ${scrollback} lines, so earlier ones are lost.]\n`;
    for (const buffer of new Set([normal, active])) {
      for (let row = 0; row < buffer.length; row++) {
        const goesOn = buffer.getLine(row + 1)?.isWrapped;
        text += (buffer.getLine(row)?.translateToString(true) ?? "") + (goesOn ? "" : "\n");
      }
    }
    saveText(name, `${text.trimEnd()}\n`);
  }

  paste(text: string): void {
    this.#terminal.paste(text);
  }

  type(text: string): void {
    this.#terminal.input(text);
  }

  get bracketedPaste(): boolean {
    return this.#terminal.modes.bracketedPasteMode;
  }

  get applicationCursor(): boolean {
    return this.#terminal.modes.applicationCursorKeysMode;
  }

  get onAlternateScreen(): boolean {
    return this.#terminal.buffer.active.type === "alternate";
  }

  get cursorX(): number {
    return this.#terminal.buffer.active.cursorX;
  }

  get cursorY(): number {
    return this.#terminal.buffer.active.cursorY;
  }

  get cursorRow(): string {
    return cursorRow(this.#terminal);
  }

  /** Draws local echo's guess in place of the last. An empty one takes that away. */
  guess(from: number, text: string, cursor: number): void {
    drawGuess(this.#terminal, from, text, cursor);
  }

  /** Selects the next match, and says whether there is one. */
  async find(text: string, backwards: boolean): Promise<boolean> {
    const { SearchAddon } = await import("@xterm/addon-search");
    if (!this.#listener) return false;
    if (!this.#search) this.#terminal.loadAddon((this.#search = new SearchAddon()));
    return backwards ? this.#search.findPrevious(text) : this.#search.findNext(text);
  }

  dispose(): void {
    this.#listener = undefined;
    this.#observer.disconnect();
    this.#dropWebgl();
    this.#terminal.dispose();
    this.#element.remove();
  }

  #layOut(): void {
    if (!this.#visible) return this.#dropWebgl();
    const options = look(this.#element, this.#dark, this.#fontSize);
    if (this.#look !== JSON.stringify(options)) this.#terminal.options = options;
    this.#look = JSON.stringify(options);
    // It can measure its font only once it is on show.
    if (!this.#terminal.element) this.#terminal.open(this.#element);
    if (this.#wantsWebgl) void this.#loadWebgl();
    else this.#dropWebgl();
    if (this.#wantsFocus) this.#terminal.focus();
    this.#wantsFocus &&= !this.#element.matches(":focus-within");
    if (this.#follows) this.#showCursor();
    else this.#fit.fit();
    const { cols, rows } = this.#terminal;
    if (this.#size === `${cols}x${rows}`) return;
    this.#size = `${cols}x${rows}`;
    this.#listener?.resized(cols, rows);
  }

  /** Scrolls its box, which can be smaller than the owner's screen, to the line that is being written. */
  #showCursor(): void {
    cancelAnimationFrame(this.#scrolling);
    this.#scrolling = requestAnimationFrame(() => {
      const [box, screen] = [this.#element.parentElement, this.#element.querySelector(".xterm-screen")];
      if (!box || !screen) return;
      const { cols, rows, buffer } = this.#terminal;
      const [width, height] = [screen.clientWidth / cols, screen.clientHeight / rows];
      const top = buffer.active.cursorY * height;
      box.scrollTop = Math.max(Math.min(box.scrollTop, top), Math.ceil(top + height - box.clientHeight));
      box.scrollLeft = (buffer.active.cursorX + 2) * width - box.clientWidth;
    });
  }

  get #wantsWebgl(): boolean {
    return this.#visible && (this.#renderer === "webgl" || (this.#renderer === "auto" && gpuIsReal()));
  }

  async #loadWebgl(): Promise<void> {
    try {
      const { WebglAddon } = await import("@xterm/addon-webgl");
      if (this.#webgl || !this.#wantsWebgl) return;
      const addon = new WebglAddon();
      addon.onContextLoss(() => this.#dropWebgl());
      this.#terminal.loadAddon(addon);
      this.#webgl = addon;
    } catch {
      this.#renderer = "dom";
    }
    // The two renderers round a cell's width differently.
    this.#layOut();
  }

  /** Browsers allow about 16 contexts, and count one until it is lost. */
  #dropWebgl(): void {
    if (!this.#webgl) return;
    const contexts = [...this.#element.querySelectorAll("canvas")].map((canvas) => canvas.getContext("webgl2"));
    this.#webgl.dispose();
    this.#webgl = undefined;
    for (const context of contexts) context?.getExtension("WEBGL_lose_context")?.loseContext();
  }
}
