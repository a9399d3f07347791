//! The Files tool.

use js_sys::{Array, Reflect};
use porthole_protocol::operation::{self, Entry, Operation};
use porthole_protocol::target::Target;
use wasm_bindgen::JsCast;
use web_sys::HtmlElement;
use yew::prelude::*;

use super::dropped::use_drop;
use super::later::{View, later};
use super::operation::{Why, containers, opener, utc};
use super::parts::{bind, button, glyph, icon, icon_button, property, submit, text, waiting};
use super::tools::{Tool, ToolProps};
use super::transfers::{DOWNLOAD, list, use_transfers};
use super::use_ui;
use crate::operations::Task;
use crate::transfers::join;
use crate::words;

pub const TOOL: Tool = Tool {
    name: "files",
    title: "Files",
    glyph: Some(FOLDER),
    view: |props| later(View::Files(props)),
};

const FOLDER: &str = "M3 6h6l2 2h10v11H3z";
const FILE: &str = "M6 3h8l4 4v14H6zm8 0v4h4";

#[component]
pub fn Files(ToolProps { account, page, .. }: &ToolProps) -> Html {
    let (ui, transfers, picker) = (use_ui(), use_transfers(account), use_node_ref());
    let container = use_state(|| page.target().container);
    let choices = use_state(|| (Vec::new(), String::new()));
    // The folder that is asked for, and a count that makes each asking new.
    let (asked, typed) = (use_state(|| (String::new(), 0_u32)), use_state(String::new));
    let (listing, stop) = (use_state(|| None), use_state(|| None));
    let (task, loading) = (use_mut_ref(|| None), use_state(|| true));
    let target = Target {
        container: (*container).clone(),
        ..page.target()
    };
    let uploaded = transfers.uploaded.get();
    let setters = (
        choices.setter(),
        typed.setter(),
        listing.setter(),
        stop.setter(),
        loading.setter(),
    );
    let user = account.clone();
    use_effect_with(
        (
            target.clone(),
            (*asked).clone(),
            uploaded,
            account.api().token,
        ),
        move |(target, (path, _), ..)| {
            let (choices, typed, listing, stop, loading) = setters;
            loading.set(true);
            let report = move |event| match event {
                operation::Event::Containers(all, chosen) => choices.set((all, chosen)),
                operation::Event::Listing(path, entries, whole) => {
                    typed.set(path.clone());
                    listing.set(Some((path, entries, whole)));
                }
                operation::Event::End(end) => {
                    stop.set(end.err());
                    loading.set(false);
                }
                _ => {}
            };
            let started = Task::start(&user, target.clone(), Operation::List(path.clone()), report);
            task.replace(Some(started));
        },
    );

    let (ask, count) = (asked.setter(), asked.1);
    let open = Callback::from(move |path: String| ask.set((path, count + 1)));
    let (all, place) = (transfers.clone(), target.clone());
    let save = Callback::from(move |path: String| {
        all.add(path.clone(), place.clone(), Operation::Download(path), None);
    });
    let shown = listing.as_ref().filter(|_| stop.is_none());
    let folder = shown.map(|(path, ..)| path.clone());
    let (all, place, into) = (transfers.clone(), target.clone(), folder.clone());
    let upload = Callback::from(move |files| match &into {
        Some(folder) => all.upload(&place, folder, files),
        None => all
            .account
            .host
            .notify("Open the folder to upload to first.".into()),
    });
    let zone = use_drop(account, upload.clone());
    let picked = upload.reform(|event: Event| {
        let input = property(&event, "target");
        let files = Array::from(&property(&input, "files"));
        // Or choosing the same file again would be no change.
        Reflect::set(&input, &"value".into(), &"".into()).ok();
        files.iter().map(JsCast::unchecked_into).collect()
    });
    let chooser = picker.clone();
    let choose = move |_| drop(chooser.cast::<HtmlElement>().inspect(|it| it.click()));

    let again = with(&open, asked.0.clone());
    let body = match (&*stop, shown) {
        (Some(stop), _) => html! {
            <Why stop={stop.clone()} target={target.clone()} retry={Some(again.clone())} onpick={opener(&ui, "files")} />
        },
        (_, None) => waiting("Reading the folder…"),
        (_, Some((_, entries, _))) if entries.is_empty() => {
            text("p", "card empty", "This folder is empty.")
        }
        (_, Some((path, entries, whole))) => {
            let rows: Html = entries
                .iter()
                .map(|entry| row(path, entry, &open, &save))
                .collect();
            let cut = format!(
                "Only the first {} are listed. Type the path of any other.",
                entries.len()
            );
            html! {
                <>
                    <p class="banner warn" hidden={*whole}>{cut}</p>
                    <table class="entries" aria-busy={loading.to_string()}>
                        <thead><tr>{text("th", "", "Name")}{text("th", "", "Size")}{text("th", "wide", "Changed (UTC)")}<th>{text("span", "unseen", "Download")}</th></tr></thead>
                        <tbody>{rows}</tbody>
                    </table>
                </>
            }
        }
    };
    let parent = join(
        typed
            .trim_end_matches('/')
            .rsplit_once('/')
            .unwrap_or_default()
            .0,
        "",
    );
    let (go, path) = (open.clone(), (*typed).clone());
    let chosen = container.as_deref().unwrap_or(&choices.1);
    html! {
        <div ref={zone} class="page stack files">
            <div>
                {text("h1", "", "Files")}
                {text("p", "lead", format!("{} / {} / {chosen}", target.namespace, target.pod).trim_end_matches([' ', '/']).to_owned())}
            </div>
            <form class="actions" onsubmit={submit(move || go.emit(path.clone()))}>
                {icon_button(glyph::UP, "Parent folder", with(&open, parent))}
                <input class="mono grow" aria-label="Path" spellcheck="false" value={(*typed).clone()} oninput={bind(&typed)} />
                {icon_button(glyph::REFRESH, "Refresh", again)}
                {containers(&choices.0, chosen, container.setter())}
                {button("", "Download", with(&save, (*typed).clone()))}
                <button type="button" class="primary" disabled={folder.is_none()} onclick={choose}>{"Upload…"}</button>
            </form>
            <input ref={picker} type="file" multiple=true hidden=true onchange={picked} />
            {list(&transfers)}
            {body}
        </div>
    }
}

fn with(act: &Callback<String>, path: String) -> Callback<MouseEvent> {
    act.reform(move |_| path.clone())
}

fn row(folder: &str, entry: &Entry, open: &Callback<String>, save: &Callback<String>) -> Html {
    let (path, name) = (join(folder, &entry.name), entry.name.replace('\n', "␊"));
    let (size, time) = entry.details.unzip();
    let size = size.filter(|_| entry.kind == 'f').map(words::bytes);
    let time = time.map(|it| utc(it.saturating_mul(1000))[..16].replace('T', " "));
    let download = match entry.kind {
        'o' => Html::default(),
        _ => icon_button(
            DOWNLOAD,
            format!("Download {name}"),
            with(save, path.clone()),
        ),
    };
    let label = match entry.kind {
        'd' => {
            html! { <button type="button" class="entry" onclick={with(open, path.clone())}>{icon(FOLDER)}{name}</button> }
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
