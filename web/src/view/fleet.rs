//! Telling clusters apart: their marks, and the list of them all.

use porthole_protocol::api::ClusterInfo;
use wasm_bindgen_futures::spawn_local;
use yew::prelude::*;

use super::login::ClusterProps;
use super::parts::{Dialog, text};
use super::{Ui, use_ui};
use crate::account::identify;
use crate::app::App;
use crate::route::Route;

/// A cluster's name, in its colour.
pub fn chip(cluster: &ClusterInfo) -> Html {
    html! { <small class="cluster-mark" data-color={cluster.color.clone()}>{cluster.title()}</small> }
}

/// The chip for a tab of the cluster called `name`, where it could be mistaken
/// or has a colour.
pub fn mark(ui: &Ui, name: &str) -> Html {
    let is_needed = |cluster: &ClusterInfo| cluster.color.is_some() || ui.accounts().len() > 1;
    let cluster = ui
        .clusters
        .iter()
        .find(|cluster| cluster.name == name && is_needed(cluster));
    cluster.map(chip).unwrap_or_default()
}

/// The dialog that shows each cluster's identity and health.
#[component]
pub fn Clusters() -> Html {
    let ui = use_ui();
    let rows = ui
        .clusters
        .iter()
        .map(|cluster| html! { <Row cluster={cluster.clone()} /> });
    html! {
        <Dialog title="Clusters" onclose={ui.on(|app| app.set_overlay(None))}>
            <ul class="fleet">{for rows}</ul>
        </Dialog>
    }
}

/// Each asks for itself, so that one which is down holds no other up.
#[component]
fn Row(ClusterProps { cluster }: &ClusterProps) -> Html {
    let ui = use_ui();
    let state = use_state(|| ("wait", "Checking…"));
    let asking = (ui.clone(), cluster.clone(), state.setter());
    use_effect_with((), |()| {
        let (ui, cluster, state) = asking;
        spawn_local(async move { state.set(health(&ui, &cluster).await) });
    });
    let who = match (
        ui.account_of(&cluster.name),
        ui.grant(cluster).and(cluster.sign_in.as_ref()),
    ) {
        (Some(account), _) => account.name(),
        (None, Some(sign_in)) => format!("Signs in with {}", sign_in.label),
        (None, None) => "Not signed in".into(),
    };
    let name = cluster.name.clone();
    let onclick = ui.on(move |app| {
        app.set_overlay(None);
        app.go(Route::start_of(&name));
    });
    html! {
        <li>
            <button type="button" {onclick} aria-current={(ui.cluster() == Some(cluster)).then_some("true")}>
                {chip(cluster)}
                <span class={classes!("state", state.0)}>{state.1}</span>
                {text("span", "who", who)}
            </button>
        </li>
    }
}

/// The class of a cluster's dot, and a few words.
async fn health(app: &App, cluster: &ClusterInfo) -> (&'static str, &'static str) {
    if cluster.problem.is_some() {
        return ("bad", "Misconfigured");
    }
    if !app.gateway {
        return ("done", "Not checked");
    }
    let path = format!("api/clusters/{}/health", cluster.name);
    match app.anonymous(cluster).get(&path).await {
        Ok(reply) if reply.contains("true") => {}
        Ok(_) => return ("bad", "Unreachable"),
        Err(_) => return ("done", "Not checked"),
    }
    match app.account_of(&cluster.name) {
        None => ("good", "Reachable"),
        Some(account) if identify(&account.api()).await.is_ok() => ("good", "Signed in"),
        Some(_) => ("bad", "Sign-in fails"),
    }
}
