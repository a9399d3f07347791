// Reads one case a line and answers each with a line: null, or the first difference found.
//
// One terminal is given all of a case's output. At each cut another starts from the snapshot,
// and the two are compared at once and again after the output up to the next cut.
import { Buffer } from "node:buffer";
import process from "node:process";
import { createInterface } from "node:readline";
import unicode11 from "@xterm/addon-unicode11";
import headless from "@xterm/headless";
import { describe } from "./describe.mjs";

class Viewer {
  title = "";
  colors = {};
  effects = [];
  looseSpaces = false;
  #held = Buffer.alloc(0);

  constructor({ cols, rows }, scrollback) {
    const term = new headless.Terminal({
      cols,
      rows,
      scrollback,
      allowProposedApi: true,
      logLevel: "off",
    });
    term.loadAddon(new unicode11.Unicode11Addon());
    term.unicode.activeVersion = "11";
    term.onTitleChange((title) => (this.title = title));
    term.onData(() => this.effects.push("an answer"));
    term.onBell(() => this.effects.push("a bell"));
    term.parser.registerOscHandler(52, () => this.effects.push("OSC 52") > 0);
    term._core._inputHandler.onColor((requests) => requests.forEach((request) => this.#color(request)));
    this.term = term;
  }

  #color({ type, index, color }) {
    const [REPORT, SET] = [0, 1];
    if (type === REPORT) this.effects.push("a colour report");
    else if (type === SET) this.colors[index] = color;
    else if (index !== undefined) delete this.colors[index];
    else for (let entry = 0; entry < 256; entry++) delete this.colors[entry];
  }

  // xterm.js loses a character when a write ends inside it just after a 0x80 byte, so the start
  // of a character waits here for its end.
  write(base64) {
    const bytes = Buffer.concat([this.#held, Buffer.from(base64, "base64")]);
    const unfinished = /(?:[\xe0-\xf7]|[\xf0-\xf7][\x80-\xbf])[\x80-\xbf]$|[\xc0-\xf7]$/.exec(
      bytes.subarray(-3).toString("latin1"),
    );
    const end = bytes.length - (unfinished?.[0].length ?? 0);
    this.#held = bytes.subarray(end);
    this.term._core.writeSync(bytes.subarray(0, end));
  }

  take(step) {
    if (step.write !== undefined) this.write(step.write);
    else this.term.resize(...step.resize);
  }
}

// A documented limit: a wrap that is pending over an empty cell, in a row that is not all alike,
// is restored by printing a space there.
function wrapsAfterGap({ cols, buffer: { active } }) {
  const line = active.getLine(active.baseY + active.cursorY);
  const look = (x) => `${line.getCell(x).getChars()}/${line.getCell(x).bg}`;
  const last = line.getCell(cols - 1);
  const alike = Array.from({ length: cols }, (_, x) => look(x)).every((cell) => cell === look(0));
  return active.cursorX === cols && last.getChars() === "" && last.getWidth() === 1 && !alike;
}

function difference(whole, skipped, when) {
  const [expected, actual] = [whole, skipped].map((viewer) => describe(viewer, whole.looseSpaces));
  const key = Object.keys(expected).find((key) => expected[key] !== actual[key]);
  return key && `${when}, ${key}:\n unskipped ${expected[key]}\n snapshot  ${actual[key]}`;
}

function run({ scrollback, steps, ...size }) {
  const whole = new Viewer(size, scrollback);
  let skipped = new Viewer(size, scrollback);
  let cuts = 0;
  for (const [index, step] of steps.entries()) {
    if (step.snapshot === undefined) {
      whole.take(step);
      skipped.take(step);
      continue;
    }
    const before = difference(whole, skipped, `before step ${index}`);
    if (before) return before;
    // A reload starts from a new terminal, and a skip from a used one that is reset.
    if (cuts++ % 2 === 0) skipped = new Viewer(whole.term, scrollback);
    else skipped.term.reset();
    whole.looseSpaces ||= wrapsAfterGap(whole.term);
    skipped.effects = [];
    skipped.write(step.snapshot);
    if (skipped.effects.length > 0) return `step ${index} caused ${skipped.effects[0]}`;
    const after = difference(whole, skipped, `after step ${index}`);
    if (after) return after;
  }
  return difference(whole, skipped, "at the end") ?? null;
}

for await (const line of createInterface({ input: process.stdin })) {
  process.stdout.write(`${JSON.stringify(run(JSON.parse(line)))}\n`);
}
