//! Keeping a log's view at its end, or where the reader left it.

use std::rc::Rc;

use porthole_console::tools::logs::{Input, Logs, Scroll};
use wasm_bindgen::JsCast;
use wasm_bindgen::closure::Closure;
use web_sys::{Element, HtmlElement, ResizeObserver};
use yew::prelude::*;

use crate::view::tool::ToolStore;

/// The reference and the scroll handler for the element that holds the lines.
/// It is put in its place after each draw, and whenever its size changes.
#[hook]
pub fn use_scroller(logs: Rc<ToolStore<Logs>>) -> (NodeRef, Callback<Event>) {
    let (scroller, redraw) = (use_node_ref(), use_force_update());
    let drawn_range = use_mut_ref(|| 0);
    let (node, placed, measured) = (scroller.clone(), logs.clone(), drawn_range.clone());
    use_effect(move || {
        if let Some(scroller) = node.cast() {
            place(&scroller, &placed);
            measured.replace(range(&scroller));
        }
    });
    use_effect_with(scroller.clone(), |node| {
        let resized = Closure::<dyn Fn()>::new(move || redraw.force_update());
        let observer = ResizeObserver::new(resized.as_ref().unchecked_ref()).ok();
        if let Some((observer, scroller)) = observer.as_ref().zip(node.cast()) {
            observer.observe(&scroller);
        }
        move || drop((observer.inspect(ResizeObserver::disconnect), resized))
    });
    let onscroll = logs.on(move |event: Event| {
        let scroller: Element = event.target_unchecked_into();
        let (above, range) = (scroller.scroll_top(), range(&scroller));
        Input::Scrolled(Scroll {
            above,
            below: range - above,
            first_top: top(scroller.first_element_child()),
            last_top: top(scroller.last_element_child()),
            resized: range != *drawn_range.borrow(),
        })
    });
    (scroller, onscroll)
}

/// How far it can scroll.
fn range(scroller: &Element) -> i32 {
    scroller.scroll_height() - scroller.client_height()
}

fn top(row: Option<Element>) -> i32 {
    row.map_or(0, |row| row.unchecked_into::<HtmlElement>().offset_top())
}

/// Scrolls to where the state wants, after a draw.
fn place(scroller: &Element, logs: &ToolStore<Logs>) {
    let anchor = logs.state().viewport.anchor;
    if let Some((id, offset)) = anchor {
        let row = scroller.query_selector(&format!("[data-id='{id}']"));
        scroller.set_scroll_top(top(row.ok().flatten()) - offset);
        logs.send(Input::Placed);
    } else if !logs.state().viewport.held {
        scroller.set_scroll_top(scroller.scroll_height());
    }
}
