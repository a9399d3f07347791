//! Small pieces that several views use.

use gloo_timers::callback::Timeout;
use wasm_bindgen::JsValue;
use wasm_bindgen_futures::{JsFuture, spawn_local};
use web_sys::{HtmlDialogElement, HtmlElement, HtmlInputElement};
use yew::prelude::*;

use crate::browser;

/// The outlines of the icons, on a grid of 24.
pub mod glyph {
    pub const LOGO: &str = "M12 2a10 10 0 1 0 0 20 10 10 0 0 0 0-20M7.5 9l3 3-3 3m5.5 0h3.5";
    pub const CLOSE: &str = "m6 6 12 12M18 6 6 18";
    pub const UP: &str = "m6 15 6-6 6 6";
    pub const DOWN: &str = "m6 9 6 6 6-6";
    pub const CHECK: &str = "m5 13 4 4L19 7";
}

pub fn icon(path: &'static str) -> Html {
    html! { <svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d={path} /></svg> }
}

/// A button that shows only a cross or an arrow. Any other has words.
pub fn icon_button(
    path: &'static str,
    label: impl Into<AttrValue>,
    onclick: Callback<MouseEvent>,
) -> Html {
    let label = label.into();
    html! { <button type="button" class="tool" title={&label} aria-label={&label} {onclick}>{icon(path)}</button> }
}

/// A button of the class `kind`.
pub fn button(kind: &'static str, label: &'static str, onclick: Callback<MouseEvent>) -> Html {
    html! { <button type="button" class={kind} {onclick}>{label}</button> }
}

/// An element that holds only text.
pub fn text(tag: &'static str, class: &'static str, words: impl Into<AttrValue>) -> Html {
    html! { <@{tag} {class}>{words.into()}</@> }
}

/// A pod's or a workload's name. Where there is no room for it, its hash is cut, and then its middle.
pub fn pod_name(tag: &'static str, name: &str) -> Html {
    let parts = crate::words::name_parts(name);
    let part = |at: usize| text("span", "", parts[at].to_owned());
    html! { <@{tag} class="pod-name">{for (0..4).map(part)}</@> }
}

/// Says that something is being waited for.
pub fn waiting(words: impl Into<AttrValue>) -> Html {
    html! { <p class="waiting" role="status"><span class="spinner" />{words.into()}</p> }
}

/// The value of the input, text area or select that `node` is.
pub fn value(node: &NodeRef) -> String {
    node.get().as_deref().map(value_of).unwrap_or_default()
}

/// The value of the control that `event` came from.
pub fn changed_value(event: &Event) -> String {
    event.target().as_deref().map(value_of).unwrap_or_default()
}

fn value_of(control: &(impl AsRef<JsValue> + ?Sized)) -> String {
    let value = property(control.as_ref(), "value");
    value.as_string().unwrap_or_default()
}

/// The property `name` of `object`, or `undefined`.
pub fn property(object: &JsValue, name: &str) -> JsValue {
    js_sys::Reflect::get(object, &name.into()).unwrap_or_default()
}

/// A handler that keeps `state` equal to a control's value.
pub fn bind(state: &UseStateHandle<String>) -> Callback<InputEvent> {
    let state = state.setter();
    Callback::from(move |event: InputEvent| state.set(changed_value(&event)))
}

/// A form's handler, in place of the browser's own.
pub fn submit(act: impl Fn() + 'static) -> Callback<SubmitEvent> {
    Callback::from(move |event: SubmitEvent| {
        event.prevent_default();
        act();
    })
}

/// A reference to an element that takes the keyboard when it first appears.
#[hook]
pub fn use_focus() -> NodeRef {
    let (ui, node) = (super::use_app(), use_node_ref());
    use_effect_with(node.clone(), move |node| {
        let element = node.cast::<HtmlElement>().filter(|_| ui.host.may_focus());
        element.map(|element| element.focus());
    });
    node
}

/// A checkbox with its label.
pub fn checkbox(label: &'static str, checked: bool, set: impl Fn(bool) + 'static) -> Html {
    let onchange =
        move |event: Event| set(event.target_unchecked_into::<HtmlInputElement>().checked());
    html! { <label class="check"><input type="checkbox" {checked} {onchange} />{label}</label> }
}

#[derive(Properties, PartialEq)]
pub struct CopyProps {
    #[prop_or_default]
    pub text: AttrValue,
    /// Gives the text instead, where that is too much to make for every draw.
    #[prop_or_default]
    pub make: Option<Callback<(), String>>,
    #[prop_or("Copy")]
    pub label: &'static str,
}

/// A button that copies some text, and says whether that worked.
#[component]
pub fn CopyButton(props: &CopyProps) -> Html {
    let outcome = use_state(|| None);
    use_effect_with((*outcome, outcome.setter()), |(shown, outcome)| {
        let outcome = outcome.clone();
        let timer = shown.map(|_| Timeout::new(2000, move || outcome.set(None)));
        move || drop(timer)
    });
    let label = outcome.unwrap_or(props.label);
    let (text, make) = (props.text.clone(), props.make.clone());
    let onclick = move |_| {
        let made = make.as_ref().map(|make| make.emit(()));
        let (copying, outcome) = (
            browser::copy_text(made.as_deref().unwrap_or(&text)),
            outcome.clone(),
        );
        spawn_local(async move {
            let is_copied = JsFuture::from(copying).await.is_ok_and(|it| it.is_truthy());
            outcome.set(Some(if is_copied {
                "Copied"
            } else {
                "The browser refused"
            }));
        });
    };
    html! { <button type="button" class="small" aria-live="polite" {onclick}>{label}</button> }
}

/// Text to be copied whole.
pub fn snippet(code: impl Into<AttrValue>) -> Html {
    let code = code.into();
    html! { <div class="snippet"><pre tabindex="0">{&code}</pre><CopyButton text={code} /></div> }
}

#[derive(Properties, PartialEq)]
pub struct DialogProps {
    pub title: AttrValue,
    pub onclose: Callback<()>,
    #[prop_or_default]
    pub class: &'static str,
    pub children: Html,
}

/// A reference to a `dialog` that is modal from when it appears.
#[hook]
pub fn use_modal() -> NodeRef {
    let node = use_node_ref();
    use_effect_with(node.clone(), |node| {
        let dialog = node.cast::<HtmlDialogElement>();
        dialog.as_ref().map(HtmlDialogElement::show_modal);
    });
    node
}

/// A modal dialog. The browser keeps the keyboard inside it, and gives it back.
#[component]
pub fn Dialog(props: &DialogProps) -> Html {
    let node = use_modal();
    let dialog = node.clone();
    let close = Callback::from(move |_| {
        drop(
            dialog
                .cast::<HtmlDialogElement>()
                .inspect(|dialog| dialog.close()),
        )
    });
    html! {
        <dialog ref={node} class={props.class} aria-label={&props.title} onclose={props.onclose.reform(|_| ())}>
            <h2>{&props.title}</h2>
            {props.children.clone()}
            <div class="corner">{icon_button(glyph::CLOSE, "Close", close)}</div>
        </dialog>
    }
}
