//! A folder's entries, and the question before one is changed.

use std::rc::Rc;

use porthole_console::tools::files::{Files, Input, Listing, Proposal};
use porthole_console::tools::transfers::join;
use porthole_protocol::operation::{Change, Entry};
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlElement, HtmlInputElement};
use yew::prelude::*;

use crate::view::operation::utc;
use crate::view::parts::{Dialog, button, icon, submit, text, value};
use crate::view::tool::ToolStore;
use crate::words;

const FOLDER: &str = "M3 6h6l2 2h10v11H3z";
const FILE: &str = "M6 3h8l4 4v14H6zm8 0v4h4";

#[derive(Properties, PartialEq)]
pub struct EntriesProps {
    pub files: Rc<ToolStore<Files>>,
    pub listing: Rc<Listing>,
    pub loading: bool,
}

/// A component, so that thousands of rows are not drawn again for each key and
/// each step of a transfer.
#[component]
pub fn Entries(props: &EntriesProps) -> Html {
    let Listing {
        folder,
        entries,
        whole,
    } = &*props.listing;
    let rows: Html = (entries.iter().map(|it| row(folder, it, &props.files))).collect();
    let cut = format!(
        "Only the first {} are listed. Type the path of any other.",
        entries.len()
    );
    html! {
        <>
            <p class="banner warn" hidden={*whole}>{cut}</p>
            <table class="entries" aria-busy={props.loading.to_string()}>
                <thead><tr>{text("th", "", "Name")}{text("th", "size", "Size")}{text("th", "changed", "Changed (UTC)")}<th>{text("span", "unseen", "Actions")}</th></tr></thead>
                <tbody>{rows}</tbody>
            </table>
        </>
    }
}

/// Moves among the rows in `list` by the arrows, and presses a row's button by its key.
pub fn take_key(list: &Element, event: &KeyboardEvent) -> Option<()> {
    let row = event
        .target()?
        .unchecked_ref::<Element>()
        .closest("tr")
        .ok()?;
    let find = |within: Element, selector| {
        let found = within.query_selector(selector).ok()??;
        event.prevent_default();
        Some(found.unchecked_into::<HtmlElement>())
    };
    match (event.key().as_str(), row) {
        ("ArrowDown", None) => find(list.clone(), ".entry")?.focus().ok(),
        ("ArrowDown", Some(row)) => find(row.next_element_sibling()?, ".entry")?.focus().ok(),
        ("ArrowUp", Some(row)) => find(row.previous_element_sibling()?, ".entry")?
            .focus()
            .ok(),
        ("F2", Some(row)) => find(row, ".rename").map(|it| it.click()),
        ("Delete", Some(row)) => find(row, ".delete").map(|it| it.click()),
        _ => None,
    }
}

fn row(folder: &str, entry: &Entry, files: &ToolStore<Files>) -> Html {
    let (path, name) = (join(folder, &entry.name), entry.name.replace('\n', "␊"));
    let (size, time) = entry.details.unzip();
    let size = size.filter(|_| entry.kind == 'f').map(words::bytes);
    let time = time.map(|it| utc(it.saturating_mul(1000))[..16].replace('T', " "));
    let act = |class, verb: &'static str, input| {
        html! { <button type="button" class={classes!("quiet", class)} aria-label={format!("{verb} {name}")} onclick={files.click(input)}>{verb}</button> }
    };
    let propose = |change| Input::Propose(entry.name.clone(), change);
    let (class, glyph, open) = match entry.kind {
        'd' => ("entry folder", FOLDER, Input::Open(path.clone())),
        _ => ("entry", FILE, Input::OpenFile(path.clone())),
    };
    html! {
        <tr>
            <td>
                <button type="button" {class} onclick={files.click(open)}>{icon(glyph)}{name.clone()}</button>
                {text("small", "hint", if entry.link { "link" } else { "" })}
            </td>
            {text("td", "size", size.unwrap_or_default())}
            {text("td", "changed", time.unwrap_or_default())}
            <td>
                if entry.kind != 'o' {
                    {act("", "Download", Input::Download(Some(path)))}
                }
                {act("rename", "Rename", propose(Change::Rename(String::new())))}
                {act("delete", "Delete", propose(Change::Delete))}
            </td>
        </tr>
    }
}

/// `place` is the container, and `trouble` why the last try failed.
pub fn question(
    files: &Rc<ToolStore<Files>>,
    proposal: &Proposal,
    field: &NodeRef,
    place: &str,
    trouble: Html,
) -> Html {
    let Proposal { folder, name, .. } = proposal;
    let (title, class, verb) = match proposal.change {
        Change::MakeFolder => ("New folder".into(), "primary", "Make it"),
        Change::Rename(_) => (format!("Rename {name}"), "primary", "Rename"),
        Change::Delete => (format!("Delete {name}?"), "danger", "Delete"),
    };
    let (store, typed) = (files.clone(), field.clone());
    let extent = if proposal.is_folder {
        " with all that is in it"
    } else {
        ""
    };
    html! {
        <Dialog {title} onclose={files.on(|()| Input::Dismiss)}>
            <form class="stack" onsubmit={submit(move || store.send(Input::Confirm(value(&typed))))}>
                {text("p", "lead", format!("In {folder}, in {place}."))}
                if proposal.change == Change::Delete {
                    {text("p", "banner danger", format!("It is deleted{extent}, and cannot be brought back."))}
                } else {
                    <input ref={field} class="mono" aria-label="Name" required=true spellcheck="false" autocomplete="off" autocapitalize="off" />
                }
                <div>{trouble}</div>
                <div class="actions">
                    {button("", "Cancel", files.click(Input::Dismiss))}
                    <button {class} disabled={proposal.is_running}>{verb}</button>
                </div>
            </form>
        </Dialog>
    }
}

/// Puts an entry's old name in the question's field, to be typed over.
pub fn offer_name(field: &NodeRef, name: &str) {
    if let Some(field) = field.cast::<HtmlInputElement>() {
        field.set_value(name);
        field.select();
    }
}
