//! A pod's page: what is wrong with it first, and then all else that is known.

mod container;

use porthole_console::time::seconds;
use porthole_console::tools::overview::{Cause, Input, LastWords, Overview, PodEvent};
use porthole_protocol::pod::Pod;
use porthole_protocol::target::Target;
use yew::prelude::*;

use super::diagnosis::DiagnosisView;
use super::later::{View, later};
use super::logs::styled;
use super::parts::{property, snippet, text, waiting};
use super::tool::{ToolKind, ToolProps, ToolStore, use_tool};
use super::{tools, use_app};
use crate::jobs::ToolContext;
use crate::route::{POD_TOOL, Query, Route, ToolRoute};
use crate::{host, words};

pub const TOOL: ToolKind = ToolKind {
    name: POD_TOOL,
    title: "Overview",
    view: |props| later(View::Overview(props)),
};

#[component]
pub fn OverviewPage(props: &ToolProps) -> Html {
    let context = &props.context;
    let overview = use_tool(context, props.shown, props.page.target(), |target| {
        Overview::new(target.clone())
    });
    let state = overview.state();
    let failure = state.failure.clone().map(|diagnosis| {
        let renew = diagnosis
            .token_rejected
            .then(|| context.renew_button.clone());
        html! { <div class="card"><DiagnosisView {diagnosis}>{renew}</DiagnosisView></div> }
    });
    let body = match &state.pod {
        Some((pod, _)) => body(context, &overview, pod),
        None if failure.is_some() => Html::default(),
        None => waiting("Reading the pod…"),
    };
    html! {
        <div class="page stack overview">
            <div>
                {text("h1", "", state.target.pod.clone())}
                {text("p", "lead", format!("{} on {}", state.target.namespace, context.cluster.title()))}
            </div>
            if state.is_deleted {
                <p class="banner warn" role="status">{"The pod has been deleted. This is how it last was."}</p>
            }
            {failure.unwrap_or_default()}
            {body}
        </div>
    }
}

#[derive(Properties, PartialEq)]
pub struct CauseProps {
    pub target: Target,
}

/// How a pod's container last failed, with its last lines, for a diagnosis.
#[component]
pub fn CauseOf(CauseProps { target }: &CauseProps) -> Html {
    let ui = use_app();
    let id = ui.host.state().account_of(&target.cluster).map(|it| it.id);
    let account = id.and_then(|id| ui.account(id));
    let glance = |account| html! { <Glance context={tools::context(&ui, &account)} target={target.clone()} /> };
    account.map(glance).unwrap_or_default()
}

#[derive(Properties, PartialEq)]
struct GlanceProps {
    context: ToolContext,
    target: Target,
}

#[component]
fn Glance(GlanceProps { context, target }: &GlanceProps) -> Html {
    let overview = use_tool(context, true, target.clone(), |it| {
        Overview::glance(it.clone())
    });
    let state = overview.state();
    let Some((cause, words)) = state.cause(host::now()).zip(state.last_words.as_ref()) else {
        return Html::default();
    };
    let heading = format!(
        "{}. The last lines of {}",
        cause.headline, words.witness.container
    );
    html! { <div class="cause">{text("h3", "", heading)}{last_lines(words)}</div> }
}

