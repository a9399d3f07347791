//! Moving among the pod list's rows by the arrow keys.

use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlElement};
use yew::prelude::*;

const NAME: &str = "a.pod";
/// What else the keyboard stays on from row to row.
const COLUMNS: [&str; 5] = [
    ".tick input",
    ".act:nth-child(1)",
    ".act:nth-child(2)",
    ".act:nth-child(3)",
    ".act:nth-child(4)",
];

/// Whether `event` is of the plain Down key, or else of Up.
fn goes_down(event: &KeyboardEvent) -> Option<bool> {
    let is_modified = event.ctrl_key() || event.meta_key() || event.alt_key() || event.shift_key();
    match &*event.key() {
        _ if is_modified || event.is_composing() => None,
        "ArrowDown" => Some(true),
        "ArrowUp" => Some(false),
        _ => None,
    }
}

fn focus_in(parent: &Element, selector: &str) -> Option<()> {
    let found = parent.query_selector(selector).ok()??;
    found.unchecked_into::<HtmlElement>().focus().ok()
}

/// Takes a key in the filter: Down goes to the first pod.
pub fn enter(event: &KeyboardEvent) -> Option<()> {
    goes_down(event).filter(|down| *down)?;
    let page = event.target_unchecked_into::<Element>().closest(".page");
    event.prevent_default();
    focus_in(&page.ok()??, NAME)
}

/// Takes a key in the rows. Up from the first pod goes to `above`.
pub fn step(event: &KeyboardEvent, above: &NodeRef) -> Option<()> {
    let (down, from) = (goes_down(event)?, event.target_unchecked_into::<Element>());
    event.prevent_default();
    let next = |row: &Element| match down {
        true => row.next_element_sibling(),
        false => row.previous_element_sibling(),
    };
    let mut rows = std::iter::successors(from.closest("tr").ok()?, next).skip(1);
    let column = COLUMNS.into_iter().find(|it| from.matches(it) == Ok(true));
    match rows.find(|row| row.matches(".workload") == Ok(false)) {
        Some(row) => focus_in(&row, column.unwrap_or(NAME)),
        None if down => None,
        None => above.cast::<HtmlElement>()?.focus().ok(),
    }
}
