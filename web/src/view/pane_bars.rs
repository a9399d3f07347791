//! What a terminal says and asks: its state, its bars and its dialogs.

use std::rc::Rc;

use porthole_diagnosis::printable;
use yew::prelude::*;

use super::Ui;
use super::later::NOT_SENT;
use super::pane::PaneProps;
use super::parts::{Dialog, button, glyph, icon_button, snippet, text, use_focus, value};
use crate::pane::{Pane, Phase};
use crate::route::Route;
use crate::transport::Session;
use crate::words;

/// An event handler that acts on `pane`.
pub fn on<E>(pane: &Rc<Pane>, act: impl Fn(&Pane) + 'static) -> Callback<E> {
    let pane = pane.clone();
    Callback::from(move |_| act(&pane))
}

/// A pane's state: the class of its dot, and a few words.
pub fn status(pane: &Pane) -> (&'static str, String) {
    let state = pane.state();
    let link = pane.link_state();
    let (health, words) = match (&state.phase, link) {
        (Phase::Exited(Some(code)), _) => {
            return (
                if *code == 0 { "done" } else { "bad" },
                format!("Exited with code {code}"),
            );
        }
        (Phase::Exited(None), _) => ("done", "Ended"),
        (Phase::Failed(_), _) if state.has_output => ("bad", "Disconnected"),
        (Phase::Failed(_), _) => ("bad", "Failed"),
        (Phase::TakenOver, _) => ("done", "Open elsewhere"),
        (_, Some(link)) if link.locked_until.is_some() => ("bad", "Locked"),
        (Phase::Connecting, _) => ("wait", "Connecting…"),
        (_, Some(link)) if !link.up => ("wait", "Reconnecting…"),
        _ if state.owner_away && pane.is_guest() => ("wait", "The owner is away"),
        // The dot shows on a hidden tab too.
        _ if state.ends.is_some() => ("wait", "Connected"),
        _ => ("good", "Connected"),
    };
    (health, words.into())
}

/// The line under the terminal, when there is something to say or decide.
pub fn prompt(ui: &Ui, pane: &Rc<Pane>, show_details: Callback<MouseEvent>) -> Html {
    let state = pane.state();
    let closing = pane.clone();
    let after_the_end = html! {
        <>
            if !pane.is_guest() {
                // An element's page chose the command, and may not want to offer a shell.
                if !ui.host.is_bare() || state.spec.program.command.is_none() {
                    {button("small primary", "New shell", on(pane, |pane| pane.restart(false)))}
                }
                if state.spec.program.attach.is_some() {
                    {button("small", "Attach again", on(pane, |pane| pane.restart(true)))}
                }
                if state.spec.program.command.is_some() {
                    {button("small", "Run again", on(pane, |pane| pane.restart(true)))}
                }
            }
            {button("small", "Close", ui.on(move |app| app.close(&closing)))}
        </>
    };
    let held = pane.with_session(Session::held_input).unwrap_or_default();
    let refusal = pane.link_state().and_then(|link| link.refusal.clone());
    let (words, actions) = match (&state.phase, refusal) {
        (Phase::Exited(Some(code)), _) => (format!("The process exited with code {code}."), after_the_end),
        (Phase::Exited(None), _) if state.spec.program.attach.is_some() => ("The attach has ended. Kubernetes gives no exit code for one.".into(), after_the_end),
        (Phase::Exited(None), _) => ("The process ended. The cluster reports success, but would say the same of a lost node.".into(), after_the_end),
        (Phase::Failed(None), _) => ("The connection ended. Finding out why…".into(), after_the_end),
        (Phase::Failed(Some(diagnosis)), _) => (diagnosis.summary.clone(), html! { <>{button("small", "Details", show_details)}{after_the_end}</> }),
        (Phase::TakenOver, _) => ("Another browser tab has taken this shell.".into(), button("small primary", "Take it back", on(pane, Pane::reattach))),
        (_, Some(refusal)) => (format!("The shell cannot be resumed yet: {}", refusal.message()), Html::default()),
        _ if held > 0 => {
            let send = on(pane, |pane| {
                pane.with_session(Session::release_input);
                pane.terminal.focus();
            });
            let actions = html! { <>{button("small primary", "Send", send)}{button("small", "Discard", on(pane, Pane::reattach))}</> };
            (format!("What you typed while disconnected has not been sent ({}).", words::count(held, "byte")), actions)
        }
        _ => {
            let Some(ends) = state.ends else { return Html::default() };
            let left = words::span(ends - crate::host::now());
            (format!("The gateway that holds this shell is stopping, and will end it in {left}."), Html::default())
        }
    };
    html! { <div class="prompt"><span class="grow" role="alert">{words}</span>{actions}</div> }
}

