//! Telling clusters apart: their marks, and the list of them all.

use porthole_console::route::Route;
use porthole_console::state::ClusterCheck;
use porthole_console::{Console, Message};
use porthole_protocol::api::ClusterInfo;
use yew::prelude::*;

use super::pane_bars::dot_class;
use super::parts::{Dialog, text};
use super::{use_app, use_slice};

/// A cluster's name, in its colour.
pub fn chip(cluster: &ClusterInfo) -> Html {
    html! { <small class="cluster-mark" data-color={cluster.color.clone()}>{cluster.title()}</small> }
}

#[derive(PartialEq)]
struct Row {
    check: ClusterCheck,
    who: String,
    is_current: bool,
}

fn rows(console: &Console) -> Vec<Row> {
    let row = |check: &ClusterCheck| {
        let cluster = &check.cluster;
        let shared = console.shared_token(cluster).and(cluster.sign_in.as_ref());
        Row {
            check: check.clone(),
            who: match (console.account_of(&cluster.name), shared) {
                (Some(account), _) => account.name().to_owned(),
                (None, Some(sign_in)) => format!("Signs in with {}", sign_in.label),
                (None, None) => "Not signed in".into(),
            },
            is_current: console.cluster() == Some(cluster),
        }
    };
    console.cluster_checks.iter().map(row).collect()
}

/// The dialog that shows each cluster's identity and health.
#[component]
pub fn Clusters() -> Html {
    let (ui, rows) = (use_app(), use_slice(rows));
    let item = |Row {
                    check,
                    who,
                    is_current,
                }: &Row| {
        let route = Route::start_of(&check.cluster.name);
        let onclick = ui.on(move |app| {
            app.send(Message::SetOverlay(None));
            app.go(route.clone());
        });
        html! {
            <li>
                <button type="button" {onclick} aria-current={is_current.then_some("true")}>
                    {chip(&check.cluster)}
                    <span class={classes!("state", dot_class(check.dot))}>{check.words}</span>
                    {text("span", "who", who.clone())}
                </button>
            </li>
        }
    };
    html! {
        <Dialog title="Clusters" onclose={ui.sets_overlay(None)}>
            <ul class="fleet">{for rows.iter().map(item)}</ul>
        </Dialog>
    }
}
