// A file's editor, for src/view/files/editor.rs. Only this file is in the first download.

import type { Editor } from "./editor.ts";

/** CodeMirror in `root`, once its code has come. */
export class LazyEditor {
  readonly #editor: Promise<Editor | undefined>;

  /** `edited` gets the whole text after each change. */
  constructor(root: HTMLElement, path: string, edited: (text: string) => void) {
    this.#editor = import("./editor.ts").then(
      ({ Editor }) => new Editor(root, path, edited),
      () => void root.replaceChildren("The gateway did not send the editor. Reload the page."),
    );
  }

  /** Shows `text`: to be edited or, with `before`, as its difference from that. */
  show(text: string, before: string | undefined, takesKeyboard: boolean): void {
    void this.#editor.then((editor) => editor?.show(text, before, takesKeyboard));
  }

  dispose(): void {
    void this.#editor.then((editor) => editor?.dispose());
  }
}
