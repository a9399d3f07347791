//! The pod list, with its filters.

mod arrows;
mod rows;

use std::rc::Rc;

use gloo_events::EventListener;
use gloo_timers::callback::Interval;
use porthole_console::tools::pods::Health;
use porthole_console::tools::pods::feed::Freshness;
use porthole_console::tools::pods::picker::{Input, Picker, STATES};
use porthole_console::tools::{Tool, ToolMessage};
use porthole_diagnosis::Diagnosis;
use porthole_protocol::pod::Metadata;
use web_sys::HtmlInputElement;
use yew::prelude::*;

use self::rows::Rows;
use super::diagnosis::DiagnosisView;
use super::parts::{button, changed_value, submit, text, use_focus, waiting};
use super::tool::{PlaceProps, ToolStore, use_query, use_tool};
use crate::jobs::ToolContext;
use crate::route::{ALL_NAMESPACES, Route};
use crate::{host, words};

/// How often the ages, and what counts as a recent crash, move on.
const CLOCK_MS: u32 = 10_000;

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
    let route = Route::pods(&context.cluster.name, namespace);
    let picker = use_tool(context, shown, namespace.clone(), |namespace| {
        let console = context.api.host.state();
        let mut picker = Picker::new(&context.cluster.name, namespace, direct);
        (picker.feed.known, picker.is_guess) =
            (console.known_namespaces(), console.guesses_namespace());
        picker.filter.now = host::now();
        picker.update(ToolMessage::Input(Input::Linked(console.query_of(&route))));
        picker
    });
    use_query(route, picker.on(Input::Linked));
    let (filter_box, tick) = (use_focus(), picker.on(|()| Input::Clock(host::now())));
    use_effect_with((picker.clone(), filter_box.clone()), |(_, field)| {
        // A filter from the last visit gives way to whatever is typed.
        let field = field.cast::<HtmlInputElement>();
        field
            .filter(|it| it.matches(":focus") == Ok(true))
            .inspect(|it| it.select());
        let clock = Interval::new(CLOCK_MS, move || tick.emit(()));
        move || drop(clock)
    });

    let state = picker.state();
    let unreadable = state.unreadable.as_ref().map(|part| {
        format!("“{part}” is not a label selector, so the labels are not filtered. One looks like app=web,tier in (a,b),!canary.")
    });
    let can_list = !direct && !matches!(state.feed.freshness, Freshness::Failed(_));
    let all = state.feed.lists_all();
    let typing = |input: fn(String) -> Input| {
        picker.on(move |event: InputEvent| input(changed_value(&event)))
    };
    let chosen = STATES.iter().position(|it| it.2 == state.filter.health);
    let option = |(label, _, health): (&'static str, _, _)| html! { <option selected={state.filter.health == health}>{label}</option> };
    let choose_state = typing(|label| {
        let chosen = STATES.iter().find(|it| it.0 == label);
        Input::Health(chosen.and_then(|it| it.2))
    });
    let entered = picker.clone();
    let enter = submit(move || entered.send(Input::Enter));
    let placeholder = match (can_list, all) {
        (true, _) => "Filter; Enter opens the first",
        (false, true) => "namespace/pod",
        (false, false) => "pod or pod/container",
    };
    let everywhere = (!all && !direct).then(|| {
        html! { <a href={Route::pods(&context.cluster.name, ALL_NAMESPACES).href()}>{"All namespaces"}</a> }
    });
    html! {
        <div class="page full stack">
            {text("h1", "unseen", format!("Pods in {}", if all { "all namespaces" } else { namespace }))}
            <div class="toolbar">
                {super::namespace::form(props)}
                <form class="pick" onsubmit={&enter}>
                    <label class="field">
                        {"Pod"}
                        <input ref={&filter_box} onkeydown={|event| { arrows::enter(&event); }} type="search" value={state.typed.clone()} oninput={typing(Input::NameTyped)} {placeholder}
                            spellcheck="false" autocapitalize="off" autocomplete="off" />
                    </label>
                    <label class="field" hidden={!can_list}>
                        {"Labels"}
                        <input class="mono" placeholder="app=web" value={state.labels.clone()} oninput={typing(Input::LabelsTyped)}
                            aria-invalid={unreadable.is_some().to_string()} spellcheck="false" autocapitalize="off" autocomplete="off" />
                    </label>
                    <label class="field short" hidden={!can_list}>
                        {"State"}
                        <select ~selectedIndex={chosen.unwrap_or_default() as u32} oninput={choose_state}>{for STATES.map(option)}</select>
                    </label>
                    <button hidden=true />
                    if !direct {
                        {button("", "Refresh", picker.click(Input::Refresh))}
                    }
                </form>
            </div>
            {unreadable.map(|words| text("p", "hint", words)).unwrap_or_default()}
            <super::sessions::Elsewhere />
            <div class="actions roster-bar">
                {if can_list && !state.feed.roster.0.is_empty() { summary(&picker) } else { Html::default() }}
                {everywhere.unwrap_or_default()}
                <form class="launch" onsubmit={enter}>
                    <super::durable::DurableChoice cluster={context.cluster.name.clone()} on={state.durable} set={picker.on(Input::Durable)} />
                    <label class="choice">
                        <span>{"Command"}</span>
                        <input class="mono" oninput={typing(Input::CommandTyped)} placeholder="A shell" spellcheck="false" autocapitalize="off" autocomplete="off" />
                    </label>
                </form>
            </div>
            {body(context, &picker, &filter_box)}
        </div>
    }
}

