//! The address bar.

use js_sys::Array;
use porthole_console::effect::History;
use porthole_console::message::Address;
use wasm_bindgen::JsValue;
use web_sys::UrlSearchParams;

use crate::host::window;

pub fn address() -> Address {
    let location = window().location();
    let search = location.search().unwrap_or_default();
    let pairs = UrlSearchParams::new_with_str(&search).map(|query| Array::from(&query));
    let pair = |pair: JsValue| {
        let pair = Array::from(&pair);
        pair.get(0).as_string().zip(pair.get(1).as_string())
    };
    Address {
        fragment: location.hash().unwrap_or_default(),
        query: pairs.into_iter().flatten().filter_map(pair).collect(),
    }
}

/// Shows `fragment` of the site at `base`.
pub fn set_address(base: &str, fragment: &str, how: History) -> Result<(), JsValue> {
    let (history, none) = (window().history()?, &JsValue::NULL);
    match how {
        History::ReplaceWhole => {
            history.replace_state_with_url(none, "", Some(&format!("{base}{fragment}")))
        }
        _ if window().location().hash()? == fragment => Ok(()),
        History::Replace => history.replace_state_with_url(none, "", Some(fragment)),
        History::Push => history.push_state_with_url(none, "", Some(fragment)),
    }
}
