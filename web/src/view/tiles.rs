//! The terminals and tools, each in its place in the current tab.
//!
//! Each keeps its place in the DOM, whatever its tab, and only its style says
//! where. So no split or move makes one anew, and those not on show are only hidden.

use std::rc::Rc;

use porthole_console::keys::Command;
use porthole_console::state::Overlay;
use porthole_console::workspace::{Area, Divider, STEP, Tab, Tile, WHOLE};
use porthole_console::{Console, Message};
use porthole_protocol::api::ClusterInfo;
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlElement};
use yew::prelude::*;

use super::pane::PaneView;
use super::{Ui, use_app, use_slice};

/// How a tile stands in its tab.
#[derive(Clone, Default, PartialEq)]
pub struct Place {
    /// Where it is, if it is on show.
    pub area: Option<Area>,
    pub is_current: bool,
    pub is_split: bool,
    /// How many others its zoom hides.
    pub hides: usize,
    /// Its cluster, where its tab's heading may name another.
    pub mark: Option<Rc<ClusterInfo>>,
}

impl Place {
    pub fn of(console: &Console, tile: &Tile) -> Self {
        let cluster = match tile {
            Tile::Tool(page) => Some(&page.cluster),
            shell => console
                .workspace
                .pane_in(shell)
                .map(|it| &it.spec.target.cluster),
        };
        let place = |tab: &Tab| Self {
            mark: cluster
                .filter(|_| tab.is_split())
                .and_then(|it| console.cluster_to_mark(it)),
            area: console.area_of(tile),
            is_current: tab.current == *tile,
            is_split: tab.is_split(),
            hides: if tab.is_zoomed {
                tab.tiles().len() - 1
            } else {
                0
            },
        };
        let tab = console.shown_tab().filter(|tab| tab.layout.holds(tile));
        tab.map(place).unwrap_or_default()
    }

    pub fn classes(&self) -> Classes {
        classes!(
            "tile",
            self.is_current.then_some("current"),
            self.is_split.then_some("split")
        )
    }

    pub fn style(&self) -> String {
        style(self.area.unwrap_or(Area::ALL))
    }
}

/// Set it as a property. An embedding page's policy may forbid the attribute.
fn style(Area([(left, right), (top, bottom)]): Area) -> String {
    format!("--left:{left};--right:{right};--top:{top};--bottom:{bottom}")
}

#[component]
pub fn Tiles() -> Html {
    let (ui, node) = (use_app(), use_node_ref());
    let slice = use_slice(|console| {
        let dividers = console.shown_tab().map(|tab| tab.plan().dividers);
        let has_heading =
            console.tool().is_some() && console.shown_tab().is_some_and(|it| !it.is_split());
        (
            Vec::from_iter(console.workspace.panes().map(|it| it.id)),
            dividers,
            has_heading,
        )
    });
    let (panes, dividers, has_heading) = &*slice;
    let terminals = panes.iter().filter_map(|id| ui.terminal(*id));
    let terminals: Html = terminals
        .map(|it| html! { <PaneView key={it.id} terminal={it.clone()} /> })
        .collect();
    let lines = dividers.iter().flatten().enumerate();
    let lines: Html = lines
        .map(|(place, it)| divider(&ui, &node, place, it))
        .collect();
    html! {
        <div ref={node} class="panes" hidden={dividers.is_none()}>
            <h1 class="unseen" hidden={*has_heading}>{"Terminals"}</h1>
            // Apart, since Yew can draw a new component before its neighbour has heard that a divider is gone.
            <div>{terminals}</div>
            <div><super::tools::ToolPages /></div>
            <div>{lines}</div>
        </div>
    }
}

