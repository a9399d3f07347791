//! The list of a page's transfers, and files that are dropped on it.

use std::cell::RefCell;
use std::rc::Rc;

use gloo_events::{EventListener, EventListenerOptions};
use js_sys::{Array, Reflect};
use porthole_diagnosis::Action;
use porthole_protocol::api::Feature;
use porthole_protocol::failure::Failure;
use porthole_protocol::operation::{self, Operation, Stop};
use porthole_protocol::target::Target;
use wasm_bindgen::prelude::*;
use yew::prelude::*;

use super::operation::{Why, use_redraw};
use super::parts::{Dialog, button, glyph, icon_button, submit, text, value};
use crate::account::Account;
use crate::operations::Task;
use crate::transfers::{File, Shared, Transfers};
use crate::words;

pub const DOWNLOAD: &str = "M12 4v11m-5-4 5 5 5-5M5 20h14";
const CANCELLED: &str = "Cancelled.";

#[wasm_bindgen]
extern "C" {
    /// One of the things that are dropped.
    type Item;
    #[wasm_bindgen(method, js_name = getAsFile)]
    fn file(this: &Item) -> Option<File>;
    #[wasm_bindgen(method, js_name = webkitGetAsEntry)]
    fn entry(this: &Item) -> JsValue;
}

/// Transfers that last as long as the component.
#[hook]
pub fn use_transfers(account: &Rc<Account>) -> Rc<Transfers> {
    let redraw = use_redraw();
    use_memo(account.clone(), |account| {
        Transfers::new(account.clone(), redraw)
    })
}

pub fn list(transfers: &Rc<Transfers>) -> Html {
    let all = transfers.list.borrow();
    let rows: Html = all.iter().map(|shared| row(transfers, shared)).collect();
    html! { <ul class="transfers" aria-label="Transfers" hidden={all.is_empty()}>{rows}</ul> }
}

fn row(transfers: &Rc<Transfers>, shared: &Shared) -> Html {
    let on = |act: fn(&Rc<Transfers>, &Shared)| {
        let (transfers, shared) = (transfers.clone(), shared.clone());
        Callback::from(move |_: MouseEvent| act(&transfers, &shared))
    };
    let transfer = shared.borrow();
    let (done, total) = transfer.progress;
    let dismiss = icon_button(glyph::CLOSE, "Dismiss", on(|all, it| all.dismiss(it)));
    let (health, status, rest) = match &transfer.end {
        None => {
            let of = total.map(|total| format!(" of {}", words::bytes(total)));
            let cancel = on(|all, it| all.end(it, Err(Stop::Problem(CANCELLED.into()))));
            let too_late = transfer.is_all_sent() && total == Some(done);
            let rest = html! {
                <>
                    <progress aria-label="Progress" max={total.map(|it| it.to_string())} value={total.map(|_| done.to_string())} />
                    if !too_late { {button("small", "Cancel", cancel)} }
                </>
            };
            (
                "state wait",
                words::bytes(done) + &of.unwrap_or_default(),
                rest,
            )
        }
        Some(Ok(verdict)) => (
            "state good",
            format!("{}. {verdict}", words::bytes(done)),
            dismiss,
        ),
        Some(Err(Stop::Exists)) => {
            let rest = html! {
                <>{button("small", "Replace it", on(Transfers::retry))}{button("small", "Keep the old file", on(|all, it| all.dismiss(it)))}</>
            };
            ("state wait", "That file exists.".into(), rest)
        }
        Some(Err(stop)) => {
            let action = match transfer.operation {
                Operation::SaveLogs(_) => Action::Logs,
                _ => Action::Exec,
            };
            let retry = Some(on(Transfers::retry));
            let why = html! { <Why stop={stop.clone()} target={transfer.target.clone()} {action} {retry} /> };
            let unheard = match stop {
                Stop::Problem(words) => words == CANCELLED,
                _ => matches!(
                    stop,
                    Stop::Failed(Failure::Lost { .. } | Failure::Network { .. })
                ),
            };
            let status = match transfer.operation {
                _ if !(unheard && transfer.is_all_sent()) => "Not transferred",
                Operation::Upload {
                    overwrite: true, ..
                } => "The file may have been replaced",
                _ => "The file may have been written",
            };
            (
                "state bad",
                status.into(),
                html! { <>{dismiss}<div class="why">{why}</div></> },
            )
        }
    };
    html! {
        <li key={Rc::as_ptr(shared) as usize}>
            {text("strong", "", transfer.name.clone())}
            <span class={classes!(health, "grow")} role={transfer.end.is_some().then_some("status")}>{status}</span>
            {rest}
        </li>
    }
}

/// The property `name` of `object`, or `undefined`.
pub fn property(object: &JsValue, name: &str) -> JsValue {
    Reflect::get(object, &name.into()).unwrap_or_default()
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

#[derive(Properties, PartialEq)]
pub struct DropProps {
    pub account: Rc<Account>,
    pub target: Target,
    /// Whether the terminal's tab is on show.
    pub shown: bool,
}

/// Uploads what is dropped on a terminal to its working directory. Unless the
/// container's terminals are all in one, it asks.
#[component]
pub fn TerminalDrop(
    DropProps {
        account,
        target,
        shown,
    }: &DropProps,
) -> Html {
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
    let zone = use_drop(
        account,
        Callback::from(move |files: Vec<File>| {
            if let Some(why) = user.cluster.why_not(Feature::Files) {
                return user.host.notify(why);
            }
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
            waiting.0.extend(files);
            waiting.1 = Some(Task::start(
                &user,
                place.clone(),
                Operation::Directories,
                report,
            ));
        }),
    );
    // A modal dialog in a hidden tab would freeze the page.
    let dialog = asking.as_ref().filter(|_| *shown).map(|folders: &Vec<String>| {
        let known = folders.iter().filter(|it| !it.is_empty()).cloned().map(|folder| {
            html! { <button type="button" onclick={send.reform({ let it = folder.clone(); move |_| Some(it.clone()) })}>{folder}</button> }
        });
        let (typed, chosen) = (field.clone(), send.clone());
        html! {
            <Dialog title="Upload to which folder?" onclose={send.reform(|()| None)}>
                <form class="stack" onsubmit={submit(move || chosen.emit(Some(value(&typed))))}>
                    <input ref={field} class="mono" aria-label="Folder" placeholder="/tmp" required=true pattern="/.*" />
                    <div class="actions"><button class="primary">{"Upload"}</button>{for known}</div>
                </form>
            </Dialog>
        }
    });
    html! { <div ref={zone} class="dropped">{list(&transfers)}{dialog.unwrap_or_default()}</div> }
}
