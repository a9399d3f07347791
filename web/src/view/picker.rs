//! The pod list, with its filters.

pub mod details;
mod rows;

use std::rc::Rc;

use porthole_diagnosis::Diagnosis;
use porthole_diagnosis::access::{Allowed, Rules};
use porthole_protocol::target::{Target, is_name};
use wasm_bindgen_futures::spawn_local;
use yew::prelude::*;

use super::diagnosis::DiagnosisView;
use super::frame::renew_button;
use super::later::{View, later};
use super::namespace::{NamespaceForm, PlaceProps};
use super::parts::{bind, button, glyph, icon_button, submit, text, use_focus, value, waiting};
use super::sessions::Detached;
use super::{Ui, use_ui};
use crate::account::Account;
use crate::pane::Spec;
use crate::pods::Pod;
use crate::pods::feed::{Feed, Standing};
use crate::pods::roster::{Filter, Line};
use crate::pods::selector::Selector;
use crate::route::{Route, ToolRoute};
use crate::words;
use rows::{List, Rows};

/// The choices of the state filter, by [`Pod::health`].
const STATES: [(&str, &str); 5] = [
    ("", "Any"),
    ("good", "Ready"),
    ("wait", "Not ready"),
    ("bad", "Failing"),
    ("done", "Completed"),
];

#[component]
pub fn Picker(PlaceProps { account, namespace }: &PlaceProps) -> Html {
    let ui = use_ui();
    // The ages on show move with the clock.
    super::use_slice(|console| console.now / 10);
    let redraw = use_force_update();
    let feed = use_memo((), |()| {
        Feed::new(Callback::from(move |()| redraw.force_update()))
    });
    let round = use_state(|| 0_u32);
    let (typed, labels, health) = (
        use_state(String::new),
        use_state(String::new),
        use_state(String::new),
    );
    let detailed = use_state(String::new);
    let (filter_box, command) = (use_focus(), use_node_ref());

    let (api, listed, followed) = (account.api(), namespace.clone(), feed.clone());
    use_effect_with((*round, api.token.clone()), move |_| {
        followed.follow(api, listed)
    });

    let rules = use_state(|| None);
    let (api, reviewed, set_rules) = (account.api(), namespace.clone(), rules.setter());
    use_effect_with(*round, move |_| {
        if !api.is_direct() {
            spawn_local(async move {
                let answer = api.post(Rules::PATH, &Rules::body(&reviewed)).await;
                set_rules.set(Rules::parse(&answer.unwrap_or_default()));
            });
        }
    });
    // Unlike an access review, the rules also tell of a right on some pods only.
    let denial = |resource| {
        let rules = rules.as_ref().filter(|rules| !rules.incomplete)?;
        (rules.allows("get", resource) == Allowed::No)
            .then(|| format!("Unavailable: {}", words::lack("get", resource, namespace)))
    };

    let (app, line) = (ui.clone(), command.clone());
    let open = Callback::from(move |(target, windows): (Target, bool)| {
        let mut spec = Spec {
            target,
            ..Spec::default()
        };
        spec.program.command = Some(value(&line).trim().to_owned()).filter(|line| !line.is_empty());
        spec.program.windows = windows;
        app.open(spec);
    });
    let cluster = &account.cluster.name;
    let selector = Selector::parse(&labels);
    let unreadable = selector.as_ref().err().map(|part| {
        format!("“{part}” is not a label selector, so the labels are not filtered. One looks like app=web,tier in (a,b),!canary.")
    });
    let filter = Filter {
        words: typed.trim().to_ascii_lowercase(),
        labels: selector.unwrap_or_default(),
        health: (*health).clone(),
    };
    let (roster, standing) = (feed.roster.borrow(), feed.standing.borrow().clone());
    let lines = roster.lines(&filter);
    let matching = || {
        lines.iter().filter_map(|line| match line {
            Line::Pod(place) => Some(&roster.0[*place].pod),
            Line::Workload(_) => None,
        })
    };
    let by_name = typed_target(cluster, namespace, &typed).map(|target| (target, false));
    let exact = matching().find(|pod| pod.name == filter.words);
    let on_enter = exact
        .or(matching().next())
        .filter(|_| !(filter.words.is_empty() && labels.is_empty()))
        .map(|pod| (pod.target(cluster, None), pod.windows))
        .or(by_name.clone());
    let open_by_name = by_name.map(|choice| {
        let label = format!("Open {}", typed.trim());
        html! { <button type="button" class="primary" onclick={open.reform(move |_| choice.clone())}>{label}</button> }
    });

    let summary = summary(
        &ui,
        &feed,
        namespace,
        cluster,
        matching().count(),
        denial("pods/exec"),
    );
    let body = match &standing {
        _ if !ui.gateway => empty(
            "Type a pod’s name",
            "Without a gateway the page cannot list pods. Type pod or pod/container above.",
            open_by_name,
        ),
        Standing::Failed(diagnosis) => failure_view(&ui, account, diagnosis, open_by_name),
        Standing::Loading if lines.is_empty() => waiting("Listing pods…"),
        _ if roster.0.is_empty() => empty(
            "No pods here",
            "This namespace has no pods, or does not exist. Try another.",
            None,
        ),
        _ if lines.is_empty() => empty(
            "No pod matches",
            "The filter looks at names, states and containers.",
            open_by_name,
        ),
        _ => {
            let list = Rc::new(List {
                feed: feed.clone(),
                cluster: cluster.clone(),
                filter,
                open: open.clone(),
                detail: detailed.setter(),
                no_shell: denial("pods/exec"),
                no_logs: denial("pods/log"),
            });
            html! { <Rows {list} /> }
        }
    };
    let details = if detailed.is_empty() {
        Html::default()
    } else {
        let pod = roster
            .0
            .iter()
            .map(|entry| &entry.pod)
            .find(|pod| pod.name == *detailed);
        let (name, close) = ((*detailed).clone(), detailed.setter());
        later(View::Details(Box::new(details::DetailsProps {
            account: account.clone(),
            name,
            pod: pod.cloned(),
            open: open.clone(),
            onclose: Callback::from(move |()| close.set(String::new())),
        })))
    };
    let (app, chosen) = (ui.clone(), cluster.clone());
    let onchoose = move |namespace| {
        app.go(Route::Pods {
            cluster: chosen.clone(),
            namespace: Some(namespace),
        })
    };
    let can_list = ui.gateway && !matches!(standing, Standing::Failed(_));
    let state = |(value, label): (&'static str, &'static str)| html! { <option {value} selected={*health == value}>{label}</option> };
    html! {
        <div class="page stack">
            {text("h1", "unseen", format!("Pods in {namespace}"))}
            <div class="toolbar">
                <NamespaceForm account={account.clone()} namespace={namespace.clone()} {onchoose} />
                <form class="pick" onsubmit={submit(move || on_enter.clone().into_iter().for_each(|choice| open.emit(choice)))}>
                    <label class="field">
                        {"Pod"}
                        <input ref={filter_box} type="search" oninput={bind(&typed)} spellcheck="false" autocapitalize="off" autocomplete="off"
                            placeholder={if can_list { "Filter; Enter opens the first" } else { "pod or pod/container" }} />
                    </label>
                    <label class="field">
                        {"Command"}
                        <input ref={command} class="mono" placeholder="A shell" spellcheck="false" autocapitalize="off" autocomplete="off" />
                    </label>
                    <label class="field" hidden={!can_list}>
                        {"Labels"}
                        <input class="mono" placeholder="app=web" oninput={bind(&labels)} aria-invalid={unreadable.is_some().to_string()}
                            spellcheck="false" autocapitalize="off" autocomplete="off" />
                    </label>
                    <label class="field short" hidden={!can_list}>
                        {"State"}
                        <select oninput={bind(&health)}>{for STATES.map(state)}</select>
                    </label>
                    <button hidden=true />
                    if ui.gateway {
                        {icon_button(glyph::REFRESH, "Refresh", Callback::from(move |_| round.set(*round + 1)))}
                    }
                </form>
            </div>
            {unreadable.map(|words| text("p", "hint", words)).unwrap_or_default()}
            <Detached account={account.clone()} />
            if can_list && !roster.0.is_empty() {
                {summary}
            }
            {body}
            {details}
        </div>
    }
}

