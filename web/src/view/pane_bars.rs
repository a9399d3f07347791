//! What a terminal says and asks: its state, its bars and its dialogs.

use porthole_console::Message;
use porthole_console::message::PaneMessage;
use porthole_console::pane::{Choice, Dot, Pane, Prompt};
use porthole_console::route::Route;
use porthole_console::words;
use porthole_diagnosis::printable;
use porthole_protocol::session::MAX_NAME;
use web_sys::HtmlInputElement;
use yew::prelude::*;

use super::later::NOT_SENT;
use super::pane::PaneProps;
use super::parts::{Dialog, button, glyph, icon_button, snippet, submit, text, use_focus, value};
use crate::terminal::Terminal;

/// An event handler that sends `message` about the pane of `terminal`.
pub fn tells<E>(terminal: &Terminal, message: PaneMessage) -> Callback<E> {
    let (host, id) = (terminal.account.host.clone(), terminal.id);
    Callback::from(move |_| host.send(Message::Pane(id, message.clone())))
}

/// The class of a status dot.
pub fn dot_class(dot: Dot) -> &'static str {
    match dot {
        Dot::Good => "good",
        Dot::Waiting => "wait",
        Dot::Done => "done",
        Dot::Bad => "bad",
    }
}

/// The line under the terminal.
pub fn prompt(terminal: &Terminal, prompt: &Prompt, show_details: &Callback<MouseEvent>) -> Html {
    let (plain, primary) = ("small", "small primary");
    let restart = |same_command| PaneMessage::Restart { same_command };
    let restart_as = |durable| PaneMessage::RestartAs { durable };
    let by_key = terminal.pane(Pane::keyboard_choice).flatten();
    let offer = |choice: &Choice| {
        let keyboard = PaneMessage::Keyboard(*choice);
        let (kind, label, message) = match choice {
            Choice::Details => return button(plain, "Details", show_details.clone()),
            Choice::NewShell => (primary, "New shell", restart(false)),
            Choice::DurableShell => (plain, "New durable shell", restart_as(true)),
            Choice::OrdinaryShell => (primary, "Open an ordinary one", restart_as(false)),
            Choice::AttachAgain => (plain, "Attach again", restart(true)),
            Choice::RunAgain => (plain, "Run again", restart(true)),
            Choice::Close => (plain, "Close", PaneMessage::Close),
            Choice::TakeBack => (primary, "Take it back", PaneMessage::Reattach),
            Choice::Resume => (plain, "Resume", PaneMessage::Reattach),
            Choice::EndRemains => ("small danger", "End it", PaneMessage::EndRemains),
            Choice::SendHeldInput => (primary, "Send", PaneMessage::SendHeldInput),
            Choice::DiscardHeldInput => (plain, "Discard", PaneMessage::Reattach),
            Choice::AskForKeyboard => (plain, "Ask for the keyboard", keyboard),
            Choice::StopAsking => (plain, "Stop asking", keyboard),
            Choice::GiveKeyboard(_) => (primary, "Give it to them", keyboard),
            Choice::KeepKeyboard => (plain, "Not now", keyboard),
            Choice::TakeKeyboard => (primary, "Take it back", keyboard),
            Choice::ReturnKeyboard => (plain, "Give it back", keyboard),
        };
        if Some(*choice) == by_key {
            let key = text("kbd", "wide", "Ctrl+Shift+G");
            return html! { <>{key}{button(kind, label, tells(terminal, message))}</> };
        }
        button(kind, label, tells(terminal, message))
    };
    let choices: Html = prompt.choices.iter().map(offer).collect();
    html! { <div class="prompt"><span class="grow" role="alert">{&prompt.words}</span>{choices}</div> }
}

#[component]
pub fn FindBar(PaneProps { terminal, .. }: &PaneProps) -> Html {
    let input = use_focus();
    let missing = use_state(|| false);
    let (searched, source, set_missing) = (terminal.clone(), input.clone(), missing.setter());
    // One at a time: those that wait together for the search's code would go on in any order.
    let queue = use_mut_ref(Vec::new);
    let find = Callback::from(move |backwards: bool| {
        queue.borrow_mut().push((value(&source), backwards));
        if queue.borrow().len() > 1 {
            return;
        }
        let (terminal, queue, set_missing) = (searched.clone(), queue.clone(), set_missing.clone());
        wasm_bindgen_futures::spawn_local(async move {
            let first = || queue.borrow().first().cloned();
            while let Some((wanted, backwards)) = first() {
                match terminal.widget.find(&wanted, backwards).await {
                    Ok(found) => set_missing.set(found.is_falsy() && !wanted.is_empty()),
                    Err(_) => terminal.account.host.notify(NOT_SENT.into()),
                }
                queue.borrow_mut().remove(0);
            }
        });
    });
    let close = tells(terminal, PaneMessage::StopFinding);
    let (on_enter, on_escape) = (find.clone(), close.clone());
    // What was printed last is what people look for, so Enter goes upwards.
    let onkeydown = move |event: KeyboardEvent| match event.key().as_str() {
        "Enter" => on_enter.emit(!event.shift_key()),
        "Escape" => on_escape.emit(()),
        _ => {}
    };
    html! {
        <div class="find" role="search">
            <input ref={input} aria-label="Find in the terminal" placeholder="Find" spellcheck="false" oninput={find.reform(|_| true)} {onkeydown} />
            <span class="hint" role="status">{if *missing { "No match" } else { "" }}</span>
            {icon_button(glyph::UP, "Earlier match", find.reform(|_| true))}
            {icon_button(glyph::DOWN, "Later match", find.reform(|_| false))}
            {icon_button(glyph::CLOSE, "Stop finding", close.reform(|_| ()))}
        </div>
    }
}

