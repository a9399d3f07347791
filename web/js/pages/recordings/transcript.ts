// A recording as lines of plain text, each with its moment.

/** The longest pause that is played, in seconds. */
export const LONGEST_PAUSE = 2;
/** The most characters in a line. What comes after them starts another. */
const MAX_LINE = 4096;

export interface Line {
  text: string;
  /** When it got that text, in seconds of the recording. */
  time: number;
  /** The same on the player's clock, where pauses are short. */
  played: number;
  /** Whether it is a marker, such as who has the keyboard, and so no output. */
  isMarker?: boolean;
  /** On the last piece of a line that markers have split: how it read in the end, and all its pieces. */
  split?: { whole: string; pieces: Line[] };
}

/** A control sequence or string, one that is cut off by the end of the text, a control character, or plain text. */
const PIECE =
  // eslint-disable-next-line no-control-regex
  /\x1b\[([0-?]*)[ -/]*([@-~])|\x1b[\]PX^_][^\x07\x1b]*(?:\x07|\x1b\\)|(\x1b(?:\[[ -?]*|[\]PX^_][^\x07\x1b]*\x1b?|[ -/]*)$)|\x1b[ -/]*[0-~]|([\0-\x08\n-\x1f\x7f-\x9f])|([^\0-\x08\n-\x1f\x7f-\x9f]+)/g;

/**
 * Follows the edits within a line, so that a command reads as it was run. It has no screen:
 * a move to another row starts a new line, so what a full-screen program drew is kept in pieces.
 */
class Transcriber {
  readonly lines: Line[] = [];
  now = { time: 0, played: 0 };
  #cells: string[] = [];
  #column = 0;
  #written = this.now;
  #unfinished = "";
  /** The pieces of this line that stand before a marker, and how it read after the last of them. */
  #pieces: Line[] = [];
  #told = "";

  print(output: string): void {
    const text = this.#unfinished + output;
    this.#unfinished = "";
    for (const [, numbers, command, cutOff, control, plain] of text.matchAll(PIECE)) {
      if (plain) this.#write(plain);
      else if (command) this.#obey(command, Math.min(parseInt(numbers ?? "") || 0, MAX_LINE));
      else if (cutOff) this.#unfinished = cutOff.length < MAX_LINE ? cutOff : "";
      else if (control === "\n") this.endLine(true);
      else if (control === "\r") this.#column = 0;
      else if (control === "\b") this.#obey("D", 1);
    }
  }

  /** Adds a line of its own. It splits the one that is being written, which two people may have typed. */
  note(text: string): void {
    this.#endPiece();
    this.lines.push({ text: `[${text}]`, isMarker: true, ...this.now });
  }

  endLine(evenIfEmpty = false): void {
    this.#endPiece();
    const [pieces, last] = [this.#pieces, this.#pieces.at(-1)];
    if (!last && evenIfEmpty) this.lines.push({ text: "", ...this.now });
    if (last && pieces.length > 1) last.split = { whole: this.#told.trimEnd(), pieces };
    [this.#cells, this.#column, this.#pieces, this.#told] = [[], 0, [], ""];
  }

  /** Adds what is new in the line or, if its earlier pieces have been edited, all of it. */
  #endPiece(): void {
    const line = Array.from(this.#cells, (cell) => cell ?? " ").join("");
    const old = [this.#told, this.#told.trimEnd()].find((start) => line.startsWith(start)) ?? "";
    const piece = { text: line.slice(old.length).trimEnd(), ...this.#written };
    this.#told = line;
    if (!piece.text) return;
    this.lines.push(piece);
    this.#pieces.push(piece);
  }

  #write(text: string): void {
    for (const character of text) {
      if (this.#column >= MAX_LINE) this.endLine();
      this.#cells[this.#column++] = character;
      this.#written = this.now;
    }
  }

  #obey(command: string, number: number): void {
    const [count, cells] = [Math.max(number, 1), this.#cells];
    if (command === "C") this.#column = Math.min(this.#column + count, MAX_LINE);
    else if (command === "D") this.#column = Math.max(this.#column - count, 0);
    else if (command === "G") this.#column = count - 1;
    else if (command === "P") cells.splice(this.#column, count);
    else if (command === "@") this.#cells = cells.toSpliced(this.#column, 0, ..." ".repeat(count)).slice(0, MAX_LINE);
    else if ("KJ".includes(command) && number === 0) cells.splice(this.#column);
    else if (command === "K") cells.fill(" ", 0, number === 1 ? this.#column + 1 : undefined);
    else if ("ABEFHJdf".includes(command)) this.endLine();
  }
}

/** The text of an asciicast's `events`, which are its lines after the first. */
export function transcribe(events: string[]): Line[] {
  const transcriber = new Transcriber();
  for (const event of events.filter(Boolean)) {
    const [[time, code, data], last] = [JSON.parse(event) as [number, string, string], transcriber.now];
    transcriber.now = { time, played: last.played + Math.min(time - last.time, LONGEST_PAUSE) };
    if (code === "o") transcriber.print(data);
    else if (code === "m") transcriber.note(data);
  }
  transcriber.endLine();
  return transcriber.lines;
}

/** The lines that `pattern` matches. Where only the whole of a split line does, that stands for its last piece. */
export function search(lines: Line[], pattern: RegExp): Line[] {
  const matches = ({ text }: Line): boolean => pattern.test(text);
  return lines.flatMap((line) => {
    if (matches(line)) return [line];
    const { split } = line;
    return split && pattern.test(split.whole) && !split.pieces.some(matches) ? [{ ...line, text: split.whole }] : [];
  });
}
