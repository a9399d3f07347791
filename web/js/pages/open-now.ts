// What is open now: listing it, and ending it.

import styles from "../../styles/oversight.css";
import { adopt } from "./adopt.ts";
import type { Page } from "./index.ts";
import {
  type Place,
  askJson,
  button,
  element,
  linkTo,
  nameOf,
  placeOf,
  problem,
  spanOf,
  timeOf,
  waiting,
} from "./parts.ts";

const KINDS = {
  shell: "Shell",
  exec: "Relayed exec",
  attach: "Relayed attach",
  "port-forward": "Port-forward",
  preview: "Preview",
};

interface Session extends Place {
  id: string;
  kind: keyof typeof KINDS;
  user: string | null;
  started: number;
  reason: string | null;
  busy: boolean | null;
  ports: number[];
  detached: boolean;
  cutOff: boolean;
  durable: boolean;
  guests: string[];
  typist: string | null;
  mayWatch: boolean;
  mayEnd: boolean;
}

interface List {
  sessions: Session[];
  everywhere: boolean;
  complete: boolean;
}

export function show(page: Page): void {
  const list = new OpenNow(page);
  // Each look may exec in every shell, so it looks only when it comes on show.
  const shown = new IntersectionObserver((changes) => changes.at(-1)?.isIntersecting && list.load());
  shown.observe(page.root);
  page.stop.addEventListener("abort", () => shown.disconnect());
}

class OpenNow {
  readonly #lead = element("p", { className: "lead" });
  readonly #refresh = button("small", "Refresh", () => (this.#outcome.replaceChildren(), this.load()));
  readonly #outcome = element("div", { role: "status" });
  readonly #rows = element("ul", { ariaLabel: "Open now" });
  readonly #foot = element("div", {});
  #loading = new AbortController();

  constructor(readonly page: Page) {
    const title = element("div", { className: "grow" }, element("h1", {}, "Open now"), this.#lead);
    const head = element("div", { className: "actions" }, title, this.#refresh);
    page.root.replaceChildren(head, this.#outcome, this.#rows, this.#foot);
    adopt(page.root, styles, page.stop);
    page.stop.addEventListener("abort", () => this.#loading.abort());
  }

  async load(): Promise<void> {
    this.#loading.abort();
    const { signal } = (this.#loading = new AbortController());
    this.#foot.replaceChildren(waiting("Looking…"));
    try {
      let list = await askJson<List>(this.page, "sessions", signal);
      // Nothing open and no right to see it look alike, until a namespace is named.
      if (list.sessions.length === 0 && !list.everywhere && this.page.namespace !== "*")
        list = await askJson(this.page, `sessions?namespace=${encodeURIComponent(this.page.namespace)}`, signal);
      if (!signal.aborted) this.#show(list);
    } catch (error) {
      if (signal.aborted) return;
      this.#lead.textContent = "The Role porthole-overseer shows who is in a namespace’s pods.";
      this.#rows.replaceChildren();
      this.#foot.replaceChildren(problem(error));
    }
  }

  #show({ sessions, everywhere, complete }: List): void {
    const where = everywhere ? "this cluster" : "the namespaces that you oversee";
    this.#lead.textContent = `Everyone’s ways into the pods of ${where}, as of ${new Date().toLocaleTimeString()}.`;
    this.#rows.replaceChildren(...sessions.map((session) => this.#row(session)));
    this.#foot.replaceChildren();
    if (!complete) this.#foot.append(problem("A replica of the gateway did not answer, so more may be open."));
    else if (sessions.length === 0) this.#foot.append(element("p", { className: "card empty" }, "Nothing is open."));
  }

  #row(session: Session): HTMLElement {
    const { id, kind, user, started, reason, busy, ports, detached, cutOff, durable, guests, typist } = session;
    const age = spanOf(Math.max(0, Math.floor(Date.now() / 1000) - started));
    const facts = [
      (durable ? "Durable shell" : KINDS[kind]) + (ports.length > 0 ? ` to ${ports.join(", ")}` : ""),
      `since ${timeOf(started)} (${age})`,
      cutOff ? "cut off" : detached && "detached",
      guests.length > 0 && `watched by ${guests.map((name) => nameOf(name || null)).join(", ")}`,
      typist !== null && `${nameOf(typist || null)} has the keyboard`,
    ];
    const what = element(
      "span",
      { className: "grow" },
      element("strong", {}, nameOf(user)),
      element("span", {}, placeOf(session)),
      reason === null ? "" : element("span", {}, `Reason: ${reason}`),
      element("span", { className: "hint" }, facts.filter(Boolean).join(" · ")),
    );
    const state = element(
      "span",
      { className: busy ? "state wait" : "state" },
      busy ? "Busy" : busy === null ? "May be busy" : "Idle",
    );
    const [line, question] = [element("div", { className: "actions" }, what, state), element("div", {})];
    if (session.mayWatch)
      line.append(element("a", { className: "button", href: linkTo(this.page, "watch", id) }, "Watch"));
    const end = button("small danger", "End…", () => this.#ask(session, question, end));
    if (session.mayEnd) line.append(end);
    return element("li", { className: "card" }, line, question);
  }

  #ask(session: Session, place: HTMLElement, opener: HTMLElement): void {
    const message = element("input", { maxLength: 200, autocomplete: "off" });
    const form = element(
      "form",
      { className: "fields", onsubmit: (event) => (event.preventDefault(), this.#end(session, message.value, place)) },
      element("label", { className: "field grow" }, "Message to its user", message),
      element("button", { className: "danger" }, session.busy === false ? "End it" : "End it and its work"),
      button("", "Cancel", () => (place.replaceChildren(), opener.focus())),
    );
    place.replaceChildren(form);
    message.focus();
  }

  async #end(session: Session, message: string, place: HTMLElement): Promise<void> {
    this.#outcome.replaceChildren();
    place.replaceChildren(waiting("Ending it…"));
    try {
      const path = `sessions/${session.id}?${new URLSearchParams({ message })}`;
      const { mayRemain } = await askJson<{ mayRemain: string | null }>(this.page, path, this.page.stop, true);
      const ended = `Ended: ${KINDS[session.kind].toLowerCase()} of ${nameOf(session.user)} in ${placeOf(session)}.`;
      const words = mayRemain === null ? ended : `${ended} A process may remain: ${mayRemain}.`;
      this.#outcome.replaceChildren(
        element("p", { className: `banner ${mayRemain === null ? "note" : "warn"}` }, words),
      );
      this.#refresh.focus();
      await this.load();
    } catch (error) {
      place.replaceChildren(problem(error));
    }
  }
}
