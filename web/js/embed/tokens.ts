// When to ask the page for a token.

import type { Embedded } from "porthole-bindings";
import type { Diagnosis, TokenProvider, TokenReason } from "../../package/index.js";
import type { Owner } from "./owner.ts";

/** How long before a token expires the next is asked for, unless that is more than half its life. */
const LEAD_MS = 60_000;
/** The shortest and the longest pause between two asks for one cluster. */
const [MIN_PAUSE_MS, MAX_PAUSE_MS] = [1000, 30_000];
/** How long a page may take to set `tokenProvider` before the element says that it has not. */
const PROVIDER_WAIT_MS = 5000;
const NOT_A_TOKEN = "This page’s tokenProvider gave something that is not a token.";

/** How one cluster's token stands. Times are in milliseconds since the Unix epoch. */
class Standing {
  busy = false;
  expires: number | undefined;
  /** When it should be renewed. */
  due = Infinity;
  /** Whether the session socket says that it is no longer accepted. */
  locked = false;
  /** Whether a request was refused for it. */
  refused = false;
  asked = 0;
  /** How often it has been asked for since it was last good. */
  tries = 0;
  /** The code of the failure that the page has heard of, until there is a good token. */
  reported: string | undefined;
  timer: ReturnType<typeof setTimeout> | undefined;

  /** How long after the last ask the next may come. */
  get pause(): number {
    return Math.min(MIN_PAUSE_MS * 2 ** this.tries, MAX_PAUSE_MS);
  }
}

export class Tokens {
  readonly #owner: Owner;
  readonly #console: () => Embedded | undefined;
  readonly #standings = new Map<string, Standing>();

  /** `console` gives nothing once the instance is closed. */
  constructor(owner: Owner, console: () => Embedded | undefined) {
    this.#owner = owner;
    this.#console = console;
  }

  /** Asks now, unless it is asking already. */
  async ask(cluster: string, reason: TokenReason, isRetry = false): Promise<void> {
    const standing = this.#standing(cluster);
    if (standing.busy) return;
    standing.busy = true;
    clearTimeout(standing.timer);
    let failure = await this.#attempt(cluster, reason);
    if (reason === "start" && failure?.tokenRejected) {
      // The page may have had it in a cache.
      this.#console()?.explain(cluster);
      failure = await this.#attempt(cluster, "rejected");
    }
    Object.assign(standing, { busy: false, asked: Date.now(), tries: standing.tries + 1 });
    standing.refused &&= failure !== undefined;
    if (failure && reason === "start") this.#owner.setState("failed");
    const isNews = reason === "start" ? !isRetry || standing.reported !== failure?.code : !standing.reported;
    if (failure && isNews) this.#owner.emit("error", { diagnosis: failure });
    standing.reported = failure?.code;
    // There is no account yet to have it asked again. A page that gave no token, or a bad one, would only do so again.
    const mayPass = failure && !failure.tokenRejected && failure.summary !== NOT_A_TOKEN;
    if (mayPass && reason === "start" && this.#console())
      standing.timer = setTimeout(() => void this.ask(cluster, "start", true), standing.pause);
    // Its report leads to `watch`, which plans the next.
    this.#console()?.refresh();
  }

  /** Plans the next ask for a cluster that is signed in to. `expires` is in seconds. */
  watch(cluster: string, expires: number | undefined, locked: boolean): void {
    const standing = this.#standing(cluster);
    standing.locked = locked;
    if (expires !== standing.expires) {
      standing.expires = expires;
      const left = (expires ?? 0) * 1000 - Date.now();
      // A token that looks expired and was accepted means that this clock is wrong.
      standing.due = left > 0 ? Date.now() + Math.max(left - LEAD_MS, left / 2) : Infinity;
    }
    this.#plan(cluster, standing);
  }

  /** A request was refused for its token. */
  refused(cluster: string): void {
    const standing = this.#standing(cluster);
    standing.refused = true;
    this.#plan(cluster, standing);
  }

  close(): void {
    for (const { timer } of this.#standings.values()) clearTimeout(timer);
  }

  #standing(cluster: string): Standing {
    const standing = this.#standings.get(cluster) ?? new Standing();
    this.#standings.set(cluster, standing);
    return standing;
  }

  #plan(cluster: string, standing: Standing): void {
    if (standing.busy || !this.#console()) return;
    const rejected = standing.locked || standing.refused;
    const due = rejected ? 0 : standing.due;
    if (due > Date.now()) standing.tries = 0;
    const wait = Math.max(due, standing.asked + standing.pause) - Date.now();
    clearTimeout(standing.timer);
    // The console reports every second, so a later ask gets its timer in time.
    if (wait > 2 * LEAD_MS) return;
    standing.timer = setTimeout(() => void this.ask(cluster, rejected ? "rejected" : "expiring"), wait);
  }

  /** Gets a token and gives it to the console. The result is why that failed. */
  async #attempt(cluster: string, reason: TokenReason): Promise<Diagnosis | undefined> {
    const fail = (summary: string, said?: unknown): Diagnosis => {
      const diagnosis = this.#owner.diagnose({ code: "embed-token", summary, said });
      this.#console()?.explain(cluster, [summary, diagnosis.serverSaid].join(" ").trim());
      return diagnosis;
    };
    let token: unknown;
    try {
      const provider = await this.#provider(cluster);
      if (this.#console()) token = await provider(cluster, { reason });
    } catch (said) {
      return fail("This page could not supply a token.", said);
    }
    const refusal = typeof token === "string" ? await this.#console()?.admit(cluster, token) : null;
    if (refusal === null) return fail(NOT_A_TOKEN);
    return refusal === undefined ? undefined : (JSON.parse(refusal) as Diagnosis);
  }

  /** The page's provider, once it has set one. */
  async #provider(cluster: string): Promise<TokenProvider> {
    const standing = this.#standing(cluster);
    for (;;) {
      const provider = this.#owner.provider();
      if (provider) return provider;
      const complain = (): void => this.#console()?.explain(cluster, "This page has not set tokenProvider.");
      if (this.#console()) standing.timer = setTimeout(complain, PROVIDER_WAIT_MS);
      await this.#owner.providerSet();
      clearTimeout(standing.timer);
      this.#console()?.explain(cluster);
    }
  }
}
