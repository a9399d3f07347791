// One recording: what is said of it, and its file.

import type { Page } from "../index.ts";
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
} from "../parts.ts";

/** An id, wherever it stands in a text. Its group is the namespace, which a node shell's lacks. */
const ID = /\d{8}T\d{6}\.\d{3}Z-[0-9a-f]{12}_([a-z0-9.-]*)_[0-9a-f]{32}/;

export interface Recording extends Place {
  id: string;
  action: string;
  user: string | null;
  command: string | null;
  reason?: string | null;
  /** The same in each part of one durable shell. */
  durable?: string;
  input: boolean;
  started: number;
  /** Only a row of the list has it. */
  end?: { seconds: number; whole: boolean } | null;
}

/** One page of the list. */
export interface Found {
  recordings: Recording[];
  audits: "cluster" | "namespace" | null;
  namespaces: string[];
  next: string | null;
}

/** The link of the recording whose id is in `text`, if one is. */
export function linkOf(page: Page, text: string): string | undefined {
  const found = ID.exec(text);
  return found ? linkTo(page, "recordings", found[1] || page.namespace, found[0]) : undefined;
}

function length({ end }: Recording): string | undefined {
  if (!end) return end === null ? "still running, or cut off" : undefined;
  return end.whole ? spanOf(end.seconds) : `cut short by the store after ${spanOf(end.seconds)}`;
}

/** Whose it is, and where, when and why it was made. */
export function summary(recording: Recording, title: "strong" | "h1"): HTMLElement {
  const { action, user, command, reason, durable, started, input } = recording;
  const part = durable && `part of the durable shell ${durable.slice(0, 6)}`;
  const facts = [timeOf(started), nameOf(user), length(recording), input && "with typing", part];
  return element(
    "div",
    { className: "grow" },
    element(title, {}, placeOf(recording)),
    element("code", { title: command ?? "" }, command ?? (action === "attach" ? "attach" : "shell")),
    reason ? element("span", {}, `Reason: ${reason}`) : "",
    element("span", { className: "hint" }, facts.filter(Boolean).join(" · ")),
  );
}

/** For a durable shell, the button that lists its parts in `note`. Each gateway that held it recorded one. */
export function partsButton(page: Page, { id, namespace, durable }: Recording, note: HTMLElement): HTMLElement | "" {
  if (!durable) return "";
  const query = new URLSearchParams({ namespace, durable, user: id.slice(-32) });
  const link = (part: Recording, index: number): HTMLElement => {
    const words = `Part ${index + 1}: ${timeOf(part.started)}, ${length(part)}`;
    return element("a", { href: linkOf(page, part.id) ?? "", ariaCurrent: `${part.id === id}` }, words);
  };
  return button("small", "All its parts", async () => {
    note.replaceChildren(waiting("Looking for its parts…"));
    try {
      const parts: Recording[] = [];
      for (let before: string | null = ""; before !== null;) {
        const found: Found = await askJson(page, `recordings?${query}&before=${before}`, page.stop);
        parts.push(...found.recordings);
        before = found.next;
      }
      note.replaceChildren(element("div", { className: "sequence" }, ...parts.reverse().map(link)));
    } catch (error) {
      note.replaceChildren(problem(error));
    }
  });
}

export function fetchCast(page: Page, id: string): ReturnType<Page["ask"]> {
  return page.ask(`recordings/${encodeURIComponent(id)}`, page.stop, false);
}

export function save({ id, pod }: Recording, extension: string, file: Blob): void {
  const href = URL.createObjectURL(file);
  element("a", { href, download: `${pod}-${id.slice(0, 15)}.${extension}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** The page fetches the file itself, so that no address stands for the user. */
export async function download(page: Page, recording: Recording, note: HTMLElement): Promise<void> {
  if (note.querySelector(".waiting")) return;
  note.replaceChildren(waiting("Downloading…"));
  try {
    const headers = { "content-type": "application/x-asciicast" };
    save(recording, "cast", await new Response(await fetchCast(page, recording.id), { headers }).blob());
    note.replaceChildren();
  } catch (error) {
    note.replaceChildren(problem(error));
  }
}