fn body(context: &ToolContext, overview: &ToolStore<Overview>, pod: &Pod) -> Html {
    let state = overview.state();
    let cause = state.cause(host::now()).map(|it| cause(&state, it));
    let labels = pod.metadata.labels.iter();
    let labels = Vec::from_iter(labels.map(|(key, it)| format!("{key}={it}")));
    let owner = pod
        .metadata
        .workload()
        .map(|(kind, name)| format!("{kind} {name}"));
    let events = match &state.events {
        None => Html::default(),
        Some(Ok(none)) if none.is_empty() => text(
            "p",
            "hint",
            "None. A cluster usually keeps events for an hour.",
        ),
        Some(Ok(events)) => html! { <ul class="events">{for events.iter().map(event)}</ul> },
        Some(Err(why)) => text("p", "hint", why.clone()),
    };
    let yaml = match &state.yaml {
        None => waiting("Reading the pod…"),
        Some(Ok(yaml)) => snippet(yaml.clone()),
        Some(Err(why)) => text("p", "problem", why.clone()),
    };
    let ontoggle = overview.on(|event: Event| {
        Input::ShowYaml(property(&property(&event, "target"), "open").is_truthy())
    });
    html! {
        <>
            {cause.unwrap_or_default()}
            <div class="beside">
                <div class="stack">
                    {for pod.containers().filter_map(|each| container::view(context, &state, &each.name))}
                </div>
                <div class="stack">
                    <section class="card stack">
                        {text("h2", "", "Pod")}
                        {facts(&[
                            ("Phase", pod.status.phase.clone()),
                            ("Age", age(pod.metadata.creation_timestamp.as_deref())),
                            ("Owner", owner.unwrap_or_default()),
                            ("Node", pod.spec.node_name.clone().unwrap_or_default()),
                            ("Address", pod.status.pod_ip.clone().unwrap_or_default()),
                            ("Labels", labels.join("\n")),
                        ])}
                        {state.usage.missing.map(|why| text("p", "hint", why))}
                    </section>
                    <section class="card stack">{text("h2", "", "Events")}{events}</section>
                </div>
            </div>
            <details class="card" {ontoggle}><summary>{"YAML"}</summary>{yaml}</details>
        </>
    }
}

fn cause(state: &Overview, cause: Cause) -> Html {
    html! {
        <section class={classes!("card", "stack", "cause", cause.is_past.then_some("past"))} aria-label="What is wrong">
            {text("h2", "", cause.headline)}
            {for cause.details.into_iter().map(|words| text("p", "", words))}
            {state.last_words.as_ref().map(|words| last_words(&state.target, words))}
        </section>
    }
}

fn last_words(pod: &Target, words: &LastWords) -> Html {
    let witness = &words.witness;
    let target = Target {
        container: Some(witness.container.clone()),
        ..pod.clone()
    };
    let query = Query::of(&[("previous", if witness.previous { "yes" } else { "" })]);
    let whole = query.link(&Route::Tool(ToolRoute::of(
        super::logs::TOOL.name,
        target.clone(),
    )));
    let debug = Route::Tool(ToolRoute::of(super::debug::TOOL.name, target)).href();
    html! {
        <>
            {last_lines(words)}
            <p class="onward"><a href={whole}>{"The whole log of that run"}</a><a href={debug}>{"Open a shell in a copy…"}</a></p>
        </>
    }
}

fn last_lines(LastWords { lines, end, .. }: &LastWords) -> Html {
    match end {
        Some(Err(why)) => text("p", "hint", format!("Its log cannot be read. {why}")),
        Some(Ok(())) if lines.is_empty() => text("p", "hint", "It wrote nothing to its log."),
        None if lines.is_empty() => text("p", "hint", "Reading its last lines…"),
        _ => html! {
            <div class="lines wrap" role="log" aria-label="Its last lines" aria-live="off" tabindex="0">{for lines.iter().map(styled)}</div>
        },
    }
}

/// How long ago a time in RFC 3339 was.
fn age(time: Option<&str>) -> String {
    (time.and_then(seconds)).map_or("some time".into(), |at| words::span(host::now() - at))
}

/// Those of `facts` that are known.
fn facts(facts: &[(&'static str, String)]) -> Html {
    let known = facts.iter().filter(|(_, fact)| !fact.is_empty());
    let pairs = known.flat_map(|(name, fact)| {
        let is_code = matches!(*name, "Command" | "Environment" | "Mounts" | "Labels");
        [
            text("dt", "", *name),
            text("dd", if is_code { "literal" } else { "" }, fact.clone()),
        ]
    });
    html! { <dl class="facts">{for pairs}</dl> }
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
            {text("span", "hint", format!(" {} ago{times}", age(Some(event.time()))))}
            {text("p", "", event.message.clone())}
        </li>
    }
}
