//! The browser's key presses, in the console's terms.

use porthole_console::keys::{KeyPress, Meaning};
use web_sys::KeyboardEvent;

pub fn meaning(event: &KeyboardEvent) -> Meaning {
    let press = KeyPress {
        key: event.key(),
        code: event.code(),
        ctrl: event.ctrl_key(),
        meta: event.meta_key(),
        shift: event.shift_key(),
        alt: event.alt_key(),
        composing: event.is_composing(),
    };
    press.meaning()
}
