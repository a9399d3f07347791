//! Porthole's front end: what `porthole_console` needs of a browser.
//!
//! That crate holds the state and makes the decisions. Here, [`store`] keeps the
//! state, [`view`] draws it, and [`app`] carries out its effects. Nothing is
//! global, so one page can hold several consoles.

mod account;
mod api;
mod app;
mod browser;
mod diagnose;
mod element;
mod embedder;
mod host;
mod jobs;
mod keyboard;
mod on_demand;
mod operations;
mod site;
mod socket;
mod storage;
mod store;
mod terminal;
mod transport;
mod view;
mod widget;

use porthole_console::{route, words};
use wasm_bindgen::prelude::*;

/// Draws the console in `root`. `base` is the site's address, ending in `/`.
#[wasm_bindgen]
pub async fn start(root: web_sys::Element, base: String) -> Result<(), JsError> {
    let config = site::config(&base)
        .await
        .map_err(|why| JsError::new(&why))?;
    // Before anything is restored, since that would send a stored token.
    if let Some(why) = site::refusal(&base, &config) {
        return Err(JsError::new(&why));
    }
    view::draw(root, app::App::start(base, config, None));
    Ok(())
}
