// Listing and filtering recordings.

import styles from "../../../styles/oversight.css";
import { adopt } from "../adopt.ts";
import type { Page } from "../index.ts";
import { askJson, button, element, problem, waiting } from "../parts.ts";
import { type Found, type Recording, download, linkOf, partsButton, summary } from "./recording.ts";

/** How many rows are worth stopping for. One request may find fewer, and say where to go on. */
const ENOUGH = 50;

/** The query's filters, with their labels and the types of their fields. */
const FILTERS = [
  ["user", "User", "text"],
  ["namespace", "Namespace", "text"],
  ["pod", "Pod", "text"],
  ["reason", "Reason", "text"],
  ["since", "From", "datetime-local"],
  ["until", "Until", "datetime-local"],
] as const;

export function show(page: Page): void {
  new List(page).follow();
}

/** The filters in a link's query. */
function filtersIn(query: string): URLSearchParams {
  const [given, names] = [new URLSearchParams(query), [...FILTERS.map(([name]) => name), "mine"]];
  return new URLSearchParams(names.filter((name) => given.has(name)).map((name) => [name, given.get(name) ?? ""]));
}

/** `time` as a field for local times holds it, if it can be read. */
function local(time: string): string {
  const date = new Date(time);
  return isNaN(+date) ? "" : new Date(+date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

function form(label: string, onsubmit: () => unknown, ...children: Node[]): HTMLFormElement {
  const properties = { className: "fields", role: "search", ariaLabel: label };
  return element("form", { ...properties, onsubmit: (event) => (event.preventDefault(), onsubmit()) }, ...children);
}

class List {
  readonly #lead = element("p", { className: "lead" });
  readonly #fields = FILTERS.map(([name, , type]) => element("input", { name, type, spellcheck: false }));
  readonly #mine = element("input", { type: "checkbox", onchange: () => this.search() });
  readonly #onlyMine = element("label", { className: "check", hidden: true }, this.#mine, "Only mine");
  readonly #rows = element("ul", { ariaLabel: "Recordings" });
  readonly #foot = element("div", {});
  /** The namespaces that the user has turned out to audit. */
  readonly #audited = new Set<string>();
  #query = new URLSearchParams();
  #loading = new AbortController();

  constructor(readonly page: Page) {
    const title = element("div", { className: "grow" }, element("h1", {}, "Recordings"), this.#lead);
    const refresh = button("small", "Refresh", () => this.search());
    const labels = FILTERS.map(([, label, type], index) =>
      element("label", { className: `field ${type}` }, label, this.#fields[index] ?? ""),
    );
    const filters = form(
      "Filters",
      () => this.search(),
      ...labels,
      element("button", { className: "primary" }, "Filter"),
    );
    page.root.replaceChildren(
      element("div", { className: "actions" }, title, this.#onlyMine, refresh),
      element("div", { className: "card stack" }, filters, this.#opener()),
      this.#rows,
      this.#foot,
    );
    adopt(page.root, styles, page.stop);
    page.stop.addEventListener("abort", () => this.#loading.abort());
    page.link.addEventListener("change", () => `${filtersIn(page.link.query)}` === `${this.#query}` || this.follow());
  }

  /** Starts afresh, with the link's filters. */
  follow(): void {
    this.#query = filtersIn(this.page.link.query);
    for (const field of this.#fields) {
      const value = this.#query.get(field.name) ?? "";
      field.value = field.type === "text" ? value : local(value);
    }
    this.#mine.checked = this.#query.has("mine");
    this.#rows.replaceChildren();
    void this.#load("");
  }

  /** The form that leads from an audit line to its recording. */
  #opener(): HTMLElement {
    const id = element("input", { required: true, spellcheck: false, oninput: () => id.setCustomValidity("") });
    const open = (): void => {
      const link = linkOf(this.page, id.value);
      if (link) return this.#follow(link);
      id.setCustomValidity("There is no recording’s id in this. It is the field “recording” of an audit line.");
      id.reportValidity();
    };
    const label = element("label", { className: "field grow" }, "A recording’s id, or its audit line", id);
    return form("By id", open, label, element("button", {}, "Open"));
  }

  /** Only a link in the page leads on inside an element too. */
  #follow(href: string): void {
    const link = this.page.root.appendChild(element("a", { href }));
    link.click();
    link.remove();
  }

  /** Starts afresh, with what the fields hold. */
  search(): Promise<void> {
    const given = this.#fields.filter(({ value }) => value.trim());
    this.#query = new URLSearchParams(
      given.map(({ name, type, value }) => [name, type === "text" ? value : new Date(value).toISOString()]),
    );
    if (this.#mine.checked) this.#query.set("mine", "");
    this.page.link.keep(`${this.#query}`);
    this.#rows.replaceChildren();
    return this.#load("");
  }

  /** Adds the newest recordings, or those from `from` back. */
  async #load(from: string): Promise<void> {
    this.#loading.abort();
    const [{ signal }, had] = [(this.#loading = new AbortController()), this.#rows.childElementCount];
    let before: string | null = from;
    try {
      while (before !== null && this.#rows.childElementCount < had + ENOUGH) {
        const day = before.replace(/^(\d{4})(\d\d)(\d\d).*/, " from $1-$2-$3 back");
        this.#foot.replaceChildren(waiting(`Looking for recordings${day}…`));
        const found: Found = await askJson(this.page, `recordings?${this.#query}&before=${before}`, signal);
        if (signal.aborted) return;
        this.#add(found);
        before = found.next;
      }
      this.#finish(before);
      if (from) (this.#rows.children[had] ?? this.#foot).querySelector("button")?.focus();
    } catch (error) {
      if (!signal.aborted) this.#foot.replaceChildren(problem(error));
    }
  }

  #add({ recordings, audits, namespaces }: Found): void {
    for (const namespace of namespaces) this.#audited.add(namespace);
    this.#onlyMine.hidden = audits === null && this.#audited.size === 0 && !this.#mine.checked;
    this.#lead.textContent =
      audits === "cluster"
        ? "As an auditor, you see everyone’s in this cluster."
        : this.#audited.size > 0
          ? `Yours, and as an auditor everyone’s in ${[...this.#audited].sort().join(", ")}.`
          : "Your shells and commands in this cluster.";
    this.#rows.append(...recordings.map((recording) => this.#row(recording)));
  }

  #finish(next: string | null): void {
    const none = `${this.#query}` ? "No recording matches." : "No recordings yet.";
    this.#foot.replaceChildren();
    if (next !== null) this.#foot.append(button("", "Show older", () => this.#load(next)));
    else if (!this.#rows.firstChild) this.#foot.append(element("p", { className: "card empty" }, none));
  }

  #row(recording: Recording): HTMLElement {
    const note = element("div", {});
    const play = button("small primary", "Replay", () => this.#follow(linkOf(this.page, recording.id) ?? ""));
    const save = button("small", "Download", () => download(this.page, recording, note));
    const parts = partsButton(this.page, recording, note);
    const line = element("div", { className: "actions" }, summary(recording, "strong"), parts, play, save);
    return element("li", { className: "card" }, line, note);
  }
}
