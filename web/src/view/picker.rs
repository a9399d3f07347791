//! Choosing a namespace, a pod and a container.

use std::cell::Cell;
use std::rc::Rc;

use gloo_timers::future::TimeoutFuture;
use porthole_diagnosis::{Action, Diagnosis};
use porthole_protocol::launch::Program;
use porthole_protocol::target::{Target, is_name};
use wasm_bindgen_futures::spawn_local;
use yew::prelude::*;

use super::diagnosis::DiagnosisView;
use super::frame::renew;
use super::parts::{bind, button, glyph, icon_button, submit, text, use_focus, value, waiting};
use super::sessions::Detached;
use super::{Ui, use_ui};
use crate::account::Account;
use crate::api::Api;
use crate::pane::Spec;
use crate::pods::{self, Pod};
use crate::route::Route;
use crate::{host, words};

/// The most rows that are drawn. The filter sees every pod.
const MAX_ROWS: usize = 200;
const REFRESH_MS: u32 = 10_000;

#[derive(Properties, PartialEq)]
pub struct PlaceProps {
    pub account: Rc<Account>,
    pub namespace: String,
}

enum Listing {
    Loading,
    Pods(Vec<Pod>),
    Failed(Rc<Diagnosis>),
}

/// Lists the pods again and again while `wanted`, since the user may have no
/// right to watch. The first list is shown page by page.
async fn keep_listing(
    api: Api,
    namespace: String,
    wanted: Rc<Cell<bool>>,
    show: UseStateSetter<Listing>,
) {
    let mut first = true;
    while wanted.get() {
        if first
            || !host::window()
                .document()
                .is_some_and(|document| document.hidden())
        {
            let mut all = Vec::new();
            let take = |page| {
                all.extend(page);
                if first && wanted.get() && !all.is_empty() {
                    show.set(Listing::Pods(all.clone()));
                }
                wanted.get()
            };
            let result = pods::list(&api, Some(&namespace), take).await;
            let refused = matches!(&result, Err(failure) if matches!(failure.cluster_status(), Some(401 | 403)));
            let target = Target {
                cluster: api.cluster.clone(),
                namespace: namespace.clone(),
                ..Target::default()
            };
            let listing = match result {
                Ok(()) => Listing::Pods(all),
                Err(failure) => Listing::Failed(Rc::new(
                    api.diagnose(failure, Action::ListPods, target).await,
                )),
            };
            if wanted.get() {
                show.set(listing);
            }
            // Asking again would only fill the cluster's audit log with denials.
            if refused {
                return;
            }
        }
        first = false;
        TimeoutFuture::new(REFRESH_MS).await;
    }
}

#[component]
pub fn Picker(PlaceProps { account, namespace }: &PlaceProps) -> Html {
    let ui = use_ui();
    let listing = use_state(|| Listing::Loading);
    let round = use_state(|| 0_u32);
    let filter = use_state(String::new);
    let (filter_box, command) = (use_focus(), use_node_ref());

    let (api, listed, show) = (account.api(), namespace.clone(), listing.setter());
    use_effect_with((*round, api.token.clone()), move |_| {
        let wanted = Rc::new(Cell::new(!api.is_direct()));
        spawn_local(keep_listing(api, listed, wanted.clone(), show));
        move || wanted.set(false)
    });

    let (app, typed) = (ui.clone(), command.clone());
    let open = Callback::from(move |(target, windows): (Target, bool)| {
        let command = Some(value(&typed).trim().to_owned()).filter(|line| !line.is_empty());
        app.open(Spec {
            target,
            program: Program { command, windows },
            ..Spec::default()
        });
    });
    let cluster = &account.cluster.name;
    let matching: Vec<_> = match &*listing {
        Listing::Pods(pods) => pods.iter().filter(|pod| pod.matches(&filter)).collect(),
        _ => Vec::new(),
    };
    let by_name = typed_target(cluster, namespace, &filter).map(|target| (target, false));
    let exact = matching.iter().find(|pod| pod.name == filter.trim());
    let best = exact
        .or(matching.first())
        .filter(|_| !filter.trim().is_empty());
    let on_enter = best
        .map(|pod| (pod.target(cluster, None), pod.windows))
        .or(by_name.clone());
    let open_by_name = by_name.map(|choice| {
        let label = format!("Open {}", filter.trim());
        html! { <button type="button" class="primary" onclick={open.reform(move |_| choice.clone())}>{label}</button> }
    });

    let body = match &*listing {
        _ if !ui.gateway => empty(
            "Type a pod’s name",
            "Without a gateway the page cannot list pods. Type pod or pod/container above.",
            open_by_name,
        ),
        Listing::Loading => waiting("Listing pods…"),
        Listing::Failed(diagnosis) => failure_view(&ui, account, diagnosis, open_by_name),
        Listing::Pods(pods) if pods.is_empty() => empty(
            "No pods here",
            "This namespace has no pods, or does not exist. Try another.",
            None,
        ),
        Listing::Pods(_) if matching.is_empty() => empty(
            "No pod matches",
            "The filter looks at names, states and containers.",
            open_by_name,
        ),
        Listing::Pods(_) => table(cluster, &matching, &open),
    };
    let (app, chosen) = (ui.clone(), cluster.clone());
    let onchoose = move |namespace| {
        app.go(Route::Pods {
            cluster: chosen.clone(),
            namespace: Some(namespace),
        })
    };
    let can_list = ui.gateway && !matches!(*listing, Listing::Failed(_));
    html! {
        <div class="page stack">
            {text("h1", "unseen", format!("Pods in {namespace}"))}
            <div class="toolbar">
                <NamespaceForm account={account.clone()} namespace={namespace.clone()} {onchoose} />
                <form class="pick" onsubmit={submit(move || on_enter.clone().into_iter().for_each(|choice| open.emit(choice)))}>
                    <label class="field">
                        {"Pod"}
                        <input ref={filter_box} type="search" oninput={bind(&filter)} spellcheck="false" autocapitalize="off" autocomplete="off"
                            placeholder={if can_list { "Filter; Enter opens the first" } else { "pod or pod/container" }} />
                    </label>
                    <label class="field">
                        {"Command"}
                        <input ref={command} class="mono" placeholder="A shell" spellcheck="false" autocapitalize="off" autocomplete="off" />
                    </label>
                    <button hidden=true />
                    if ui.gateway {
                        {icon_button(glyph::REFRESH, "Refresh", Callback::from(move |_| round.set(*round + 1)))}
                    }
                </form>
            </div>
            <Detached account={account.clone()} />
            {body}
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
                        {button("primary", "Paste a new token", renew(ui, account))}
                    }
                </DiagnosisView>
            </div>
        </>
    }
}

