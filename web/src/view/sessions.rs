//! The user's shells: above the pods, in a dialog, offered by a link, and in the
//! question before one is ended.

use porthole_console::keys::Command;
use porthole_console::message::{PaneMessage, ShellsMessage};
use porthole_console::shells::{Answer, ShellRow};
use porthole_console::{Console, Message};
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlElement};
use yew::prelude::*;

use super::pane::PaneProps;
use super::pane_bars::{dot_class, tells};
use super::parts::{Dialog, button, text};
use super::{Ui, use_app, use_slice};

/// How many are shown above the pods.
const ABOVE_THE_PODS: usize = 5;

/// The shells that no terminal here shows.
#[component]
pub fn Elsewhere() -> Html {
    let (ui, rows) = (use_app(), use_slice(Console::shells_elsewhere));
    let shown = &rows[..rows.len().min(ABOVE_THE_PODS)];
    html! {
        if !rows.is_empty() {
            <section class="card elsewhere" aria-label="Your shells">
                <div class="actions">
                    {text("h2", "grow", "Your shells")}
                    if shown.len() < rows.len() {
                        <button type="button" class="small" onclick={ui.sends(Message::Run(Command::Shells))}>{format!("Show all {}", rows.len())}</button>
                    }
                </div>
                {list(Some(&ui), shown)}
            </section>
        }
    }
}

#[component]
pub fn ShellsDialog() -> Html {
    let (ui, rows) = (use_app(), use_slice(Console::shell_rows));
    let node = use_first_button(rows.len());
    let hint = match rows.is_empty() {
        true => {
            "You have none. A shell is listed here while it runs, and for a day if it ends while you are away."
        }
        false => "↑ and ↓ choose a shell, Enter opens it, and Delete ends it.",
    };
    html! {
        <Dialog title="Your shells" class="roomy" onclose={ui.sets_overlay(None)}>
            <div ref={node}>{list(Some(&ui), &rows)}</div>
            {text("p", "hint", hint)}
        </Dialog>
    }
}

/// What a pane shows when its link leads to a pod where the user has a shell.
#[component]
pub fn Offer(PaneProps { terminal, .. }: &PaneProps) -> Html {
    let (ui, id) = (use_app(), terminal.id);
    let rows = use_slice(move |console| {
        let pane = console.workspace.pane(id);
        pane.map_or(Vec::new(), |pane| console.shells_offered_to(pane))
    });
    let node = use_first_button(rows.len());
    let title = match rows.is_empty() {
        true => "You have no shell here any more",
        false => "You already have a shell here",
    };
    html! {
        <div class="cover">
            <section ref={node} class="page stack offer">
                {text("h2", "", title)}
                {list(Some(&ui), &rows)}
                <div class="actions">{button("", "New shell", tells(terminal, PaneMessage::DeclineOffer))}</div>
            </section>
        </div>
    }
}

/// Asks before running work is ended.
#[component]
pub fn EndQuestion() -> Html {
    let (ui, question) = (use_app(), use_slice(Console::question));
    let Some(question) = &*question else {
        return Html::default();
    };
    let send = |answer| Message::Shells(ShellsMessage::Answer(answer));
    let answer = |&(answer, label): &(Answer, &'static str)| {
        let kind = match answer {
            Answer::Detach => "primary",
            Answer::End => "danger",
            Answer::Cancel => "",
        };
        button(kind, label, ui.sends(send(answer)))
    };
    html! {
        <Dialog key={question.number} title={question.title} onclose={ui.sends(send(Answer::Cancel))}>
            {list(None, &question.shells)}
            <div class="stack">{for question.losses.iter().map(|it| text("p", "banner danger", it.clone()))}</div>
            {text("p", "lead", question.lead)}
            <div class="actions">{for question.answers.iter().map(answer)}</div>
        </Dialog>
    }
}

/// A reference to an element whose first button takes the keyboard, also when a row has come or gone.
#[hook]
fn use_first_button(rows: usize) -> NodeRef {
    let node = use_node_ref();
    use_effect_with((node.clone(), rows), |(node, _)| {
        node.cast()
            .and_then(|it| control(&it, "button")?.focus().ok());
    });
    node
}

fn control(within: &Element, selector: &str) -> Option<HtmlElement> {
    within.query_selector(selector).ok()??.dyn_into().ok()
}

/// With `ui`, each row has its buttons.
fn list(ui: Option<&Ui>, rows: &[ShellRow]) -> Html {
    let onkeydown = |event: KeyboardEvent| {
        if press(&event).is_some() {
            event.prevent_default();
        }
    };
    html! { <ul class="shells" {onkeydown}>{for rows.iter().map(|it| row(ui, it))}</ul> }
}

fn press(event: &KeyboardEvent) -> Option<()> {
    let row = event.target_dyn_into::<Element>()?.closest("li").ok()??;
    let next = match event.key().as_str() {
        "ArrowDown" => row.next_element_sibling(),
        "ArrowUp" => row.previous_element_sibling(),
        // Held down, it would end one shell after another.
        "Delete" if !event.repeat() => {
            return control(&row, "button + button").map(|it| it.click());
        }
        _ => None,
    };
    control(&next?, "button")?.focus().ok()
}

fn row(ui: Option<&Ui>, row: &ShellRow) -> Html {
    let buttons = ui.map(|ui| {
        let sends = |message: fn(_, _) -> ShellsMessage| {
            ui.sends(Message::Shells(message(row.account, row.id.clone())))
        };
        html! {
            <span class="buttons">
                {button("small", row.open, sends(ShellsMessage::Open))}
                {button("small", row.end, sends(ShellsMessage::End))}
            </span>
        }
    });
    html! {
        <li key={row.id.clone()}>
            <span class="what">
                <span>
                    {row.name.clone().map(|name| text("strong", "", name))}
                    {text(if row.name.is_some() { "span" } else { "strong" }, "", row.place.clone())}
                </span>
                <span>
                    {row.command.clone().map(|line| text("code", "", line))}
                    {text("span", "hint", row.note.clone())}
                </span>
            </span>
            <span class="how">
                <span class={classes!("state", dot_class(row.dot))}>{&row.state}</span>
                {text("span", "hint", row.times.clone())}
            </span>
            {buttons.unwrap_or_default()}
        </li>
    }
}
