// CodeMirror, as an editor and as a view of what was changed. It is fetched for the first file.

import { defaultKeymap, deleteLine, history, historyKeymap, indentWithTab } from "@codemirror/commands";
import { unifiedMergeView } from "@codemirror/merge";
import { search, searchKeymap } from "@codemirror/search";
import { EditorState, type Extension } from "@codemirror/state";
import { EditorView, highlightActiveLineGutter, highlightSpecialChars, keymap, lineNumbers } from "@codemirror/view";
import styles from "../../styles/editor.css";
import { adopt } from "../pages/adopt.ts";
import { language } from "./languages.ts";

export class Editor {
  readonly #view: EditorView;
  readonly #common: Extension;
  readonly #editing: Extension;
  readonly #stop = new AbortController();
  /** The edits and their history, while the difference is on show. */
  #paused: EditorState | undefined;

  constructor(root: HTMLElement, path: string, edited: (text: string) => void) {
    adopt(root, styles, this.#stop.signal);
    this.#common = [
      // So a carriage return is kept, and shown, like any other character.
      EditorState.lineSeparator.of("\n"),
      lineNumbers(),
      highlightSpecialChars(),
      language(path),
      search({ top: true }),
      keymap.of(searchKeymap),
    ];
    this.#editing = [
      history(),
      highlightActiveLineGutter(),
      // The key that deletes a line is the palette's.
      keymap.of([...defaultKeymap.filter(({ run }) => run !== deleteLine), ...historyKeymap, indentWithTab]),
      EditorView.contentAttributes.of({ "aria-label": "The file’s text", tabindex: "0" }),
      EditorView.clipboardInputFilter.of((text) => text.replaceAll("\r\n", "\n")),
      EditorView.updateListener.of(({ docChanged, state }) => {
        if (docChanged && !this.#stop.signal.aborted) edited(state.sliceDoc());
      }),
    ];
    this.#view = new EditorView({ parent: root });
    this.#paused = this.#state("", this.#editing);
  }

  #state(doc: string, extensions: Extension): EditorState {
    return EditorState.create({ doc, extensions: [this.#common, extensions] });
  }

  show(text: string, before: string | undefined, takesKeyboard: boolean): void {
    const edits = this.#paused ?? this.#view.state;
    if (before === undefined) {
      const state = edits.sliceDoc() === text ? edits : this.#state(text, this.#editing);
      if (state !== this.#view.state) this.#view.setState(state);
      if (this.#paused) this.#view.dispatch({ scrollIntoView: true });
      this.#paused = undefined;
    } else {
      const original = this.#state(before, []).doc;
      this.#paused = edits;
      this.#view.setState(
        this.#state(text, [
          EditorState.readOnly.of(true),
          EditorView.lineWrapping,
          EditorView.contentAttributes.of({ "aria-label": "What saving would change", tabindex: "0" }),
          unifiedMergeView({ original, mergeControls: false, collapseUnchanged: { margin: 3 } }),
        ]),
      );
    }
    if (takesKeyboard) this.#view.focus();
  }

  dispose(): void {
    this.#stop.abort();
    this.#view.destroy();
  }
}