fn table(cluster: &str, pods: &[&Pod], open: &Callback<(Target, bool)>) -> Html {
    // Real links, so that they can be copied; a plain click opens a new terminal.
    let link = |pod: &Pod, container: Option<&str>, class: &'static str, label: String| {
        let (open, choice) = (open.clone(), (pod.target(cluster, container), pod.windows));
        let href = Route::Shell(choice.0.clone()).href();
        let onclick = move |event: MouseEvent| {
            if !(event.ctrl_key() || event.meta_key() || event.shift_key()) {
                event.prevent_default();
                open.emit(choice.clone());
            }
        };
        html! { <a {class} {href} {onclick}>{label}</a> }
    };
    let row = |pod: &&Pod| {
        let containers = pod.containers.iter().map(|container| {
            let role = container
                .role
                .map(|role| format!(" ({role})"))
                .unwrap_or_default();
            link(
                pod,
                Some(&container.name),
                "chip",
                format!("{}{role}", container.name),
            )
        });
        html! {
            <tr key={pod.name.clone()}>
                <th scope="row">{link(pod, None, "pod", pod.name.clone())}</th>
                <td><span class={classes!("state", pod.health())}>{&pod.status}</span></td>
                {for [&pod.ready, &pod.restarts, &pod.age].map(|cell| text("td", "wide", cell.clone()))}
                <td class="containers">
                    if pod.containers.len() > 1 {
                        {for containers}
                    } else {
                        {for pod.containers.iter().map(|only| text("span", "wide hint", only.name.clone()))}
                    }
                </td>
            </tr>
        }
    };
    let total = words::count(pods.len(), "pod");
    let shown = if pods.len() > MAX_ROWS {
        format!("The first {MAX_ROWS} of {total}. Type to narrow the list.")
    } else {
        total
    };
    html! {
        <div>
            <table class="pods">
                <thead><tr>{for ["Name", "Status", "Ready", "Restarts", "Age", "Containers"].map(|name| text("th", "", name))}</tr></thead>
                <tbody>{for pods.iter().take(MAX_ROWS).map(row)}</tbody>
            </table>
            <p class="hint count" role="status">{shown}</p>
        </div>
    }
}

#[derive(Properties, PartialEq)]
pub struct NamespaceProps {
    pub account: Rc<Account>,
    pub namespace: String,
    pub onchoose: Callback<String>,
}

/// A namespace that can be typed, or chosen where the user may list them.
#[component]
pub fn NamespaceForm(
    NamespaceProps {
        account,
        namespace,
        onchoose,
    }: &NamespaceProps,
) -> Html {
    let ui = use_ui();
    let names = use_state(Vec::new);
    let typed = use_state(|| namespace.clone());
    let input = use_node_ref();
    let (api, set_names) = (account.api(), names.setter());
    use_effect_with((), move |()| {
        if !api.is_direct() {
            spawn_local(
                async move { set_names.set(pods::namespaces(&api).await.unwrap_or_default()) },
            );
        }
    });
    let (account, current, onchoose, source) = (
        account.clone(),
        namespace.clone(),
        onchoose.clone(),
        input.clone(),
    );
    let choose = Callback::from(move |()| {
        let name = value(&source).trim().to_lowercase();
        if is_name(&name) && name != current {
            ui.remember_namespace(&account, &name);
            onchoose.emit(name);
        } else if !is_name(&name) && !name.is_empty() {
            ui.host.notify(format!(
                "“{name}” cannot be a namespace: those have only letters, digits and hyphens."
            ));
        }
    });
    // The browser offers only the names that fit the text, so that is cleared on focus.
    let (clear, restore, shown) = (typed.setter(), typed.setter(), namespace.clone());
    html! {
        <form onchange={choose.reform(|_| ())} onsubmit={submit(move || choose.emit(()))}>
            <label class="field">
                {"Namespace"}
                <input ref={input} list="namespaces" value={(*typed).clone()} placeholder={namespace.clone()} oninput={bind(&typed)}
                    onfocus={move |_| clear.set(String::new())} onblur={move |_| restore.set(shown.clone())}
                    spellcheck="false" autocapitalize="off" autocomplete="off" />
            </label>
            <datalist id="namespaces">{for names.iter().map(|name| html! { <option value={name.clone()} /> })}</datalist>
        </form>
    }
}
