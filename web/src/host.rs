//! What one console has of the page around it, and the way to its state.

use std::cell::Ref;

use porthole_console::{Console, Message};
use wasm_bindgen::prelude::*;
use web_sys::Window;

use crate::embedder::Embedder;
use crate::store::Store;

/// One console's surroundings.
pub struct Host {
    /// The site's address, ending in `/`.
    pub base: String,
    /// In another site's page, what stands in for the browser's tab.
    pub embedder: Option<Embedder>,
    pub store: Store,
}

impl Host {
    /// The address of one of the site's paths.
    pub fn url(&self, path: &str) -> String {
        format!("{}{}", self.base, path.trim_start_matches('/'))
    }

    /// Whether it may move the keyboard, which it never takes from another site's page.
    pub fn may_focus(&self) -> bool {
        self.embedder.as_ref().is_none_or(Embedder::may_focus)
    }

    /// The state. It must not be held while a message is sent.
    pub fn state(&self) -> Ref<'_, Console> {
        self.store.state()
    }

    pub fn send(&self, message: Message) {
        self.store.send(message, now());
    }

    /// Shows `text` until the user dismisses it.
    pub fn notify(&self, text: String) {
        self.send(Message::Notify(text));
    }
}

/// The browser's window.
pub fn window() -> Window {
    web_sys::window().expect_throw("no window")
}

/// Milliseconds since the Unix epoch. Unlike a monotonic clock, it counts a sleep.
pub fn now_ms() -> u64 {
    js_sys::Date::now() as u64
}

/// Seconds since the Unix epoch.
pub fn now() -> i64 {
    (now_ms() / 1000) as i64
}

/// 128 random bits in hex. `getRandomValues` works on plain HTTP too.
pub fn random() -> String {
    let mut bytes = [0; 16];
    window()
        .crypto()
        .and_then(|crypto| crypto.get_random_values_with_u8_array(&mut bytes))
        .expect_throw("no randomness");
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