/// `room` is the element that the tab fills.
fn divider(ui: &Ui, room: &NodeRef, place: usize, divider: &Divider) -> Html {
    let (stacked, at, app, room) = (divider.stacked, divider.at, ui.clone(), room.clone());
    let onpointerdown = |event: PointerEvent| {
        event.prevent_default();
        (event.target_unchecked_into::<Element>())
            .set_pointer_capture(event.pointer_id())
            .ok();
    };
    let onpointermove = move |event: PointerEvent| {
        let is_held =
            (event.target_unchecked_into::<Element>()).has_pointer_capture(event.pointer_id());
        if let Some(room) = room.cast::<Element>().filter(|_| is_held) {
            let room = room.get_bounding_client_rect();
            let part = match stacked {
                true => (f64::from(event.client_y()) - room.top()) / room.height(),
                false => (f64::from(event.client_x()) - room.left()) / room.width(),
            };
            app.send(Message::MoveDivider(
                place,
                (part * f64::from(WHOLE)) as u32,
            ));
        }
    };
    let app = ui.clone();
    let onkeydown = move |event: KeyboardEvent| match event.key().as_str() {
        _ if event.shift_key() => {}
        "ArrowLeft" | "ArrowUp" => app.send(Message::MoveDivider(place, at.saturating_sub(STEP))),
        "ArrowRight" | "ArrowDown" => app.send(Message::MoveDivider(place, at + STEP)),
        _ => {}
    };
    html! {
        <div class="divider" role="separator" tabindex="0" aria-label="Resize" ~style={style(divider.line())}
            aria-orientation={if stacked { "horizontal" } else { "vertical" }} aria-valuenow={(at * 100 / WHOLE).to_string()}
            {onpointerdown} {onpointermove} {onkeydown} />
    }
}

/// A button in the head of `tile` that carries out `command` there.
pub fn action(
    ui: &Ui,
    tile: &Tile,
    class: &'static str,
    label: impl Into<AttrValue>,
    command: Command,
) -> Html {
    let onclick = ui.sends(Message::RunAt(tile.clone(), command));
    html! { <button type="button" class={classes!("quiet", class)} {onclick}>{label.into()}</button> }
}

/// What every tile's head has: the way out of a zoom, and its menu.
pub fn menu_button(ui: &Ui, tile: &Tile, place: &Place) -> Html {
    let (app, own) = (ui.clone(), tile.clone());
    let onclick = move |event: MouseEvent| {
        let button = (event.target_unchecked_into::<Element>()).get_bounding_client_rect();
        app.send(Message::TileFocused(own.clone()));
        app.send(Message::SetOverlay(Some(Overlay::Menu(
            button.right() as i32,
            button.bottom() as i32,
        ))));
    };
    html! {
        <>
            if place.hides > 0 {
                {action(ui, tile, "zoomed", format!("Show {} more", place.hides), Command::Zoom)}
            }
            <button type="button" class="quiet opens" aria-haspopup="menu" {onclick}>{"Actions"}</button>
        </>
    }
}

#[derive(Properties, PartialEq)]
pub struct MenuProps {
    /// Its top right corner in the window.
    pub corner: (i32, i32),
}

/// All that can be done with the current tile.
#[component]
pub fn Menu(MenuProps { corner: (x, y) }: &MenuProps) -> Html {
    let (ui, node, commands) = (
        use_app(),
        super::parts::use_modal(),
        use_slice(Console::commands),
    );
    let item = |(command, key, name): &(Command, &'static str, &'static str)| {
        let message = Message::Run(*command);
        html! {
            <button type="button" role="menuitem" class={command.starts_group().then_some("first")} onclick={ui.on(move |app| app.choose(message.clone()))}>
                {*name}<kbd aria-hidden="true">{porthole_console::keys::label(key)}</kbd>
            </button>
        }
    };
    let onkeydown = |event: KeyboardEvent| {
        let item: Element = event.target_unchecked_into();
        let next = match (event.key().as_str(), item.parent_element()) {
            ("ArrowDown", Some(menu)) => item.next_element_sibling().or(menu.first_element_child()),
            ("ArrowUp", Some(menu)) => item
                .previous_element_sibling()
                .or(menu.last_element_child()),
            _ => return,
        };
        event.prevent_default();
        next.map(|it| it.unchecked_into::<HtmlElement>().focus());
    };
    // A click beside the menu is one on the dialog itself.
    let onclick = |event: MouseEvent| {
        event
            .target_dyn_into::<web_sys::HtmlDialogElement>()
            .inspect(|it| it.close());
    };
    html! {
        <dialog ref={node} class="menu" aria-label="Actions" ~style={format!("--x:{x}px;--y:{y}px")} onclose={ui.sets_overlay(None)} {onclick}>
            <div role="menu" aria-label="Actions" {onkeydown}>{for commands.iter().filter(|it| it.0.is_in_menu()).map(item)}</div>
        </dialog>
    }
}
