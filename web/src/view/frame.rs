//! What surrounds every page: the top bar, banners and notices.

use std::rc::Rc;

use porthole_protocol::api::SignInKind;
use porthole_protocol::claims::service_account;
use yew::prelude::*;

use super::Ui;
use super::parts::{button, changed_value, glyph, icon, icon_button, text};
use crate::account::Account;
use crate::app::{App, Overlay, kind};
use crate::keys::Command;
use crate::route::Route;
use crate::{host, words};

/// How long before a token expires the page starts to say so, in seconds.
const EXPIRY_WARNING: i64 = 120;

pub fn top_bar(ui: &Ui) -> Html {
    html! {
        <div class="top" data-color={ui.cluster().and_then(|cluster| cluster.color.clone())}>
            <a class="brand" href={ui.pods_route().href()} aria-label="Porthole">{icon(glyph::LOGO)}{text("span", "wide", "Porthole")}</a>
            {cluster_choice(ui)}
            if ui.clusters.len() > 1 {
                {icon_button(glyph::CLUSTERS, "All clusters", ui.on(|app| app.set_overlay(Some(Overlay::Clusters))))}
            }
            <span class="grow" />
            if let Some(account) = ui.account() {
                {identity(ui, &account)}
                {super::recordings::button(ui, &account)}
                {icon_button(glyph::SEARCH, "Go to a pod or a command (Ctrl+Shift+K)", ui.on(|app| app.run(Command::Palette)))}
            }
            {icon_button(glyph::SETTINGS, "Settings", ui.on(|app| app.set_overlay(Some(Overlay::Settings))))}
            if ui.holds_tokens() && ui.host.embedder.is_none() {
                {icon_button(glyph::SIGN_OUT, "Sign out", ui.on(App::sign_out))}
            }
        </div>
    }
}

