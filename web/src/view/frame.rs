//! What surrounds every page: the top bar, banners and notices.

use std::rc::Rc;

use porthole_console::account::AccountState;
use porthole_console::keys::Command;
use porthole_console::message::SignInMessage;
use porthole_console::route::Route;
use porthole_console::state::{Overlay, Remedy, TokenWarning};
use porthole_console::{Console, Message};
use porthole_protocol::api::ClusterInfo;
use yew::prelude::*;

use super::parts::{button, changed_value, glyph, icon, icon_button, text};
use super::{Ui, use_app, use_slice};
use crate::account::Account;

#[derive(PartialEq)]
struct Top {
    clusters: Vec<Rc<ClusterInfo>>,
    cluster: Option<Rc<ClusterInfo>>,
    pods: Route,
    identity: Option<Identity>,
    holds_tokens: bool,
}

#[derive(PartialEq)]
struct Identity {
    name: String,
    note: String,
    namespace: String,
    /// In direct mode, the address that was signed in to.
    server: Option<String>,
}

impl Top {
    fn of(console: &Console) -> Self {
        let identity = |account: &AccountState| Identity {
            name: account.name().into(),
            note: console.token_note(account),
            namespace: console.namespace(account),
            server: account.token().server.clone(),
        };
        Self {
            clusters: console.clusters.clone(),
            cluster: console.cluster().cloned(),
            pods: console.pods_route(),
            identity: console.account().map(identity),
            holds_tokens: console.holds_tokens(),
        }
    }
}

#[component]
pub fn TopBar() -> Html {
    let (ui, top) = (use_app(), use_slice(Top::of));
    let signed_in = top.cluster.as_ref().zip(top.identity.as_ref());
    html! {
        <div class="top" data-color={top.cluster.as_ref().and_then(|cluster| cluster.color.clone())}>
            <a class="brand" href={top.pods.href()} aria-label="Porthole">{icon(glyph::LOGO)}{text("span", "wide", "Porthole")}</a>
            {cluster_choice(&ui, &top)}
            <span class="grow" />
            {signed_in.map(|(cluster, identity)| identity_button(&ui, cluster, identity))}
            <div class="tools">
                if let Some((cluster, identity)) = signed_in {
                    <button type="button" class="quiet" title="A pod or a command (Ctrl+Shift+K)" onclick={ui.sends(Message::Run(Command::Palette))}>{"Go to…"}</button>
                    {super::script_page::buttons(&ui, cluster, &identity.namespace)}
                }
                if top.clusters.len() > 1 {
                    {button("quiet", "All clusters", ui.sets_overlay(Some(Overlay::Clusters)))}
                }
                {button("quiet", "Settings", ui.sets_overlay(Some(Overlay::Settings)))}
                if top.holds_tokens && ui.host.embedder.is_none() {
                    {button("quiet", "Sign out", ui.sends(Message::SignOut))}
                }
            </div>
        </div>
    }
}

fn cluster_choice(ui: &Ui, top: &Top) -> Html {
    let current = top.cluster.as_ref().map(|cluster| cluster.name.clone());
    if let [only] = top.clusters.as_slice() {
        let server = top.identity.as_ref().and_then(|it| it.server.as_deref());
        let typed = server.filter(|_| only.server.is_none());
        return text("span", "cluster", typed.unwrap_or(only.title()).to_owned());
    }
    let options = top.clusters.iter().map(|cluster| {
        let note = cluster.problem.as_ref().map_or("", |_| " (broken)");
        let selected = current.as_ref() == Some(&cluster.name);
        html! { <option value={cluster.name.clone()} {selected}>{cluster.title()}{note}</option> }
    });
    let app = ui.clone();
    let onchange = move |event| app.go(Route::start_of(&changed_value(&event)));
    // The key makes a new select, since `selected` is only a default.
    html! {
        <select key={current.clone().unwrap_or_default()} class="cluster" aria-label="Cluster" {onchange}>
            if current.is_none() {
                <option selected=true disabled=true>{"Choose a cluster"}</option>
            }
            {for options}
        </select>
    }
}

fn identity_button(ui: &Ui, cluster: &ClusterInfo, Identity { name, note, .. }: &Identity) -> Html {
    let short = porthole_console::words::user(name);
    let verb = ui.host.embedder.as_ref().map_or("paste", |_| "get");
    let onclick = ui.signs_in(&cluster.name, SignInMessage::Renew);
    html! {
        <button type="button" class="identity" title={format!("{name}. Click to {verb} a new token.")} {onclick}>
            {text("strong", "", short)}{text("small", "", note.clone())}
        </button>
    }
}

fn renew_label(ui: &Ui) -> &'static str {
    match ui.host.embedder {
        Some(_) => "Get a new token",
        None => "Paste a new token",
    }
}

/// A button of the class `kind` that asks for a new token for `account`.
pub fn renew_button(kind: &'static str, ui: &Ui, account: &Account) -> Html {
    let renew = ui.signs_in(&account.cluster.name, SignInMessage::Renew);
    button(kind, renew_label(ui), renew)
}

#[component]
pub fn Banners() -> Html {
    let ui = use_app();
    let slice = use_slice(|console| {
        let notice = console.cluster().and_then(|cluster| cluster.notice.clone());
        (notice, console.shares_origin(), console.token_warnings())
    });
    let (notice, shares_origin, warnings) = &*slice;
    let reason = use_slice(|console| {
        let account = console.account().filter(|_| !console.is_bare())?;
        console.reason_of(account.id).map(str::to_owned)
    });
    let banner = |warning: &TokenWarning| {
        let (label, message) = match warning.remedy {
            Remedy::VisitProvider => ("Sign in again", SignInMessage::VisitProvider),
            Remedy::OpenLink => ("Sign in again", SignInMessage::Renew),
            Remedy::GiveToken => (renew_label(&ui), SignInMessage::Renew),
        };
        html! {
            <div class="banner warn" role="alert">
                {text("span", "", warning.words.clone())}
                {button("small", label, ui.signs_in(&warning.cluster, message))}
            </div>
        }
    };
    html! {
        <>
            if let Some(notice) = notice {
                {text("p", "banner note", notice.clone())}
            }
            if let Some(reason) = &*reason {
                {super::reason::banner(&ui, reason)}
            }
            if *shares_origin {
                {text("p", "banner danger", "Every app behind this API server’s proxy shares this page’s origin, and can reach into it. Open no other while you are signed in. Your token is kept in memory only, so a reload signs you out.")}
            }
            {for warnings.iter().map(banner)}
            <super::login::UnfinishedSignOuts />
            <super::leftovers::Leftovers />
        </>
    }
}

#[component]
pub fn Notices() -> Html {
    let (ui, notices) = (use_app(), use_slice(|console| console.notices.clone()));
    let notices = notices.iter().map(|notice| {
        let dismiss = ui.sends(Message::Dismiss(notice.clone()));
        html! { <div class="notice" role="alert">{text("span", "", notice.clone())}{icon_button(glyph::CLOSE, "Dismiss", dismiss)}</div> }
    });
    html! { <div class="notices" role={if ui.host.embedder.is_some() { "group" } else { "complementary" }} aria-label="Notices">{for notices}</div> }
}
