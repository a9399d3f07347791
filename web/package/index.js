// Documented in index.d.ts.

/** @import { FrameContent, FromFrame, ToFrame, TokenProvider } from "./index.js" */

const VERSION = 1;
/** How long `close` waits for a frame that does not answer. */
const CLOSE_WAIT_MS = 5000;

/**
 * The storage keys of the frames that are open in this page.
 * @type {Set<string>}
 */
const taken = new Set();

/**
 * Acts on the browser tab's storage. Where that is forbidden, a reload opens a new shell.
 * @template Result
 * @param {(storage: Storage) => Result} act
 * @returns {Result | undefined}
 */
function withStorage(act) {
  try {
    return act(sessionStorage);
  } catch {
    return undefined;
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
  #origin;
  #tokenProvider;
  #key;
  #listening = new AbortController();
  /** @type {FrameContent | undefined} */
  #content;
  /**
   * What waits for the frame's hello. It is unset from then on.
   * @type {ToFrame[] | undefined}
   */
  #early = [];
  #isClosed = true;

  /**
   * @param {HTMLIFrameElement} iframe
   * @param {{gateway: string | URL, tokenProvider: TokenProvider}} options
   */
  constructor(iframe, { gateway, tokenProvider }) {
    super();
    const page = address(gateway, "frame.html");
    this.#iframe = iframe;
    this.#origin = page.origin;
    this.#tokenProvider = tokenProvider;
    const key = (/** @type {number} */ rank) => `porthole:${page.href}:${iframe.id}:${rank}`;
    let rank = 0;
    while (taken.has(key(rank))) rank++;
    this.#key = key(rank);
    taken.add(this.#key);
    addEventListener("message", (event) => this.#receive(event), { signal: this.#listening.signal });
    iframe.src = page.href;
  }

  /** @param {FrameContent} content */
  open(content) {
    this.#content = content;
    // What was typed for one pod must not reach another.
    if (this.#early) this.#early = [];
    else this.#post({ ...content, type: "open", memory: withStorage((it) => it.getItem(this.#key)) ?? "" });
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
    this.#post({ type: "close" });
    await new Promise((resolve) => {
      const done = () => this.#isClosed && resolve(undefined);
      this.addEventListener("state", done);
      setTimeout(resolve, CLOSE_WAIT_MS);
      done();
    });
    this.#listening.abort();
    taken.delete(this.#key);
  }

  /** @param {ToFrame} message */
  #post(message) {
    if (this.#listening.signal.aborted) return;
    if (this.#early) this.#early.push(message);
    else this.#iframe.contentWindow?.postMessage({ ...message, porthole: VERSION }, this.#origin);
  }

  /** @param {MessageEvent} event */
  #receive({ source, origin, data }) {
    if (source !== this.#iframe.contentWindow || origin !== this.#origin || data?.porthole !== VERSION) return;
    /** @type {FromFrame} */
    const message = data;
    if (message.type === "hello") {
      // An iframe that is moved loads afresh, and says hello again.
      const early = this.#early ?? [];
      this.#early = undefined;
      if (this.#content) this.open(this.#content);
      for (const waiting of early) this.#post(waiting);
    } else if (message.type === "memory") {
      withStorage((it) => (message.memory ? it.setItem(this.#key, message.memory) : it.removeItem(this.#key)));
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
