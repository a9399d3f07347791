//! Files that are dropped on the page, and their upload from a terminal.

use std::cell::RefCell;
use std::rc::Rc;

use gloo_events::{EventListener, EventListenerOptions};
use js_sys::Array;
use porthole_console::tools::PageEffect;
use porthole_console::tools::dropped::{Dropped, Input};
use porthole_protocol::api::Feature;
use porthole_protocol::target::Target;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, spawn_local};
use yew::prelude::*;

use super::later::{View, later};
use super::parts::{Dialog, property, submit, value};
use super::tool::use_tool;
use super::transfers::list;
use crate::browser;
use crate::jobs::{File, ToolContext};

/// A reference for an element. Files dropped on its parent go to `take`.
#[hook]
pub fn use_drop(context: &ToolContext, take: Callback<Vec<File>>) -> NodeRef {
    let node = use_node_ref();
    let latest = use_mut_ref(Callback::default);
    let kept = latest.clone();
    use_effect(move || drop(kept.replace(take)));
    let page = context.page.clone();
    use_effect_with(node.clone(), move |node| {
        let zone = node.get().and_then(|node| node.parent_element());
        let listeners = zone.map(|zone| {
            ["dragover", "dragleave", "drop"].map(|name| {
                let (page, latest, marked) = (page.clone(), latest.clone(), zone.clone());
                let options = EventListenerOptions::enable_prevent_default();
                EventListener::new_with_options(&zone, name, options, move |event| {
                    let data = property(event, "dataTransfer");
                    if !Array::from(&property(&data, "types")).includes(&"Files".into(), 0) {
                        return;
                    }
                    event.prevent_default();
                    marked
                        .toggle_attribute_with_force("data-dropping", name == "dragover")
                        .ok();
                    if name != "drop" {
                        return;
                    }
                    let (found, page, latest) =
                        (browser::dropped_files(&data), page.clone(), latest.clone());
                    spawn_local(async move {
                        let files = JsFuture::from(found).await.map(|it| Array::from(&it));
                        let words = match files {
                            Ok(files) if files.length() > 0 => {
                                let take = latest.borrow().clone();
                                return take
                                    .emit(files.iter().map(JsCast::unchecked_into).collect());
                            }
                            Ok(_) => "What you dropped holds no files.",
                            Err(_) => "The browser cannot read what you dropped.",
                        };
                        page.emit(PageEffect::Notify(words.into()));
                    });
                })
            })
        });
        move || drop(listeners)
    });
    node
}

#[derive(Clone, Properties, PartialEq)]
pub struct DropProps {
    pub context: ToolContext,
    pub target: Target,
    /// Whether the terminal's tab is on show.
    pub shown: bool,
}

/// Takes the files that are dropped on a terminal.
#[component]
pub fn TerminalDrop(props: &DropProps) -> Html {
    let (files, drops) = (use_mut_ref(Vec::new), use_state(|| 0));
    let (context, taken, count) = (props.context.clone(), files.clone(), drops.clone());
    let take = move |new| match context.cluster.why_not(Feature::Files) {
        Some(why) => context.page.emit(PageEffect::Notify(why)),
        None => {
            taken.borrow_mut().extend(new);
            count.set(*count + 1);
        }
    };
    let zone = use_drop(&props.context, take.into());
    let uploads = (*drops > 0).then(|| {
        later(View::Uploads(UploadsProps {
            terminal: props.clone(),
            files,
            drops: *drops,
        }))
    });
    html! { <div ref={zone} class="dropped">{uploads}</div> }
}

#[derive(Clone, Properties)]
pub struct UploadsProps {
    terminal: DropProps,
    /// Those that it has yet to take.
    files: Rc<RefCell<Vec<File>>>,
    drops: u32,
}

impl PartialEq for UploadsProps {
    fn eq(&self, other: &Self) -> bool {
        self.terminal == other.terminal && self.drops == other.drops
    }
}

/// Uploads them to the terminal's working directory. Unless the container's
/// terminals are all in one, it asks.
#[component]
pub fn Uploads(props: &UploadsProps) -> Html {
    let DropProps {
        context,
        target,
        shown,
    } = &props.terminal;
    // Transfers outlast a change of the terminal's target.
    let dropped = use_tool(context, *shown, (), |()| Dropped::default());
    let field = use_node_ref();
    let (files, target) = (props.files.clone(), target.clone());
    let take = dropped.on_files(move |files| Input::Dropped(target.clone(), files));
    use_effect_with(props.drops, move |_| take.emit(files.take()));

    let state = dropped.state();
    // A modal dialog in a hidden tab would freeze the page.
    let dialog = state.asking.as_ref().filter(|_| *shown).map(|folders| {
        let known = folders.iter().map(|folder| {
            html! { <button type="button" onclick={dropped.click(Input::Folder(folder.clone()))}>{folder}</button> }
        });
        let or = html! { <span class="hint" hidden={folders.is_empty()}>{"or straight to"}</span> };
        let (typed, chosen) = (field.clone(), dropped.clone());
        html! {
            <Dialog title="Upload to which folder?" onclose={dropped.on(|()| Input::GiveUp)}>
                <form class="stack" onsubmit={submit(move || chosen.send(Input::Folder(value(&typed))))}>
                    <input ref={field} class="mono" aria-label="Folder" placeholder="/tmp" required=true pattern="/.*" />
                    <div class="actions"><button class="primary">{"Upload"}</button>{or}{for known}</div>
                </form>
            </Dialog>
        }
    });
    html! { <>{list(context, &state.transfers, dropped.on(Input::Transfer))}{dialog.unwrap_or_default()}</> }
}
