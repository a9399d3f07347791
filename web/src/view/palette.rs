//! The command palette: any pod, open terminal or command, by typing.

mod buttons;

use std::cell::RefCell;
use std::rc::Rc;

use gloo_timers::callback::Timeout;
use porthole_console::Message;
use porthole_console::palette::{Deed, Input, Palette, PaletteEntry, Scope};
use porthole_console::state::Overlay;
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlDialogElement, HtmlInputElement};
use yew::prelude::*;

use super::later::{View, later};
use super::parts::{Dialog, changed_value, text, waiting};
use super::tool::use_tool;
use super::{use_app, use_slice};
use crate::account::Account;
use crate::host::now_ms;
use crate::jobs::ToolContext;

const PROMPT: &str = "A pod, namespace/pod, or a command";

/// What was typed before the palette's code had come, and whether Enter followed.
type Early = Rc<RefCell<(String, bool)>>;

#[derive(Properties, PartialEq)]
pub struct PaletteProps {
    pub context: ToolContext,
    pub account: Rc<Account>,
}

/// It takes the keyboard at once, so that no key goes astray while the rest is fetched.
#[component]
pub fn PaletteDialog(PaletteProps { context, account }: &PaletteProps) -> Html {
    let choices = ChoicesProps {
        context: context.clone(),
        account: account.clone(),
        early: use_mut_ref(Default::default),
    };
    let ui = use_app();
    let onclose = ui.sets_overlay(None);
    html! { <Dialog title={if ui.host.state().overlay == Some(Overlay::PaletteBeside) { "Open beside this" } else { "Go to" }} class="palette" {onclose}>{later(View::Palette(choices))}</Dialog> }
}

/// The field of a palette whose code is on its way.
pub fn waiting_field(early: &Early) -> Html {
    let (typed, entered) = (early.clone(), early.clone());
    let oninput = move |event: InputEvent| typed.borrow_mut().0 = changed_value(&event);
    let onkeydown = move |event: KeyboardEvent| {
        entered.borrow_mut().1 |= event.key() == "Enter" && !event.is_composing()
    };
    html! { <input aria-label={PROMPT} placeholder={PROMPT} spellcheck="false" autocapitalize="off" autocomplete="off" {oninput} {onkeydown} /> }
}

#[derive(Clone, Properties, PartialEq)]
pub struct ChoicesProps {
    context: ToolContext,
    account: Rc<Account>,
    pub early: Early,
}

