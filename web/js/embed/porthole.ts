// The site's /porthole.js. It defines the elements, and loads the rest when one is first used.
// It shares only types with that rest, so that it stays one small file.

import wasm from "porthole-wasm";
import type { Attributes, Details, Diagnosis, State, TokenProvider } from "../../package/index.js";
import type { Instance } from "./instance.ts";
import type { Kind, Owner, Problem } from "./owner.ts";

const BASE = new URL(".", import.meta.url).href;
const ATTRIBUTES = ["cluster", "namespace", "pod", "container", "command", "selector", "reason"] as const;
/** The most characters that wait for a terminal to connect. */
const MAX_EARLY = 1 << 20;

const sheet = new CSSStyleSheet();
sheet.replaceSync(`
  :host { display: block; height: 24em }
  :host([hidden]) { display: none }
  :host > p { box-sizing: border-box; display: grid; place-content: center; height: 100%; margin: 0; padding: 1em;
    overflow: auto; white-space: pre-line; text-align: center; font: 14px/1.5 var(--porthole-font, system-ui, sans-serif);
    background: var(--porthole-background, light-dark(#f3f6f7, #101a20)); color: var(--porthole-text, light-dark(#17242c, #e1e9ee)) }`);

let loading: Promise<typeof Instance> | undefined;

function load(): Promise<typeof Instance> {
  loading ??= Promise.all([import("./instance.ts"), WebAssembly.compileStreaming(fetch(new URL(wasm, BASE)))])
    .then(([rest, module]) => rest.prepare(module))
    .catch((error: unknown) => {
      loading = undefined;
      throw error;
    });
  return loading;
}

function diagnose({ code, summary, fix, said }: Problem): Diagnosis {
  return {
    hop: "browser",
    code,
    summary,
    serverSaid: said === undefined ? null : said instanceof Error ? said.message : String(said),
    causes: [],
    fixes: fix ? [{ title: fix, text: null, snippet: null }] : [],
    grant: null,
    warnings: [],
    suggestions: [],
    tokenRejected: false,
    understood: true,
  };
}

/** An element's time on one target. */
interface Run {
  instance?: Instance;
  /** Text to send once it has connected. */
  early: string;
  wantsFocus: boolean;
  /** What waits for a `tokenProvider`. */
  waiting: (() => void)[];
}

function newRun(wantsFocus = false): Run {
  return { early: "", wantsFocus, waiting: [] };
}

abstract class PortholeElement extends HTMLElement {
  static readonly observedAttributes = ATTRIBUTES;
  static readonly gateway = BASE;

  static {
    for (const name of ATTRIBUTES) {
      Object.defineProperty(this.prototype, name, {
        get(this: HTMLElement) {
          return this.getAttribute(name) ?? undefined;
        },
        set(this: HTMLElement, value: string | null | undefined) {
          if (value === undefined || value === null) this.removeAttribute(name);
          else this.setAttribute(name, value);
        },
      });
    }
  }

  readonly #kind: Kind;
  readonly #shadow = this.attachShadow({ mode: "open" });
  #provider: TokenProvider | undefined;
  #state: State = "closed";
  /** The attributes that were last acted on, while it is in a page. */
  #target: string | undefined;
  #run: Run | undefined;
  /** The attributes of its last run, until that is hung up. */
  #unclosed: Attributes | undefined;
  #closing: Promise<void> = Promise.resolve();

  constructor(kind: Kind) {
    super();
    this.#kind = kind;
    this.#shadow.adoptedStyleSheets = [sheet];
    // What was set before the element was defined hides the accessors.
    for (const name of ["tokenProvider", "durable", ...ATTRIBUTES].filter((name) => Object.hasOwn(this, name))) {
      const value: unknown = Reflect.get(this, name);
      Reflect.deleteProperty(this, name);
      Reflect.set(this, name, value);
    }
  }

  get tokenProvider(): TokenProvider | undefined {
    return this.#provider;
  }

