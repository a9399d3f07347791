// One console in an element, from its start to its end.

import init, { Embedded } from "porthole-bindings";
import { Embedder } from "./embedder.ts";
import { Memory } from "./memory.ts";
import type { Owner, Problem } from "./owner.ts";
import { placeOf } from "./place.ts";
import { Surface } from "./surface.ts";
import { Tokens } from "./tokens.ts";

const CONFIG_WAIT_MS = 30_000;
/** Longer than a sign-out waits for the gateway. */
const HANG_UP_WAIT_MS = 45_000;
const STALL_WAIT_MS = 3_000;

/** The part of the site's config.json that is read here. */
interface SiteConfig {
  gateway?: boolean;
  clusters: { name: string; server?: string }[];
}

interface Site {
  config: SiteConfig;
  /** The fragment that the element's attributes ask for there. */
  start: string;
}

async function readSite(owner: Owner): Promise<Site | Problem> {
  let config: SiteConfig;
  try {
    const reply = await fetch(`${owner.base}config.json`, { signal: AbortSignal.timeout(CONFIG_WAIT_MS) });
    if (!reply.ok) throw new Error(`config.json: the server answered ${reply.status}`);
    config = (await reply.json()) as SiteConfig;
  } catch (said) {
    const summary = `The gateway at ${owner.base} does not answer this page.`;
    return { code: "embed-gateway", summary, fix: `Check that it runs with --allow-origin ${origin}.`, said };
  }
  const refusal = Embedded.refusal(owner.base, JSON.stringify(config));
  if (refusal) return { code: "embed-plain-http", summary: refusal };
  // In direct mode no address is asked for, so a cluster must come with one.
  const clusters = config.clusters.filter(({ server }) => config.gateway || server).map(({ name }) => name);
  const start = placeOf(owner.kind, owner.attributes, clusters);
  return typeof start === "string" ? { config, start } : start;
}

/** Starts the wasm, which all instances share. */
export async function prepare(module: WebAssembly.Module): Promise<typeof Instance> {
  await init({ module_or_path: module });
  return Instance;
}

export class Instance {
  readonly #surface: Surface;
  readonly #memory: Memory;
  readonly #tokens: Tokens;
  readonly #embedder: Embedder;
  /** Unset once it is closed. */
  #console: Embedded | undefined;

  /** Draws what the element's attributes ask for, unless it has moved on meanwhile. */
  static async open(owner: Owner): Promise<Instance | Problem | undefined> {
    if (!owner.isCurrent()) return undefined;
    // Before any wait, so that like elements claim theirs in the same order at each load.
    const memory = Memory.claim(owner);
    const site = await readSite(owner);
    if ("code" in site) return site;
    return owner.isCurrent() ? new Instance(owner, site, memory) : undefined;
  }

  /** Hangs up the shells of an element that is not open, and says whether that worked. */
  static async hangUpLeft(owner: Owner): Promise<boolean> {
    const memory = Memory.takeLeft(owner);
    if (!memory.hasSignIn) return true;
    const site = await readSite(owner);
    if (!("code" in site)) return new Instance(owner, site, memory).hangUp();
    memory.restoreIf(true);
    return false;
  }

  private constructor(owner: Owner, { config, start }: Site, memory: Memory) {
    const surface = new Surface(owner, {
      go: (fragment) => this.#console?.go(fragment),
      recoloured: () => this.#console?.refresh(),
    });
    const tokens = new Tokens(owner, () => this.#console);
    [this.#surface, this.#memory, this.#tokens] = [surface, memory, tokens];
    this.#embedder = new Embedder({ owner, surface, memory, tokens, start, hasGateway: config.gateway ?? false });
    this.#console = new Embedded(owner.base, JSON.stringify(config), this.#embedder);
  }

  focus(): void {
    if (this.#console?.focus()) return;
    const { root } = this.#surface;
    const controls = [...root.querySelectorAll<HTMLElement>(".main input, .main button")];
    (controls.find((control) => control.offsetParent) ?? root).focus();
  }

  /** Types `text` into the terminal on show, and says whether that takes input. */
  send(text: string): boolean {
    if (this.#embedder.takesInput) this.#console?.send(text);
    return this.#embedder.takesInput;
  }

  /** Leaves its shells running, and frees all else. */
  detach(): void {
    this.#memory.release();
    this.#console?.detach();
    this.#surface.close();
    this.#free();
  }

  /** Hangs up its shells, which takes a token if it has none yet, and frees everything. It says whether that worked. */
  hangUp(): Promise<boolean> {
    this.#memory.erase();
    return new Promise((resolve) => {
      const deadline = setTimeout(() => this.#embedder.closing(true, true), HANG_UP_WAIT_MS);
      this.#embedder.closing = (mayRemain, isOver) => {
        this.#memory.restoreIf(mayRemain);
        // The page hears soon, and the tries go on.
        if (mayRemain) setTimeout(resolve, STALL_WAIT_MS, false);
        if (!isOver) return;
        clearTimeout(deadline);
        // Not in the middle of a draw.
        queueMicrotask(() => this.#free());
        resolve(!mayRemain);
      };
      this.#console?.hangUp();
      this.#surface.close();
    });
  }

  #free(): void {
    const console = this.#console;
    this.#console = undefined;
    this.#tokens.close();
    console?.free();
  }
}