#[component]
pub fn Choices(
    ChoicesProps {
        context,
        account,
        early,
    }: &ChoicesProps,
) -> Html {
    let (ui, scope, list) = (use_app(), use_slice(Scope::of), use_node_ref());
    let palette = use_tool(context, true, (), |()| {
        let (everywhere, now) = (account.pods.borrow().clone(), now_ms() / 1000);
        let known = ui.host.state().known_namespaces();
        Palette::new(ui.gateway, &scope.namespace, &known, everywhere, now as i64)
    });
    use_effect_with((palette.clone(), account.clone()), |both| {
        let (palette, account) = both.clone();
        move || drop(account.pods.replace(palette.state().everywhere.clone()))
    });
    let (choices, selected) = (palette.state().entries(&scope), palette.state().selected);
    use_effect_with((selected, list.clone()), |(_, list)| {
        let chosen = list
            .cast::<Element>()
            .and_then(|list| list.query_selector("[aria-selected=true]").ok()?);
        chosen.inspect(|item| item.scroll_into_view_with_bool(false));
    });

    let (count, at) = (choices.len(), selected.min(choices.len().saturating_sub(1)));
    let (app, is_beside, inside) = (ui.clone(), scope.is_beside, list.clone());
    let pick = Callback::from(move |(deed, with_shift)| match deed {
        Deed::Send(it) if is_beside || with_shift => app.choose(Message::Beside(Box::new(it))),
        Deed::Send(message) => app.choose(message),
        Deed::Press(label) => {
            let console = inside
                .cast::<Element>()
                .and_then(|it| it.closest(".console").ok()?);
            // Closed by the browser, the dialog gives the keyboard back.
            let dialog = inside
                .cast::<Element>()
                .and_then(|it| it.closest("dialog").ok()?);
            dialog.inspect(|it| it.unchecked_ref::<HtmlDialogElement>().close());
            app.send(Message::SetOverlay(None));
            // Once it is gone, since the button may open another.
            Timeout::new(0, move || {
                console.and_then(|it| buttons::press(&it, &label));
            })
            .forget();
        }
    });
    let (app, store, chosen) = (ui.clone(), palette.clone(), pick.clone());
    let take_selected = Callback::from(move |with_shift| {
        // On a slow machine, what was typed last has not been drawn yet.
        let entries = store.state().entries(&Scope::of(&app.host.state()));
        let at = (store.state().selected).min(entries.len().saturating_sub(1));
        if let Some(entry) = entries.into_iter().nth(at) {
            chosen.emit((entry.deed, with_shift));
        }
    });
    let (due, take) = (palette.state().due_enter(), take_selected.clone());
    use_effect_with(due, move |due| {
        due.inspect(|with_shift| take.emit(*with_shift));
    });
    let (app, store) = (ui.clone(), palette.clone());
    let enter = Callback::from(move |with_shift| {
        let must_wait = store.state().must_wait(&Scope::of(&app.host.state()));
        match must_wait {
            true => store.send(Input::EarlyEnter(with_shift)),
            false => take_selected.emit(with_shift),
        }
    });
    let (app, store, entered) = (ui.clone(), palette.clone(), enter.clone());
    let onkeydown = move |event: KeyboardEvent| {
        let entries = store.state().entries(&Scope::of(&app.host.state()));
        let count = entries.len().max(1);
        let at = store.state().selected.min(count - 1);
        match event.key().as_str() {
            "Enter" if !event.is_composing() => entered.emit(event.shift_key()),
            "ArrowDown" => store.send(Input::Select((at + 1) % count)),
            "ArrowUp" => store.send(Input::Select((at + count - 1) % count)),
            _ => return,
        }
        event.prevent_default();
    };
    let field = use_node_ref();
    let (store, early) = (palette.clone(), early.clone());
    use_effect_with(field.clone(), move |field| {
        let (text, entered) = early.take();
        if let Some(field) = field.cast::<HtmlInputElement>() {
            field.set_value(&text);
            field.focus().ok();
            store.send(Input::Buttons(buttons::read(&field)));
        }
        if !text.is_empty() {
            store.send(Input::Typed(text));
        }
        if entered {
            enter.emit(false);
        }
    });
    let oninput = palette.on(|event: InputEvent| Input::Typed(changed_value(&event)));
    let item = |(index, choice): (usize, &PaletteEntry)| {
        let deed = choice.deed.clone();
        html! {
            <li id={format!("choice-{index}")} role="option" aria-selected={(index == at).to_string()} onclick={pick.reform(move |event: MouseEvent| (deed.clone(), event.shift_key()))}>
                {text("span", "grow", choice.label.clone())}{text("span", "hint", choice.detail.clone())}
            </li>
        }
    };
    html! {
        <>
            <input ref={field} role="combobox" aria-label={PROMPT} placeholder={PROMPT}
                aria-expanded="true" aria-controls="choices" aria-activedescendant={(count > 0).then(|| format!("choice-{at}"))}
                spellcheck="false" autocapitalize="off" autocomplete="off" {oninput} {onkeydown} />
            <ul ref={list} id="choices" role="listbox" aria-label="Choices" tabindex="0">{for choices.iter().enumerate().map(item)}</ul>
            if palette.state().is_listing() {
                {waiting(if palette.state().holds_enter() { "Still listing pods. The best match opens when they are here…" } else { "Still listing pods…" })}
            } else if count == 0 {
                {text("p", "hint", "Nothing matches.")}
            }
        </>
    }
}
