// The part of an element's shadow root that a console draws in, and all that keeps it to itself.

import own from "../../styles/embed.css";
import styles from "../../styles/index.css";
import type { Owner } from "./owner.ts";

/** Longer than the gateway waits for a download to start. Once started, it needs no frame. */
const DOWNLOAD_START_MS = 60_000;

const sheet = new CSSStyleSheet();
// The room that counts is the element's, not the window's.
sheet.replaceSync(styles.replaceAll(/@media\s*\(width/g, "@container (width") + own);

/** What a surface reports. */
interface Listener {
  /** One of the console's own links was clicked. */
  go(fragment: string): void;
  /** The page's colour scheme has changed. */
  recoloured(): void;
}

export class Surface {
  readonly root = document.createElement("div");
  readonly #owner: Owner;
  readonly #listening = new AbortController();
  readonly #timers: ReturnType<typeof setTimeout>[] = [];
  /** Whether the user's last click or focus in the page was in here. */
  #engaged = false;

  constructor(owner: Owner, listener: Listener) {
    this.#owner = owner;
    const { root } = this;
    const options = { signal: this.#listening.signal };
    root.dataset.kind = owner.kind;
    root.tabIndex = -1;
    owner.shadow.adoptedStyleSheets.push(sheet);
    owner.shadow.replaceChildren(root);

    // What is typed here, passwords included, must not set off the page's shortcuts.
    for (const type of ["keydown", "keypress", "keyup"]) {
      root.addEventListener(type, (event) => event.stopPropagation(), options);
    }
    root.addEventListener("keydown", (event) => this.#leaveTerminal(event), options);
    root.addEventListener("focusin", () => (this.#engaged = true), options);
    root.addEventListener("focusout", ({ relatedTarget }) => (this.#engaged &&= relatedTarget === null), options);
    // A click on the page's text takes the focus away, and gives it to nothing.
    const clicked = (event: Event): unknown => (this.#engaged = event.composedPath().includes(root));
    document.addEventListener("pointerdown", clicked, { ...options, capture: true });
    root.addEventListener("transitionend", ({ target }) => target === root && listener.recoloured(), options);
    // A link that is copied or opened in a new tab leads to the console's own page.
    root.addEventListener("pointerdown", (event) => this.#ownLink(event), options);
    const follow = (event: MouseEvent): void => {
      const fragment = this.#ownLink(event);
      if (!fragment || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      listener.go(fragment);
    };
    root.addEventListener("click", follow, options);
  }

  /** Whether the page asks for dark colours here. styles/embed.css turns that into a colour. */
  get dark(): boolean {
    return getComputedStyle(this.root).color === "rgb(255, 255, 255)";
  }

  /** Whether the keyboard is in here, or was until the control that had it went away. */
  mayFocus(): boolean {
    return this.root.matches(":focus-within") || (this.#engaged && document.activeElement === document.body);
  }

  /** Downloads in a hidden frame. A link to another origin would navigate the page. */
  download(url: string): void {
    const frame = Object.assign(document.createElement("iframe"), { hidden: true, src: url });
    this.#owner.shadow.append(frame);
    this.#timers.push(setTimeout(() => frame.remove(), DOWNLOAD_START_MS));
  }

  close(): void {
    this.#listening.abort();
    this.#timers.forEach(clearTimeout);
    const { shadow } = this.#owner;
    shadow.adoptedStyleSheets = shadow.adoptedStyleSheets.filter((other) => other !== sheet);
    this.root.remove();
  }

  /** The fragment of the link into the console that `event` is on. That link is made absolute. */
  #ownLink({ target }: Event): string | undefined {
    const link = target instanceof Element ? target.closest("a:not([target])") : null;
    const href = link?.getAttribute("href") ?? "";
    const fragment = href.startsWith(this.#owner.base) ? href.slice(this.#owner.base.length) : href;
    if (!fragment.startsWith("#")) return undefined;
    link?.setAttribute("href", this.#owner.base + fragment);
    return fragment;
  }

  /** A terminal takes Tab. The console's shortcut for leaving one leads to a bare one's buttons. */
  #leaveTerminal({ ctrlKey, metaKey, shiftKey, key }: KeyboardEvent): void {
    if (this.#owner.kind === "console" || !(ctrlKey || metaKey) || !shiftKey || key.toUpperCase() !== "L") return;
    const buttons = [...this.root.querySelectorAll<HTMLElement>(".pane-head button")];
    buttons.find((button) => button.offsetParent)?.focus();
  }
}