#[component]
pub fn NameBar(PaneProps { terminal, .. }: &PaneProps) -> Html {
    let (input, named) = (use_focus(), terminal.clone());
    use_effect_with(input.clone(), move |input| {
        let name = named.pane(|pane| pane.spec.name.clone()).flatten();
        if let Some((input, name)) = input.cast::<HtmlInputElement>().zip(name) {
            input.set_value(&name);
            input.select();
        }
    });
    let (named, source) = (terminal.clone(), input.clone());
    let onsubmit = submit(move || named.tell(PaneMessage::Named(Some(value(&source)))));
    let cancel = tells(terminal, PaneMessage::Named(None));
    let on_escape = cancel.clone();
    let onkeydown = move |event: KeyboardEvent| {
        if event.key() == "Escape" {
            on_escape.emit(());
        }
    };
    html! {
        <form class="find" {onsubmit}>
            <input ref={input} aria-label="The shell’s name" placeholder="A name, such as migration" maxlength={MAX_NAME.to_string()} spellcheck="false" autocomplete="off" {onkeydown} />
            <button class="small">{"Save"}</button>
            {icon_button(glyph::CLOSE, "Cancel", cancel.reform(|_| ()))}
        </form>
    }
}

/// Asks before a paste that could run at once, in so many `shells`.
pub fn paste_dialog(terminal: &Terminal, pasted: &str, shells: usize) -> Html {
    const SHOWN: usize = 2000;
    let start = &pasted[..pasted.floor_char_boundary(SHOWN)];
    let more = if start.len() < pasted.len() {
        "…"
    } else {
        ""
    };
    let lines = words::count(
        pasted
            .replace("\r\n", "\n")
            .split_terminator(['\r', '\n'])
            .count(),
        "line",
    );
    let title = match shells {
        1 => format!("Paste {lines}?"),
        _ => format!("Paste {lines} into {shells} shells?"),
    };
    html! {
        <Dialog {title} onclose={tells(terminal, PaneMessage::AnswerPaste(false))}>
            {text("p", "lead", "It holds line breaks or control keys, so the shell may run it at once.")}
            <pre class="said" tabindex="0">{printable(&start.replace("\r\n", "\n").replace('\r', "\n"))}{more}</pre>
            <div class="actions">
                <button type="button" class="primary" autofocus=true onclick={tells(terminal, PaneMessage::AnswerPaste(true))}>{"Paste"}</button>
                {button("", "Cancel", tells(terminal, PaneMessage::AnswerPaste(false)))}
            </div>
        </Dialog>
    }
}

/// The link that lets guests watch, and who is watching.
pub fn share_dialog(terminal: &Terminal, pane: &Pane) -> Html {
    let share = |on| tells(terminal, PaneMessage::Share(on));
    let close = tells(terminal, PaneMessage::ShowSharing(false));
    let guest = |name: &String| {
        text(
            "li",
            "",
            if name.is_empty() {
                "Someone whom the cluster does not name".into()
            } else {
                name.clone()
            },
        )
    };
    html! {
        <Dialog title="Watch together" onclose={close}>
            {text("p", "lead", "Guests see this shell and its scrollback, and type only while you give them the keyboard. They sign in as themselves, and need the right to exec into this pod.")}
            if let Some(why) = terminal.account.cluster.why_not(porthole_protocol::api::Feature::Sharing) {
                {text("p", "banner warn", why)}
            } else if let Some(key) = pane.share.clone() {
                {snippet(terminal.account.host.url(&Route::Watch { cluster: pane.spec.target.cluster.clone(), key: Some(key) }.href()))}
                {text("h3", "", if pane.guests.is_empty() { "No one is watching yet" } else { "Watching now" })}
                <ul>{for pane.guests.iter().map(guest)}</ul>
                <div class="actions">{button("", "Revoke the link", share(false))}</div>
            } else {
                <div class="actions">{button("primary", "Make a link", share(true))}</div>
            }
        </Dialog>
    }
}
