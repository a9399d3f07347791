// A terminal's state as named strings. What the public API hides is read from the internals of
// the pinned xterm.js; a field that has moved is an error, not a match.

const FLAGS = ["Bold", "Dim", "Italic", "Blink", "Inverse", "Invisible", "Strikethrough", "Overline"];

function show(...values) {
  if (values.includes(undefined)) throw new Error("xterm.js has changed its internals");
  return JSON.stringify(values);
}

function background(cell) {
  return cell.isBgDefault() ? "" : `/${cell.getBgColorMode() >> 24}:${cell.getBgColor()}`;
}

function pen(cell) {
  if (cell.fg === 0 && cell.bg === 0) return "";
  let text = FLAGS.filter((flag) => cell[`is${flag}`]()).join("");
  if (!cell.isFgDefault()) text += `${cell.getFgColorMode() >> 24}:${cell.getFgColor()}`;
  if (cell.isUnderline()) text += `_${cell.getUnderlineStyle() || 1}`;
  if (cell.isUnderline() && cell.hasExtendedAttrs()) {
    // SGR 59 leaves every bit set.
    const color = cell.extended.underlineColor;
    if (color !== 0 && color !== 0x3ffffff) {
      text += `:${cell.getUnderlineColorMode() >> 24}:${cell.getUnderlineColor()}`;
    }
  }
  return text + background(cell);
}

function cells(line, cols, cell, looseSpaces) {
  let text = line.isWrapped ? "↪" : " ";
  let current = "";
  for (let x = 0; x < cols; x++) {
    line.getCell(x, cell);
    const isLoose = looseSpaces && cell.getChars() === " ";
    const chars = isLoose ? "" : cell.getChars();
    const style = chars ? pen(cell) : background(cell);
    if (style !== current) text += `‹${style}›`;
    current = style;
    text += chars ? chars + ["⁰", "", "²"][cell.getWidth()] : "·";
  }
  return text;
}

function screen(state, term, name, inner, looseSpaces) {
  const buffer = term.buffer[name];
  state[`${name} saved cursor`] = show(
    inner.savedX,
    inner.savedY,
    inner.savedCurAttrData.fg >>> 26,
    pen(inner.savedCurAttrData).replace(/_\d/, "_"),
    inner.savedCharset ?? null,
  );
  if (buffer.length === 0) return;
  state[`${name} length`] = show(buffer.length, buffer.baseY);
  const cell = buffer.getNullCell();
  for (let y = 0; y < buffer.length; y++) {
    state[`${name} line ${y}`] = cells(buffer.getLine(y), term.cols, cell, looseSpaces);
  }
  // The column of a hidden cursor is never used again.
  const isShown = term.buffer.active.type === name;
  state[`${name} cursor`] = show(isShown && buffer.cursorX, buffer.cursorY);
  state[`${name} region`] = show(inner.scrollTop, inner.scrollBottom);
  state[`${name} tabs`] = show(Object.keys(inner.tabs).filter((x) => x < term.cols));
}

// With `looseSpaces`, a space counts as an empty cell.
export function describe({ term, title, colors }, looseSpaces) {
  const core = term._core;
  const charsets = core._charsetService;
  const state = { shown: term.buffer.active.type };
  screen(state, term, "normal", core.buffers.normal, looseSpaces);
  screen(state, term, "alternate", core.buffers.alt, looseSpaces);
  const { cursorStyle, cursorBlink } = core.coreService.decPrivateModes;
  return {
    ...state,
    pen: pen(core._inputHandler.getAttrData()),
    modes: show(
      { ...term.modes, synchronizedOutputMode: null },
      term.options.convertEol,
      core.coreMouseService.activeEncoding,
    ),
    cursor: show(core.coreService.isCursorHidden, term.options.cursorBlink, {
      cursorStyle,
      cursorBlink,
    }),
    charsets: show(
      charsets.glevel,
      charsets.charset ?? null,
      [0, 1, 2, 3].map((slot) => charsets._charsets[slot]),
    ),
    window: show(title, colors),
  };
}
