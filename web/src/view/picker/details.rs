//! One pod in detail: its containers, how they last ended, and its events.

use std::rc::Rc;

use gloo_timers::future::TimeoutFuture;
use porthole_diagnosis::{Action, Diagnosis};
use porthole_protocol::failure::Failure;
use porthole_protocol::target::{Target, encode};
use serde_json::Value;
use yew::prelude::*;

use super::rows::{age, shell_link};
use crate::account::Account;
use crate::api::Api;
use crate::json::{self, items, parse};
use crate::pods::Pod;
use crate::view::diagnosis::DiagnosisView;
use crate::view::parts::{Dialog, text, until_cleanup, waiting};
use crate::view::{Ui, tools, use_ui};
use crate::words;

/// Events come without the pod changing.
const REFRESH_MS: u32 = 5000;
const MAX_EVENTS: usize = 50;

/// Each kind of container: its word, and its lists in the spec and the status.
const KINDS: [(&str, &str, &str); 3] = [
    ("", "containers", "containerStatuses"),
    ("init", "initContainers", "initContainerStatuses"),
    (
        "ephemeral",
        "ephemeralContainers",
        "ephemeralContainerStatuses",
    ),
];

#[derive(Clone, Properties, PartialEq)]
pub struct DetailsProps {
    pub account: Rc<Account>,
    pub name: String,
    /// The pod as the list has it, until it is deleted.
    pub pod: Option<Pod>,
    pub open: Callback<(Target, bool)>,
    pub onclose: Callback<()>,
}

enum Loaded {
    /// The pod, and its events or why there are none to show.
    Pod(Value, Result<Value, String>),
    Failed(Rc<Diagnosis>),
}

async fn load(api: &Api, target: &Target) -> Result<Loaded, Failure> {
    let pod = parse(api.get(&target.pod_path()).await?)?;
    let namespace = &target.namespace;
    let events = if api.may("list", "events", namespace, "").await {
        let path = format!(
            "/api/v1/namespaces/{}/events?limit=500&fieldSelector=involvedObject.uid%3D{}",
            encode(namespace),
            encode(&json::text(&pod["metadata"]["uid"]))
        );
        match api.get(&path).await.and_then(parse) {
            Ok(events) => Ok(events),
            Err(failure) => Err(api
                .diagnose(failure, Action::ListPods, target.clone())
                .await
                .summary),
        }
    } else {
        let lack = words::lack("list", "events", namespace);
        Err(format!("Unavailable: {lack}."))
    };
    Ok(Loaded::Pod(pod, events))
}

#[component]
pub fn Details(props: &DetailsProps) -> Html {
    let ui = use_ui();
    let loaded = use_state(|| None);
    let (api, show) = (props.account.api(), loaded.setter());
    let target = props.pod.as_ref().map(|pod| pod.target(&api.cluster, None));
    let version = props.pod.as_ref().map(|pod| pod.version.clone());
    use_effect_with(version, move |_| {
        until_cleanup(async move {
            let Some(target) = target else { return };
            loop {
                match load(&api, &target).await {
                    Ok(loaded) => show.set(Some(loaded)),
                    Err(failure) => {
                        let diagnosis = api.diagnose(failure, Action::ListPods, target).await;
                        return show.set(Some(Loaded::Failed(Rc::new(diagnosis))));
                    }
                }
                TimeoutFuture::new(REFRESH_MS).await;
            }
        })
    });
    let body = match (&props.pod, &*loaded) {
        (None, _) => text("p", "hint", "The pod has been deleted."),
        (_, None) => waiting("Reading the pod…"),
        (_, Some(Loaded::Failed(diagnosis))) => {
            html! { <DiagnosisView diagnosis={diagnosis.clone()} /> }
        }
        (Some(pod), Some(Loaded::Pod(object, events))) => {
            let labels: Vec<_> = pod
                .labels
                .iter()
                .map(|(key, value)| format!("{key}={value}"))
                .collect();
            let mut containers = Vec::new();
            for (kind, specs, statuses) in KINDS {
                for spec in items(&object["spec"][specs]) {
                    let status = items(&object["status"][statuses])
                        .iter()
                        .find(|status| status["name"] == spec["name"]);
                    containers.push(container(
                        &ui,
                        props,
                        pod,
                        kind,
                        spec,
                        status.unwrap_or(&Value::Null),
                    ));
                }
            }
            let unmet = items(&object["status"]["conditions"])
                .iter()
                .find(|condition| {
                    condition["status"] == "False" && condition["message"].is_string()
                });
            html! {
                <>
                    {facts(&[
                        ("Status", format!("{}, {} ready", pod.status, pod.ready)),
                        ("Reason", json::text(&object["status"]["message"])),
                        ("Held up by", unmet.map(|condition| json::text(&condition["message"])).unwrap_or_default()),
                        ("Age", age(&pod.created)),
                        ("Node", json::text(&object["spec"]["nodeName"])),
                        ("Address", json::text(&object["status"]["podIP"])),
                        ("Labels", labels.join("\n")),
                    ])}
                    {text("h3", "", "Containers")}
                    {for containers}
                    {text("h3", "", "Events")}
                    {events.as_ref().map_or_else(|why| text("p", "hint", why.clone()), event_list)}
                </>
            }
        }
    };
    html! { <Dialog title={props.name.clone()} class="drawer" onclose={props.onclose.clone()}><div class="stack">{body}</div></Dialog> }
}

