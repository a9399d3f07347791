//! Porthole's front end.
//!
//! State and connections live in plain structs under [`app::App`], outside any
//! component; [`view`] only draws them. Nothing is global: all that an
//! instance knows of its page comes from its [`host::Host`].

mod account;
mod api;
mod app;
mod embed;
#[cfg(test)]
mod fuzz;
mod host;
mod json;
mod keys;
mod logs;
mod operations;
mod pane;
mod pods;
mod settings;
mod site;
mod socket;
mod transfers;
mod transport;
mod view;
mod widget;
mod workspace;

use porthole_console::{route, words};
use wasm_bindgen::prelude::*;

/// Draws the console in `root`. `base` is the site's address, ending in `/`.
#[wasm_bindgen]
pub async fn start(root: web_sys::Element, base: String) -> Result<(), JsError> {
    let host = host::Host::new(base, None);
    let config = site::config(&host)
        .await
        .map_err(|why| JsError::new(&why))?;
    let app = app::App::new(host, config);
    yew::Renderer::<view::Console>::with_root_and_props(root, view::ConsoleProps { app }).render();
    Ok(())
}