  set tokenProvider(provider: TokenProvider | undefined) {
    this.#provider = provider;
    for (const resume of this.#run?.waiting.splice(0) ?? []) resume();
  }

  /** It is no part of the target, so a change ends no shell. React 18 writes a false one as text. */
  get durable(): boolean {
    return (this.getAttribute("durable") ?? "false") !== "false";
  }

  set durable(on: boolean | undefined) {
    if (on) this.setAttribute("durable", "");
    else this.removeAttribute("durable");
  }

  get state(): State {
    return this.#state;
  }

  connectedCallback(): void {
    this.attributeChangedCallback();
  }

  /** Changes that are made together retarget it once. */
  attributeChangedCallback(): void {
    queueMicrotask(() => this.#follow());
  }

  /** A move is a removal and an insertion, so a removal counts only once its task is over. */
  disconnectedCallback(): void {
    setTimeout(() => this.isConnected || this.#detach());
  }

  override focus(): void {
    this.#follow();
    if (!this.#run) return;
    this.#run.wantsFocus = true;
    this.#deliver();
  }

  send(text: string): boolean {
    this.#follow();
    const run = this.#run;
    if (!run || this.#kind === "logs") return false;
    if (this.#kind === "console" || this.#state !== "connecting") return run.instance?.send(text) ?? false;
    if (run.early.length + text.length > MAX_EARLY) return false;
    run.early += text;
    return true;
  }

  close(): Promise<void> {
    if (this.isConnected) this.#target = JSON.stringify(this.#attributes);
    const [instance, attributes] = [this.#run?.instance, this.#unclosed];
    this.#run = this.#unclosed = undefined;
    if (attributes) this.#closing = this.#hangUp(instance, attributes);
    this.#stop("Closed");
    this.#setState("closed");
    return this.#closing;
  }

  async #hangUp(instance: Instance | undefined, attributes: Attributes): Promise<void> {
    if (await (instance?.hangUp() ?? this.#hangUpLeft(attributes))) return;
    if (!this.#run) this.#unclosed ??= attributes;
    const summary = "The shell could not be hung up, and may still be running.";
    const fix = "Call close() again when the gateway can be reached. Until then, an element like this one resumes it.";
    this.#emit("error", { diagnosis: diagnose({ code: "embed-close", summary, fix }) });
  }

  /** Hangs up for an element that was removed, or is still loading. Nothing of that is shown. */
  async #hangUpLeft(attributes: Attributes): Promise<boolean> {
    const shadow = document.createElement("div").attachShadow({ mode: "open" });
    const owner = { ...this.#owner(newRun(), attributes), shadow };
    const Instance = await load().catch(() => undefined);
    return Instance?.hangUpLeft(owner) ?? false;
  }

  #detach(): void {
    this.#target = undefined;
    if (!this.#unclosed) return;
    this.#stop("Detached");
    this.#setState("detached");
  }

  get #attributes(): Attributes {
    return Object.fromEntries(ATTRIBUTES.map((name) => [name, this.getAttribute(name)?.trim() || undefined]));
  }

  #follow(): void {
    const target = JSON.stringify(this.#attributes);
    if (!this.isConnected || target === this.#target) return;
    this.#target = target;
    void this.#start();
  }

  async #start(): Promise<void> {
    const run = newRun(this.matches(":focus-within"));
    const attributes = this.#attributes;
    this.#stop("Loading…");
    [this.#run, this.#unclosed] = [run, attributes];
    this.#setState("connecting");
    try {
      const Instance = await load();
      const outcome = await Instance.open(this.#owner(run, attributes));
      if (outcome instanceof Instance) {
        if (this.#run === run) run.instance = outcome;
        else outcome.detach();
      } else if (outcome) this.#fail(run, outcome);
    } catch (said) {
      const fix = `Check that the gateway is up, and that this page's Content-Security-Policy allows ${BASE} and 'wasm-unsafe-eval'. Then reload.`;
      this.#fail(run, { code: "embed-load", summary: "Porthole could not be loaded.", fix, said });
    }
  }

  /** What an instance gets of the element. It does nothing once `run` is over. */
  #owner(run: Run, attributes: Attributes): Owner {
    const isCurrent = (): boolean => this.#run === run;
    // The page's listeners and the instance's own end must not run in the middle of a draw.
    const later = (act: () => void): void => queueMicrotask(() => isCurrent() && act());
    return {
      base: BASE,
      kind: this.#kind,
      attributes,
      element: this,
      shadow: this.#shadow,
      isCurrent,
      diagnose,
      provider: () => this.#provider,
      providerSet: () => new Promise((resolve) => run.waiting.push(resolve)),
      emit: (type, detail) => later(() => this.#emit(type, detail)),
      setState: (state) => later(() => this.#setState(state)),
      close: () => later(() => void this.close()),
      detach: () => isCurrent() && this.#detach(),
    };
  }

  #fail(run: Run, problem: Problem): void {
    if (this.#run !== run) return;
    this.#stop([problem.summary, problem.fix].join("\n"), "alert");
    this.#setState("failed");
    this.#emit("error", { diagnosis: diagnose(problem) });
  }

  #stop(words: string, role = "status"): void {
    this.#run?.instance?.detach();
    this.#run = undefined;
    this.#shadow.replaceChildren(Object.assign(document.createElement("p"), { role, textContent: words }));
  }

  #setState(state: State): void {
    if (state === this.#state) return;
    this.#state = state;
    this.#deliver();
    this.#emit("state", { state });
  }

  /** Hands over the keyboard and the text that waited for a connection. */
  #deliver(): void {
    const run = this.#run;
    if (!run?.instance || this.#state === "connecting") return;
    if (run.wantsFocus) run.instance.focus();
    run.wantsFocus = false;
    // After a failure, a new token may yet start it.
    if (this.#state === "failed") return;
    if (run.early) run.instance.send(run.early);
    run.early = "";
  }

  #emit<Type extends keyof Details>(type: Type, detail: Details[Type]): void {
    this.dispatchEvent(new CustomEvent(type, { detail }));
  }
}

for (const kind of ["terminal", "logs", "console"] as const) {
  const defined = customElements.get(`porthole-${kind}`) as { gateway?: string } | undefined;
  if (!defined) {
    customElements.define(
      `porthole-${kind}`,
      class extends PortholeElement {
        constructor() {
          super(kind);
        }
      },
    );
  } else if (defined.gateway !== BASE) {
    // Its elements would take tokens that are meant for this gateway.
    throw new Error(`This page already uses the Porthole at ${defined.gateway}. Show ${BASE} in a frame.`);
  }
}
