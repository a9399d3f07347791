// One recording: what is said of it, and its file.

import type { Page } from "../index.ts";
import { type Place, element, linkTo, nameOf, placeOf, problem, spanOf, timeOf, waiting } from "../parts.ts";

/** An id, wherever it stands in a text. Its group is the namespace, which a node shell's lacks. */
const ID = /\d{8}T\d{6}\.\d{3}Z-[0-9a-f]{12}_([a-z0-9.-]*)_[0-9a-f]{32}/;

export interface Recording extends Place {
  id: string;
  action: string;
  user: string | null;
  command: string | null;
  reason?: string | null;
  input: boolean;
  started: number;
  /** Only a row of the list has it. */
  end?: { seconds: number; whole: boolean } | null;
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
  const { action, user, command, reason, started, input } = recording;
  const facts = [timeOf(started), nameOf(user), length(recording), input && "with typing"];
  return element(
    "div",
    { className: "grow" },
    element(title, {}, placeOf(recording)),
    element("code", { title: command ?? "" }, command ?? (action === "attach" ? "attach" : "shell")),
    reason ? element("span", {}, `Reason: ${reason}`) : "",
    element("span", { className: "hint" }, facts.filter(Boolean).join(" · ")),
  );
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
