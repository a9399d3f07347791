// One recording on a page of its own: the player, and its text to search and save.

import styles from "../../../styles/oversight.css";
import { adopt } from "../adopt.ts";
import type { Page } from "../index.ts";
import { button, element, problem, waiting } from "../parts.ts";
import { type Recording, download, fetchCast, partsButton, save, summary } from "./recording.ts";
import { type Line, search, transcribe } from "./transcript.ts";

/** The player holds a whole recording in memory, several times over. */
const MAX_REPLAY = 50_000_000;
const MAX_MATCHES = 200;
/** How many characters are shown on each side of a match. */
const CONTEXT = 60;

interface Header {
  timestamp: number;
  command?: string;
  porthole: Recording;
}

export async function show(page: Page): Promise<void> {
  const { root, stop, subject: id = "" } = page;
  const untitled = element("h1", {}, "Recording");
  adopt(root, styles, stop);
  root.classList.add("replay");
  root.replaceChildren(untitled, waiting("Loading the recording…"));
  try {
    const [{ play }, { cast, isWhole }] = await Promise.all([import("./player.ts"), read(page, id)]);
    if (stop.aborted) return;
    const [first = "", ...events] = cast.trim().split("\n");
    const { timestamp, command = null, porthole } = JSON.parse(first) as Header;
    const [recording, note] = [{ ...porthole, id, started: timestamp, command }, element("div", {})];
    const whole = button("small", "Download", () => download(page, recording, note));
    const others = partsButton(page, recording, note);
    const head = element("div", { className: "actions" }, summary(recording, "h1"), others, whole);
    root.replaceChildren(head, note);
    if (!isWhole)
      return root.append(
        problem("At over 50 MB, this is too long to replay here. Download it, and use asciinema play."),
      );
    if (events.length === 0) return root.append(problem("Nothing was printed, so there is nothing to replay."));

    let transcript: Line[] | undefined;
    const lines = (): Line[] => (transcript ??= transcribe(events));
    const text = (): Blob =>
      new Blob(
        lines().map((line) => `${line.text}\n`),
        { type: "text/plain" },
      );
    head.append(button("small", "Save the text", () => save(recording, "txt", text())));
    const stage = element("div", { className: "theatre" });
    const parts = root.appendChild(element("div", { className: "parts" }, stage));
    const hasMarkers = events.some((event) => /^\[[\d.]+,\s*"m"/.test(event));
    parts.append(finder(lines, hasMarkers, play(cast, stage, stop)));
  } catch (error) {
    if (!stop.aborted)
      root.replaceChildren(
        untitled,
        problem(error),
        button("", "Try again", () => show(page)),
      );
  }
}

/** The recording or, if that is too long, only its start. */
async function read(page: Page, id: string): Promise<{ cast: string; isWhole: boolean }> {
  const [reader, pieces] = [(await fetchCast(page, id)).getReader(), [] as BlobPart[]];
  for (let size = 0, next = await reader.read(); !next.done; next = await reader.read()) {
    pieces.push(next.value);
    if ((size += next.value.length) <= MAX_REPLAY) continue;
    await reader.cancel();
    return { cast: await new Blob(pieces).slice(0, 1 << 20).text(), isWhole: false };
  }
  return { cast: await new Blob(pieces).text(), isWhole: true };
}

function clock(seconds: number): string {
  const [minutes, rest] = [Math.floor(seconds / 60), Math.floor(seconds % 60)];
  return `${minutes}:${`${rest}`.padStart(2, "0")}`;
}

/** The search field, and the lines that it finds or else the markers. Each leads to its moment. */
function finder(lines: () => Line[], hasMarkers: boolean, jump: (seconds: number) => Promise<void>): HTMLElement {
  const [count, matches] = [
    element("p", { className: "hint", role: "status" }),
    element("ul", { ariaLabel: "Matches" }),
  ];
  const clocks = element("p", { className: "hint" }, "Times are real. The player’s clock leaves out long pauses.");
  const match = ({ text, time, played }: Line, pattern: RegExp): HTMLElement => {
    const [start, found] = [text.search(pattern), pattern.exec(text)?.[0] ?? ""];
    const [before, end] = [text.slice(Math.max(start - CONTEXT, 0), start), start + found.length];
    const words = element("code", {}, before, element("mark", {}, found), text.slice(end, end + 2 * CONTEXT));
    const moment = element("span", { className: "hint" }, clock(time));
    return element("li", {}, element("button", { type: "button", onclick: () => jump(played) }, moment, words));
  };
  const find = (): void => {
    const pattern = new RegExp(field.value.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
    const markers = (): Line[] => (hasMarkers ? lines().filter(({ isMarker }) => isMarker) : []);
    const found = field.value ? search(lines(), pattern) : markers();
    clocks.hidden = found.length === 0;
    const shown = found.length > MAX_MATCHES ? `, of which these are the first ${MAX_MATCHES}` : "";
    count.textContent = field.value && `${found.length} ${found.length === 1 ? "line" : "lines"}${shown}`;
    matches.replaceChildren(...found.slice(0, MAX_MATCHES).map((line) => match(line, pattern)));
  };
  const field = element("input", { type: "search", spellcheck: false, oninput: find });
  field.onkeydown = ({ key }) => void (key === "Enter" && matches.querySelector("button")?.click());
  find();
  const label = element("label", { className: "field" }, "Search its text", field);
  return element("div", { className: "finder", role: "search" }, label, count, clocks, matches);
}
