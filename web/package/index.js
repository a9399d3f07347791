// Documented in index.d.ts.

/** @import { Diagnosis, FrameContent, FromFrame, ToFrame, TokenProvider } from "./index.js" */

const VERSION = 1;
/** How long `close` waits for a frame that does not answer. */
const CLOSE_WAIT_MS = 20_000;
/** How long a frame may take to load, and to say hello once it has. */
const [LOAD_WAIT_MS, HELLO_WAIT_MS] = [30_000, 3000];

/**
 * Who last opened each memory, by its name.
 * @type {Map<string, WeakRef<PortholeFrame>>}
 */
const holders = new Map();
/**
 * Who drives each iframe. Nothing else keeps a `PortholeFrame`, so that one goes when its iframe does.
 * @type {WeakMap<HTMLIFrameElement, PortholeFrame>}
 */
const drivers = new WeakMap();
/**
 * The memories that the browser would not store. They last as long as the page.
 * @type {Map<string, string>}
 */
const unstored = new Map();

/** @param {string} key */
function read(key) {
  try {
    return unstored.get(key) ?? sessionStorage.getItem(key) ?? "";
  } catch {
    return "";
  }
}

/**
 * @param {string} key
 * @param {string} text
 */
function write(key, text) {
  try {
    if (text) sessionStorage.setItem(key, text);
    else sessionStorage.removeItem(key);
    unstored.delete(key);
  } catch {
    unstored.set(key, text);
  }
}

/**
 * The address of one of a gateway's files.
 * @param {string | URL} gateway
 * @param {string} file
 * @returns {URL}
 */
