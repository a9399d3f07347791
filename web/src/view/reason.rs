//! Asking why the user goes into a cluster's pods.

use porthole_console::account::AccountId;
use porthole_console::reason::{REMEMBERED, ReasonMessage};
use porthole_console::state::Overlay;
use porthole_console::{Message, words};
use porthole_protocol::api::reason::MAX_LENGTH;
use web_sys::HtmlInputElement;
use yew::prelude::*;

use super::later::{View, later};
use super::parts::{Dialog, button, submit, text, use_focus, value};
use super::{Ui, use_app, use_slice};

#[derive(Clone, PartialEq, Properties)]
pub struct ReasonProps {
    pub account: AccountId,
    /// What is shown once there is a reason.
    #[prop_or_default]
    pub children: Html,
}

#[component]
pub fn ReasonForm(props: &ReasonProps) -> Html {
    let (ui, field, id) = (use_app(), use_focus(), props.account);
    let slice = use_slice(move |console| {
        let account = console.account_by_id(id)?;
        let last = account.reason.as_ref().map(|it| it.text.clone());
        Some((
            account.cluster.clone(),
            last,
            account.reason_problem.clone(),
        ))
    });
    let last = Option::as_ref(&slice).and_then(|it| it.1.clone());
    use_effect_with((field.clone(), last), |(field, last)| {
        if let Some((input, last)) = field.cast::<HtmlInputElement>().zip(last.as_ref()) {
            input.set_value(last);
            input.select();
        }
    });
    let Some((cluster, _, problem)) = &*slice else {
        return Html::default();
    };
    let typed = field.clone();
    let give = move || ui.send(Message::Reason(id, ReasonMessage::Typed(value(&typed))));
    let lead = format!(
        "{} asks why you go into its pods. Auditors see your answer. It is used for {}, in tabs that you open meanwhile too.",
        cluster.title(),
        words::span(REMEMBERED)
    );
    let hint = (cluster.require_reason.as_ref()).and_then(|it| it.hint.clone());
    html! {
        <form class="stack reason" onsubmit={submit(give)}>
            {text("p", "lead", lead)}
            <label class="field">
                {"Reason"}
                <input ref={field} required=true maxlength={MAX_LENGTH.to_string()} autocomplete="off" />
            </label>
            if let Some(hint) = hint {
                {text("p", "hint", hint)}
            }
            if let Some(words) = problem {
                <p class="problem" role="alert">{text("span", "", format!("{words}."))}</p>
            }
            <div class="actions"><button class="primary">{"Continue"}</button></div>
        </form>
    }
}

/// The form, in place of a terminal or a tool. `heading` is the tag of its title.
pub fn question(account: AccountId, heading: &'static str) -> Html {
    html! { <div class="page narrow">{text(heading, "", "Give a reason")}{later(View::Reason(account))}</div> }
}

/// Holds a tool back until there is a reason. One that is open is never taken away again.
#[component]
pub fn AfterReason(ReasonProps { account, children }: &ReasonProps) -> Html {
    let (id, has_passed) = (*account, use_mut_ref(|| false));
    let lacks = *use_slice(move |console| console.lacks_reason(id));
    *has_passed.borrow_mut() |= !lacks;
    match *has_passed.borrow() {
        true => children.clone(),
        false => question(id, "h1"),
    }
}

pub fn dialog(ui: &Ui, account: AccountId) -> Html {
    html! { <Dialog title="Your reason" onclose={ui.sets_overlay(None)}>{later(View::Reason(account))}</Dialog> }
}

/// The line that shows the reason in force.
pub fn banner(ui: &Ui, reason: &str) -> Html {
    let change = button("small", "Change", ui.sets_overlay(Some(Overlay::Reason)));
    html! { <div class="banner note stated">{text("span", "", format!("Reason: {reason}"))}{change}</div> }
}
