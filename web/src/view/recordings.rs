//! The sign that a terminal is recorded.

use porthole_protocol::session::Recording;
use yew::prelude::*;

/// The sign in a terminal's head.
pub fn badge(recording: Recording) -> Html {
    let words = match recording {
        Recording::Output => "Recorded",
        Recording::OutputAndInput => "Recorded with typing",
        Recording::Failed => "Recording failed",
    };
    html! { <span class="badge recorded" aria-live="polite">{words}</span> }
}
