//! The Ports tool: opens a pod's HTTP port in a browser tab, and lists the
//! sign-in's previews with their keys.

use porthole_console::tools::ports::{Declared, Input, Ports, Problem};
use porthole_protocol::api::Feature;
use porthole_protocol::api::previews::{Action, Port, Preview, Reply};
use porthole_protocol::pod::ContainerPort;
use yew::prelude::*;

use super::diagnosis::diagnosis_card;
use super::later::{View, later};
use super::parts::{CopyButton, button, changed_value, snippet, submit, text, value, waiting};
use super::tool::{ToolKind, ToolProps, ToolStore, use_tool};
use crate::words;

pub const TOOL: ToolKind = ToolKind {
    name: "ports",
    title: "Ports",
    view: |props| later(View::Ports(props)),
};

#[component]
pub fn PortsPage(props: &ToolProps) -> Html {
    let ports = use_tool(&props.context, props.shown, props.page.target(), |target| {
        Ports::new(target.clone(), props.context.secret.clone())
    });
    let field = use_node_ref();
    let state = ports.state();
    let (opener, typed) = (ports.clone(), field.clone());
    let denial = state.denial.as_ref().map(|lack| {
        let words = format!("Unavailable: {lack}. Try a port to see the Role that would allow it.");
        text("p", "banner warn", words)
    });
    let (form, list) = match (&state.listed, declared(&ports)) {
        (Some(Reply { off: Some(why), .. }), _) => (
            problem(format!("Ports cannot be opened here: {why}")),
            Html::default(),
        ),
        (Some(listed), Some(declared)) => (
            html! {
                <form class="card stack" onsubmit={submit(move || opener.send(Input::Open(value(&typed))))}>
                    {denial.unwrap_or_default()}
                    {declared}
                    <div class="line">
                        <label class="field">{"Port"}<input ref={field} inputmode="numeric" autocomplete="off" placeholder="8080" /></label>
                        <button class="primary" aria-live="polite">{if state.is_opening() { "Connecting…" } else { "Open" }}</button>
                    </div>
                </form>
            },
            previews(&ports, listed),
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
        state.target.pod
    );
    let heading = block("", vec![text("h1", "", "Ports"), text("p", "lead", lead)]);
    block(
        "page stack ports",
        vec![heading, form, trouble, kubectl(props, &state), list],
    )
}

/// The commands for the ports that a browser cannot use.
fn kubectl(ToolProps { context, .. }: &ToolProps, ports: &Ports) -> Html {
    let (numbers, server) = (ports.for_kubectl(), context.api.url("/"));
    if numbers.is_empty() {
        return Html::default();
    }
    let (mut rows, reason) = (vec![text("h2", "", "With kubectl")], context.api.reason());
    if let Some(why) = context.cluster.why_not(Feature::PortForward) {
        rows.push(text("p", "hint", why));
    } else {
        let words = match server.starts_with("https:") {
            true => {
                "These bring a port to your own machine, through this gateway, as the user of kubectl’s current context."
            }
            false => {
                "kubectl sends its token only over HTTPS, so use this gateway’s HTTPS address in these."
            }
        };
        rows.push(text("p", "hint", words));
        for port in numbers {
            rows.push(text("h3", "", format!("Port {port}")));
            rows.push(snippet(ports.kubectl(
                server.trim_end_matches('/'),
                reason.as_deref(),
                port,
            )));
        }
    }
    block("card rows kubectl", rows)
}

/// A button for each port that the pod declares, once that is known.
fn declared(ports: &ToolStore<Ports>) -> Option<Html> {
    let offer = |(container, port): &(String, ContainerPort)| {
        let number = port.container_port.to_string();
        let label = format!("{number} {}", port.name);
        html! { <button type="button" onclick={ports.click(Input::Open(number))}>{label}{text("span", "hint", format!(" in {container}"))}</button> }
    };
    let words = match &ports.state().declared {
        Declared::Loading => return None,
        Declared::Unreadable => "The pod could not be read, so its declared ports are not known.",
        Declared::Ports(none) if none.is_empty() => {
            "This pod declares no TCP port, but it may still listen on one."
        }
        Declared::Ports(all) => {
            let others = ports.state().for_kubectl();
            let http = all
                .iter()
                .filter(|it| !others.contains(&it.1.container_port));
            let buttons = Vec::from_iter(http.map(offer));
            return Some(html! { if !buttons.is_empty() { {block("actions", buttons)} } });
        }
    };
    Some(text("p", "hint", words))
}

fn previews(ports: &ToolStore<Ports>, listed: &Reply) -> Html {
    if listed.previews.is_empty() {
        return text("p", "card empty hint", "No port is open.");
    }
    let state = ports.state();
    let onchange =
        ports.on(|event: Event| Input::KeyLife(changed_value(&event).parse().unwrap_or_default()));
    let option = |life: u64| html! { <option value={life.to_string()} selected={life == state.key_life()}>{span(life)}</option> };
    let idle = span(listed.idle_seconds);
    let ending = format!(
        "A preview and its keys end when you sign out, when your token or rights go, or after {idle} unused. If no tab appears, allow pop-ups or use Open tab."
    );
    html! {
        <>
            <div class="line">
                {text("h2", "grow", "Your previews")}
                <label class="line">{"New keys last"}<select {onchange}>{for state.key_lives().map(option)}</select></label>
            </div>
            <ul class="stack">{for listed.previews.iter().map(|it| preview(ports, it))}</ul>
            {text("p", "hint", ending)}
        </>
    }
}

fn preview(ports: &ToolStore<Ports>, preview: &Preview) -> Html {
    let call = |action| ports.click(Input::Call(action));
    let (id, origin) = (|| preview.id.clone(), &preview.origin);
    let Port {
        namespace,
        pod,
        port,
    } = &preview.port;
    let name = text("h3", "grow", format!("{namespace}/{pod}:{port}"));
    let close = call(Action::Close { id: id() });
    let mut rows = Vec::new();
    if let Some(why) = &preview.ended {
        rows.push(block("line", vec![name, button("small", "Dismiss", close)]));
        rows.push(text("p", "state", format!("Ended: {why}")));
    } else {
        let visit = call(Action::Visit { id: id() });
        let line = vec![
            name,
            button("small primary", "Open tab", visit),
            button("small", "New key", ports.click(Input::NewKey(id()))),
            button("small", "Close", close),
        ];
        rows.extend([block("line", line), text("code", "hint", origin.clone())]);
    }
    let newest = &ports.state().key;
    for key in &preview.keys {
        let label = format!("Key {}… expires in {}", key.id, span(key.seconds));
        let revoke = call(Action::RevokeKey {
            id: id(),
            key: key.id.clone(),
        });
        let is_new = newest.starts_with(&key.id);
        let line = vec![
            text("span", "grow", label),
            html! { if is_new { <CopyButton label="Copy key" text={newest.clone()} /> } },
            button("small", "Revoke", revoke),
        ];
        rows.push(block("line key", line));
        if is_new {
            let command = format!("curl -H 'X-Porthole-Key: {newest}' {origin}/");
            rows.push(snippet(command));
            rows.push(text("p", "hint", "Copy it now: it is shown once. Whoever holds it reaches this port with your rights."));
        }
    }
    html! { <li key={id()} class="card">{block("rows", rows)}</li> }
}

fn span(seconds: u64) -> String {
    words::span(seconds as i64)
}

fn block(class: &'static str, children: Vec<Html>) -> Html {
    html! { <div {class}>{for children}</div> }
}

fn problem(words: String) -> Html {
    html! { <p class="problem" role="alert">{text("span", "", words + ".")}</p> }
}
