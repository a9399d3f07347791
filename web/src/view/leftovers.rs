//! In direct mode, the shells that the page has left running.

use porthole_console::direct::DirectMessage;
use porthole_console::state::Leftover;
use porthole_console::{Console, Message};
use yew::prelude::*;

use super::parts::{button, text};
use super::{use_app, use_slice};

#[component]
pub fn Leftovers() -> Html {
    let (ui, leftovers) = (use_app(), use_slice(Console::leftovers));
    let banner = |it: &Leftover| {
        let sends = |message: fn(_) -> _| ui.sends(Message::Direct(message(it.marks.clone())));
        html! {
            <div class="banner warn" role="alert">
                {text("span", "", it.words.clone())}
                if it.can_hang_up {
                    {button("small", "Hang up", sends(DirectMessage::HangUp))}
                }
                {button("small", "Leave running", sends(DirectMessage::Forget))}
            </div>
        }
    };
    leftovers.iter().map(banner).collect()
}
