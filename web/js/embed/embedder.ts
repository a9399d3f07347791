// What a console in an element has in place of the browser's tab. web/src/embedder.rs declares it.

import type { Diagnosis, State, Target } from "../../package/index.js";
import type { Memory } from "./memory.ts";
import type { Owner } from "./owner.ts";
import type { Surface } from "./surface.ts";
import type { Tokens } from "./tokens.ts";

/** What has been heard of one terminal. */
interface Heard {
  state: State;
  /** Whether its process was started before this instance, or in another browser tab. */
  resumes: boolean;
  /** Whether its process has been reported ready. */
  ready: boolean;
}

interface Parts {
  owner: Owner;
  surface: Surface;
  memory: Memory;
  tokens: Tokens;
  /** The fragment that the attributes ask for. */
  start: string;
  hasGateway: boolean;
}

export class Embedder {
  /** Whether the terminal on show would take input. */
  takesInput = false;
  /** Called while it hangs up. That `isOver` when it has done what it can. */
  closing: (mayRemain: boolean, isOver: boolean) => void = () => undefined;
  readonly #parts: Parts;
  readonly #owner: Owner;
  readonly #panes = new Map<number, Heard>();
  #log: State = "connecting";
  #ready = false;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#owner = parts.owner;
  }

  /** Where it draws. */
  get root(): HTMLElement {
    return this.#parts.surface.root;
  }

  /** Whether it shows one terminal or log, with nothing around that. */
  get bare(): boolean {
    return this.#owner.kind !== "console";
  }

  get dark(): boolean {
    return this.#parts.surface.dark;
  }

  /** The container to take in the pod that a selector finds. */
  get container(): string | undefined {
    return this.bare ? this.#owner.attributes.container : undefined;
  }

  /** What its terminals run in place of a shell. */
  get command(): string | undefined {
    return this.#owner.attributes.command;
  }

  /** Whether they run under a keeper. */
  get durable(): boolean {
    return Reflect.get(this.#owner.element, "durable") === true;
  }

  /** Why its user goes into the pod. */
  get reason(): string | undefined {
    return this.#owner.attributes.reason;
  }

  /** The fragment that the attributes ask for. */
  get start(): string {
    return this.#parts.start;
  }

  mayFocus(): boolean {
    return this.#parts.surface.mayFocus();
  }

  /** What was stored before a reload: pairs of a name and a text, in JSON. */
  get stored(): string {
    return JSON.stringify(this.#parts.memory.entries());
  }

  store(name: string, text: string | undefined): void {
    this.#parts.memory.set(name, text);
  }

  close(): void {
    this.#owner.close();
  }

  download(url: string): void {
    this.#parts.surface.download(url);
  }

  /** The user asks for a new token. */
  renew(cluster: string): void {
    void this.#parts.tokens.ask(cluster, "rejected");
  }

  /** Something other than a sign-in failed. */
  diagnosed(cluster: string, json: string): void {
    const diagnosis = JSON.parse(json) as Diagnosis;
    if (diagnosis.tokenRejected) this.#parts.tokens.refused(cluster);
    // It is an error only if the next token fails too, which takes a gateway to tell.
    if (diagnosis.tokenRejected && this.#parts.hasGateway) return;
    if (this.#owner.kind === "terminal" && this.#panes.size === 0) this.#owner.setState("failed");
    this.#owner.emit("error", { diagnosis });
  }

  /** It has been drawn. The calls below follow, and say how it stands. */
  drawn(): void {
    this.takesInput = false;
  }

  /** The cluster on show is not signed in to. */
  wants(cluster: string): void {
    this.#owner.setState("connecting");
    void this.#parts.tokens.ask(cluster, "start");
  }

  /** It shows no terminal and no tool. */
  emptied(): void {
    if (this.bare) this.#owner.close();
  }

  account(cluster: string, expires: number | undefined, rejected: boolean, shown: boolean): void {
    this.#parts.tokens.watch(cluster, expires, rejected);
    if (this.bare || !shown) return;
    this.#owner.setState(rejected ? "locked" : "connected");
    this.#announce();
  }

  pane(id: number, state: State, json: string, resumes: boolean, code: number | undefined, shown: boolean): void {
    const target = JSON.parse(json) as Target;
    const before = this.#panes.get(id);
    const heard = { resumes, ready: false, ...before, state };
    this.#panes.set(id, heard);
    if (shown) this.takesInput = ["connecting", "connected", "reconnecting"].includes(state);
    if (state === "connecting") Object.assign(heard, { resumes, ready: false });
    if (this.bare && shown) this.#owner.setState(state);
    if (!heard.ready && (state === "connected" || state === "exited")) {
      heard.ready = true;
      if (this.bare) this.#owner.emit("ready", { target, resumed: heard.resumes });
    }
    if (state === "exited" && before?.state !== state) this.#owner.emit("exit", { target, code: code ?? null });
  }

  /** A log has been drawn. `problem` is why it stopped, where no diagnosis will follow. */
  log(state: State, problem: string | undefined): void {
    if (this.#owner.kind !== "logs" || state === this.#log) return;
    this.#log = state;
    this.#owner.setState(state);
    if (state === "connected" || state === "exited") this.#announce();
    if (state === "exited") this.#owner.emit("exit", { target: null, code: null });
    if (problem)
      this.#owner.emit("error", { diagnosis: this.#owner.diagnose({ code: "embed-logs", summary: problem }) });
  }

  #announce(): void {
    if (!this.#ready) this.#owner.emit("ready", { target: null, resumed: false });
    this.#ready = true;
  }
}
