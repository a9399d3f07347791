//! One pod in detail: its containers, how they last ended, and its events.

use std::rc::Rc;

use porthole_console::tools::pods::PodSummary;
use porthole_console::tools::pods::details::{Details, Input, Loaded, PodEvent};
use porthole_console::tools::pods::picker::{self, Picker};
use porthole_protocol::pod::{Container, State};
use porthole_protocol::target::Target;
use yew::prelude::*;

use super::rows::{age, shell_link};
use crate::jobs::ToolContext;
use crate::view::diagnosis::DiagnosisView;
use crate::view::parts::{Dialog, text, waiting};
use crate::view::tool::{ToolStore, use_tool};
use crate::view::tools;

#[derive(Clone, Properties, PartialEq)]
pub struct DetailsProps {
    pub context: ToolContext,
    pub picker: Rc<ToolStore<Picker>>,
    pub name: String,
    /// The pod as the list has it, until it is deleted.
    pub pod: Option<PodSummary>,
}

#[component]
pub fn DetailsDialog(props: &DetailsProps) -> Html {
    let details = use_tool(&props.context, true, props.name.clone(), |name| {
        Details::new(Target {
            pod: name.clone(),
            ..props.picker.state().feed.place.clone()
        })
    });
    let version = props.pod.as_ref().map(|pod| pod.version.clone());
    use_effect_with((details.clone(), version), |(details, version)| {
        details.send(version.as_ref().map_or(Input::Deleted, |_| Input::Changed));
    });
    let body = match (&props.pod, &details.state().loaded) {
        (None, _) => text("p", "hint", "The pod has been deleted."),
        (_, None) => waiting("Reading the pod…"),
        (_, Some(Err(diagnosis))) => html! { <DiagnosisView diagnosis={diagnosis.clone()} /> },
        (Some(listed), Some(Ok(loaded))) => body(props, listed, loaded),
    };
    let onclose = props.picker.on(|()| picker::Input::Detail(None));
    html! { <Dialog title={props.name.clone()} class="drawer" {onclose}><div class="stack">{body}</div></Dialog> }
}

fn body(props: &DetailsProps, listed: &PodSummary, loaded: &Loaded) -> Html {
    let pod = &loaded.pod;
    let labels = listed.labels.iter();
    let labels: Vec<_> = labels.map(|(key, it)| format!("{key}={it}")).collect();
    let events = match &loaded.events {
        Ok(none) if none.is_empty() => {
            let words = "None. A cluster usually keeps events for an hour.";
            text("p", "hint", words)
        }
        Ok(events) => html! { <ul class="events">{for events.iter().map(event)}</ul> },
        Err(why) => text("p", "hint", why.clone()),
    };
    html! {
        <>
            {facts(&[
                ("Status", format!("{}, {} ready", listed.status, listed.ready)),
                ("Reason", pod.status.message.clone().unwrap_or_default()),
                ("Held up by", loaded.held_up_by().unwrap_or_default().into()),
                ("Age", age(&listed.created)),
                ("Node", pod.spec.node_name.clone().unwrap_or_default()),
                ("Address", pod.status.pod_ip.clone().unwrap_or_default()),
                ("Labels", labels.join("\n")),
            ])}
            {text("h3", "", "Containers")}
            {for pod.containers().map(|each| container(props, listed, loaded, each))}
            {text("h3", "", "Events")}
            {events}
        </>
    }
}

/// Those of `facts` that are known.
fn facts(facts: &[(&'static str, String)]) -> Html {
    let known = facts.iter().filter(|(_, fact)| !fact.is_empty());
    let pairs =
        known.flat_map(|(name, fact)| [text("dt", "", *name), text("dd", "", fact.clone())]);
    html! { <dl class="facts">{for pairs}</dl> }
}

/// A container's state in words, with the runtime's message on a line below.
fn state(state: &State) -> String {
    let ago = |time: &Option<String>| time.as_deref().map_or("some time".into(), age);
    let (words, stage) = match (&state.running, &state.terminated, &state.waiting) {
        (Some(running), ..) => return format!("Running for {}", ago(&running.started_at)),
        (_, Some(end), _) => {
            let (reason, code) = (end.reason.as_deref().unwrap_or("Ended"), end.exit_code);
            let ago = ago(&end.finished_at);
            (format!("{reason}, exit code {code}, {ago} ago"), end)
        }
        (.., Some(waiting)) => (waiting.reason.clone().unwrap_or_default(), waiting),
        _ => return String::new(),
    };
    let message = stage.message.as_deref().unwrap_or_default();
    format!("{words}\n{message}").trim().into()
}

fn container(props: &DetailsProps, listed: &PodSummary, loaded: &Loaded, spec: &Container) -> Html {
    let (name, status) = (&spec.name, loaded.pod.status_of(&spec.name));
    let target = listed.target(&props.context.cluster.name, Some(name));
    let of_status = status.map(|it| {
        let restarts = it.restart_count.to_string();
        [state(&it.state), restarts, state(&it.last_state)]
    });
    let [now, restarts, last] = of_status.unwrap_or_default();
    html! {
        <section class="container" aria-label={format!("Container {name}")}>
            <div class="actions">
                {text("strong", "", name.clone())}
                {text("span", "hint grow", loaded.role(name).unwrap_or_default())}
                if status.is_some_and(|it| it.state.running.is_some()) {
                    {shell_link(&props.picker, (target.clone(), listed.windows), "chip", "Shell".into())}
                }
                <span class="tools">{tools::buttons(&props.context, &target)}</span>
            </div>
            {facts(&[("Image", spec.image.clone()), ("State", now), ("Restarts", restarts), ("Last ended", last)])}
        </section>
    }
}

fn event(event: &PodEvent) -> Html {
    let class = match event.is_warning() {
        true => "state bad",
        false => "state",
    };
    let times = match event.count() {
        count @ 2.. => format!(", {count} times"),
        _ => String::new(),
    };
    html! {
        <li>
            {text("strong", class, event.reason.clone())}
            {text("span", "hint", format!(" {} ago{times}", age(event.time())))}
            {text("p", "", event.message.clone())}
        </li>
    }
}
