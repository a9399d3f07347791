//! The Ports tool: opens a pod's HTTP port in a browser tab, and lists the
//! sign-in's previews with their keys.

use std::cell::RefCell;
use std::rc::Rc;

use gloo_timers::callback::Interval;
use porthole_diagnosis::{Action, Diagnosis};
use porthole_protocol::failure::{Failure, Refusal};
use porthole_protocol::target::Target;
use serde_json::Value;
use wasm_bindgen_futures::spawn_local;
use yew::prelude::*;

use super::diagnosis::DiagnosisView;
use super::later::{View, later};
use super::parts::{CopyButton, button, changed_value, snippet, submit, text, value, waiting};
use super::tools::{Tool, ToolProps};
use crate::account::Account;
use crate::{host, words};

pub const TOOL: Tool = Tool {
    name: "ports",
    title: "Ports",
    glyph: Some("M9 3v5m6-5v5M6 8h12v4a6 6 0 0 1-12 0zm6 10v3"),
    view: |props| later(View::Ports(props)),
};

const REFRESH_MS: u32 = 4000;
/// The lives that a key is offered with, in seconds, below the gateway's longest.
const KEY_LIVES: [i64; 3] = [900, 3600, 4 * 3600];

enum Problem {
    Plain(String),
    Diagnosed(Rc<Diagnosis>),
}

#[derive(Default)]
struct State {
    /// The pod, once it is asked for: null if it cannot be read.
    pod: Option<Value>,
    /// The gateway's last reply.
    reply: Value,
    /// How many calls were made. Only the last one's list is believed.
    calls: u32,
    opening: bool,
    problem: Option<Problem>,
    /// Whether the problem is only that the list could not be had.
    unlisted: bool,
    /// The key that was made last. The gateway cannot show it again.
    key: String,
    key_life: Option<i64>,
}

/// The page's state, and its way to the gateway.
#[derive(Clone)]
struct Page {
    account: Rc<Account>,
    target: Target,
    state: Rc<RefCell<State>>,
    redraw: UseForceUpdateHandle,
}

