//! The Files tool.

mod editor;
mod entries;

use js_sys::{Array, Reflect};
use porthole_console::tools::files::{Detour, Files, Input};
use porthole_protocol::operation::{Change, Stop};
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlElement};
use yew::prelude::*;

use self::entries::Entries;
use super::dropped::use_drop;
use super::later::{View, later};
use super::operation::{Stopped, containers};
use super::parts::{button, changed_value, property, submit, text, waiting};
use super::tool::{ToolKind, ToolProps, ToolStore, use_query, use_stake, use_tool};
use super::transfers::list;
use crate::route::{Query, Route};

pub const TOOL: ToolKind = ToolKind {
    name: "files",
    title: "Files",
    view: |props| later(View::Files(props)),
};

#[component]
pub fn FilesPage(props: &ToolProps) -> Html {
    let context = &props.context;
    let files = use_tool(context, props.shown, props.page.clone(), Files::new);
    let (host, route) = (context.api.host.clone(), Route::Tool(props.page.clone()));
    let linked = files.on(move |query: Query| {
        let (console, id) = (host.state(), query.get("shell").parse().ok());
        let pane = id.and_then(|id| console.workspace.pane(id));
        Input::Linked(query, pane.and_then(|it| it.spec.mark.clone()))
    });
    use_query(route.clone(), linked.clone());
    // Another sign-in starts the tool afresh, at the same link.
    let host = context.api.host.clone();
    use_effect_with(files.clone(), move |_| {
        let query = host.state().query_of(&route);
        linked.emit(query);
    });
    let stake = files.state().at_stake();
    use_stake(&props.page, stake);
    let upload = files.on_files(Input::Upload);
    let zone = use_drop(context, upload.clone());
    let (pickers, name_field) = ([use_node_ref(), use_node_ref()], use_node_ref());
    let picked = upload.reform(|event: Event| {
        let input = property(&event, "target");
        let files = Array::from(&property(&input, "files"));
        // Or choosing the same file again would be no change.
        Reflect::set(&input, &"value".into(), &"".into()).ok();
        files.iter().map(JsCast::unchecked_into).collect()
    });

    let state = files.state();
    // A modal dialog in a hidden tab would freeze the page.
    let proposal = state.proposal.as_ref().filter(|_| props.shown);
    let field = name_field.clone();
    use_effect_with(proposal.map(|it| it.name.clone()), move |name| {
        name.as_ref().inspect(|it| entries::offer_name(&field, it));
    });
    let may_focus = context.api.host.may_focus();
    let (list_box, has_keyboard) = (use_node_ref(), use_mut_ref(|| may_focus));
    let (held, kept) = (list_box.clone(), has_keyboard.clone());
    // The row that had the keyboard may be gone, or nothing in the page have it yet.
    use_effect_with((state.listing.clone(), state.is_file()), move |_| {
        let document = crate::host::window().document();
        let is_lost = document.is_some_and(|it| it.active_element() == it.body().map(Into::into));
        let around = if is_lost {
            ".tile.current"
        } else {
            ".scroller:focus"
        };
        let list = held.cast::<HtmlElement>().filter(|_| *kept.borrow());
        list.filter(|it| it.closest(around).is_ok_and(|it| it.is_some()))
            .map(|it| it.focus());
    });

    let trouble = |stop: Option<&Stop>, retry| {
        let stopped = Stopped {
            target: state.target.clone(),
            retry,
            tool: Some(TOOL.name),
            ..Stopped::default()
        };
        stop.map(|it| stopped.view(context, it)).unwrap_or_default()
    };
    let failed = |stop| {
        html! { <div class="page stack">{detour(&files)}<div>{trouble(Some(stop), Some(files.click(Input::Refresh)))}</div></div> }
    };
    let body = match (state.document(), &state.stop, &state.listing) {
        (Some(it), ..) if it.original.is_some() => {
            editor::view(&files, it, trouble(it.stop.as_ref(), None))
        }
        (Some(it), ..) => (it.stop.as_ref()).map_or_else(|| waiting("Reading the file…"), failed),
        (_, Some(stop), _) => failed(stop),
        (_, _, None) => waiting("Reading the folder…"),
        (_, _, Some(it)) if it.entries.is_empty() => text("p", "empty", "This folder is empty."),
        (_, _, Some(listing)) => {
            html! { <Entries files={files.clone()} listing={listing.clone()} loading={state.loading} /> }
        }
    };
    let (target, go) = (&state.target, files.clone());
    let chosen = target.container.as_deref().unwrap_or_default();
    let place = format!("{} / {} / {chosen}", target.namespace, target.pod);
    let place = place.trim_end_matches([' ', '/']);
    let question = proposal.map(|it| {
        let trouble = trouble(it.stop.as_ref(), None);
        entries::question(&files, it, &name_field, place, trouble)
    });
    let choose = |label, picker: &NodeRef| {
        let picker = picker.clone();
        let onclick = move |_| drop(picker.cast::<HtmlElement>().inspect(|it| it.click()));
        html! { <button type="button" disabled={state.upload_folder().is_none()} {onclick}>{label}</button> }
    };
    let shown = state.document().map(|it| &it.path);
    let unsaved = (state.documents.iter()).filter(|it| it.is_edited() && Some(&it.path) != shown);
    let unsaved: Html = unsaved.map(|it| html! {
        <p class="banner warn">{format!("{} has edits that are not saved.", it.path)}{button("quiet", "Open it", files.click(Input::OpenFile(it.path.clone())))}</p>
    }).collect();
    let through = match &state.detour {
        Detour::Through { container, .. } => format!(
            "{chosen} has no shell, so its files are reached through the debug container {container}."
        ),
        _ => String::new(),
    };
    let (store, keyed, noted) = (files.clone(), list_box.clone(), has_keyboard.clone());
    let onkeydown = move |event: KeyboardEvent| {
        let list = keyed.cast::<Element>().filter(|_| !store.state().is_file());
        match list {
            Some(_) if event.key() == "Backspace" => store.send(Input::Parent),
            Some(list) => drop(entries::take_key(&list, &event)),
            None => {}
        }
    };
    let into_list = list_box.clone();
    let leave_field = move |event: KeyboardEvent| {
        into_list
            .cast::<Element>()
            .and_then(|list| entries::take_key(&list, &event));
    };
    html! {
        <div ref={zone} class="files" onfocusin={move |_| *noted.borrow_mut() = true}>
            {text("h1", "unseen", format!("Files of {place}"))}
            <form class="bar" onsubmit={submit(move || go.send(Input::Go))}>
                <button type="button" aria-label="Up to the parent folder" onclick={files.click(Input::Parent)}>{"Up"}</button>
                <input class="mono grow" aria-label="Path" spellcheck="false" autocapitalize="off" value={state.path.clone()}
                    oninput={files.on(|event: InputEvent| Input::PathTyped(changed_value(&event)))} onkeydown={leave_field} />
                {button("", "Refresh", files.click(Input::Refresh))}
                {containers(&state.containers, chosen, files.on(Input::Container))}
                {button("", "Download", files.click(Input::Download(None)))}
                if !state.is_file() {
                    {choose("Upload…", &pickers[0])}
                    {choose("Upload a folder…", &pickers[1])}
                    <button type="button" disabled={state.stop.is_some() || state.loading} onclick={files.click(Input::Propose(String::new(), Change::MakeFolder))}>{"New folder…"}</button>
                }
            </form>
            <input ref={&pickers[0]} type="file" multiple=true hidden=true onchange={&picked} />
            <input ref={&pickers[1]} type="file" webkitdirectory=true hidden=true onchange={picked} />
            <p class="banner note" hidden={through.is_empty()}>{through.clone()}</p>
            <div>{unsaved}</div>
            {list(context, &state.transfers, files.on(Input::Transfer))}
            <div ref={list_box} class="contents" tabindex="-1" {onkeydown}>{body}</div>
            <div>{question}</div>
        </div>
    }
}

/// The way into a container that has no shell, while that is not open.
fn detour(files: &ToolStore<Files>) -> Html {
    let rest = match &files.state().detour {
        Detour::None | Detour::Looking | Detour::Through { .. } => return Html::default(),
        Detour::Starting => waiting("Starting a debug container…"),
        Detour::Closed(why) => text("p", "", format!("That is not possible here. {why}")),
        Detour::Offered(image) => html! {
            <>
                {text("p", "banner warn", format!("This adds one of {image}. It cannot be removed: it stays in the pod until the pod is deleted."))}
                <div class="actions">{button("primary", "Add a debug container", files.click(Input::AddDebugContainer))}</div>
            </>
        },
    };
    html! { <section class="card stack">{text("h2", "", "Reach these files through a debug container")}{rest}</section> }
}