/// The link to one of the tools' pages.
fn tool_link(cluster: &str, tool: &str, namespace: &str, arguments: Vec<String>) -> Route {
    Route::Tool(ToolRoute {
        cluster: cluster.into(),
        tool: tool.into(),
        namespace: namespace.into(),
        arguments,
    })
}

/// How many pods there are, how fresh they are, and what can be done with the chosen ones.
fn summary(
    ui: &Ui,
    feed: &Rc<Feed>,
    namespace: &str,
    cluster: &str,
    matching: usize,
    denial: Option<String>,
) -> Html {
    let roster = feed.roster.borrow();
    let mut count = words::count(roster.0.len(), "pod");
    if matching < roster.0.len() {
        count = format!("{matching} of {count}");
    }
    let (class, freshness) = match &*feed.standing.borrow() {
        Standing::Live => ("state good", "Live".into()),
        Standing::Polled(why) => ("state", format!("Refreshed now and then: {why}")),
        _ => ("state wait", "Listing more…".into()),
    };
    let chosen = roster.0.iter().filter(|entry| entry.chosen);
    let chosen: Vec<_> = chosen.map(|entry| entry.pod.name.clone()).collect();
    let run = format!("Run a command on {}", words::count(chosen.len(), "pod"));
    let (any, feed) = (!chosen.is_empty(), feed.clone());
    let route = tool_link(cluster, "run", namespace, chosen);
    html! {
        <div class="actions roster-bar">
            <span class="hint count" role="status">{count}</span>
            <span class="hint grow">{text("span", class, freshness)}</span>
            if any {
                if let Some(why) = denial {
                    {text("span", "hint", format!("{run}. {why}."))}
                } else {
                    <button type="button" class="primary" onclick={ui.on(move |app| app.go(route.clone()))}>{run}</button>
                }
                {button("", "Clear", Callback::from(move |_| feed.choose(&|_: &Pod| true, false)))}
            }
        </div>
    }
}

/// The container that `pod`, `pod/container` or kubectl's `pod/name` means.
fn typed_target(cluster: &str, namespace: &str, typed: &str) -> Option<Target> {
    let typed = typed.trim();
    let typed = typed.strip_prefix("pod/").unwrap_or(typed);
    let (pod, container) = typed
        .split_once('/')
        .map_or((typed, None), |(pod, container)| (pod, Some(container)));
    (is_name(pod) && container.is_none_or(is_name)).then(|| Target {
        cluster: cluster.into(),
        namespace: namespace.into(),
        pod: pod.into(),
        container: container.map(Into::into),
    })
}

fn empty(title: &'static str, words: &'static str, action: Option<Html>) -> Html {
    html! { <div class="card empty">{text("h2", "", title)}{text("p", "hint", words)}{action}</div> }
}

fn failure_view(
    ui: &Ui,
    account: &Account,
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
                        {renew_button("primary", ui, account)}
                    }
                </DiagnosisView>
            </div>
        </>
    }
}
