//! The sign that a terminal is recorded.

use porthole_protocol::session::Recording;
use yew::prelude::*;

/// The sign in a terminal's head.
pub fn badge(recording: Recording) -> Html {
    let (class, words) = match recording {
        Recording::Output => ("badge recorded", "Recorded"),
        Recording::OutputAndInput => ("badge recorded", "Recorded, with all typing"),
        Recording::Failed => ("badge", "Not recorded: the store failed"),
    };
    html! { <span {class} aria-live="polite">{words}</span> }
}
