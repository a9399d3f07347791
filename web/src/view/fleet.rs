//! Telling clusters apart: their marks, and the list of them all.

use porthole_console::Message;
use porthole_console::account::ClusterToken;
use porthole_console::tools::Request;
use porthole_protocol::api::{ClusterInfo, Health};
use wasm_bindgen_futures::spawn_local;
use yew::prelude::*;

use super::login::ClusterProps;
use super::parts::{Dialog, text};
use super::{use_app, use_slice};
use crate::account::identify;
use crate::app::App;
use crate::route::Route;

/// A cluster's name, in its colour.
pub fn chip(cluster: &ClusterInfo) -> Html {
    html! { <small class="cluster-mark" data-color={cluster.color.clone()}>{cluster.title()}</small> }
}

/// The dialog that shows each cluster's identity and health.
#[component]
pub fn Clusters() -> Html {
    let (ui, clusters) = (use_app(), use_slice(|console| console.clusters.clone()));
    let rows = clusters
        .iter()
        .map(|cluster| html! { <Row cluster={cluster.clone()} /> });
    html! {
        <Dialog title="Clusters" onclose={ui.sets_overlay(None)}>
            <ul class="fleet">{for rows}</ul>
        </Dialog>
    }
}

/// Each asks for itself, so that one which is down holds no other up.
#[component]
fn Row(ClusterProps { cluster }: &ClusterProps) -> Html {
    let ui = use_app();
    let state = use_state(|| ("wait", "Checking…"));
    let asking = (ui.clone(), cluster.clone(), state.setter());
    use_effect_with((), |()| {
        let (ui, cluster, state) = asking;
        spawn_local(async move { state.set(health(&ui, &cluster).await) });
    });
    let own = cluster.clone();
    let slice = use_slice(move |console| {
        let shared = console.shared_token(&own).and(own.sign_in.as_ref());
        let who = match (console.account_of(&own.name), shared) {
            (Some(account), _) => account.name().to_owned(),
            (None, Some(sign_in)) => format!("Signs in with {}", sign_in.label),
            (None, None) => "Not signed in".into(),
        };
        (who, console.cluster() == Some(&own))
    });
    let (who, is_current) = (*slice).clone();
    let name = cluster.name.clone();
    let onclick = ui.on(move |app| {
        app.send(Message::SetOverlay(None));
        app.go(Route::start_of(&name));
    });
    html! {
        <li>
            <button type="button" {onclick} aria-current={is_current.then_some("true")}>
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
    let api = app.api_for(ClusterToken::anonymous(&cluster.name));
    let path = format!("api/clusters/{}/health", cluster.name);
    match api
        .request(&Request::get(path))
        .await
        .map(|reply| serde_json::from_str(&reply))
    {
        Ok(Ok(Health { reachable: true })) => {}
        Ok(_) => return ("bad", "Unreachable"),
        Err(_) => return ("done", "Not checked"),
    }
    match app.account_of(&cluster.name) {
        None => ("good", "Reachable"),
        Some(account) if identify(&account.api()).await.is_ok() => ("good", "Signed in"),
        Some(_) => ("bad", "Sign-in fails"),
    }
}
