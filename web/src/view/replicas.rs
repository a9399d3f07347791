//! The page that finds a workload's pods, and gives way to a grid of shells in them.

use porthole_console::tools::pods::replicas::Replicas;
use yew::prelude::*;

use super::diagnosis::DiagnosisView;
use super::later::{View, later};
use super::parts::{button, text, waiting};
use super::ready::why_link;
use super::tool::{ToolKind, ToolProps, use_tool};

pub const TOOL: ToolKind = ToolKind {
    name: "replicas",
    title: "Replicas",
    view: |props| later(View::Replicas(props)),
};

#[component]
pub fn ReplicasPage(props: &ToolProps) -> Html {
    let search = use_tool(
        &props.context,
        props.shown,
        props.page.clone(),
        Replicas::new,
    );
    let again = button("primary", "Try again", search.click(()));
    let why = (search.state().worst.as_ref()).map(|it| why_link(&props.page.cluster, it));
    let body = match search.state().problem.clone() {
        None => waiting("Finding the replicas…"),
        Some(Ok(words)) => {
            html! { <div class="card empty">{text("p", "", words)}{why}{again}</div> }
        }
        Some(Err(diagnosis)) => {
            html! { <div class="card"><DiagnosisView {diagnosis}>{again}</DiagnosisView></div> }
        }
    };
    html! { <div class="page">{text("h1", "unseen", "Replicas")}{body}</div> }
}
