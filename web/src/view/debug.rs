//! Other ways into a container: a debug container, an attach, and a shell on
//! its node. The gateway says what each would do; nothing happens without a click.

use std::rc::Rc;

use gloo_timers::future::TimeoutFuture;
use porthole_diagnosis::{Action, Diagnosis};
use porthole_protocol::launch::{Attach, Program};
use porthole_protocol::target::Target;
use serde_json::{Value, json};
use wasm_bindgen_futures::spawn_local;
use yew::prelude::*;

use super::diagnosis::DiagnosisView;
use super::later::{View, later};
use super::parts::{button, submit, text, until_cleanup, value, waiting};
use super::tools::{Tool, ToolProps};
use super::{Ui, use_ui};
use crate::api::Api;
use crate::json::{self, items, parse};
use crate::pane::Spec;
use crate::words;

pub const TOOL: Tool = Tool {
    name: "debug",
    title: "Debug",
    glyph: Some(
        "M8 10a4 4 0 0 1 8 0v5a4 4 0 0 1-8 0zM9.5 6.5 8 4m6.5 2.5L16 4M4 13h4m8 0h4M5 7.5l3 2m11-2-3 2M5 19l3-2.5M19 19l-3-2.5",
    ),
    view: |props| later(View::Debug(props)),
};

/// How often the pod is read while a debug container starts, and otherwise.
const STARTING_MS: u32 = 700;
const REFRESH_MS: u32 = 4000;

type Asked = Result<Value, Rc<Diagnosis>>;

/// What the gateway says of `target`, after adding the debug container `add`, if any.
async fn ask(api: &Api, target: &Target, add: Value) -> Asked {
    let body = json!({"target": target, "add": add}).to_string();
    match api.post("api/debug", &body).await.and_then(parse) {
        Ok(plan) => Ok(plan),
        Err(failure) => Err(Rc::new(
            api.diagnose(failure, Action::ListPods, target.clone())
                .await,
        )),
    }
}

/// Why the user may not use a debug container, an attach or a node shell; empty if they may.
async fn denials(api: &Api, target: &Target, plan: &Value) -> [String; 3] {
    let node_namespace = json::text(&plan["node"]["namespace"]);
    let (here, there) = ((&*target.namespace, &*target.pod), (&*node_namespace, ""));
    let needs = [
        (0, "patch", "pods/ephemeralcontainers", here),
        (0, "get", "pods/exec", here),
        (1, "get", "pods/attach", here),
        (2, "create", "pods", there),
        (2, "get", "pods", there),
        (2, "delete", "pods", there),
        (2, "get", "pods/exec", there),
    ];
    let mut denials: [String; 3] = Default::default();
    for (way, verb, resource, (namespace, name)) in needs {
        if denials[way].is_empty() && !api.may(verb, resource, namespace, name).await {
            denials[way] = words::lack(verb, resource, namespace);
        }
    }
    denials
}

fn open(ui: &Ui, target: Target, program: Program) -> Callback<MouseEvent> {
    let spec = Spec {
        target,
        program,
        ..Spec::default()
    };
    ui.on(move |app| app.open(spec.clone()))
}

fn inside(target: &Target, container: &Value) -> Target {
    Target {
        container: Some(json::text(container)),
        ..target.clone()
    }
}

/// A way in: what it is, and either `action` or why it is unavailable.
fn card(
    title: &'static str,
    lead: String,
    offer: &Value,
    denial: &str,
    action: Html,
    more: Html,
) -> Html {
    let reason = offer["obstacle"].as_str().unwrap_or(denial);
    let notes = items(&offer["notes"])
        .iter()
        .map(|note| text("li", "", json::text(note)));
    html! {
        <section class="card stack way" aria-label={title}>
            {text("h2", "", title)}
            {text("p", "", lead)}
            if reason.is_empty() {
                <ul class="hint">{for notes}</ul>
                {action}
            } else {
                {text("p", "state hint", format!("Unavailable: {reason}."))}
            }
            {more}
        </section>
    }
}