fn each(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn seconds(value: &Value) -> i64 {
    value.as_i64().unwrap_or_default()
}

impl Page {
    fn change(&self, act: impl FnOnce(&mut State)) {
        act(&mut self.state.borrow_mut());
        self.redraw.force_update();
    }

    /// Calls the gateway. `fields` is more of the JSON object, each after a comma.
    fn call(&self, action: &'static str, fields: String) {
        let (page, api) = (self.clone(), self.account.api());
        let body = format!(
            r#"{{"action":"{action}","cluster":{},"secret":"{}"{fields}}}"#,
            Value::from(api.cluster.as_str()),
            self.account.secret()
        );
        let is_list = action == "list";
        self.change(|state| {
            state.calls += 1;
            state.opening |= action == "open";
            state.problem.take_if(|_| !is_list);
        });
        let number = self.state.borrow().calls;
        spawn_local(async move {
            let outcome = match api.post("api/previews", &body).await {
                Ok(reply) => Ok(serde_json::from_str::<Value>(&reply).unwrap_or_default()),
                Err(_) if is_list && page.state.borrow().problem.is_some() => return,
                Err(Failure::Gateway {
                    code: Refusal::Limit | Refusal::BadRequest | Refusal::Other,
                    message,
                }) => Err(Problem::Plain(message)),
                Err(failure) => {
                    let diagnosis = api.diagnose(failure, Action::Forward, page.target.clone());
                    Err(Problem::Diagnosed(Rc::new(diagnosis.await)))
                }
            };
            let has_preview = |reply: &Value| !reply["previews"][0].is_null();
            if let Some(link) = &page.account.link
                && (action == "open" || outcome.as_ref().is_ok_and(has_preview))
            {
                link.note_preview();
            }
            page.change(|state| {
                state.opening &= action != "open";
                match outcome {
                    Ok(reply) => state.take(reply, number),
                    Err(problem) => (state.problem, state.unlisted) = (Some(problem), is_list),
                }
            });
        });
    }

    fn on(&self, action: &'static str, fields: String) -> Callback<MouseEvent> {
        let page = self.clone();
        Callback::from(move |_| page.call(action, fields.clone()))
    }

    fn open(&self, typed: &str) {
        let Ok(port @ 1..=65_535) = typed.trim().trim_start_matches(':').parse::<u32>() else {
            let problem = Problem::Plain("A port is a number from 1 to 65535".into());
            return self.change(|state| (state.problem, state.unlisted) = (Some(problem), false));
        };
        let [namespace, pod] =
            [&self.target.namespace, &self.target.pod].map(|name| Value::from(name.as_str()));
        if !self.state.borrow().opening {
            self.call(
                "open",
                format!(r#","namespace":{namespace},"pod":{pod},"port":{port}"#),
            );
        }
    }

    /// A button for each TCP port that the pod declares. Its containers share them all.
    fn declared(&self, pod: &Value) -> Html {
        let mut buttons = Vec::new();
        for kind in ["containers", "initContainers"] {
            for container in each(&pod["spec"][kind]) {
                for port in each(&container["ports"]) {
                    if !matches!(string(&port["protocol"]), "" | "TCP") {
                        continue;
                    }
                    let (page, number) = (self.clone(), port["containerPort"].to_string());
                    let label = format!("{number} {}", string(&port["name"]));
                    let owner = format!(" in {}", string(&container["name"]));
                    let onclick = move |_| page.open(&number);
                    buttons.push(html! { <button type="button" {onclick}>{label}{text("span", "hint", owner)}</button> });
                }
            }
        }
        match pod {
            Value::Null => text(
                "p",
                "hint",
                "The pod could not be read, so its declared ports are not known.",
            ),
            _ if buttons.is_empty() => text(
                "p",
                "hint",
                "This pod declares no TCP port, but it may still listen on one.",
            ),
            _ => block("actions", buttons),
        }
    }

    fn preview(&self, state: &State, preview: &Value) -> Html {
        let id = format!(r#","id":{}"#, preview["id"]);
        let origin = string(&preview["origin"]);
        let name = format!(
            "{}/{}:{}",
            string(&preview["namespace"]),
            string(&preview["pod"]),
            preview["port"]
        );
        let (name, close) = (text("h3", "grow", name), self.on("close", id.clone()));
        let mut rows = Vec::new();
        if let Some(why) = preview["ended"].as_str() {
            rows.push(block("line", vec![name, button("small", "Dismiss", close)]));
            rows.push(text("p", "state", format!("Ended: {why}")));
        } else {
            let new_key = format!(r#"{id},"seconds":{}"#, state.key_life());
            rows.push(block(
                "line",
                vec![
                    name,
                    button("small primary", "Open tab", self.on("visit", id.clone())),
                    button("small", "New key", self.on("add-key", new_key)),
                    button("small", "Close", close),
                ],
            ));
            rows.push(text("code", "hint", origin.to_owned()));
        }
        for key in each(&preview["keys"]) {
            let label = format!(
                "Key {}… expires in {}",
                string(&key["id"]),
                words::span(seconds(&key["seconds"]))
            );
            let revoke = self.on("revoke-key", format!(r#"{id},"key":{}"#, key["id"]));
            let is_new = state.key.starts_with(string(&key["id"]));
            let copy =
                html! { if is_new { <CopyButton label="Copy key" text={state.key.clone()} /> } };
            rows.push(block(
                "line key",
                vec![
                    text("span", "grow", label),
                    copy,
                    button("small", "Revoke", revoke),
                ],
            ));
            if is_new {
                rows.push(snippet(format!(
                    "curl -H 'X-Porthole-Key: {}' {origin}/",
                    state.key
                )));
                rows.push(text("p", "hint", "Copy it now: it is shown once. Whoever holds it reaches this port with your rights."));
            }
        }
        html! { <li key={string(&preview["id"])} class="card">{block("rows", rows)}</li> }
    }

    fn previews(&self, state: &State) -> Html {
        let previews = each(&state.reply["previews"]);
        if previews.is_empty() {
            return text("p", "card empty hint", "No port is open.");
        }
        let (page, longest) = (self.clone(), seconds(&state.reply["keySeconds"]));
        let onchange = move |event: Event| {
            let life = changed_value(&event).parse::<u32>().ok().map(i64::from);
            page.change(|state| state.key_life = life);
        };
        let lives = KEY_LIVES
            .into_iter()
            .filter(|life| *life < longest)
            .chain([longest]);
        let option = |life: i64| html! { <option value={life.to_string()} selected={life == state.key_life()}>{words::span(life)}</option> };
        let idle = words::span(seconds(&state.reply["idleSeconds"]));
        let ending = format!(
            "A preview and its keys end when you sign out, when your token or rights go, or after {idle} unused. If no tab appears, allow pop-ups or use Open tab."
        );
        html! {
            <>
                <div class="line">
                    {text("h2", "grow", "Your previews")}
                    <label class="line">{"New keys last"}<select {onchange}>{for lives.map(option)}</select></label>
                </div>
                <ul class="stack">{for previews.iter().map(|preview| self.preview(state, preview))}</ul>
                {text("p", "hint", ending)}
            </>
        }
    }
}

impl State {
    /// Takes the reply to the call of this number.
    fn take(&mut self, reply: Value, number: u32) {
        if let Some(address) = reply["visit"].as_str() {
            host::window()
                .open_with_url_and_target_and_features(address, "_blank", "noopener,noreferrer")
                .ok();
        }
        if let Some(key) = reply["key"].as_str() {
            self.key = key.into();
        }
        if std::mem::take(&mut self.unlisted) {
            self.problem = None;
        }
        if number == self.calls || self.reply.is_null() {
            self.reply = reply;
        }
    }

    fn key_life(&self) -> i64 {
        self.key_life
            .unwrap_or(3600)
            .min(seconds(&self.reply["keySeconds"]))
    }
}

fn block(class: &'static str, children: Vec<Html>) -> Html {
    html! { <div {class}>{for children}</div> }
}

fn problem(words: String) -> Html {
    html! { <p class="problem" role="alert">{text("span", "", words + ".")}</p> }
}

#[component]
pub fn Ports(props: &ToolProps) -> Html {
    let page = Page {
        account: props.account.clone(),
        target: props.page.target(),
        state: use_mut_ref(State::default),
        redraw: use_force_update(),
    };
    let field = use_node_ref();
    let shown = page.clone();
    use_effect_with(props.shown, move |is_shown| {
        let timer = is_shown.then(|| {
            let reading = shown.clone();
            spawn_local(async move {
                let pod = reading.account.api().get(&reading.target.pod_path()).await;
                let pod = serde_json::from_str(&pod.unwrap_or_default()).unwrap_or_default();
                reading.change(|state| state.pod = Some(pod));
            });
            shown.call("list", String::new());
            Interval::new(REFRESH_MS, move || {
                if !shown.state.borrow().opening {
                    shown.call("list", String::new());
                }
            })
        });
        move || drop(timer)
    });

    let state = page.state.borrow();
    let (opener, typed) = (page.clone(), field.clone());
    let (form, list) = match (&state.pod, state.reply["off"].as_str()) {
        (_, Some(why)) => (
            problem(format!("Ports cannot be opened here: {why}")),
            Html::default(),
        ),
        (Some(pod), _) if !state.reply.is_null() => (
            html! {
                <form class="card stack" onsubmit={submit(move || opener.open(&value(&typed)))}>
                    {page.declared(pod)}
                    <div class="line">
                        <label class="field">{"Port"}<input ref={field} inputmode="numeric" autocomplete="off" placeholder="8080" /></label>
                        <button class="primary" aria-live="polite">{if state.opening { "Connecting…" } else { "Open" }}</button>
                    </div>
                </form>
            },
            page.previews(&state),
        ),
        _ if state.problem.is_some() => Default::default(),
        _ => (waiting("Asking the gateway…"), Html::default()),
    };
    let trouble = match &state.problem {
        Some(Problem::Plain(words)) => problem(words.clone()),
        Some(Problem::Diagnosed(diagnosis)) => {
            html! { <div class="card"><DiagnosisView diagnosis={diagnosis.clone()} /></div> }
        }
        None => Html::default(),
    };
    let lead = format!(
        "Open an HTTP port of {} in a new browser tab. The app never sees your token.",
        page.target.pod
    );
    let heading = block("", vec![text("h1", "", "Ports"), text("p", "lead", lead)]);
    block("page stack ports", vec![heading, form, trouble, list])
}
