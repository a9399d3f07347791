//! The pod list, with its filters.

pub mod details;
mod rows;

use std::rc::Rc;

use gloo_events::EventListener;
use porthole_console::tools::pods::Health;
use porthole_console::tools::pods::feed::Freshness;
use porthole_console::tools::pods::picker::{Input, Picker};
use porthole_diagnosis::Diagnosis;
use yew::prelude::*;

use self::details::DetailsProps;
use self::rows::Rows;
use super::diagnosis::DiagnosisView;
use super::later::{View, later};
use super::parts::{button, changed_value, glyph, icon_button, submit, text, use_focus, waiting};
use super::tool::{PlaceProps, ToolStore, use_tool};
use crate::jobs::ToolContext;
use crate::{host, words};

/// The choices of the state filter.
const STATES: [(&str, Option<Health>); 5] = [
    ("Any", None),
    ("Ready", Some(Health::Ready)),
    ("Not ready", Some(Health::NotReady)),
    ("Failing", Some(Health::Failing)),
    ("Completed", Some(Health::Completed)),
];

/// Whether the browser has the page on show.
#[hook]
fn use_page_shown() -> bool {
    let redraw = use_force_update();
    use_effect_with((), |()| {
        let listener = host::window().document().map(|document| {
            EventListener::new(&document, "visibilitychange", move |_| {
                redraw.force_update()
            })
        });
        move || drop(listener)
    });
    host::window().document().is_none_or(|it| !it.hidden())
}

