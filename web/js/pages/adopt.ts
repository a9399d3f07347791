/** Gives the shadow root or document of `node` these styles, until `stop`. */
export function adopt(node: Node, styles: string, stop: AbortSignal): void {
  const [root, sheet] = [node.getRootNode() as ShadowRoot | Document, new CSSStyleSheet()];
  sheet.replaceSync(styles);
  root.adoptedStyleSheets = [...root.adoptedStyleSheets, sheet];
  stop.addEventListener("abort", () => {
    root.adoptedStyleSheets = root.adoptedStyleSheets.filter((other) => other !== sheet);
  });
}