fn cluster_choice(ui: &Ui) -> Html {
    let current = ui.cluster().map(|cluster| cluster.name.clone());
    if let [only] = ui.clusters.as_slice() {
        let server = ui
            .account()
            .and_then(|account| account.api().server)
            .filter(|_| only.server.is_none());
        return text(
            "span",
            "cluster",
            server.unwrap_or_else(|| only.title().to_owned()),
        );
    }
    let options = ui.clusters.iter().map(|cluster| {
        let note = if cluster.problem.is_some() {
            " (broken)"
        } else {
            ""
        };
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

fn identity(ui: &Ui, account: &Rc<Account>) -> Html {
    let name = account.name();
    let short = service_account(&name).map_or(name.clone(), |(namespace, name)| {
        format!("{namespace}/{name}")
    });
    let source = account
        .cluster
        .sign_in
        .as_ref()
        .filter(|_| never_asks(ui, account));
    let expiry = match account.expires().map(|at| at - host::now()) {
        _ if ui.host.embedder.is_some() => "through this page".to_owned(),
        _ if source.is_some() => format!("through {}", source.map_or("", |source| &source.label)),
        None => "expiry unknown".to_owned(),
        Some(..=0) => "token expired".to_owned(),
        Some(left) => format!("expires in {}", words::span(left)),
    };
    let verb = ui.host.embedder.as_ref().map_or("paste", |_| "get");
    let doubt = if account.user.is_some() {
        ""
    } else {
        "unverified · "
    };
    html! {
        <button type="button" class="identity" title={format!("{name}. Click to {verb} a new token.")} onclick={renew(ui, account)}>
            {text("strong", "", short)}{text("small", "", format!("{doubt}{expiry}"))}
        </button>
    }
}

/// Whether the token of `account` goes on working with no help from the user.
fn never_asks(ui: &Ui, account: &Account) -> bool {
    let is_local = kind(&account.cluster) == Some(SignInKind::Local);
    let grant = ui.grant(&account.cluster);
    let is_renewed = is_local || grant.is_some_and(|grant| grant.renews_itself());
    ui.host.embedder.is_some() || (account.shared.get() && is_renewed)
}

/// A handler that asks for a new token for `account`.
fn renew(ui: &Ui, account: &Account) -> Callback<MouseEvent> {
    let cluster = account.cluster.name.clone();
    ui.on(move |app| match &app.host.embedder {
        Some(embedder) => embedder.renew(&cluster),
        None => app.set_overlay(Some(Overlay::Renew(cluster.clone()))),
    })
}

/// A button of the class `kind` that does so.
pub fn renew_button(kind: &'static str, ui: &Ui, account: &Account) -> Html {
    let label = match ui.host.embedder {
        Some(_) => "Get a new token",
        None => "Paste a new token",
    };
    button(kind, label, renew(ui, account))
}

pub fn banners(ui: &Ui) -> Html {
    let notice = ui.cluster().and_then(|cluster| cluster.notice.clone());
    let warnings = ui.accounts().into_iter().filter_map(|account| {
        let place = if ui.clusters.len() > 1 {
            format!("{}: ", account.cluster.title())
        } else {
            String::new()
        };
        let (cluster, shared) = (account.cluster.clone(), account.shared.get());
        let lapsed = shared && ui.grant(&cluster).is_some_and(|grant| grant.lapsed);
        let words = token_warning(&account, never_asks(ui, &account)).or_else(|| {
            lapsed.then(|| "Your sign-in has expired. Your shells keep running.".into())
        })?;
        let mend = match kind(&cluster).filter(|_| shared) {
            Some(SignInKind::Provider | SignInKind::Proxy) => button(
                "small",
                "Sign in again",
                ui.on(move |app| app.visit_provider(&cluster)),
            ),
            Some(SignInKind::Local) => button("small", "Sign in again", renew(ui, &account)),
            _ => renew_button("small", ui, &account),
        };
        Some(html! {
            <div class="banner warn" role="alert">
                {text("span", "", place + &words)}
                {mend}
            </div>
        })
    });
    html! {
        <>
            if let Some(notice) = notice {
                {text("p", "banner note", notice)}
            }
            if ui.host.shares_origin() {
                {text("p", "banner warn", "Every app behind this API server’s proxy shares this page’s origin, and can reach into it. Open no other while you are signed in. Your token is kept in memory only, so a reload signs you out.")}
            }
            {for warnings}
        </>
    }
}

fn token_warning(account: &Account, renews_itself: bool) -> Option<String> {
    let left = |until: i64| words::span(until - host::now());
    let state = account.link.as_ref().map(|link| link.state());
    let locked_until = state.as_ref().and_then(|state| state.locked_until);
    if let Some(until) = locked_until.filter(|until| *until > host::now()) {
        return Some(format!(
            "Your token is no longer accepted. Your shells are locked, and keep running for {}.",
            left(until)
        ));
    }
    if account.is_rejected() {
        return Some("Your token is no longer accepted.".into());
    }
    let announced = state.is_some_and(|state| state.expires.is_some());
    match account.expires()? {
        at if at <= host::now() => Some("Your token has expired.".into()),
        _ if renews_itself => None,
        at if announced || at - host::now() <= EXPIRY_WARNING => {
            Some(format!("Your token expires in {}.", left(at)))
        }
        _ => None,
    }
}

pub fn notices(ui: &Ui) -> Html {
    let notices = ui.host.notices.borrow().clone().into_iter().map(|notice| {
        let dismissed = notice.clone();
        let dismiss = ui.on(move |app| {
            app.host.notices.borrow_mut().retain(|other| *other != dismissed);
            app.host.changed();
        });
        html! { <div class="notice" role="alert">{text("span", "", notice)}{icon_button(glyph::CLOSE, "Dismiss", dismiss)}</div> }
    });
    html! { <div class="notices" role={if ui.host.embedder.is_some() { "group" } else { "complementary" }} aria-label="Notices">{for notices}</div> }
}
