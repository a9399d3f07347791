// Listing, downloading and replaying recordings. All that they say stays text.

import styles from "../../../styles/oversight.css";
import { adopt } from "../adopt.ts";
import type { Page as Host } from "../index.ts";
import { button, element, problem, waiting } from "../parts.ts";

type Get = (path: string, stop: AbortSignal) => ReturnType<Host["ask"]>;

export function show({ root, namespace, ask, stop }: Host): void {
  void new List(root, "recordings", namespace, (path, stop) => ask(path, stop, false), stop).load();
}

/** The player holds a whole recording in memory, several times over. */
const MAX_REPLAY = 50_000_000;

interface Recording {
  id: string;
  action: string;
  user: string | null;
  namespace: string;
  pod: string;
  container: string | null;
  node: string | null;
  command: string | null;
  input: boolean;
  started: number;
  end: { seconds: number; whole: boolean } | null;
}

interface Page {
  recordings: Recording[];
  audits: "cluster" | "namespace" | null;
  next: string | null;
}

function length({ end }: Recording): string {
  if (!end) return "still running, or cut off";
  const [hours, minutes] = [Math.floor(end.seconds / 3600), Math.floor(end.seconds / 60) % 60];
  const span = hours ? `${hours} h ${minutes} min` : minutes ? `${minutes} min` : `${end.seconds} s`;
  return end.whole ? span : `cut short by the store after ${span}`;
}

export class List {
  readonly #lead = element("p", { className: "lead" });
  readonly #mine = element("input", { type: "checkbox", onchange: () => this.load() });
  readonly #filter = element("label", { className: "check", hidden: true }, this.#mine, "Only mine");
  readonly #rows = element("ul", { ariaLabel: "Recordings" });
  readonly #foot = element("div", {});
  #loading = new AbortController();
  /** Ends the one replay that is on show. */
  #replaying = new AbortController();

  constructor(
    root: HTMLElement,
    readonly route: string,
    readonly namespace: string,
    readonly get: Get,
    readonly stop: AbortSignal,
  ) {
    const title = element("div", { className: "grow" }, element("h1", {}, "Recordings"), this.#lead);
    const refresh = button("small", "Refresh", () => this.load());
    root.replaceChildren(
      element("div", { className: "actions" }, title, this.#filter, refresh),
      this.#rows,
      this.#foot,
    );
    adopt(root, styles, stop);
    stop.addEventListener("abort", () => [this.#loading, this.#replaying].forEach((each) => each.abort()));
  }

  /** Shows the newest recordings, or adds those from `before` back. */
  async load(before = ""): Promise<void> {
    this.#loading.abort();
    const { signal } = (this.#loading = new AbortController());
    if (!before) {
      this.#replaying.abort();
      this.#rows.replaceChildren();
    }
    this.#foot.replaceChildren(waiting("Looking for recordings…"));
    const query = new URLSearchParams({ namespace: this.namespace, before });
    if (this.#mine.checked) query.set("mine", "");
    try {
      const page = (await new Response(await this.get(`${this.route}?${query}`, signal)).json()) as Page;
      if (!signal.aborted) this.#show(page, before !== "");
    } catch (error) {
      if (!signal.aborted) this.#foot.replaceChildren(problem(error));
    }
  }

  #show({ recordings, audits, next }: Page, focus: boolean): void {
    this.#filter.hidden = audits === null;
    this.#lead.textContent = {
      cluster: "As an auditor, you see everyone’s in this cluster.",
      namespace: `Yours, and as an auditor everyone’s in ${this.namespace}.`,
      own: "Your shells and commands in this cluster.",
    }[audits ?? "own"];
    const rows = recordings.map((recording) => this.#row(recording));
    this.#rows.append(...rows);
    this.#foot.replaceChildren();
    if (next !== null) this.#foot.append(button("", "Show older", () => this.load(next)));
    else if (!this.#rows.firstChild) this.#foot.append(element("p", { className: "card empty" }, "No recordings yet."));
    if (focus) (rows[0] ?? this.#foot).querySelector("button")?.focus();
  }

  #row(recording: Recording): HTMLElement {
    const { namespace, pod, container, node, user, command } = recording;
    const place = node ? `node ${node}` : [namespace, pod, container].filter(Boolean).join(" / ");
    const facts = [
      new Date(recording.started * 1000).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" }),
      user ?? "someone whom the cluster does not name",
      length(recording),
      recording.input && "with typing",
    ];
    const what = element(
      "span",
      { className: "grow" },
      element("strong", {}, place),
      element("code", { title: command ?? "" }, command ?? (recording.action === "attach" ? "attach" : "shell")),
      element("span", { className: "hint" }, facts.filter(Boolean).join(" · ")),
    );
    const [stage, note] = [element("div", { className: "stage" }), element("div", {})];
    const play = button("small primary", "Replay", () =>
      play.ariaExpanded === "true" ? this.#replaying.abort() : this.#replay(recording, play, stage),
    );
    play.ariaExpanded = "false";
    const save = button("small", "Download", () => this.#download(recording, note));
    return element(
      "li",
      { className: "card" },
      element("div", { className: "actions" }, what, play, save),
      note,
      stage,
    );
  }

  async #replay({ id }: Recording, toggle: HTMLElement, stage: HTMLElement): Promise<void> {
    this.#replaying.abort();
    const { signal } = (this.#replaying = new AbortController());
    Object.assign(toggle, { textContent: "Close", ariaExpanded: "true" });
    signal.addEventListener("abort", () => {
      Object.assign(toggle, { textContent: "Replay", ariaExpanded: "false" });
      stage.replaceChildren();
    });
    stage.append(waiting("Loading the recording…"));
    try {
      const [{ play }, cast] = await Promise.all([import("./player.ts"), this.#read(id, signal)]);
      if (!cast.trim().includes("\n")) throw new Error("Nothing was printed, so there is nothing to replay.");
      if (!signal.aborted) play(cast, stage, signal);
    } catch (error) {
      if (!signal.aborted) stage.replaceChildren(problem(error));
    }
  }

  async #read(id: string, signal: AbortSignal): Promise<string> {
    const reader = (await this.get(`${this.route}/${id}`, signal)).getReader();
    const [pieces, read] = [[] as BlobPart[], () => reader.read()];
    for (let size = 0, next = await read(); !next.done; next = await read()) {
      pieces.push(next.value);
      if ((size += next.value.length) <= MAX_REPLAY) continue;
      await reader.cancel();
      throw new Error("At over 50 MB, this is too long to replay here. Download it, and use asciinema play.");
    }
    return new Blob(pieces).text();
  }

  /** The page fetches the file itself, so that no address stands for the user. */
  async #download({ id, pod }: Recording, note: HTMLElement): Promise<void> {
    if (note.querySelector(".waiting")) return;
    note.replaceChildren(waiting("Downloading…"));
    try {
      const body = await this.get(`${this.route}/${id}`, this.stop);
      const file = await new Response(body, { headers: { "content-type": "application/x-asciicast" } }).blob();
      const href = URL.createObjectURL(file);
      element("a", { href, download: `${pod}-${id.slice(0, 15)}.cast` }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
      note.replaceChildren();
    } catch (error) {
      note.replaceChildren(problem(error));
    }
  }
}
