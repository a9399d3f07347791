//! The browser's key presses, in the console's terms.

use porthole_console::Console;
use porthole_console::keys::{Command, KeyPress, Meaning};
use wasm_bindgen::JsCast;
use web_sys::{Element, KeyboardEvent};

pub fn meaning(event: &KeyboardEvent, console: &Console) -> Meaning {
    let press = KeyPress {
        key: event.key(),
        code: event.code(),
        ctrl: event.ctrl_key(),
        meta: event.meta_key(),
        shift: event.shift_key(),
        alt: event.alt_key(),
        composing: event.is_composing(),
    };
    match press.meaning() {
        // A field and a shell have their own uses for those keys.
        Meaning::Command(it @ Command::Resize { .. })
            if !console.allows(it) || is_in_field(event) =>
        {
            Meaning::Terminal
        }
        meaning => meaning,
    }
}

fn is_in_field(event: &KeyboardEvent) -> bool {
    const FIELDS: &str = "input, textarea:not(.xterm-helper-textarea), [contenteditable]";
    let target = event.composed_path().get(0).dyn_into::<Element>();
    target.is_ok_and(|it| it.matches(FIELDS) == Ok(true))
}
