//! What one console has of the page around it: addresses, storage,
//! navigation, and a way to ask for a redraw.

use std::cell::RefCell;
use std::rc::Rc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use wasm_bindgen::prelude::*;
use web_sys::{Storage, Window};
use yew::Callback;

use crate::embed::Embedder;

/// How long something stored is kept.
#[derive(Clone, Copy)]
pub enum Keep {
    /// Until the browser tab closes. Only this may hold a secret.
    ForTab,
    /// From one visit to the next.
    ForGood,
}

/// One console's surroundings.
pub struct Host {
    /// The site's address, ending in `/`.
    pub base: String,
    /// Sentences for the user that belong to no view.
    pub notices: RefCell<Vec<String>>,
    /// In another site's page, what stands in for the browser's tab: its
    /// address, title, keys and storage are then not ours.
    pub embedder: Option<Embedder>,
    redraw: RefCell<Callback<()>>,
}

impl Host {
    pub fn new(base: String, embedder: Option<Embedder>) -> Rc<Self> {
        Rc::new(Self {
            base,
            notices: RefCell::default(),
            embedder,
            redraw: RefCell::default(),
        })
    }

    /// The address of one of the site's paths.
    pub fn url(&self, path: &str) -> String {
        format!("{}{}", self.base, path.trim_start_matches('/'))
    }

    /// Whether it is served by an API server's proxy, as through `kubectl proxy`.
    /// Every workload that is proxied there has this page's origin, and so its storage.
    pub fn shares_origin(&self) -> bool {
        let rest = self.base.split_once("/api/v1/");
        rest.is_some_and(|(_, rest)| rest.contains("/proxy/"))
    }

    /// Whether it shows one terminal or log, with nothing around that.
    pub fn is_bare(&self) -> bool {
        self.embedder.as_ref().is_some_and(Embedder::bare)
    }

    /// Whether it may move the keyboard, which it never takes from another site's page.
    pub fn may_focus(&self) -> bool {
        self.embedder.as_ref().is_none_or(Embedder::may_focus)
    }

    /// Sets what [`Host::changed`] calls.
    pub fn on_change(&self, redraw: Callback<()>) {
        self.redraw.replace(redraw);
    }

    /// Asks for a redraw, which comes after the current event.
    pub fn changed(&self) {
        self.redraw.borrow().emit(());
    }

    /// Shows `text` until the user dismisses it.
    pub fn notify(&self, text: String) {
        let mut notices = self.notices.borrow_mut();
        notices.retain(|old| *old != text);
        notices.push(text);
        if notices.len() > 4 {
            notices.remove(0);
        }
        self.changed();
    }

    /// What was stored under `name`, if it can still be read.
    pub fn load<T: DeserializeOwned>(&self, keep: Keep, name: &str) -> Option<T> {
        serde_json::from_str(&self.read(keep, name)?).ok()
    }

    /// Stores `value`. Where the browser forbids that, it lasts as long as the page.
    pub fn store(&self, keep: Keep, name: &str, value: &impl Serialize) {
        if let Ok(json) = serde_json::to_string(value) {
            self.write(keep, name, Some(&json));
        }
    }

    /// Removes what was stored under `name`.
    pub fn forget(&self, keep: Keep, name: &str) {
        self.write(keep, name, None);
    }

    fn read(&self, keep: Keep, name: &str) -> Option<String> {
        match (keep, &self.embedder) {
            (Keep::ForTab, Some(embedder)) => embedder.load(name),
            _ => self.storage(keep, name)?.get_item(&self.key(name)).ok()?,
        }
    }

    fn write(&self, keep: Keep, name: &str, json: Option<&str>) {
        if let (Keep::ForTab, Some(embedder)) = (keep, &self.embedder) {
            return embedder.store(name, json);
        }
        self.storage(keep, name).map(|storage| match json {
            Some(json) => storage.set_item(&self.key(name), json),
            None => storage.remove_item(&self.key(name)),
        });
    }

    fn storage(&self, keep: Keep, name: &str) -> Option<Storage> {
        match keep {
            // A visit to a provider leaves the page, and its note holds no token.
            Keep::ForTab if self.shares_origin() && name != "visit" => return None,
            Keep::ForTab => window().session_storage(),
            Keep::ForGood => window().local_storage(),
        }
        .ok()?
    }

    /// Two gateways under one origin must not be given each other's tokens.
    fn key(&self, name: &str) -> String {
        format!("porthole:{}:{name}", self.base)
    }

    /// The `#…` of the page's address.
    pub fn fragment(&self) -> String {
        match &self.embedder {
            Some(embedder) => embedder.place(),
            None => window().location().hash().unwrap_or_default(),
        }
    }

    /// Shows `fragment` in the address bar, as a new history entry or in place.
    pub fn set_fragment(&self, fragment: &str, replace: bool) {
        if let Some(embedder) = &self.embedder {
            return embedder.moved(fragment);
        }
        let Ok(history) = window().history() else {
            return;
        };
        if self.fragment() == fragment {
            return;
        }
        let set = if replace {
            web_sys::History::replace_state_with_url
        } else {
            web_sys::History::push_state_with_url
        };
        set(&history, &JsValue::NULL, "", Some(fragment)).ok();
    }

    /// Names the browser's tab.
    pub fn set_title(&self, title: &str) {
        window()
            .document()
            .inspect(|document| document.set_title(title));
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
