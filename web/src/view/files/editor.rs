//! A file's text, which `js/editor` draws, and the bar that saves it.

use std::rc::Rc;

use porthole_console::tools::files::{Document, Files, Input, Stage};
use wasm_bindgen::prelude::*;
use web_sys::Element;
use yew::prelude::*;

use crate::view::parts::{button, text};
use crate::view::tool::ToolStore;
use crate::view::use_app;

type Edited = Closure<dyn Fn(String)>;

#[wasm_bindgen(raw_module = "porthole-editor")]
extern "C" {
    type LazyEditor;
    #[wasm_bindgen(constructor)]
    fn new(root: Option<Element>, path: &str, edited: &Edited) -> LazyEditor;
    #[wasm_bindgen(method)]
    fn show(this: &LazyEditor, text: &str, before: Option<&str>, takes_keyboard: bool);
    #[wasm_bindgen(method)]
    fn dispose(this: &LazyEditor);
}

/// `trouble` is why it could not be read again or saved.
pub fn view(files: &Rc<ToolStore<Files>>, document: &Document, trouble: Html) -> Html {
    let (stage, is_edited) = (document.stage, document.is_edited());
    let state = match stage {
        Stage::Saving => "Saving…",
        Stage::Reviewing => "This is what saving would change.",
        Stage::Editing if is_edited => "Edited",
        Stage::Editing if document.can_restore() => "Your edits are discarded.",
        Stage::Editing if document.is_saved => "Saved",
        Stage::Editing => "",
    };
    let (class, save, input) = match stage {
        Stage::Editing => ("primary", "Review and save…", Input::Save),
        _ if document.is_gone() => ("danger", "Make it again", Input::Overwrite),
        _ if document.is_outdated => ("danger", "Overwrite it", Input::Overwrite),
        _ => ("primary", "Save", Input::Save),
    };
    let warning = match document.is_gone() {
        true => {
            "This file is no longer in the container. Saving would make a new one, with the default mode."
        }
        false => {
            "This file has changed in the container since you opened it. Saving would undo that change."
        }
    };
    let save = html! {
        <button type="button" {class} title={(class == "primary").then_some("Ctrl+S")} disabled={!is_edited || stage == Stage::Saving} onclick={files.click(input)}>{save}</button>
    };
    // Not where Save was, so that a second click cannot hit it.
    let (overwrite, save) = match class {
        "danger" => (save, Html::default()),
        _ => (Html::default(), save),
    };
    let store = files.clone();
    let onkeydown = move |event: KeyboardEvent| {
        let is_held =
            (event.ctrl_key() || event.meta_key()) && !event.shift_key() && !event.alt_key();
        match event.key().as_str() {
            "s" if is_held => event.prevent_default(),
            "Escape" => return store.send(Input::KeepEditing),
            _ => return,
        }
        // Held down, it would skip the review.
        if !event.repeat() {
            store.send(Input::Save);
        }
    };
    let before = document
        .original
        .clone()
        .filter(|_| stage != Stage::Editing);
    html! {
        <div class="document" {onkeydown}>
            <div class="banner danger" hidden={!document.is_outdated}><span class="grow" role="alert">{warning}</span>{overwrite}</div>
            <div class="trouble">{trouble}</div>
            <Editor key={document.path.clone()} files={files.clone()} revision={document.revision} {before} />
            <div class="bar foot">
                <span class="hint grow" role="status">{state}</span>
                {text("span", "hint", if document.is_crlf { "CRLF" } else { "" })}
                <span hidden={!(is_edited || document.can_restore()) || stage == Stage::Saving}>
                    {match stage {
                        Stage::Editing if !is_edited => button("", "Bring them back", files.click(Input::Restore)),
                        Stage::Editing => button("", "Discard edits", files.click(Input::Discard)),
                        _ => button("", "Keep editing", files.click(Input::KeepEditing)),
                    }}
                </span>
                {save}
            </div>
        </div>
    }
}

#[derive(Properties, PartialEq)]
struct EditorProps {
    files: Rc<ToolStore<Files>>,
    revision: u32,
    /// The text to show the difference from.
    before: Option<Rc<str>>,
}

#[component]
fn Editor(props: &EditorProps) -> Html {
    let (ui, node, editor) = (use_app(), use_node_ref(), use_mut_ref(|| None));
    let (root, kept) = (node.clone(), editor.clone());
    use_effect_with(props.files.clone(), move |files| {
        let path = files.state().path.clone();
        let send = files.on(Input::Edited);
        let edited = Edited::new(move |text| send.emit(text));
        kept.replace(Some(LazyEditor::new(root.cast(), &path, &edited)));
        move || {
            kept.take().inspect(LazyEditor::dispose);
            drop(edited);
        }
    });
    let (files, was_shown) = (props.files.clone(), use_mut_ref(|| None));
    use_effect_with(
        (props.revision, props.before.clone()),
        move |(_, before)| {
            // Reading the file again must not take the keyboard from another pane.
            let has_turned = was_shown.replace(Some(before.is_some())) != Some(before.is_some());
            let text = files.state().document().map(|it| it.text.clone());
            if let Some((editor, text)) = editor.borrow().as_ref().zip(text) {
                editor.show(&text, before.as_deref(), has_turned && ui.host.may_focus());
            }
        },
    );
    html! { <div ref={node} class="editor" /> }
}
