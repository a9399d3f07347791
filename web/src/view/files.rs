//! The Files tool.

use std::rc::Rc;

use js_sys::{Array, Reflect};
use porthole_console::tools::files::{Files, Input, Listing};
use porthole_console::tools::transfers::join;
use porthole_protocol::operation::Entry;
use wasm_bindgen::JsCast;
use web_sys::HtmlElement;
use yew::prelude::*;

use super::dropped::use_drop;
use super::later::{View, later};
use super::operation::{Stopped, containers, utc};
use super::parts::{
    button, changed_value, glyph, icon, icon_button, property, submit, text, waiting,
};
use super::tool::{ToolKind, ToolProps, ToolStore, use_tool};
use super::transfers::{DOWNLOAD, list};
use crate::words;

pub const TOOL: ToolKind = ToolKind {
    name: "files",
    title: "Files",
    glyph: Some(FOLDER),
    view: |props| later(View::Files(props)),
};

const FOLDER: &str = "M3 6h6l2 2h10v11H3z";
const FILE: &str = "M6 3h8l4 4v14H6zm8 0v4h4";

#[component]
pub fn FilesPage(props: &ToolProps) -> Html {
    let context = &props.context;
    let files = use_tool(context, props.shown, props.page.target(), |target| {
        Files::new(target.clone())
    });
    let upload = files.on_files(Input::Upload);
    let (zone, picker) = (use_drop(context, upload.clone()), use_node_ref());
    let picked = upload.reform(|event: Event| {
        let input = property(&event, "target");
        let files = Array::from(&property(&input, "files"));
        // Or choosing the same file again would be no change.
        Reflect::set(&input, &"value".into(), &"".into()).ok();
        files.iter().map(JsCast::unchecked_into).collect()
    });
    let chooser = picker.clone();
    let choose = move |_| drop(chooser.cast::<HtmlElement>().inspect(|it| it.click()));

    let state = files.state();
    let body = match (&state.stop, &state.listing) {
        (Some(stop), _) => Stopped {
            target: state.target.clone(),
            retry: Some(files.click(Input::Refresh)),
            tool: Some(TOOL.name),
            ..Stopped::default()
        }
        .view(context, stop),
        (_, None) => waiting("Reading the folder…"),
        (_, Some(listing)) if listing.entries.is_empty() => {
            text("p", "card empty", "This folder is empty.")
        }
        (_, Some(listing)) => {
            html! { <Entries files={files.clone()} listing={listing.clone()} loading={state.loading} /> }
        }
    };
    let (target, go) = (&state.target, files.clone());
    let chosen = target.container.as_deref().unwrap_or_default();
    html! {
        <div ref={zone} class="page stack files">
            <div>
                {text("h1", "", "Files")}
                {text("p", "lead", format!("{} / {} / {chosen}", target.namespace, target.pod).trim_end_matches([' ', '/']).to_owned())}
            </div>
            <form class="actions" onsubmit={submit(move || go.send(Input::Go))}>
                {icon_button(glyph::UP, "Parent folder", files.click(Input::Parent))}
                <input class="mono grow" aria-label="Path" spellcheck="false" value={state.path.clone()}
                    oninput={files.on(|event: InputEvent| Input::PathTyped(changed_value(&event)))} />
                {icon_button(glyph::REFRESH, "Refresh", files.click(Input::Refresh))}
                {containers(&state.containers, chosen, files.on(Input::Container))}
                {button("", "Download", files.click(Input::Download(None)))}
                <button type="button" class="primary" disabled={state.upload_folder().is_none()} onclick={choose}>{"Upload…"}</button>
            </form>
            <input ref={picker} type="file" multiple=true hidden=true onchange={picked} />
            {list(context, &state.transfers, files.on(Input::Transfer))}
            {body}
        </div>
    }
}

#[derive(Properties, PartialEq)]
struct EntriesProps {
    files: Rc<ToolStore<Files>>,
    listing: Rc<Listing>,
    loading: bool,
}

/// A component, so that thousands of rows are not drawn again for each key and
/// each step of a transfer.
#[component]
fn Entries(props: &EntriesProps) -> Html {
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
                <thead><tr>{text("th", "", "Name")}{text("th", "", "Size")}{text("th", "wide", "Changed (UTC)")}<th>{text("span", "unseen", "Download")}</th></tr></thead>
                <tbody>{rows}</tbody>
            </table>
        </>
    }
}

fn row(folder: &str, entry: &Entry, files: &ToolStore<Files>) -> Html {
    let (path, name) = (join(folder, &entry.name), entry.name.replace('\n', "␊"));
    let (size, time) = entry.details.unzip();
    let size = size.filter(|_| entry.kind == 'f').map(words::bytes);
    let time = time.map(|it| utc(it.saturating_mul(1000))[..16].replace('T', " "));
    let download = match entry.kind {
        'o' => Html::default(),
        _ => icon_button(
            DOWNLOAD,
            format!("Download {name}"),
            files.click(Input::Download(Some(path.clone()))),
        ),
    };
    let label = match entry.kind {
        'd' => {
            html! { <button type="button" class="entry" onclick={files.click(Input::Open(path))}>{icon(FOLDER)}{name}</button> }
        }
        _ => html! { <span class="entry">{icon(FILE)}{name}</span> },
    };
    html! {
        <tr>
            <td>{label}{text("small", "hint", if entry.link { "link" } else { "" })}</td>
            {text("td", "", size.unwrap_or_default())}
            {text("td", "wide", time.unwrap_or_default())}
            <td>{download}</td>
        </tr>
    }
}
