//! Keeping a log's view at its end, or where the reader left it.

use std::rc::Rc;

use wasm_bindgen::JsCast;
use wasm_bindgen::closure::Closure;
use web_sys::{Element, HtmlElement, ResizeObserver};
use yew::prelude::*;

use crate::logs::{Log, State};
use crate::view::operation::use_redraw;

/// How near an edge, in pixels, scrolling brings more lines.
const NEAR: i32 = 400;

/// The reference for the element that scrolls `log`. It is put in its place
/// after each draw, and whenever its size changes.
#[hook]
pub fn use_scroller(log: Rc<Log>) -> NodeRef {
    let (scroller, redraw) = (use_node_ref(), use_redraw());
    let node = scroller.clone();
    use_effect(move || {
        if let Some(scroller) = node.cast() {
            place(&scroller, &mut log.state.borrow_mut());
        }
    });
    use_effect_with(scroller.clone(), |node| {
        let resized = Closure::<dyn Fn()>::new(move || redraw.emit(()));
        let observer = ResizeObserver::new(resized.as_ref().unchecked_ref()).ok();
        if let Some((observer, scroller)) = observer.as_ref().zip(node.cast()) {
            observer.observe(&scroller);
        }
        move || drop((observer.inspect(ResizeObserver::disconnect), resized))
    });
    scroller
}

/// How far it can scroll.
fn range(scroller: &Element) -> i32 {
    scroller.scroll_height() - scroller.client_height()
}

fn top_of(scroller: &Element, id: u64) -> Option<i32> {
    let row = scroller
        .query_selector(&format!("[data-id='{id}']"))
        .ok()??;
    Some(row.unchecked_into::<HtmlElement>().offset_top())
}

/// Scrolls to where the state wants, after a draw.
fn place(scroller: &Element, state: &mut State) {
    if let Some((id, offset)) = state.anchor.take() {
        scroller.set_scroll_top(top_of(scroller, id).unwrap_or_default() - offset);
    } else if !state.held {
        scroller.set_scroll_top(scroller.scroll_height());
    }
    state.range = range(scroller);
}

/// Slides the window of drawn lines along when the reader nears its edge.
pub fn scroll(log: &Log, scroller: &Element) {
    let (above, range) = (scroller.scroll_top(), range(scroller));
    let below = range - above;
    log.change(|state| {
        let edge = match () {
            // The page has yet to catch up with the last move.
            () if state.anchor.is_some() => return,
            // If the range has changed, the layout moved the view, and not the reader.
            () if !state.held && (below < 8 || range != state.range) => return,
            () if above < NEAR && state.has_more(false) => state.window.first(),
            () if state.held && below < NEAR && state.has_more(true) => state.window.last(),
            () => return state.held = below >= 8 || state.current.is_some() && state.held,
        };
        let top = edge.and_then(|row| top_of(scroller, row.id));
        state.go_to(edge.cloned(), top.unwrap_or_default() - above);
    });
}
