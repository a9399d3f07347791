// The terminal's colours. The backgrounds match --terminal in styles/theme.css.

import type { ITerminalOptions, ITheme } from "@xterm/xterm";

const FONT = 'ui-monospace, "SF Mono", Menlo, "Cascadia Mono", Consolas, "DejaVu Sans Mono", monospace';

const DARK: ITheme = {
  background: "#0d1419",
  foreground: "#d9e2e8",
  cursor: "#4fd1c0",
  cursorAccent: "#0d1419",
  selectionBackground: "#2c5560",
  black: "#1c2830",
  red: "#f2777a",
  green: "#7fd18b",
  yellow: "#e9c46a",
  blue: "#74aef5",
  magenta: "#cf9bf0",
  cyan: "#5fd0d6",
  white: "#c8d2d9",
  brightBlack: "#75878f",
  brightRed: "#ff9a9c",
  brightGreen: "#a2e8ab",
  brightYellow: "#f7dd96",
  brightBlue: "#9fc8ff",
  brightMagenta: "#e3bcff",
  brightCyan: "#92e8ec",
  brightWhite: "#ffffff",
};

const LIGHT: ITheme = {
  background: "#ffffff",
  foreground: "#17242c",
  cursor: "#0a7468",
  cursorAccent: "#ffffff",
  selectionBackground: "#b9e3de",
  black: "#17242c",
  red: "#b92b32",
  green: "#1b7534",
  yellow: "#855d00",
  blue: "#1a5cc2",
  magenta: "#8a3bbd",
  cyan: "#0b707a",
  white: "#c3ccd2",
  brightBlack: "#5a6b75",
  brightRed: "#cf3a41",
  brightGreen: "#22833e",
  brightYellow: "#956a00",
  brightBlue: "#2b6fd6",
  brightMagenta: "#9b4dcf",
  brightCyan: "#0e808b",
  brightWhite: "#f4f7f8",
};

/** How the terminal in `element` looks: as the user has set it, unless a page around the console says otherwise. */
export function look(element: HTMLElement, dark: boolean, fontSize: number): ITerminalOptions {
  const [style, own] = [getComputedStyle(element), dark ? DARK : LIGHT];
  // styles/embed.css has the browser work each out, as a real property.
  const chosen = (name: string, value: string): string | undefined =>
    style.getPropertyValue(`--porthole-terminal-${name}`) ? value : undefined;
  const background = chosen("background", style.borderTopColor) ?? own.background;
  return {
    fontFamily: chosen("font", style.fontFamily) ?? FONT,
    fontSize: parseFloat(chosen("font-size", style.fontSize) ?? "") || fontSize,
    // The light theme's white would vanish on its own background, and any colour may on a page's.
    // xterm.js draws reverse video at exactly this contrast.
    minimumContrastRatio: background === DARK.background ? 1 : 4.5,
    theme: {
      ...own,
      background,
      cursorAccent: background,
      foreground: chosen("text", style.borderRightColor) ?? own.foreground,
      cursor: chosen("cursor", style.borderBottomColor) ?? own.cursor,
      selectionBackground: chosen("selection", style.borderLeftColor) ?? own.selectionBackground,
    },
  };
}
