//! The link that opens a shell in a ready pod of a workload or a label
//! selector, and so still works after a rollout.

use porthole_console::tools::pods::PodSummary;
use porthole_console::tools::pods::ready::{Ready, Search};
use yew::prelude::*;

use super::diagnosis::diagnosis_card;
use super::later::{View, later};
use super::parts::{text, waiting};
use super::tool::{ToolKind, ToolProps, use_tool};
use crate::route::{POD_TOOL, Route, ToolRoute};
use crate::words;

pub const TOOL: ToolKind = ToolKind {
    name: "ready",
    title: "Ready pod",
    view: |props| later(View::Ready(props)),
};

#[component]
pub fn ReadyPage(props: &ToolProps) -> Html {
    let (context, page) = (&props.context, &props.page);
    let ready = use_tool(context, props.shown, page.clone(), |page| {
        let embedder = context.api.host.embedder.as_ref();
        Ready::new(page, embedder.and_then(|it| it.container()))
    });
    let Ready {
        wanted,
        search,
        worst,
        ..
    } = &*ready.state();
    let body = match search {
        Search::Looking => waiting("Looking for a ready pod…"),
        Search::Failed(diagnosis) => diagnosis_card(diagnosis.clone()),
        Search::NoneReady(count) => {
            let list = Route::Pods {
                cluster: page.cluster.clone(),
                namespace: Some(page.namespace.clone()),
            };
            let words = format!(
                "{} has {} in {}. A shell opens when one is ready.",
                wanted,
                words::count(*count, "pod"),
                page.namespace
            );
            html! { <div class="card empty" role="status">{text("h2", "", "No pod is ready")}{text("p", "hint", words)}{worst.as_ref().map(|it| why_link(&page.cluster, it))}<a href={list.href()}>{"See the pods"}</a></div> }
        }
    };
    html! { <div class="page">{text("h1", "unseen", format!("A ready pod of {wanted}"))}{body}</div> }
}

/// A pod's state, and the way to its overview.
pub fn why_link(cluster: &str, pod: &PodSummary) -> Html {
    let href = Route::Tool(ToolRoute::of(POD_TOOL, pod.target(cluster, None))).href();
    html! { <p>{format!("{}: {}. ", pod.name, pod.status)}<a {href}>{"See why"}</a></p> }
}