#[component]
pub fn DebugPage(
    ToolProps {
        account,
        page,
        shown,
    }: &ToolProps,
) -> Html {
    let ui = use_ui();
    let plan = use_state(|| None::<Asked>);
    let denied = use_state(<[String; 3]>::default);
    // The debug container to open once it runs. Its name is null while it is being added.
    let awaited = use_state(|| None::<Value>);
    let refusal = use_state(|| None);
    let round = use_state(|| 0_u32);
    let (image, user) = (use_node_ref(), use_node_ref());
    let target = page.target();

    let (api, asked, app) = (account.api(), target.clone(), ui.clone());
    let (show, deny, settle) = (plan.setter(), denied.setter(), awaited.setter());
    use_effect_with(
        (*shown, (*awaited).clone(), *round, api.token.clone()),
        move |(shown, awaited, ..)| {
            let (shown, awaited) = (*shown, awaited.clone());
            until_cleanup(async move {
                if !shown {
                    return;
                }
                let mut reviewed = awaited.is_some();
                loop {
                    let answer = ask(&api, &asked, Value::Null).await;
                    let Ok(plan) = &answer else {
                        return show.set(Some(answer));
                    };
                    if !std::mem::replace(&mut reviewed, true) {
                        deny.set(denials(&api, &asked, plan).await);
                    }
                    let mut containers = items(&plan["debug"]["containers"]).iter();
                    let own = containers.find(|each| Some(&each["name"]) == awaited.as_ref());
                    if let Some(own) = own.filter(|own| own["state"] != "starting") {
                        settle.set(None);
                        if own["state"] == "running" {
                            app.open(Spec {
                                target: inside(&asked, &own["name"]),
                                ..Spec::default()
                            });
                        }
                    }
                    show.set(Some(answer));
                    TimeoutFuture::new(if awaited.is_some() {
                        STARTING_MS
                    } else {
                        REFRESH_MS
                    })
                    .await;
                }
            })
        },
    );

    let (api, asked, fields) = (account.api(), target.clone(), (image.clone(), user.clone()));
    let (wait_for, refuse) = (awaited.setter(), refusal.setter());
    let add = submit(move || {
        let wish = json!({"image": value(&fields.0), "user": value(&fields.1).parse::<u32>().ok()});
        let (api, asked, wait_for, refuse) =
            (api.clone(), asked.clone(), wait_for.clone(), refuse.clone());
        wait_for.set(Some(Value::Null));
        spawn_local(async move {
            let answer = ask(&api, &asked, wish).await;
            wait_for.set(
                answer
                    .as_ref()
                    .ok()
                    .map(|plan| plan["debug"]["added"].clone()),
            );
            refuse.set(answer.err());
        });
    });

    let body = match &*plan {
        None => waiting("Reading the pod…"),
        Some(Err(diagnosis)) => html! {
            <div class="card">
                <DiagnosisView diagnosis={diagnosis.clone()}>
                    {button("primary", "Try again", Callback::from(move |_| round.set(*round + 1)))}
                </DiagnosisView>
            </div>
        },
        Some(Ok(plan)) => {
            let (debug, name) = (&plan["debug"], json::text(&plan["container"]));
            let images = items(&debug["images"]).iter().map(json::text).enumerate();
            let form = html! {
                <form class="stack" onsubmit={add}>
                    {text("p", "banner warn", "A debug container cannot be removed: it stays in the pod until the pod is deleted. One that fits and still runs is used again.")}
                    <div class="actions">
                        <label class="field grow">
                            {"Image"}
                            <select ref={image}>{for images.map(|(place, image)| html! { <option selected={place == 0}>{image}</option> })}</select>
                        </label>
                        <label class="field">
                            {"User id"}
                            <input ref={user} type="number" min="0" max="2147483647" placeholder="Automatic" />
                        </label>
                        <button class="primary" disabled={*awaited == Some(Value::Null)}>{"Add and open"}</button>
                    </div>
                </form>
            };
            let added = html! {
                <div class="stack" aria-live="polite">
                    {for items(&debug["containers"]).iter().map(|each| container(&ui, &target, each))}
                    if let Some(diagnosis) = (*refusal).clone() {
                        <DiagnosisView {diagnosis} />
                    }
                </div>
            };
            html! {
                <>
                    {card("Debug container", format!("Brings a shell and tools to {name}, for an image that has none or keeps crashing."), debug, &denied[0], form, added)}
                    {attach(&ui, &target, plan, &denied[1])}
                    {node_shell(&ui, &target, &plan["node"], &denied[2])}
                </>
            }
        }
    };
    html! { <div class="page stack debug">{text("h1", "", format!("Debug {}", target.pod))}{body}</div> }
}

/// A debug container that has been added.
fn container(ui: &Ui, target: &Target, each: &Value) -> Html {
    let class = match each["state"].as_str() {
        Some("running") => "state good",
        Some("starting") => "state wait",
        Some("stuck") => "state bad",
        _ => "state",
    };
    let [name, image, detail] = ["name", "image", "detail"].map(|key| json::text(&each[key]));
    html! {
        <div class="actions added">
            <div class="grow">{text("strong", class, name)}{text("p", "hint", format!("{image} · {detail}"))}</div>
            if each["state"] == "running" {
                {button("", "Open", open(ui, inside(target, &each["name"]), Program::default()))}
            }
        </div>
    }
}

fn attach(ui: &Ui, target: &Target, plan: &Value, denial: &str) -> Html {
    let (offer, name) = (&plan["attach"], &plan["container"]);
    let how = Attach {
        stdin: offer["how"]["stdin"] == true,
        tty: offer["how"]["tty"] == true,
    };
    let program = Program {
        attach: Some(how),
        ..Program::default()
    };
    let lead = format!(
        "Shows what the first process of {} prints from now on. Closing the terminal leaves it running.",
        json::text(name)
    );
    let action = button("", "Attach", open(ui, inside(target, name), program));
    card("Attach", lead, offer, denial, action, Html::default())
}

fn node_shell(ui: &Ui, target: &Target, offer: &Value, denial: &str) -> Html {
    let node = offer["name"].as_str();
    let lead = format!(
        "A root shell on {}, with power over every pod there.",
        node.unwrap_or("the pod’s node")
    );
    let target = Target {
        namespace: json::text(&offer["namespace"]),
        ..target.clone()
    };
    let program = Program {
        node: node.map(Into::into),
        ..Program::default()
    };
    let action = button("", "Open a node shell", open(ui, target, program));
    card("Node shell", lead, offer, denial, action, Html::default())
}