/// Those of `facts` that are known.
fn facts(facts: &[(&'static str, String)]) -> Html {
    let known = facts.iter().filter(|(_, fact)| !fact.is_empty());
    let pairs =
        known.flat_map(|(name, fact)| [text("dt", "", *name), text("dd", "", fact.clone())]);
    html! { <dl class="facts">{for pairs}</dl> }
}

/// A container's state in words, with the runtime's message on a line below.
fn state(state: &Value) -> String {
    let (running, waiting, ended) = (&state["running"], &state["waiting"], &state["terminated"]);
    let ago = |time: &Value| time.as_str().map_or("some time".into(), age);
    let (words, message) = if running.is_object() {
        (
            format!("Running for {}", ago(&running["startedAt"])),
            &Value::Null,
        )
    } else if ended.is_object() {
        let (reason, code) = (ended["reason"].as_str(), json::text(&ended["exitCode"]));
        let words = format!(
            "{}, exit code {code}, {} ago",
            reason.unwrap_or("Ended"),
            ago(&ended["finishedAt"])
        );
        (words, &ended["message"])
    } else {
        (json::text(&waiting["reason"]), &waiting["message"])
    };
    format!("{words}\n{}", json::text(message)).trim().into()
}

fn container(
    ui: &Ui,
    props: &DetailsProps,
    pod: &Pod,
    kind: &'static str,
    spec: &Value,
    status: &Value,
) -> Html {
    let name = json::text(&spec["name"]);
    let target = pod.target(&props.account.cluster.name, Some(&name));
    html! {
        <section class="container" aria-label={format!("Container {name}")}>
            <div class="actions">
                {text("strong", "", name)}
                {text("span", "hint grow", kind)}
                if status["state"]["running"].is_object() {
                    {shell_link(&props.open, (target.clone(), pod.windows), "chip", "Shell".into())}
                }
                <span class="tools">{tools::buttons(ui, &target)}</span>
            </div>
            {facts(&[
                ("Image", json::text(&spec["image"])),
                ("State", state(&status["state"])),
                ("Restarts", json::text(&status["restartCount"])),
                ("Last ended", state(&status["lastState"])),
            ])}
        </section>
    }
}

/// The newest events, newest first.
fn event_list(list: &Value) -> Html {
    let mut events: Vec<(&str, &Value)> = Vec::new();
    for event in items(&list["items"]) {
        let times = [
            &event["series"]["lastObservedTime"],
            &event["lastTimestamp"],
            &event["eventTime"],
            &event["metadata"]["creationTimestamp"],
        ];
        let time = times
            .into_iter()
            .find_map(Value::as_str)
            .unwrap_or_default();
        events.insert(
            events.partition_point(|(other, _)| *other > time),
            (time, event),
        );
    }
    if events.is_empty() {
        return text(
            "p",
            "hint",
            "None. A cluster usually keeps events for an hour.",
        );
    }
    let item = |(time, event): (&str, &Value)| {
        let class = if event["type"] == "Warning" {
            "state bad"
        } else {
            "state"
        };
        let times = match event["series"]["count"]
            .as_u64()
            .or(event["count"].as_u64())
        {
            Some(count @ 2..) => format!(", {count} times"),
            _ => String::new(),
        };
        html! {
            <li>
                {text("strong", class, json::text(&event["reason"]))}
                {text("span", "hint", format!(" {} ago{times}", age(time)))}
                {text("p", "", json::text(&event["message"]))}
            </li>
        }
    };
    html! { <ul class="events">{for events.into_iter().take(MAX_EVENTS).map(item)}</ul> }
}