function address(gateway, file) {
  const base = new URL(gateway, document.baseURI);
  base.pathname = base.pathname.replace(/\/*$/, "/");
  return new URL(file, base);
}

/**
 * @param {string | URL} gateway
 * @returns {Promise<void>}
 */
export async function loadPorthole(gateway) {
  await import(/* @vite-ignore */ /* webpackIgnore: true */ address(gateway, "porthole.js").href);
}

export class PortholeFrame extends EventTarget {
  #iframe;
  #page;
  #tokenProvider;
  #listening = new AbortController();
  /** @type {FrameContent | undefined} */
  #content;
  /** The name of the memory of what it shows. */
  #name = "";
  /**
   * What waits for the frame's hello. It is unset from then on.
   * @type {ToFrame[] | undefined}
   */
  #early = [];
  #isClosed = true;
  /** Whether the frame has said hello since it was last checked on. */
  #greeted = false;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #check;

  /**
   * @param {HTMLIFrameElement} iframe
   * @param {{gateway: string | URL, tokenProvider: TokenProvider}} options
   */
  constructor(iframe, { gateway, tokenProvider }) {
    super();
    this.#iframe = iframe;
    this.#page = address(gateway, "frame.html");
    this.#tokenProvider = tokenProvider;
    const before = drivers.get(iframe);
    if (before) before.#stop();
    drivers.set(iframe, this);
    PortholeFrame.#listen(new WeakRef(this), this.#listening);
    iframe.addEventListener("load", () => this.#expectHello(HELLO_WAIT_MS), { signal: this.#listening.signal });
    this.#expectHello(LOAD_WAIT_MS);
    iframe.src = this.#page.href;
  }

  /**
   * @param {WeakRef<PortholeFrame>} weak
   * @param {AbortController} listening
   */
  static #listen(weak, listening) {
    const receive = (/** @type {MessageEvent} */ event) => {
      const frame = weak.deref();
      if (frame) frame.#receive(event);
      else listening.abort();
    };
    addEventListener("message", receive, { signal: listening.signal });
  }

  /** @param {FrameContent} content */
  open(content) {
    this.#content = content;
    // What was typed for one pod must not reach another.
    if (this.#early) this.#early = [];
    else if (this.#iframe.isConnected) this.#show(content);
  }

  /** @param {string} text */
  send(text) {
    this.#post({ type: "send", text });
  }

  focus() {
    this.#iframe.focus();
    this.#post({ type: "focus" });
  }

  async close() {
    const isShown = this.#iframe.isConnected && !this.#early;
    const standIn = this.#iframe.isConnected ? undefined : document.createElement("iframe");
    if (!this.#listening.signal.aborted && (isShown ? !this.#isClosed : this.#hasLeftShells())) {
      // It takes a frame to hang up.
      if (standIn) {
        this.#iframe = Object.assign(standIn, { id: this.#iframe.id, hidden: true, src: this.#page.href });
        document.body.append(standIn);
      }
      if (!isShown) [this.#early, this.#isClosed] = [[], false];
      await new Promise((resolve) => {
        const deadline = setTimeout(resolve, CLOSE_WAIT_MS);
        this.addEventListener("state", () => this.#isClosed && resolve(clearTimeout(deadline)));
        this.#post({ type: "close" });
      });
    }
    standIn?.remove();
    this.#stop();
  }

  #stop() {
    this.#listening.abort();
    clearTimeout(this.#check);
  }

  /** Whether it has a memory that no other frame has taken up. */
  #hasLeftShells() {
    if (!this.#content) return false;
    const name = this.#freeName(this.#content);
    return (this.#name || name) === name && read(this.#key(name)) !== "";
  }

  /**
   * A frame is known by its id and content, and among its like by the order in which they opened.
   * @param {FrameContent} content
   */
  #freeName({ element, attributes }) {
    const given = Object.entries(attributes ?? {}).filter(([, value]) => value !== undefined);
    const start = `${JSON.stringify([this.#iframe.id, element, given.sort()])}:`;
    const isFree = (/** @type {string} */ name) => {
      const holder = holders.get(this.#key(name))?.deref();
      if (!holder || holder === this) return true;
      return holder.#name !== name || !holder.#iframe.isConnected || holder.#listening.signal.aborted;
    };
    if (this.#name.startsWith(start) && isFree(this.#name)) return this.#name;
    let rank = 0;
    while (!isFree(start + rank)) rank++;
    return start + rank;
  }

  /** @param {string} name */
  #key(name) {
    return `porthole:${this.#page.href}:${name}`;
  }

  /** @param {FrameContent} content */
  #show(content) {
    const name = this.#freeName(content);
    [this.#name, this.#isClosed] = [name, false];
    holders.set(this.#key(name), new WeakRef(this));
    this.#post({ ...content, type: "open", name, memory: read(this.#key(name)) });
  }

  /**
   * A browser tells a page nothing of why a frame did not load, so silence is the only sign.
   * @param {number} wait
   */
  #expectHello(wait) {
    clearTimeout(this.#check);
    this.#check = setTimeout(() => {
      if (!this.#greeted && this.#iframe.isConnected) this.#fail();
      this.#greeted = false;
    }, wait);
  }

  #fail() {
    const title = `Check that the gateway is up and runs with --allow-origin ${origin}, and that this page's Content-Security-Policy has frame-src ${this.#page.origin}.`;
    /** @type {Diagnosis} */
    const diagnosis = {
      hop: "browser",
      code: "embed-load",
      summary: `The frame at ${this.#page.href} could not be loaded.`,
      serverSaid: null,
      causes: [],
      fixes: [{ title, text: null, snippet: null }],
      grant: null,
      warnings: [],
      suggestions: [],
      tokenRejected: false,
      understood: true,
    };
    this.#early ??= [];
    this.dispatchEvent(new CustomEvent("state", { detail: { state: "failed" } }));
    this.dispatchEvent(new CustomEvent("error", { detail: { diagnosis } }));
  }

  /** @param {ToFrame} message */
  #post(message) {
    if (this.#listening.signal.aborted) return;
    if (this.#early) this.#early.push(message);
    else this.#iframe.contentWindow?.postMessage({ ...message, porthole: VERSION }, this.#page.origin);
  }

  /** @param {MessageEvent} event */
  #receive({ source, origin, data }) {
    if (source !== this.#iframe.contentWindow || origin !== this.#page.origin || data?.porthole !== VERSION) return;
    /** @type {FromFrame} */
    const message = data;
    if (message.type === "hello") {
      // An iframe that is moved or put back loads afresh, and says hello again.
      const early = this.#early ?? [];
      [this.#early, this.#greeted] = [undefined, true];
      if (this.#content) this.#show(this.#content);
      for (const waiting of early) this.#post(waiting);
    } else if (message.type === "memory") {
      write(this.#key(message.name ?? this.#name), message.memory);
    } else if (message.type === "token-request") {
      void this.#answer(message);
    } else {
      if (message.type === "state") this.#isClosed = message.detail.state === "closed";
      const detail = message.type === "refused" ? { message: message.message } : message.detail;
      this.dispatchEvent(new CustomEvent(message.type, { detail }));
    }
  }

  /** @param {Extract<FromFrame, {type: "token-request"}>} request */
  async #answer({ id, cluster, reason }) {
    try {
      this.#post({ type: "token", id, token: await this.#tokenProvider(cluster, { reason }) });
    } catch (error) {
      this.#post({ type: "token", id, error: error instanceof Error ? error.message : String(error) });
    }
  }
}