/// Keys that a phone's keyboard lacks. Only touch screens show them.
pub fn touch_keys(pane: &Rc<Pane>) -> Html {
    const KEYS: [(&str, &str); 9] = [
        ("Esc", "\x1b"),
        ("Tab", "\t"),
        ("^C", "\x03"),
        ("^D", "\x04"),
        ("^W", "\x17"),
        ("←", "\x1b[D"),
        ("↓", "\x1b[B"),
        ("↑", "\x1b[A"),
        ("→", "\x1b[C"),
    ];
    let key = |(label, keys): (&'static str, &'static str)| {
        let press = on(pane, move |pane| {
            pane.terminal.type_text(&keys.replace(
                '[',
                if pane.terminal.application_cursor() {
                    "O"
                } else {
                    "["
                },
            ));
            pane.terminal.focus();
        });
        button("small", label, press)
    };
    html! {
        if pane.is_running() && !pane.is_guest() {
            <div class="touch-keys">{for KEYS.map(key)}</div>
        }
    }
}

#[component]
pub fn FindBar(PaneProps { pane, .. }: &PaneProps) -> Html {
    let input = use_focus();
    let missing = use_state(|| false);
    let (searched, source, set_missing) = (pane.clone(), input.clone(), missing.setter());
    // One at a time: those that wait together for the search's code would go on in any order.
    let queue = use_mut_ref(Vec::new);
    let find = Callback::from(move |backwards: bool| {
        queue.borrow_mut().push((value(&source), backwards));
        if queue.borrow().len() > 1 {
            return;
        }
        let (pane, queue, set_missing) = (searched.clone(), queue.clone(), set_missing.clone());
        wasm_bindgen_futures::spawn_local(async move {
            let first = || queue.borrow().first().cloned();
            while let Some((wanted, backwards)) = first() {
                match pane.terminal.find(&wanted, backwards).await {
                    Ok(found) => set_missing.set(found.is_falsy() && !wanted.is_empty()),
                    Err(_) => pane.account.host.notify(NOT_SENT.into()),
                }
                queue.borrow_mut().remove(0);
            }
        });
    });
    let close = on(pane, |pane| {
        pane.change(|state| state.finding = false);
        pane.terminal.focus();
    });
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

/// Asks before a paste that could run at once.
pub fn paste_dialog(pane: &Rc<Pane>) -> Html {
    const SHOWN: usize = 2000;
    let state = pane.state();
    let pasted = state.paste.as_deref().unwrap_or_default();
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
    html! {
        <Dialog title={format!("Paste {lines}?")} onclose={on(pane, |pane| pane.answer_paste(false))}>
            {text("p", "lead", "It holds line breaks or control keys, so the shell may run it at once.")}
            <pre class="said" tabindex="0">{printable(&start.replace("\r\n", "\n").replace('\r', "\n"))}{more}</pre>
            <div class="actions">
                <button type="button" class="primary" autofocus=true onclick={on(pane, |pane| pane.answer_paste(true))}>{"Paste"}</button>
                {button("", "Cancel", on(pane, |pane| pane.answer_paste(false)))}
            </div>
        </Dialog>
    }
}

/// The link that lets guests watch, and who is watching.
pub fn share_dialog(pane: &Rc<Pane>) -> Html {
    let state = pane.state();
    let share = |shared: bool| {
        on(pane, move |pane| {
            pane.with_session(|session| session.share(shared))
                .unwrap_or_default()
        })
    };
    let close = on(pane, |pane| {
        pane.change(|state| state.sharing = false);
        pane.terminal.focus();
    });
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
            {text("p", "lead", "Guests see this shell and its scrollback, and cannot type. They sign in as themselves, and need the right to exec into this pod.")}
            if let Some(why) = pane.account.cluster.why_not(porthole_protocol::api::Feature::Sharing) {
                {text("p", "banner warn", why)}
            } else if let Some(key) = state.share.clone() {
                {snippet(pane.account.host.url(&Route::Watch { cluster: state.spec.target.cluster.clone(), key: Some(key) }.href()))}
                {text("h3", "", if state.guests.is_empty() { "No one is watching yet" } else { "Watching now" })}
                <ul>{for state.guests.iter().map(guest)}</ul>
                <div class="actions">{button("", "Revoke the link", share(false))}</div>
            } else {
                <div class="actions">{button("primary", "Make a link", share(true))}</div>
            }
        </Dialog>
    }
}