/// The table, or why there is none.
fn body(context: &ToolContext, picker: &Rc<ToolStore<Picker>>, filter_box: &NodeRef) -> Html {
    let state = picker.state();
    let open_by_name = state.typed_target().map(|_| {
        html! { <button type="button" class="primary" onclick={picker.click(Input::OpenTyped)}>{format!("Open {}", state.typed.trim())}</button> }
    });
    match &state.feed.freshness {
        _ if context.api.is_direct() => empty(
            "Type a pod’s name",
            "Without a gateway the page cannot list pods. Type pod or pod/container above.",
            open_by_name,
        ),
        Freshness::Failed(diagnosis) => {
            let is_unasked = state.is_guess || state.feed.lists_all();
            failure_view(context, diagnosis, is_unasked, open_by_name)
        }
        Freshness::Loading if state.lines.is_empty() => waiting("Listing pods…"),
        _ if state.feed.roster.0.is_empty() => empty(
            "No pods here",
            "This namespace has no pods, or does not exist. Try another.",
            None,
        ),
        _ if state.lines.is_empty() => {
            let services = state.services.found.iter().map(|service| {
                let Metadata { name, namespace, .. } = &service.metadata;
                html! { <p><a href={service.link(&context.cluster.name)}>{format!("Show the pods of the Service {name} in {namespace}")}</a></p> }
            });
            let field = filter_box.clone();
            let clear = picker.on(move |_| {
                field.cast::<HtmlInputElement>().map(|it| it.focus());
                Input::ClearFilters
            });
            // A Service's name is no pod's.
            let open_by_name = open_by_name.filter(|_| state.services.found.is_empty());
            empty(
                "No pod matches",
                "The filter looks at names, states and containers, and after node: at nodes.",
                Some(html! { <>
                    <div role="status">{for services}</div>
                    <div class="actions">{button("", "Clear the filters", clear)}{open_by_name}</div>
                </> }),
            )
        }
        _ => html! { <Rows picker={picker.clone()} leave={filter_box.clone()} /> },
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
        Freshness::Piecemeal(readable) => {
            let names = readable.join(", ");
            (
                "state",
                format!("You may not list all namespaces. Refreshed now and then: {names}"),
            )
        }
        _ => ("state wait", "Listing more…".into()),
    };
    let only_failing = state.filter.health == Some(Health::Failing);
    let toggle = picker.click(Input::Health((!only_failing).then_some(Health::Failing)));
    let ticked = state.ticked().count();
    let run = format!("Run a command on {}", words::count(ticked, "pod"));
    html! {
        <>
            <span class="hint count" role="status">{count}</span>
            if state.failing > 0 {
                <button type="button" class="failing" aria-pressed={only_failing.to_string()} onclick={toggle}>
                    {text("span", "state bad", format!("{} failing", state.failing))}
                </button>
            }
            <span class="hint">{text("span", class, freshness)}</span>
            if ticked > 0 {
                if let Some(why) = state.denial("pods/exec") {
                    {text("span", "hint", format!("{run}. {why}."))}
                } else if state.ticked_namespace().is_none() {
                    {text("span", "hint", "To run a command, choose pods of one namespace.")}
                } else {
                    <button type="button" class="primary" onclick={picker.click(Input::RunOnTicked)}>{run}</button>
                }
                {button("", "Clear", picker.click(Input::ClearTicks))}
            }
        </>
    }
}

fn empty(title: &'static str, words: &'static str, action: Option<Html>) -> Html {
    html! { <div class="card empty">{text("h2", "", title)}{text("p", "hint", words)}{action}</div> }
}

/// A refusal in a namespace that the user did not ask for is no news, so its Role is folded away.
fn failure_view(
    context: &ToolContext,
    diagnosis: &Rc<Diagnosis>,
    is_unasked: bool,
    open_by_name: Option<Html>,
) -> Html {
    let why = html! {
        <DiagnosisView diagnosis={diagnosis.clone()}>
            if diagnosis.token_rejected {
                {context.renew_button.clone()}
            }
        </DiagnosisView>
    };
    html! {
        <>
            if diagnosis.grant.is_some() {
                {empty("You may not list pods here", "Type your namespace above, or the name of a pod that you know.", open_by_name)}
            }
            if diagnosis.grant.is_some() && is_unasked {
                <details class="card role"><summary>{"Why, and the Role that would allow it"}</summary>{why}</details>
            } else {
                <div class="card">{why}</div>
            }
        </>
    }
}
