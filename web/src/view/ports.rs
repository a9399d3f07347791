//! The Ports tool: opens a pod's HTTP port in a browser tab, and lists the
//! sign-in's previews with their keys.

mod calls;

use gloo_timers::callback::Interval;
use serde_json::{Value, json};
use yew::prelude::*;

use self::calls::{Page, Problem, State, seconds};
use super::diagnosis::diagnosis_card;
use super::later::{View, later};
use super::parts::{
    CopyButton, button, changed_value, snippet, submit, text, until_cleanup, value, waiting,
};
use super::tools::{Tool, ToolProps};
use crate::json::items;
use crate::words;

pub const TOOL: Tool = Tool {
    name: "ports",
    title: "Ports",
    glyph: Some("M9 3v5m6-5v5M6 8h12v4a6 6 0 0 1-12 0zm6 10v3"),
    view: |props| later(View::Ports(props)),
};

const REFRESH_MS: u32 = 4000;
/// The lives that a key is offered with, in seconds, below the gateway's longest.
const KEY_LIVES: [i64; 3] = [900, 3600, 4 * 3600];

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Page {
    fn on(&self, call: Value) -> Callback<MouseEvent> {
        let page = self.clone();
        Callback::from(move |_| page.call(call.clone()))
    }

    /// A button for each TCP port that the pod declares. Its containers share them all.
    fn declared(&self, pod: &Value) -> Html {
        let mut buttons = Vec::new();
        for kind in ["containers", "initContainers"] {
            for container in items(&pod["spec"][kind]) {
                for port in items(&container["ports"]) {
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
        let id = &preview["id"];
        let on = |action: &str| self.on(json!({"action": action, "id": id}));
        let origin = string(&preview["origin"]);
        let name = format!(
            "{}/{}:{}",
            string(&preview["namespace"]),
            string(&preview["pod"]),
            preview["port"]
        );
        let (name, close) = (text("h3", "grow", name), on("close"));
        let mut rows = Vec::new();
        if let Some(why) = preview["ended"].as_str() {
            rows.push(block("line", vec![name, button("small", "Dismiss", close)]));
            rows.push(text("p", "state", format!("Ended: {why}")));
        } else {
            let new_key = json!({"action": "add-key", "id": id, "seconds": state.key_life()});
            rows.push(block(
                "line",
                vec![
                    name,
                    button("small primary", "Open tab", on("visit")),
                    button("small", "New key", self.on(new_key)),
                    button("small", "Close", close),
                ],
            ));
            rows.push(text("code", "hint", origin.to_owned()));
        }
        for key in items(&preview["keys"]) {
            let label = format!(
                "Key {}… expires in {}",
                string(&key["id"]),
                words::span(seconds(&key["seconds"]))
            );
            let revoke = self.on(json!({"action": "revoke-key", "id": id, "key": key["id"]}));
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
        html! { <li key={string(id)} class="card">{block("rows", rows)}</li> }
    }

    fn previews(&self, state: &State) -> Html {
        let previews = items(&state.reply["previews"]);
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
            shown.list();
            Interval::new(REFRESH_MS, move || shown.list())
        });
        move || drop(timer)
    });
    let reading = page.clone();
    use_effect_with((props.shown, props.account.api().token), |(is_shown, _)| {
        let is_shown = *is_shown;
        until_cleanup(async move {
            if is_shown {
                reading.read_pod().await;
            }
        })
    });

    let state = page.state.borrow();
    let (opener, typed) = (page.clone(), field.clone());
    let denial = state.denial.as_ref().map(|lack| {
        let words = format!("Unavailable: {lack}. Try a port to see the Role that would allow it.");
        text("p", "banner warn", words)
    });
    let (form, list) = match (&state.pod, state.reply["off"].as_str()) {
        (_, Some(why)) => (
            problem(format!("Ports cannot be opened here: {why}")),
            Html::default(),
        ),
        (Some(pod), _) if !state.reply.is_null() => (
            html! {
                <form class="card stack" onsubmit={submit(move || opener.open(&value(&typed)))}>
                    {denial.unwrap_or_default()}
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
        Some(Problem::Diagnosed(diagnosis)) => diagnosis_card(diagnosis.clone()),
        None => Html::default(),
    };
    let lead = format!(
        "Open an HTTP port of {} in a new browser tab. The app never sees your token.",
        page.target.pod
    );
    let heading = block("", vec![text("h1", "", "Ports"), text("p", "lead", lead)]);
    block("page stack ports", vec![heading, form, trouble, list])
}
