//! The dialog that brings shells from one browser to another.

use porthole_console::Message;
use porthole_console::message::SignInMessage;
use porthole_console::ownership::Handover;
use porthole_console::words;
use porthole_protocol::api::ownership::CODE_LIFE;
use yew::prelude::*;

use super::parts::{Dialog, button, snippet, submit, text, value};
use super::{use_app, use_slice};

#[component]
pub fn HandoverDialog() -> Html {
    let (ui, field) = (use_app(), use_node_ref());
    let slice = use_slice(|console| {
        let account = console.account()?;
        let (cluster, user) = (account.cluster.name.clone(), account.name().to_owned());
        Some((cluster, user, console.handover.clone()))
    });
    let Some((cluster, user, handover)) = &*slice else {
        return Html::default();
    };
    let (app, name, typed) = (ui.clone(), cluster.clone(), field.clone());
    let enter = move || {
        let code = SignInMessage::EnterCode(value(&typed));
        app.send(Message::SignIn(name.clone(), code));
    };
    let offer = match handover {
        Some(Handover::Code(code)) => {
            let life = words::span(CODE_LIFE.into());
            let hint = format!(
                "It works once, for {life}. Whoever enters it as this user gets your shells."
            );
            html! { <div role="status">{snippet(code.clone())}{text("p", "hint", hint)}</div> }
        }
        _ => {
            html! { <div class="actions">{button("", "Show a code", ui.signs_in(cluster, SignInMessage::ShowCode))}</div> }
        }
    };
    let problem = match handover {
        Some(Handover::Failed(words)) => html! { <p class="problem" role="alert">{words}</p> },
        _ => Html::default(),
    };
    let busy = *handover == Some(Handover::Busy);
    html! {
        <Dialog title="Use another machine" onclose={ui.sets_overlay(None)}>
            {text("p", "lead", format!("Sign in as {user} on both. Show a code in the browser that has your shells, and enter it in the other."))}
            {offer}
            {text("p", "or", "or")}
            <form class="stack" onsubmit={submit(enter)}>
                <label class="field">
                    {"Code from your other browser"}
                    <input ref={field} required=true maxlength="64" autocomplete="off" spellcheck="false" autocapitalize="characters" />
                </label>
                <button class="primary" aria-busy={busy.to_string()}>{"Bring my shells here"}</button>
            </form>
            {problem}
        </Dialog>
    }
}
