// Local echo's guess, which lies over a terminal and is no part of its text.

import type { Terminal } from "@xterm/xterm";

/** The cursor's row, with one character for each column. U+FFFD stands for one that is wide or has marks. */
export function cursorRow({ buffer: { active }, cols }: Terminal): string {
  const [line, cell] = [active.getLine(active.baseY + active.cursorY), active.getNullCell()];
  return Array.from({ length: cols }, (_, x) => {
    line?.getCell(x, cell);
    const text = cell.getChars() || " ";
    return cell.getWidth() === 1 && text.length === 1 ? text : "\ufffd";
  }).join("");
}

/** Draws `text` over the cursor's row from column `from` on, with the cursor in column `cursor`. */
export function drawGuess(terminal: Terminal, from: number, text: string, cursor: number): void {
  const screen = terminal.element?.querySelector(".xterm-screen");
  screen?.querySelector(".guess")?.remove();
  const { theme = {}, fontFamily, fontSize } = terminal.options;
  const { cursorY, baseY, viewportY } = terminal.buffer.active;
  if (!screen || !text || viewportY !== baseY) return;
  const [width, height] = [100 / terminal.cols, 100 / terminal.rows];
  const guess = Object.assign(document.createElement("div"), { className: "guess", ariaHidden: "true" });
  Object.assign(guess.style, {
    left: `${from * width}%`,
    top: `${cursorY * height}%`,
    width: `${text.length * width}%`,
    height: `${height}%`,
    font: `${fontSize}px ${fontFamily}`,
    color: theme.foreground,
    background: theme.background,
    // The real cursor must not show at its edge.
    boxShadow: `-0.5px 0 ${theme.background}`,
  });
  for (const [place, textContent] of [...text].entries()) {
    const cell = guess.appendChild(Object.assign(document.createElement("span"), { textContent }));
    if (from + place === cursor) Object.assign(cell.style, { color: theme.cursorAccent, background: theme.cursor });
  }
  screen.append(guess);
}