#[component]
pub fn PodList(props: &PlaceProps) -> Html {
    let (context, namespace) = (&props.context, &props.namespace);
    let (direct, shown) = (context.api.is_direct(), use_page_shown());
    let picker = use_tool(context, shown, namespace.clone(), |namespace| {
        Picker::new(&context.cluster.name, namespace, direct)
    });
    let filter_box = use_focus();

    let state = picker.state();
    let roster = &state.feed.roster.0;
    let details = state.detailed.as_ref().map(|name| {
        let pod = roster.iter().find(|entry| entry.pod.name == *name);
        later(View::Details(Box::new(DetailsProps {
            context: context.clone(),
            picker: picker.clone(),
            name: name.clone(),
            pod: pod.map(|entry| entry.pod.clone()),
        })))
    });
    let unreadable = state.unreadable.as_ref().map(|part| {
        format!("“{part}” is not a label selector, so the labels are not filtered. One looks like app=web,tier in (a,b),!canary.")
    });
    let can_list = !direct && !matches!(state.feed.freshness, Freshness::Failed(_));
    let typing = |input: fn(String) -> Input| {
        picker.on(move |event: InputEvent| input(changed_value(&event)))
    };
    let option = |(label, health): (&'static str, _)| html! { <option selected={state.filter.health == health}>{label}</option> };
    let choose_state = typing(|label| {
        let chosen = STATES.iter().find(|(name, _)| *name == label);
        Input::Health(chosen.and_then(|(_, health)| *health))
    });
    let entered = picker.clone();
    html! {
        <div class="page stack">
            {text("h1", "unseen", format!("Pods in {namespace}"))}
            <div class="toolbar">
                {props.namespace_form.clone()}
                <form class="pick" onsubmit={submit(move || entered.send(Input::Enter))}>
                    <label class="field">
                        {"Pod"}
                        <input ref={filter_box} type="search" oninput={typing(Input::NameTyped)} spellcheck="false" autocapitalize="off" autocomplete="off"
                            placeholder={if can_list { "Filter; Enter opens the first" } else { "pod or pod/container" }} />
                    </label>
                    <label class="field">
                        {"Command"}
                        <input class="mono" oninput={typing(Input::CommandTyped)} placeholder="A shell" spellcheck="false" autocapitalize="off" autocomplete="off" />
                    </label>
                    <label class="field" hidden={!can_list}>
                        {"Labels"}
                        <input class="mono" placeholder="app=web" oninput={typing(Input::LabelsTyped)} aria-invalid={unreadable.is_some().to_string()}
                            spellcheck="false" autocapitalize="off" autocomplete="off" />
                    </label>
                    <label class="field short" hidden={!can_list}>
                        {"State"}
                        <select oninput={choose_state}>{for STATES.map(option)}</select>
                    </label>
                    <button hidden=true />
                    if !direct {
                        {icon_button(glyph::REFRESH, "Refresh", picker.click(Input::Refresh))}
                    }
                </form>
            </div>
            <super::durable::DurableChoice cluster={context.cluster.name.clone()} on={state.durable} set={picker.on(Input::Durable)} />
            {unreadable.map(|words| text("p", "hint", words)).unwrap_or_default()}
            {props.children.clone()}
            if can_list && !roster.is_empty() {
                {summary(&picker)}
            }
            {body(context, &picker)}
            {details.unwrap_or_default()}
        </div>
    }
}

/// The table, or why there is none.
fn body(context: &ToolContext, picker: &Rc<ToolStore<Picker>>) -> Html {
    let state = picker.state();
    let open_by_name = state.typed_target().map(|_| {
        html! { <button type="button" class="primary" onclick={picker.click(Input::OpenTyped)}>{format!("Open {}", state.typed)}</button> }
    });
    match &state.feed.freshness {
        _ if context.api.is_direct() => empty(
            "Type a pod’s name",
            "Without a gateway the page cannot list pods. Type pod or pod/container above.",
            open_by_name,
        ),
        Freshness::Failed(diagnosis) => failure_view(context, diagnosis, open_by_name),
        Freshness::Loading if state.lines.is_empty() => waiting("Listing pods…"),
        _ if state.feed.roster.0.is_empty() => empty(
            "No pods here",
            "This namespace has no pods, or does not exist. Try another.",
            None,
        ),
        _ if state.lines.is_empty() => empty(
            "No pod matches",
            "The filter looks at names, states and containers.",
            open_by_name,
        ),
        _ => html! { <Rows picker={picker.clone()} /> },
    }
}

/// How many pods there are, how fresh they are, and what can be done with the ticked ones.
fn summary(picker: &ToolStore<Picker>) -> Html {
    let state = picker.state();
    let (all, matching) = (state.feed.roster.0.len(), state.matching().count());
    let mut count = words::count(all, "pod");
    if matching < all {
        count = format!("{matching} of {count}");
    }
    let (class, freshness) = match &state.feed.freshness {
        Freshness::Live => ("state good", "Live".into()),
        Freshness::Polled(why) => ("state", format!("Refreshed now and then: {why}")),
        _ => ("state wait", "Listing more…".into()),
    };
    let ticked = state.ticked().count();
    let run = format!("Run a command on {}", words::count(ticked, "pod"));
    html! {
        <div class="actions roster-bar">
            <span class="hint count" role="status">{count}</span>
            <span class="hint grow">{text("span", class, freshness)}</span>
            if ticked > 0 {
                if let Some(why) = state.denial("pods/exec") {
                    {text("span", "hint", format!("{run}. {why}."))}
                } else {
                    <button type="button" class="primary" onclick={picker.click(Input::RunOnTicked)}>{run}</button>
                }
                {button("", "Clear", picker.click(Input::ClearTicks))}
            }
        </div>
    }
}

fn empty(title: &'static str, words: &'static str, action: Option<Html>) -> Html {
    html! { <div class="card empty">{text("h2", "", title)}{text("p", "hint", words)}{action}</div> }
}

fn failure_view(
    context: &ToolContext,
    diagnosis: &Rc<Diagnosis>,
    open_by_name: Option<Html>,
) -> Html {
    html! {
        <>
            if diagnosis.grant.is_some() {
                {empty("You may not list pods here", "If you know a pod’s name, type it above. Or choose another namespace.", open_by_name)}
            }
            <div class="card">
                <DiagnosisView diagnosis={diagnosis.clone()}>
                    if diagnosis.token_rejected {
                        {context.renew_button.clone()}
                    }
                </DiagnosisView>
            </div>
        </>
    }
}
