//! The link that opens a shell in a ready pod of a workload or a label
//! selector, and so still works after a rollout.

use std::rc::Rc;

use gloo_timers::future::TimeoutFuture;
use porthole_console::Message;
use porthole_diagnosis::{Action, Diagnosis};
use porthole_protocol::target::{Target, is_name};
use yew::prelude::*;

use super::diagnosis::diagnosis_card;
use super::parts::{text, until_cleanup, waiting};
use super::tools::{Tool, ToolProps};
use super::use_ui;
use crate::pods::{self, Pod};
use crate::route::Route;
use crate::{host, words};

pub const TOOL: Tool = Tool {
    name: "ready",
    title: "Ready pod",
    glyph: None,
    view: |props| html! { <Ready ..props /> },
};

const RETRY_MS: u64 = 3000;

enum Search {
    Looking,
    /// This many pods fit, and none is ready.
    NoneReady(usize),
    Failed(Rc<Diagnosis>),
}

/// The kind and name in `deployment/web`. A selector can hold a slash too, but
/// only after a domain.
fn workload(wanted: &str) -> Option<(&str, &str)> {
    let (kind, name) = wanted.split_once('/')?;
    let kind = match kind {
        "deploy" => "deployment",
        "sts" => "statefulset",
        "ds" => "daemonset",
        kind => kind,
    };
    (kind.chars().all(|c| c.is_ascii_alphabetic()) && is_name(name)).then_some((kind, name))
}

#[component]
fn Ready(
    ToolProps {
        account,
        page,
        shown,
    }: &ToolProps,
) -> Html {
    let ui = use_ui();
    let search = use_state(|| Search::Looking);
    let wanted = page.arguments.join("/");
    let (api, own, show, sought) = (account.api(), page.clone(), search.setter(), wanted.clone());
    use_effect_with((*shown, api.token.clone()), move |(shown, _)| {
        let shown = *shown;
        until_cleanup(async move {
            if !shown {
                return;
            }
            let workload = workload(&sought);
            let selector = if workload.is_some() { "" } else { &sought };
            let fits = |pod: &Pod| match (workload, &pod.workload) {
                (Some((kind, name)), Some(own)) => {
                    own.0.eq_ignore_ascii_case(kind) && own.1 == name
                }
                (wanted, _) => wanted.is_none(),
            };
            loop {
                let (mut count, mut found, began) = (0, None, host::now_ms());
                let take = &mut |page: Vec<Pod>| {
                    found = page
                        .into_iter()
                        .filter(fits)
                        .inspect(|_| count += 1)
                        .find(|pod| pod.is_ready);
                    found.is_none()
                };
                if let Err(failure) = pods::list(&api, Some(&own.namespace), selector, take).await {
                    let target = Target {
                        pod: String::new(),
                        container: None,
                        ..own.target()
                    };
                    let diagnosis = api.diagnose(failure, Action::ListPods, target).await;
                    return show.set(Search::Failed(Rc::new(diagnosis)));
                }
                if let Some(pod) = found {
                    let container = ui.host.embedder.as_ref().and_then(|it| it.container());
                    let target = pod.target(&own.cluster, container.as_deref());
                    return ui.send(Message::OpenInPlaceOf(own, target));
                }
                show.set(Search::NoneReady(count));
                let spent = host::now_ms().saturating_sub(began).min(60_000);
                TimeoutFuture::new(RETRY_MS.max(3 * spent) as u32).await;
            }
        })
    });
    let body = match &*search {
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
            html! { <div class="card empty" role="status">{text("h2", "", "No pod is ready")}{text("p", "hint", words)}<a href={list.href()}>{"See the pods"}</a></div> }
        }
    };
    html! { <div class="page">{text("h1", "unseen", format!("A ready pod of {wanted}"))}{body}</div> }
}

#[cfg(test)]
mod tests {
    use super::workload;

    #[test]
    fn a_selector_with_a_slash_is_not_a_workload() {
        assert_eq!(workload("deploy/web"), Some(("deployment", "web")));
        for selector in ["app=web", "a.io/name", "a.io/name=web", "app,a/b"] {
            assert_eq!(workload(selector), None, "{selector}");
        }
    }
}
