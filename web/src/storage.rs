//! Reading and writing the browser's storage. Where the browser forbids that,
//! what is stored lasts as long as the page.

use porthole_console::storage::{Keep, Storage, prefix};

use crate::embedder::Embedder;
use crate::host::{Host, window};

/// All that is stored for the site at `base`.
pub fn read(base: &str, embedder: Option<&Embedder>) -> Storage {
    let mut all = Storage::default();
    for keep in [Keep::ForTab, Keep::ForGood] {
        let items = match (keep, embedder) {
            (Keep::ForTab, Some(embedder)) => serde_json::from_str(&embedder.stored()).ok(),
            _ => area(keep).map(|area| items(&area, &prefix(base))),
        };
        for (name, text) in items.unwrap_or_default() {
            all.set(keep, &name, Some(&text));
        }
    }
    all
}

fn items(area: &web_sys::Storage, prefix: &str) -> Vec<(String, String)> {
    let item = |place| {
        let key = area.key(place).ok()??;
        Some((key.strip_prefix(prefix)?.into(), area.get_item(&key).ok()??))
    };
    let places = 0..area.length().unwrap_or_default();
    places.filter_map(item).collect()
}

/// What lasting storage now has under the whole of `key`.
pub fn lasting(key: &str) -> Option<String> {
    area(Keep::ForGood)?.get_item(key).ok()?
}

/// Sets or removes the item called `name`.
pub fn write(host: &Host, keep: Keep, name: &str, text: Option<&str>) {
    if let (Keep::ForTab, Some(embedder)) = (keep, &host.embedder) {
        return embedder.store(name, text);
    }
    let key = prefix(&host.base) + name;
    area(keep).map(|area| match text {
        Some(text) => area.set_item(&key, text),
        None => area.remove_item(&key),
    });
}

fn area(keep: Keep) -> Option<web_sys::Storage> {
    match keep {
        Keep::ForTab => window().session_storage().ok()?,
        Keep::ForGood => window().local_storage().ok()?,
    }
}
