// One console in an element, from its start to its end.

import init, { Embedded } from "porthole-bindings";
import { Embedder } from "./embedder.ts";
import { Memory } from "./memory.ts";
import type { Owner, Problem } from "./owner.ts";
import { placeOf } from "./place.ts";
import { Surface } from "./surface.ts";
import { Tokens } from "./tokens.ts";

const CONFIG_WAIT_MS = 30_000;

/** The part of the site's config.json that is read here. */
interface SiteConfig {
  gateway?: boolean;
  clusters: { name: string; server?: string }[];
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
    let config: SiteConfig;
    try {
      const reply = await fetch(`${owner.base}config.json`, { signal: AbortSignal.timeout(CONFIG_WAIT_MS) });
      if (!reply.ok) throw new Error(`config.json: the server answered ${reply.status}`);
      config = (await reply.json()) as SiteConfig;
    } catch (said) {
      const summary = `The gateway at ${owner.base} does not answer this page.`;
      return { code: "embed-gateway", summary, fix: `Check that it runs with --allow-origin ${origin}.`, said };
    }
    // In direct mode no address is asked for, so a cluster must come with one.
    const clusters = config.clusters.filter(({ server }) => config.gateway || server).map(({ name }) => name);
    const start = placeOf(owner.kind, owner.attributes, clusters);
    if (typeof start !== "string") return start;
    return owner.isCurrent() ? new Instance(owner, config, start) : undefined;
  }

  private constructor(owner: Owner, config: SiteConfig, start: string) {
    const surface = new Surface(owner, {
      go: (fragment) => this.#console?.go(fragment),
      recoloured: () => this.#console?.refresh(),
    });
    const [memory, tokens] = [new Memory(owner), new Tokens(owner, () => this.#console)];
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

  close(): void {
    const console = this.#console;
    this.#console = undefined;
    this.#memory.erase();
    this.#tokens.close();
    console?.close();
    this.#surface.close();
  }
}
