//! Files that are dropped on the page, and their upload from a terminal.

use std::cell::RefCell;
use std::rc::Rc;

use gloo_events::{EventListener, EventListenerOptions};
use js_sys::Array;
use porthole_protocol::api::Feature;
use porthole_protocol::operation::{self, Operation};
use porthole_protocol::target::Target;
use wasm_bindgen::prelude::*;
use yew::prelude::*;

use super::later::{View, later};
use super::parts::{Dialog, property, submit, value};
use super::transfers::{list, use_transfers};
use crate::account::Account;
use crate::operations::Task;
use crate::transfers::File;

#[wasm_bindgen]
extern "C" {
    /// One of the things that are dropped.
    type Item;
    #[wasm_bindgen(method, js_name = getAsFile)]
    fn file(this: &Item) -> Option<File>;
    #[wasm_bindgen(method, js_name = webkitGetAsEntry)]
    fn entry(this: &Item) -> JsValue;
}

/// A reference for an element. Files dropped on its parent go to `take`.
#[hook]
pub fn use_drop(account: &Account, take: Callback<Vec<File>>) -> NodeRef {
    let node = use_node_ref();
    let latest = use_mut_ref(Callback::default);
    latest.replace(take);
    let host = account.host.clone();
    use_effect_with(node.clone(), move |node| {
        let zone = node.get().and_then(|node| node.parent_element());
        let listeners = zone.map(|zone| {
            ["dragover", "dragleave", "drop"].map(|name| {
                let (host, latest, marked) = (host.clone(), latest.clone(), zone.clone());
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
                    let mut files = Vec::new();
                    for item in Array::from(&property(&data, "items")) {
                        let item: Item = item.unchecked_into();
                        if property(&item.entry(), "isDirectory").is_truthy() {
                            host.notify(
                                "A folder cannot be uploaded. Drop its files, or an archive."
                                    .into(),
                            );
                        } else {
                            files.extend(item.file());
                        }
                    }
                    let take = latest.borrow().clone();
                    if !files.is_empty() {
                        take.emit(files);
                    }
                })
            })
        });
        move || drop(listeners)
    });
    node
}

#[derive(Clone, Properties, PartialEq)]
pub struct DropProps {
    pub account: Rc<Account>,
    pub target: Target,
    /// Whether the terminal's tab is on show.
    pub shown: bool,
}

/// Takes the files that are dropped on a terminal.
#[component]
pub fn TerminalDrop(props: &DropProps) -> Html {
    let (files, drops) = (use_mut_ref(Vec::new), use_state(|| 0));
    let (account, taken, count) = (props.account.clone(), files.clone(), drops.clone());
    let take = move |new| match account.cluster.why_not(Feature::Files) {
        Some(why) => account.host.notify(why),
        None => {
            taken.borrow_mut().extend(new);
            count.set(*count + 1);
        }
    };
    let zone = use_drop(&props.account, take.into());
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
        account,
        target,
        shown,
    } = &props.terminal;
    let (transfers, field) = (use_transfers(account), use_node_ref());
    let waiting: Rc<RefCell<(Vec<File>, Option<Task>)>> = use_mut_ref(Default::default);
    let asking = use_state(|| None);
    let (all, dropped, place, ask) = (
        transfers.clone(),
        Rc::downgrade(&waiting),
        target.clone(),
        asking.setter(),
    );
    // With no folder, the files are given up.
    let send = Callback::from(move |folder: Option<String>| {
        let (files, _task) = dropped.upgrade().map(|it| it.take()).unwrap_or_default();
        if let Some(folder) = folder {
            all.upload(&place, &folder, files);
        }
        ask.set(None);
    });
    let (user, place, ask, found) = (
        account.clone(),
        target.clone(),
        asking.setter(),
        send.clone(),
    );
    let files = props.files.clone();
    use_effect(move || {
        let mut files = files.take();
        if !files.is_empty() {
            let (ask, found) = (ask.clone(), found.clone());
            let report = move |event| match event {
                operation::Event::Directories(mut only)
                    if only.len() == 1 && !only[0].is_empty() =>
                {
                    found.emit(only.pop())
                }
                operation::Event::Directories(all) => ask.set(Some(all)),
                operation::Event::End(Err(_)) => ask.set(Some(Vec::new())),
                _ => {}
            };
            let mut waiting = waiting.borrow_mut();
            waiting.0.append(&mut files);
            waiting.1 = Some(Task::start(
                &user,
                place.clone(),
                Operation::Directories,
                report,
            ));
        }
    });
    // A modal dialog in a hidden tab would freeze the page.
    let dialog = asking.as_ref().filter(|_| *shown).map(|folders: &Vec<String>| {
        let known = folders.iter().filter(|it| !it.is_empty()).cloned().map(|folder| {
            html! { <button type="button" onclick={send.reform({ let it = folder.clone(); move |_| Some(it.clone()) })}>{folder}</button> }
        });
        let or = html! { <span class="hint" hidden={folders.iter().all(String::is_empty)}>{"or straight to"}</span> };
        let (typed, chosen) = (field.clone(), send.clone());
        html! {
            <Dialog title="Upload to which folder?" onclose={send.reform(|()| None)}>
                <form class="stack" onsubmit={submit(move || chosen.emit(Some(value(&typed))))}>
                    <input ref={field} class="mono" aria-label="Folder" placeholder="/tmp" required=true pattern="/.*" />
                    <div class="actions"><button class="primary">{"Upload"}</button>{or}{for known}</div>
                </form>
            </Dialog>
        }
    });
    html! { <>{list(&transfers)}{dialog.unwrap_or_default()}</> }
}
