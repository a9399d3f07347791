//! The command palette: any pod, open terminal or command, by typing.

use porthole_console::Message;
use porthole_console::palette::{Input, Palette, PaletteEntry, Scope};
use yew::prelude::*;

use super::parts::{Dialog, changed_value, text};
use super::tool::use_tool;
use super::{use_app, use_slice};
use crate::jobs::ToolContext;

#[derive(Properties, PartialEq)]
pub struct PaletteProps {
    pub context: ToolContext,
}

#[component]
pub fn PaletteDialog(PaletteProps { context }: &PaletteProps) -> Html {
    let (ui, scope, list) = (use_app(), use_slice(Scope::of), use_node_ref());
    let palette = use_tool(context, true, (), |()| {
        Palette::new(ui.gateway, &scope.namespace)
    });
    let (choices, selected) = (palette.state().entries(&scope), palette.state().selected);
    use_effect_with((selected, list.clone()), |(_, list)| {
        let chosen = list
            .cast::<web_sys::Element>()
            .and_then(|list| list.query_selector("[aria-selected=true]").ok()?);
        chosen.inspect(|item| item.scroll_into_view_with_bool(false));
    });

    let (count, at) = (choices.len(), selected.min(choices.len().saturating_sub(1)));
    let pick = |choice: &PaletteEntry| {
        let (message, current) = (choice.message.clone(), scope.current);
        ui.on(move |app| {
            app.send(Message::SetOverlay(None));
            if let Some(terminal) = current.and_then(|id| app.terminal(id)) {
                terminal.widget.focus();
            }
            app.send(message.clone());
        })
    };
    let (chosen, moved) = (
        choices.get(at).map(pick).unwrap_or_default(),
        palette.on(Input::Select),
    );
    let onkeydown = move |event: KeyboardEvent| {
        match event.key().as_str() {
            "Enter" if !event.is_composing() => chosen.emit(()),
            "ArrowDown" => moved.emit((at + 1) % count.max(1)),
            "ArrowUp" => moved.emit((at + count.max(1) - 1) % count.max(1)),
            _ => return,
        }
        event.prevent_default();
    };
    let oninput = palette.on(|event: InputEvent| Input::Typed(changed_value(&event)));
    let item = |(index, choice): (usize, &PaletteEntry)| {
        html! {
            <li id={format!("choice-{index}")} role="option" aria-selected={(index == at).to_string()} onclick={pick(choice).reform(|_| ())}>
                {text("span", "grow", choice.label.clone())}{text("span", "hint", choice.detail.clone())}
            </li>
        }
    };
    html! {
        <Dialog title="Go to" class="palette" onclose={ui.sets_overlay(None)}>
            <input role="combobox" aria-label="A pod, namespace/pod, or a command" placeholder="A pod, namespace/pod, or a command"
                aria-expanded="true" aria-controls="choices" aria-activedescendant={(count > 0).then(|| format!("choice-{at}"))}
                spellcheck="false" autocapitalize="off" autocomplete="off" {oninput} {onkeydown} />
            <ul ref={list} id="choices" role="listbox" aria-label="Choices" tabindex="0">{for choices.iter().enumerate().map(item)}</ul>
            if count == 0 {
                {text("p", "hint", "Nothing matches.")}
            }
        </Dialog>
    }
}
