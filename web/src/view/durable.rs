//! The choice of a durable shell.

use porthole_console::words::DURABLE;
use porthole_protocol::api::DurableShells;
use yew::prelude::*;

use super::parts::{checkbox, text};
use super::use_slice;

#[derive(PartialEq, Properties)]
pub struct ChoiceProps {
    pub cluster: String,
    pub on: bool,
    pub set: Callback<bool>,
}

/// A box to tick, where the user has a choice and has not made it for good.
#[component]
pub fn DurableChoice(ChoiceProps { cluster, on, set }: &ChoiceProps) -> Html {
    let (cluster, set) = (cluster.clone(), set.clone());
    let is_open = use_slice(move |console| {
        let mode = (console.account_of(&cluster)).and_then(|it| it.cluster.durable_shells);
        mode == Some(DurableShells::Offered) && !console.is_durable_by_default(&cluster)
    });
    html! {
        if *is_open {
            <div class="durable-choice" title={DURABLE}>
                {checkbox("Durable", *on, move |on| set.emit(on))}
                {text("span", "hint", if *on { DURABLE } else { "" })}
            </div>
        }
    }
}
