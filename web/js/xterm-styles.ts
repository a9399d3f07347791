// xterm.js styles itself with <style> elements, which a strict policy forbids.
// bundle.js has it make them here instead.

/** An element whose text is a style sheet of the shadow root that it is in. */
export function styleElement(): HTMLElement {
  const [element, sheet] = [document.createElement("template"), new CSSStyleSheet()];
  let root: ShadowRoot | undefined;
  const setText = (text: string): void => {
    sheet.replaceSync(text);
    const found = element.getRootNode();
    if (root || !(found instanceof ShadowRoot)) return;
    root = found;
    root.adoptedStyleSheets.push(sheet);
  };
  const remove = (): void => {
    if (root) root.adoptedStyleSheets = root.adoptedStyleSheets.filter((other) => other !== sheet);
    element.parentNode?.removeChild(element);
  };
  return Object.defineProperties(element, { textContent: { set: setText }, remove: { value: remove } });
}
