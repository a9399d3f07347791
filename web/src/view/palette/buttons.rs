//! The buttons of the page or tool that is on show. The palette reads them from
//! the page itself, so that none can be missing there.

use porthole_console::palette::Button;
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlElement, HtmlInputElement};

/// A terminal has commands instead.
const PAGE: &str = ".main > .scroller:not([hidden]), .tile.current > .scroller";
const PRESSABLE: &str = "button:enabled, a[href^='#'], summary, .check > input:enabled";
/// Of what is repeated in rows, only a folder's actions have labels that tell them apart.
const LEFT_OUT: &str = "[hidden], dialog, li, [role=log], tr:not(.entries tr), .entry";

/// The buttons on show in the console that holds `inside`.
pub fn read(inside: &Element) -> Vec<Button> {
    let mut buttons = Vec::from_iter(find(inside).map(|it| it.0));
    // Of several that say the same, such as Copy, nobody could tell which is meant.
    let loose = buttons.iter().filter(|it| !it.is_in_row);
    let labels = Vec::from_iter(loose.map(|it| it.label.clone()));
    buttons.retain(|it| labels.iter().filter(|label| **label == it.label).count() < 2);
    buttons
}

/// Presses the one of `label`, if it is still there.
pub fn press(inside: &Element, label: &str) -> Option<()> {
    let (_, button) = find(inside).find(|it| it.0.label == label)?;
    button.click();
    Some(())
}

fn find(inside: &Element) -> impl Iterator<Item = (Button, HtmlElement)> {
    let all = || {
        let page = inside
            .closest(".console")
            .ok()??
            .query_selector(PAGE)
            .ok()??;
        page.query_selector_all(PRESSABLE).ok()
    };
    let all = all().map(|it| js_sys::Array::from(&it)).unwrap_or_default();
    all.into_iter().filter_map(|it| {
        let element: HtmlElement = it.unchecked_into();
        Some((describe(&element)?, element))
    })
}

fn describe(element: &HtmlElement) -> Option<Button> {
    let is_in = |selector| element.closest(selector).is_ok_and(|it| it.is_some());
    let is_on = element.dyn_ref().map(HtmlInputElement::checked);
    let label = match is_on {
        _ if is_in(LEFT_OUT) => None,
        Some(_) => element.parent_element()?.text_content(),
        None => (element.get_attribute("aria-label")).or(element.text_content()),
    };
    Some(Button {
        label: label?,
        is_on,
        is_in_row: is_in("tr"),
    })
}
